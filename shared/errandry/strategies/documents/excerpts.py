"""Finds what a turn's prompts hold of the conversation's files and the task's knowledge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Protocol
from urllib.parse import quote

from errandry.conversation.attachments import MARK, whole_text
from errandry.conversation.calls import Model, Strategy
from errandry.conversation.context import Attachment, Entry, Excerpt, TurnContext
from errandry.conversation.inbox import unanswered
from errandry.conversation.labels import LEGEND_TOKENS
from errandry.conversation.tokens import IMAGE_TOKENS, clip, count_tokens
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.formats.passages import Page
from errandry.strategies.excerpt_messages import FRAME_TOKENS
from errandry.strategies.reading.intents import is_brief
from errandry.strategies.single.prompt import prompt_size
from errandry.tasks.forms import MAX_IMAGES, split_inputs
from errandry.tasks.parts import IMAGE_TYPES

_KNOWLEDGE_PASSAGES = 5
_FILE_PASSAGES = 30
_OLD_FILE_PASSAGES = 3
_STARTED_FILES = 5
_QUERY_CHARACTERS = 1000
_INSTRUCTION_TOKENS = 600


class Library(Protocol):
    """The files and knowledge of one turn. Passages have the shape that `errandry.store.passages.search` gives."""

    @property
    def documents(self) -> int:
        """How many are attached anywhere in the conversation."""

    async def contents(self, file_ids: Sequence[str]) -> Mapping[str, str]:
        """Each file's whole text, or its image as a data URL."""

    async def search_files(self, query: str, limit: int) -> list[Json]: ...

    async def search_knowledge(self, query: str, limit: int) -> list[Json]: ...

    async def first_passages(self, file_id: str, limit: int) -> list[Json]: ...

    async def prepare_image(self, url: str) -> str:
        """A data URL, scaled down and without its metadata. Raises `ErrandryError` if it holds no image."""


async def with_excerpts(
    context: TurnContext, library: Library, strategy: Strategy, model: Model, vision: bool | None
) -> TurnContext:
    """`vision` is the model's setting."""
    context = replace(
        context, history=[_with_short_transcript(entry, model.prompt_tokens // 3) for entry in context.history]
    )
    latest = {each.id: (entry.exchange, each) for entry in context.history for each in entry.attachments}
    attached = sorted(latest.values(), key=lambda pair: pair[0])[::-1]
    context, excerpts = await _with_form_images(context, library, vision is not False)
    if not (context.task.knowledge or attached or library.documents):
        return replace(context, excerpts=excerpts)
    room = _room(context, strategy, model)
    if context.task.knowledge:
        found = await _search(context, library, _KNOWLEDGE_PASSAGES, in_knowledge=True)
        passages = _fitting(found, room // 3 if attached or library.documents else room, FRAME_TOKENS)
        room -= sum(count_tokens(passage["text"]) + FRAME_TOKENS for passage in passages)
        excerpts += map(_knowledge, passages)
    if attached or library.documents:
        excerpts += await _of_files(context, library, attached, room, bool(vision))
    if any(each.image for each in excerpts):  # It stands for the image that the task's form asks for.
        fields: Json = {name: [] for name, kind in context.task.input_types.items() if kind in IMAGE_TYPES}
        context = replace(context, inputs=fields | dict(context.inputs))
    return replace(context, excerpts=excerpts)


def _with_short_transcript(entry: Entry, tokens: int) -> Entry:
    """A long recording keeps its two ends in the message, and is searched like a long document."""
    if not any(each.kind == "audio" for each in entry.attachments) or count_tokens(entry.text) <= tokens:
        return entry
    files = [replace(each, kind="document") if each.kind == "audio" else each for each in entry.attachments]
    return replace(entry, text=clip(entry.text, tokens // 2), attachments=files)


def _room(context: TurnContext, strategy: Strategy, model: Model) -> int:
    """Half of the prompt, or what the rest of it leaves."""
    due = unanswered(context.history)
    if strategy == "single" and not context.task.tree:
        taken = prompt_size(replace(context, history=due, others=()), model)
    else:
        texts = [context.draft.text if context.draft else "", *(entry.text for entry in due)]
        taken = sum(map(count_tokens, texts)) + _INSTRUCTION_TOKENS
    return min(model.prompt_tokens // 2, (model.prompt_tokens - taken - LEGEND_TOKENS) * 7 // 8)


async def _with_form_images(context: TurnContext, library: Library, sees: bool) -> tuple[TurnContext, list[Excerpt]]:
    """An image that is given by its address is left to the provider, since no URL is fetched here."""
    form = context.assistant or context.task
    inputs, lost = dict(context.inputs), []
    for name in inputs.keys() - split_inputs(form, inputs)[0].keys():
        given, urls = inputs.pop(name), []
        for url in given if isinstance(given, list) else [given]:
            try:
                if not sees:
                    lost.append(Excerpt(name, remark="unseen"))
                else:
                    urls.append(await library.prepare_image(url) if url.startswith("data:") else url)
            except ErrandryError as error:
                lost.append(Excerpt(name, remark=error.code))
        if urls:
            inputs[name] = urls if isinstance(given, list) else urls[0]
    kept = {name: inputs[name] for name in context.inputs if name in inputs}
    return replace(context, inputs=kept), [replace(each, exchange=0) for each in dict.fromkeys(lost)]


async def _of_files(
    context: TurnContext, library: Library, attached: Sequence[tuple[int, Attachment]], room: int, sees: bool
) -> list[Excerpt]:
    """The latest files are whole while they fit. The others, and those that have left the history, are searched."""
    sizes = [(each.tokens or room) + FRAME_TOKENS for _, each in attached if each.kind == "document"]
    kept_for_search = room // 3 if sum(sizes) > room else 0
    whole: list[str] = []
    for _, each in attached:
        cost = FRAME_TOKENS + (IMAGE_TOKENS if each.kind == "image" else each.tokens or room)
        if each.kind == "image" and sees:
            # A narrow window is no reason to leave out the one image that the user has just sent.
            fits = len(whole) < MAX_IMAGES and (cost <= room or not whole)
        else:
            fits = each.kind == "document" and cost <= room - kept_for_search
        if fits:
            whole.append(each.id)
            room -= cost
    contents = await library.contents(whole) if whole else {}
    long = [each for _, each in attached if each.kind == "document" and each.id not in whole]
    has_others = library.documents > sum(each.kind == "document" and each.id in whole for _, each in attached)
    parts = await _parts(context, library, long, whole, room) if long or has_others else {}
    excerpts = []
    for exchange, each in attached:
        excerpt = Excerpt(each.name, exchange=exchange, unread_pages=each.unread_pages)
        if content := contents.get(each.id):
            excerpts.append(replace(excerpt, image=content) if each.kind == "image" else replace(excerpt, text=content))
        elif each.kind == "document":
            excerpts.append(replace(excerpt, text=_joined(parts.pop(each.id, [])), remark="parts"))
        elif each.kind == "image":
            excerpts.append(replace(excerpt, remark="left_out" if sees else "unseen"))
        elif each.error:  # A file with neither is still being read, for a turn that was cancelled.
            excerpts.append(replace(excerpt, remark=each.error))
    return excerpts + [Excerpt(found[0]["document"], _joined(found), remark="parts") for found in parts.values()]


async def _parts(
    context: TurnContext, library: Library, long: Sequence[Attachment], whole: Sequence[str], room: int
) -> dict[str, list[Json]]:
    """By file, the passages that fit the message best. Room that is left goes to the starts of the latest files."""
    found = [each for each in await _search(context, library, _FILE_PASSAGES) if each["file_id"] not in whole]
    listed = {each.id for each in long}
    old = [each for each in found if each["file_id"] not in listed][_OLD_FILE_PASSAGES:]
    found = [each for each in found if each not in old]
    starts = [await library.first_passages(each.id, _FILE_PASSAGES) for each in long[:_STARTED_FILES]]
    # So that no file goes unread because another matches the message by chance, each has its turn.
    by_file = [
        [passage for passage in found if passage["file_id"] == each.id] + start
        for each, start in zip(long, starts, strict=False)
    ]
    found = [*found[:1], *chain(*(each[:1] for each in by_file)), *found, *filter(None, chain(*zip_longest(*starts)))]
    parts: dict[str, list[Json]] = {}
    for passage in _fitting(found, room - FRAME_TOKENS * len(long), FRAME_TOKENS // 8):
        parts.setdefault(passage["file_id"], []).append(passage)
    return parts


async def _search(context: TurnContext, library: Library, limit: int, in_knowledge: bool = False) -> list[Json]:
    """A brief message, such as "and on Sundays?", is also searched for together with the one before it."""
    search = library.search_knowledge if in_knowledge else library.search_files
    said = [entry for entry in context.history if entry.role == "user" and not entry.action]
    said = said or [entry for entry in context.history if entry.role == "event"]
    form = " ".join(map(str, split_inputs(context.task, context.inputs)[0].values()))
    texts = [
        text[:_QUERY_CHARACTERS] for text in (form, *(entry.text for entry in said[-2:])) if text.strip(f" \n{MARK}")
    ]
    queries = [*texts[-1:], *(["\n".join(texts[-2:])] if len(texts) > 1 and is_brief(texts[-1]) else [])]
    rankings = [await search(query, limit) for query in queries]
    return _distinct(filter(None, chain(*zip_longest(*rankings))))[:limit]


def _distinct(passages: Iterable[Json]) -> list[Json]:
    first: dict[tuple[str, int], Json] = {}
    for passage in passages:
        first.setdefault((passage["file_id"], passage["number"]), passage)
    return list(first.values())


def _fitting(passages: Sequence[Json], room: int, frame_tokens: int) -> list[Json]:
    """The first ones that fit, and one at least."""
    kept: list[Json] = []
    for passage in _distinct(passages):
        if (room := room - count_tokens(passage["text"]) - frame_tokens) < 0 and kept:
            break
        kept.append(passage)
    return kept


def _joined(passages: Sequence[Json]) -> str:
    """In the file's order, with a mark at each gap."""
    pages, last = [], -1
    for passage in sorted(passages, key=lambda passage: passage["number"]):
        pages.append(Page(("" if passage["number"] == last + 1 else "[…]\n") + passage["text"], passage["page"]))
        last = passage["number"]
    return whole_text(pages)


def _knowledge(passage: Json) -> Excerpt:
    name, page = passage["document"], passage["page"]
    url = f"/v1/knowledge/{quote(passage['collection'], safe='')}/documents/{quote(name, safe='')}/content"
    source = {"title": name, "url": url, "page": page}
    title = f"{name}, page {page}" if page else name
    return Excerpt(title, passage["text"], source=source, coverage=passage["coverage"])

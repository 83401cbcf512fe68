"""Updates a walk's variables, and the texts written from them, after an approver edits a tool call."""

from functools import partial

from errandry.strategies.argument_paths import ArgumentPath, at, leaves
from errandry.strategies.tree import edits
from errandry.strategies.tree.turn import TreeTurn
from errandry.strategies.tree.walk import Correction, Edit
from errandry.tasks.parts import translated
from errandry.tasks.templates import fill, strings, variables_in
from errandry.tasks.trees.model import DraftNode, MessageNode, PromptNode, ToolNode


def correct(turn: TreeTurn, node: ToolNode, edit: Edit) -> None:
    """Sets `edit.corrections`. A draft that stated an old value gets a new version."""
    values, nodes, language = turn.prompts.values(), turn.tree.nodes, turn.prompts.language
    arguments, mentions = turn.template(node, edit.proposed), partial(edits.mentions, language=language)
    found = edit.corrections = edits.traced(arguments, edit, values)
    traced = set(found)
    said = {name: text for name, text in turn.prompts.said().items() if name not in traced}
    # The source of a value that the model wrote is unknown, so every user text that contains it is corrected.
    worked_out = (name for name, each in nodes.items() if each.expression)
    loose = edits.untraced(arguments, edit, {*turn.prompts.said(), *worked_out, *turn.tree.references})
    for place in loose:
        old = at(edit.proposed, place)
        containing = [name for name, text in said.items() if mentions(text, old)]
        is_sure = len({said[name] for name in containing}) == 1 and mentions(said[containing[0]], old) == 1
        for name in containing:
            _restate(turn, name, place, edit, is_sure and _is_unique(place, edit))
        for name in () if containing else _behind_prompts(turn, at(arguments, place)) & said.keys():
            text = found[name].new if name in found else values[name]
            found[name] = Correction(old=values[name], new=f"{text} {edits.mark_of(place, edit)}", is_exact=False)
    for name in turn.walk.latest_nodes():
        written = nodes[name]
        if name in traced or not isinstance(written, PromptNode | DraftNode | MessageNode):
            continue
        template = "" if isinstance(written, PromptNode) else translated(written.text or {"en": ""}, language)
        is_fixed = bool(template) and fill(template, values).strip() == values[name]
        if is_fixed and (used := [found[each] for each in variables_in(template) if each in found]):
            text = fill(template, values | {each: new.new for each, new in found.items()}).strip()
            found[name] = Correction(old=values[name], new=text, is_exact=all(each.is_exact for each in used))
        for place in () if is_fixed else edits.edited(edit):
            old = at(edit.proposed, place)
            if mentions(values[name], old):
                others = (found[each].new if each in found else text for each, text in said.items())
                is_sure = _is_unique(place, edit) and not any(mentions(text, old) for text in others)
                _restate(turn, name, place, edit, is_sure)
    draft = turn.walk.latest_draft(turn.tree)
    if draft and draft.node in found.keys() - traced and (text := found[draft.node].new):
        turn.walk.unsent.draft, turn.walk.unsent.is_locked = text, turn.tree.is_locked(draft.node)
        if title := getattr(nodes[draft.node], "title", None):
            now = values | {name: new.new for name, new in found.items()}
            turn.walk.unsent.title = " ".join(fill(translated(title, language), now).split())


def _behind_prompts(turn: TreeTurn, template: object) -> set[str]:
    """The variables from which a prompt worked out an argument, such as "2 x 100" for 200."""
    nodes = (turn.tree.nodes.get(name) for text in strings(template) for name in variables_in(text))
    return {name for node in nodes if isinstance(node, PromptNode) for name in variables_in(node.prompt)}


def _restate(turn: TreeTurn, name: str, place: ArgumentPath, edit: Edit, is_sure: bool) -> None:
    found, values = edit.corrections, turn.prompts.values()
    so_far = found.get(name) or Correction(old=values[name], new=values[name])
    after = edits.restated(so_far.new, place, edit, is_sure, turn.prompts.language)
    found[name] = Correction(old=so_far.old, new=after.new, is_exact=so_far.is_exact and after.is_exact)


def _is_unique(place: ArgumentPath, edit: Edit) -> bool:
    """Whether the old value appears in no other argument, before or after the edit."""
    old = at(edit.proposed, place)
    return all(leaf != old or other == place for call in (edit.proposed, edit.ran) for other, leaf in leaves(call))

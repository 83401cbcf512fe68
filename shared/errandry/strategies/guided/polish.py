"""Cleans a draft as it streams, a sentence at a time, of the faults that small models make.

They announce the text, repeat its subject, leave "[Your Name]" in, greet a John whom nobody named, attach files that
do not exist, and go round in circles.
"""

import re
from collections.abc import Callable

from errandry.replies.tags.writing import CLEAR
from errandry.strategies.guided.dates import TIME
from errandry.strategies.guided.words import FILLER, fold, shortened, vocabulary, word_set, words

_HELD_CHARACTERS = 600
_GAP_CHARACTERS = 80
_HOUR_CHARACTERS = 20_000
_REPEATS = 3
_FENCES = ("```", '"""')
_BOUNDARY = re.compile(r"\n|(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!\bDr)(?<!\d)[.!?][\"”)]?(?= )|[。！？]")
_LINE_END = re.compile(r"(?<=\S)[ \t]*\n")
_TITLE = re.compile(r"(?i)\W*(?:subject|title|objet|sujet|titre|asunto|t[ií]tulo)\W{0,3}:(.*)|#+ (.*)")
_PREAMBLE = re.compile(
    r"\W*(?:sure|certainly|of course|bien sur|claro|format ?:.*|(?:body|text|content) ?:|`{3}\w*|-{3,}"
    r"|(?:(?:sure|certainly|of course)\W+)?(?:here(?: is|'s| are)|voici|aqui (?:esta|tienes))\b.*:)\W*"
)
_MEETING_DAY = re.compile(
    r"(?:(?<=meeting|with me|ur call)|(?<=conversation)) (?:on )?((?:last )?(?:[A-Z][a-z]+day|week)|yesterday)\b"
)
_MEETING_HOUR = re.compile(r"(?:(?<=meeting|with me)|(?<=day)) at \d{1,2}(?::\d\d)? ?[AaPp][Mm]\b")
_AFTERWORD = re.compile(r"\W*(?:note ?:|this (?:revised|rewritten) |i(?: have|'ve) (?:rewritten|revised|kept) )")
_PLACEHOLDER = re.compile(r"\[[^\W\d][^\[\]\n]{1,60}\](?!\()|\{\{?[^\W\d][\w ]{1,40}\}\}?|<(?:[Yy]our|[Nn]ame)[\w ']*>")
_OWN_NAME = re.compile(r"\W(?:(?:your|my|votre|ton|tu|su|sender's) (?:full )?(?:name|nom|nombre))\W")
_LEAD_IN = r"(?: (?:on|at|by|in|for|from|with|of|to|le|de|à|en|el))? ?"
_SALUTATION = re.compile(
    r"(dear|hi|hello|hey|bonjour|cher|chere|salut|hola|estimad[oa]|querid[oa])\b[^.!?]{0,50}[,:!]?"
)
SIGN_OFF = re.compile(
    r"(?:(?:best|kind|warm|warmest) (?:regards|wishes)|regards|best|sincerely|yours \w+|cheers|warmly|all the best"
    r"|(?:bien )?cordialement|bien a vous|amicalement|atentamente|(?:un )?saludos?(?: cordiales)?)[,.!]?"
)
_HELLOS = {"fr": "Bonjour", "es": "Hola"}
_HOLLOW = re.compile(r"i hope (?:this (?:\w+ )?finds you|you(?:'re| are) (?:doing )?well)")
_PROMISE = re.compile(
    r"(\bI(?: will|'ll) (?:send|give|show|call|email)) (?:her|him)(?= (?:an?|the|our|my|some|on|by) |\.)"
)
_ATTACHMENT = re.compile(r"\b(?:attach|enclos|ci-joint|piece jointe|adjunt)")
_COURTESY = word_set("mr mrs ms dr sir madam team everyone folks friends colleagues monsieur madame tous equipe sr sra")


class Circling(Exception):
    """The model is repeating itself, so the rest is not worth waiting for."""


class Polisher:
    """`sources` is all that the draft may draw on. With `mark`, names found there are written as *Name*."""

    def __init__(
        self, write: Callable[[str], None], sources: str, author: str | None, mark: bool, language: str
    ) -> None:
        self._hello = _HELLOS.get(language)
        self._write = write
        self._sources = fold(sources)
        self._known = vocabulary(sources)
        self._names = _proper_nouns(sources) if mark else None
        self._has_hour = re.search(rf"\b(?:{TIME})\b", shortened(self._sources, _HOUR_CHARACTERS)) is not None
        self._author = author
        self._begin()

    def _begin(self) -> None:
        self._held = ""
        self._gap = ""
        self._seen: set[str] = set()
        self._repeats = 0
        self._is_signed_off = False
        self._has_dropped = False
        self._is_over = False
        self.title = ""
        self.text = ""

    def feed(self, text: str) -> None:
        if text is CLEAR:
            if self.text:
                self._write(CLEAR)
            self._begin()
            return
        self._held += text
        while found := (_LINE_END if not self.text and _TITLE.match(self._held) else _BOUNDARY).search(self._held):
            sentence, self._held = self._held[: found.end()], self._held[found.end() :]
            self._pass(sentence)
        if len(self._held) > _HELD_CHARACTERS:
            cut = self._held.rfind(" ") if self._held.rfind(" ") > 0 else len(self._held)
            sentence, self._held = self._held[:cut], self._held[cut:]
            self._pass(sentence)
        if self._repeats >= _REPEATS:
            raise Circling

    def close(self) -> None:
        is_unpaired = f"{self.text}{self._held}".count('"') == 1 and not self._held[-2:-1].isdigit()
        self._pass(self._held.removesuffix('"') if is_unpaired else self._held)

    def _pass(self, piece: str) -> None:
        """White space waits for the next sentence that is kept, so that a dropped one leaves no hole."""
        core = piece.strip()
        lead = piece[: len(piece) - len(piece.lstrip())]
        self._gap += lead if "\n" in lead or not self._gap or not self._has_dropped else ""
        if not core:
            return
        cleaned = self._cleaned(core)
        self._has_dropped = not cleaned
        if cleaned:
            gap = re.sub(r"(?s).*\n.*\n", "\n\n", self._gap[-_GAP_CHARACTERS:]) if self.text else ""
            self._write(gap + cleaned)
            self.text, self._gap = self.text + gap + cleaned, ""
        self._gap += piece[len(piece.rstrip()) :]

    def _cleaned(self, sentence: str) -> str:
        folded = fold(sentence)
        is_sourced = folded in self._sources
        if not self.text and (title := _TITLE.fullmatch(sentence)) and (title[1] is not None or not is_sourced):
            self.title = self.title or title[1] or title[2] or ""
            return ""
        if self._is_over or (not self.text and _PREAMBLE.fullmatch(folded)) or (folded in _FENCES and not is_sourced):
            return ""
        if self.text and "\n" in self._gap and _AFTERWORD.match(folded) and not is_sourced:
            self._is_over = True
            return ""
        if len(folded) > 24 and folded in self._seen and not is_sourced:
            self._repeats += 1
            return ""
        self._seen.add(folded)
        self._is_signed_off &= not re.match(r"p\.?s\b", folded)
        if not is_sourced:
            if _HOLLOW.match(folded) or (_ATTACHMENT.search(folded) and not _ATTACHMENT.search(self._sources)):
                return ""
            sentence = _MEETING_HOUR.sub(lambda hour: hour[0] if self._has_hour else "", sentence)
            sentence = _MEETING_DAY.sub(lambda day: day[0] if fold(day[1]) in self._sources else "", sentence)
            sentence = self._without_strangers(self._without_placeholders(sentence))
        sentence = self._to_the_reader(sentence)
        self._is_signed_off |= SIGN_OFF.fullmatch(folded) is not None
        return _marked(sentence, self._names) if self._names else sentence

    def _without_placeholders(self, sentence: str) -> str:
        for placeholder in _PLACEHOLDER.findall(sentence):
            if fold(placeholder) in self._sources:
                continue
            inside = words(placeholder)
            if self._author and _OWN_NAME.fullmatch(fold(placeholder)):
                sentence = sentence.replace(placeholder, self._author)
            elif all(word.text in self._known for word in inside) and not re.search(
                "name|your|date", fold(placeholder)
            ):
                sentence = sentence.replace(placeholder, placeholder[1:-1])
            else:
                sentence = re.sub(_LEAD_IN + re.escape(placeholder), "", sentence).strip()
                sentence = sentence if words(sentence) else ""
        return sentence

    def _to_the_reader(self, sentence: str) -> str:
        """In a letter, the notes' "I will send her" means its reader, unless the paragraph has named somebody."""
        promise = _PROMISE.search(sentence)
        if not promise or not _SALUTATION.fullmatch(fold(self.text.partition("\n")[0])):
            return sentence
        paragraph = "" if "\n" in self._gap else self.text.rpartition("\n")[2]
        return (
            sentence
            if _proper_nouns(f"{paragraph} {sentence[: promise.start()]}")
            else _PROMISE.sub(r"\1 you", sentence)
        )

    def _without_strangers(self, sentence: str) -> str:
        strangers = [
            word
            for word in words(sentence)
            if sentence[word.start].isupper() and word.text not in self._known and word.text not in _COURTESY | FILLER
        ]
        if not self.text and (greeting := _SALUTATION.fullmatch(fold(sentence))):
            name = fold(sentence[len(greeting[1]) :].strip(" ,:!"))
            is_nameless = name in ("", "you") or any(word.start > 0 for word in strangers)
            # The sources name the author once. A second mention may be a namesake.
            is_author = f" {name} " in f" {fold(self._author or '')} " and self._sources.count(name) <= 1
            if is_nameless or is_author:
                return f"{self._hello or 'Hello'},"
            if self._hello and greeting[1] in ("dear", "hi", "hello"):
                return self._hello + sentence[len(greeting[1]) :]
        elif (
            self._is_signed_off
            and len(sentence) < 60
            and (strangers or re.search("your name|errandry", fold(sentence)))
        ):
            is_signed = self._author is None or self._author in self.text[-len(self._author) - 40 :]
            return "" if is_signed else self._author or ""
        return sentence


def _proper_nouns(sources: str) -> set[str]:
    """Words that the sources capitalise in mid-sentence, or before another such word."""
    found = re.findall(r"(?<=[\w,/] )([^\W\d_][\w-]+)|([^\W\d_][\w-]+)(?= [A-Z][a-z])", sources)
    spelled = {inner or opening for inner, opening in found}
    verbs = word_set("met saw call called meeting dear")
    return {fold(word) for word in spelled if word[0].isupper() and fold(word) not in FILLER | verbs}


def _marked(sentence: str, names: set[str]) -> str:
    def mark(found: re.Match[str]) -> str:
        return f"*{found[0]}*" if found[0][0].isupper() and fold(found[0]) in names else found[0]

    parts = re.split(r"(\*+[^*]+\*+)", sentence)
    parts[::2] = (re.sub(r"(?<![\w@/#])[^\W\d_][\w-]+(?![\w@])", mark, part).replace("* *", " ") for part in parts[::2])
    return "".join(parts)

"""Says fixed sentences, and asks for facts, in the user's language."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from string import Formatter

from babel.dates import format_date

from errandry.conversation.calls import Model
from errandry.conversation.inbox import QUESTION_MARKS
from errandry.conversation.tokens import clip, count_tokens
from errandry.formats.languages import detect, is_detectable, name_of
from errandry.strategies import phrases
from errandry.strategies.reading.asking import ask_json, short_prompt
from errandry.strategies.reading.checks import Reading, shortened, written
from errandry.strategies.reading.numbers import locales
from errandry.strategies.templating import render
from errandry.tasks.facts import Fact
from errandry.tasks.parts import translated

_VALUE_CHARACTERS = 120
_DESCRIPTION_TOKENS = 80
_TYPES = {
    "integer": phrases.NEEDS_WHOLE_NUMBER,
    "number": phrases.NEEDS_NUMBER,
    "date": phrases.NEEDS_DAY,
    "time": phrases.NEEDS_TIME,
}


class Voice:
    def __init__(self, model: Model, language: str | None) -> None:
        self._model = model
        self._language = language or "en"

    async def say(self, phrase: Mapping[str, str], **values: str) -> str:
        """The model translates a phrase that lacks the language. It never sees `values`, so it cannot alter them."""
        text = translated(phrase, self._language)
        if not any(map(self._is_own, phrase)):
            translation = await self._translate(text)
            text = translation if _placeholders(translation) == _placeholders(text) else text
        return text.format(**values)

    async def in_language(self, text: str) -> str:
        """What the model wrote, translated if it is clearly in another language."""
        found = detect(text, self._language) if is_detectable(self._language) else None
        return await self._translate(text) if found and not self._is_own(found) else text

    async def ask(self, facts: Sequence[Fact], readings: Mapping[str, Reading] = {}) -> str:
        """Asks for `facts`. A doubtful value in `readings` is offered, and an unfit one is told what is needed."""
        first = facts[0]
        if (reading := readings.get(first.name)) and reading.status == "doubtful":
            check = await self.say(phrases.DO_YOU_MEAN, value=self._offered(first, reading))
            return f"{await self._questions([first])}\n{check}"
        lines = []
        for fact in facts:
            if (reading := readings.get(fact.name)) and reading.status == "unfit":
                lines.append(await self.say(phrases.CANNOT_USE, value=_shown(reading)))
                lines += await self._needs(fact)
        lines = [" ".join(lines), await self._questions(facts)]
        for fact in facts:
            if fact.choices:
                lines.append(await self.say(phrases.CHOICES, choices=shortened(written(fact.choices), 600)))
        return "\n".join(filter(None, lines))

    def _offered(self, fact: Fact, reading: Reading) -> str:
        """A day is written out with its weekday, by which a person notices that it is wrong."""
        with suppress(ValueError):
            if fact.type == "date":
                return format_date(date.fromisoformat(reading.value), "full", locales(self._language)[0])
        return _shown(reading)

    async def _needs(self, fact: Fact) -> list[str]:
        schema, needs = fact.schema, [_TYPES[fact.type]] if fact.type in _TYPES and not fact.choices else []
        if schema.get("format") in ("date-time", "time"):
            needs = [phrases.NEEDS_DAY, phrases.NEEDS_TIME][schema["format"] == "time" :]
        sentences = [await self.say(need) for need in needs]
        signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
        if limits := [f"{sign} {written(schema[key])}" for key, sign in signs.items() if key in schema]:
            sentences.append(await self.say(phrases.NEEDS_RANGE, limits=", ".join(limits)))
        if limits := [
            f"{sign} {schema[key]}" for key, sign in (("minLength", "≥"), ("maxLength", "≤")) if key in schema
        ]:
            sentences.append(await self.say(phrases.NEEDS_LENGTH, limits=", ".join(limits)))
        if not needs and (form := schema.get("pattern") or schema.get("format")):
            sentences.append(await self.say(phrases.NEEDS_FORM, form=shortened(form, _VALUE_CHARACTERS)))
        return sentences

    async def _questions(self, facts: Sequence[Fact]) -> str:
        """The task's own questions, then one for the facts that have none."""
        questions = []
        for own in filter(None, (fact.question for fact in facts)):
            text = translated(own, self._language)
            is_ready = (
                self._is_own(detect(text) or self._language) if isinstance(own, str) else any(map(self._is_own, own))
            )
            questions.append(text if is_ready else await self._translate(text))
        if details := [_label(fact) for fact in facts if not fact.question]:
            questions.append(await self._question(details))
        return " ".join(questions)

    async def _question(self, details: Sequence[str]) -> str:
        if not self._is_own(detect(". ".join(details)) or "en"):
            prompt = short_prompt(
                self._model, "question", lambda _: render("question", "user", details, name_of(self._language))
            )
            question = (await ask_json(self._model, prompt, {"question": {"type": "string"}}, 160)).get("question")
            # A statement would be an answer that the model made up.
            if isinstance(question, str) and question.strip().endswith(QUESTION_MARKS):
                return question.strip()
        return "\n- ".join([await self.say(phrases.ASK), *details])

    async def _translate(self, text: str) -> str:
        prompt = short_prompt(
            self._model, "translation", lambda _: render("translation", "user", text, name_of(self._language))
        )
        answer = await ask_json(self._model, prompt, {"translation": {"type": "string"}}, 32 + 3 * count_tokens(text))
        translation = answer.get("translation")
        return translation.strip() if isinstance(translation, str) and translation.strip() else text

    def _is_own(self, code: str) -> bool:
        return code.lower().replace("_", "-").partition("-")[0] == self._language.partition("-")[0]


def _label(fact: Fact) -> str:
    return " ".join(clip(fact.description, _DESCRIPTION_TOKENS).split()).rstrip(".")


def _shown(reading: Reading) -> str:
    return shortened(written(reading.value), _VALUE_CHARACTERS)


def _placeholders(text: str) -> list[tuple[str, str | None, str | None]] | None:
    try:
        return sorted((name, spec, kind) for _, name, spec, kind in Formatter().parse(text) if name is not None)
    except (ValueError, TypeError):
        return None

"""Question nodes. One that is named like a typed fact takes only an answer that is read and checked."""

from dataclasses import replace

from errandry.conversation.context import Entry
from errandry.strategies.reading.checks import Reading
from errandry.strategies.reading.facts import read_facts
from errandry.strategies.reading.intents import read_intent
from errandry.strategies.tree.edits import as_text
from errandry.strategies.tree.turn import TreeTurn
from errandry.strategies.tree.walk import WalkStep
from errandry.tasks.parts import translated
from errandry.tasks.trees.model import QuestionNode


async def visit_question(turn: TreeTurn, name: str, node: QuestionNode) -> WalkStep | None:
    """Returns the step, or None if the question is asked."""
    walk, fact, language = turn.walk, turn.typed_facts.get(name), turn.prompts.language
    if name in walk.known:
        return WalkStep(node=name, answer=walk.known.pop(name))
    said = walk.given.answer if walk.given else turn.known_answers().get(name)
    question = turn.localized(node.text)
    if fact is None and said is not None:
        return WalkStep(node=name, answer=said)
    if fact and not walk.given and said is not None and fact.fits(turn.context.inputs.get(name)):
        return WalkStep(node=name, answer=said)
    if fact and (said is not None or walk.doubt):
        # The question is already in its language, and may hold values that no model should reword.
        own = translated(fact.question, language) if fact.question else question
        fact = replace(fact, question={language or "en": own}, description=fact.description or question)
        reading = walk.doubt
        if said is not None and (walk.given or not reading):
            shown = await turn.voice.ask([fact], {name: reading}) if reading else question
            intent = await read_intent(turn.reader, shown, said) if reading else None
            if reading and intent == "accept":
                return WalkStep(node=name, answer=as_text(reading.value))
            talk = [Entry("assistant", shown), Entry("user", said)]
            reading = (await read_facts(turn.reader, turn.dated_context(), [fact], talk, language)).get(name)
            if reading and reading.status == "sure":
                return WalkStep(node=name, answer=as_text(reading.value))
            if not (reading or fact.required) and await read_intent(turn.reader, shown, said) in ("skip", "refuse"):
                return WalkStep(node=name, answer="")
            if not reading and walk.given and intent != "refuse":
                reading = Reading(said, "unfit")
            walk.doubt = reading if reading and reading.status == "doubtful" else None
            if walk.doubt:  # Only a later message can confirm it.
                walk.shown_at = None
        question = await turn.voice.ask([fact], {name: reading} if reading else {})
    walk.given = None
    await turn.output.ask(question)
    return None

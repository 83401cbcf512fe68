"""One prompt and one call: the model takes the branches and writes the tags itself."""

from errandry.calls import Model, Request
from errandry.grammar import reply_grammar
from errandry.prompts import task_prompt
from errandry.situation import Ending, Output, Situation


async def answer(situation: Situation, model: Model, output: Output) -> Ending:
    messages = task_prompt(situation, model.prompt_tokens)
    grammar = reply_grammar(situation) if model.takes_grammar else None
    completion = await model(Request(messages, grammar=grammar), output.write)
    return Ending(completion.finish)

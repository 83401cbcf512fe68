"""Which of a task's tools to propose. The model is asked only where the task's wording leaves a choice."""

from errandry.conversation.context import TurnContext
from errandry.strategies.guided import cues
from errandry.strategies.guided.arguments import Signature, signature
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.memory import Memory
from errandry.strategies.guided.slots import fact_slots
from errandry.strategies.guided.words import spelled_out, stems

_NONE = "no_tool"


class Tools:
    def __init__(self, situation: TurnContext, memory: Memory, asker: Asker) -> None:
        self._situation = situation
        self._memory = memory
        self._asker = asker
        facts = {spelled_out(slot.name): slot for slot in fact_slots(situation.task)}
        usages = {tool.tool_name: tool.usage_description for tool in situation.task.tools}
        self.signatures = {tool.name: signature(tool, facts) for tool in situation.tools}
        self.usages = {tool.name: usages.get(tool.name) or tool.description for tool in situation.tools}

    @property
    def last_used(self) -> Signature | None:
        return self.signatures.get(next(reversed(self._memory.calls), ""))

    async def before_draft(self) -> Signature | None:
        """A task lists a tool because it needs it, unless its usage names a condition or another tool has run."""
        unused = [name for name in self.signatures if name not in self._memory.calls and not self.needs_draft(name)]
        notes, done = self._memory.written_notes, list(self._memory.calls)
        if done:
            wanted = stems(f"{notes} {self._situation.task.final_instruction}")
            unused = [name for name in unused if self._telling(name) & wanted or cues.comes_next(self.usages[name])]
        is_optional = bool(done) or all(cues.is_conditional(self.usages[name]) for name in unused)
        if not unused or (len(unused) == 1 and not is_optional):
            return self.signatures[unused[0]] if unused else None
        options = {name: self.usages[name] for name in unused}
        if is_optional:
            options[_NONE] = "None of these is needed"
        choice = await self._asker.choose(options, notes or self._situation.task.definition_for_system, done)
        return self.signatures.get(choice or (_NONE if is_optional else unused[0]))

    async def asked_for(self, message: str) -> Signature | None:
        """The tool that a message about the draft asks for, if it is not an edit."""
        if not self.signatures or cues.opens_with_edit(message):
            return None
        said = stems(message)
        named = [name for name in self.signatures if stems(spelled_out(name).partition(" ")[0]) & said]
        if len(named) == 1:
            return self.signatures[named[0]]
        if cues.edits(message) and not named:
            return None
        choice = await self._asker.choose({**self.usages, _NONE: "Change the text, or just answer"}, message)
        return self.signatures.get(choice or _NONE)

    def needs_draft(self, name: str) -> bool:
        """Whether the tool delivers the draft, rather than feeding it."""
        return self.signatures[name].takes_draft or cues.follows_draft(self.usages[name])

    def _telling(self, name: str) -> frozenset[str]:
        others = (stems(f"{spelled_out(other)} {usage}") for other, usage in self.usages.items() if other != name)
        return stems(f"{spelled_out(name)} {self.usages[name]}").difference(*others)

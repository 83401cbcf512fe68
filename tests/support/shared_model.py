"""The scripted model that the stacks of a test run share."""

from errandry.testing import ScriptedModel


class SharedModel(ScriptedModel):
    def forget_rules(self) -> None:
        self._rules = {}

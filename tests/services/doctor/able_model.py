"""A scripted model that passes every check of the doctor."""

from errandry.testing import FunctionCall, Reply
from tests.support.scripts import proposal

NATIVE = Reply(FunctionCall("open_crate", {"number": 9}))


def able(call):
    if "crate 9" in call.last_user:
        return NATIVE if "tools" in call.body else proposal("open_crate", number=9)
    if "Say hello" not in call.last_user:
        return "Quince" if "quince" in call.text else "I cannot tell"
    asked = str({name: value for name, value in call.body.items() if name != "messages"})
    return "quince" if "root ::=" in asked else '{"fruit": "quince"}' if "quince" in asked else "Hello"

"""Tagged replies for the scripted model, and texts to trigger them that no other test uses."""

import json
import uuid

from errandry.formats import jsontext


def trigger():
    return f"say {uuid.uuid4().hex}"


def question(text):
    return f"<ask_user_primary_info>{text}</ask_user_primary_info>"


def facts(**values):
    return f"<facts>{jsontext.spaced(values)}</facts>"


def draft(title, text, **data):
    tagged = f"<data>{jsontext.spaced(data)}</data>" if data else ""
    return f"<execution><title>{title}</title><draft>{text}</draft>{tagged}</execution>"


def proposal(tool, **arguments):
    return (
        f"<tool_to_use>{tool}</tool_to_use><tool_arguments>{json.dumps(arguments)}</tool_arguments>"
        "<tool_usage>Shall I?</tool_usage>"
    )

"""Tagged replies for the scripted model, and texts to trigger them that no other test uses."""

import json
import uuid


def trigger():
    return f"say {uuid.uuid4().hex}"


def question(text):
    return f"<ask_user_primary_info>{text}</ask_user_primary_info>"


def draft(title, text):
    return f"<execution><title>{title}</title><draft>{text}</draft></execution>"


def proposal(tool, **arguments):
    return (
        f"<tool_to_use>{tool}</tool_to_use><tool_arguments>{json.dumps(arguments)}</tool_arguments>"
        "<tool_usage>Shall I?</tool_usage>"
    )

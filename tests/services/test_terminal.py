"""No command lets a model, a file or a server steer the terminal."""

import json

from errandry_services.cli.tables import print_table
from tests.support.scripts import draft, trigger

HOSTILE = "a\x1b]0;title\x07b\x9b2Jc\u202ed"


def control_characters(text):
    return set(text) & set("\x1b\x07\x9b\u202e")


def test_an_export_is_safe_to_print_and_its_json_keeps_every_character(stack):
    stack.model.on(word := trigger(), draft("Été", HOSTILE))
    stack.say(conversation := stack.conversation("follow_up_email"), word)
    as_json, as_text = (
        stack.cli("conversations", "export", conversation, "--format", form).stdout for form in ("json", "text")
    )
    assert not control_characters(as_json + as_text)
    assert json.loads(as_json)["drafts"][0]["text"] == HOSTILE
    assert "Été" in as_json and "Été" in as_text


def test_an_error_is_safe_to_print(stack):
    refused = stack.cli("conversations", "import", f"{HOSTILE}.json")
    assert "a]0;titleb2Jcd.json" in refused.stderr
    assert not control_characters(refused.stderr)


def test_a_cell_cannot_forge_a_row(capsys):
    print_table(["name", "note"], [[HOSTILE, "one\nforged  row"]])
    assert capsys.readouterr().out == "NAME            NOTE\na]0;titleb2Jcd  one forged row\n"

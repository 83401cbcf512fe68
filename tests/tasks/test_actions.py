import pytest

from errandry import ErrandryError
from errandry.conversation.context import CurrentDraft
from errandry.tasks.actions import Handoff, Instruction, resolve_action
from errandry.tasks.display import describe
from errandry.tasks.loading import parse_task
from errandry.tasks.model import Task
from errandry.tasks.parts import translated

DRAFT = CurrentDraft(1, "Kick-off", "We met {date}.")
TASK = parse_task(
    {
        "name_for_system": "recap",
        "definition_for_system": "A recap",
        "final_instruction": "Write it",
        "actions": [
            {"name": "shorter", "instruction": "Cut it to one line."},
            {"name": "due", "label": {"en": "Due", "fr": "Délai"}, "instruction": "Ask {who} to reply by {date}."},
            {"name": "example", "instruction": {"fr": "Montre-en un.", "en": "Show one."}, "needs_draft": False},
            {"name": "email", "task": "follow_up", "instruction": "Use this recap."},
            {"name": "echo", "instruction": "{word}" * 100},
        ],
    }
)


@pytest.mark.parametrize(
    ("name", "arguments", "draft", "language", "expected"),
    [
        ("start", None, None, None, Instruction("")),
        ("translate", {"language": "German"}, DRAFT, "en", Instruction("Translate the draft into German.")),
        ("shorter", {}, DRAFT, "en", Instruction("Cut it to one line.")),
        ("example", {}, None, "ja", Instruction("Show one.")),
        ("example", {}, None, "fr-CA", Instruction("Montre-en un.")),
        (
            "due",
            {"who": "{date} {{ 7*7 }}", "date": 5},
            DRAFT,
            "en",
            Instruction("Ask {date} {{ 7*7 }} to reply by 5."),
        ),
        ("email", {}, DRAFT, "en", Handoff("follow_up", "Use this recap.\n\nKick-off\n\nWe met {date}.")),
    ],
)
def test_an_action_stands_for_a_message(name, arguments, draft, language, expected):
    assert resolve_action(TASK, name, arguments, draft, language) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "draft", "code", "words"),
    [
        ("more formal", {}, DRAFT, "unknown_action", "Did you mean 'more_formal'?"),
        ("more_formal", {}, None, "draft_required", "works on a draft"),
        ("email", {}, None, "draft_required", "works on a draft"),
        ("translate", {}, DRAFT, "invalid_action", "needs the argument 'language'"),
        ("translate", {"language": " "}, DRAFT, "invalid_action", "needs the argument 'language'"),
        ("translate", {"language": ["de"]}, DRAFT, "invalid_action", "needs the argument 'language'"),
        ("translate", {"langage": "de"}, DRAFT, "invalid_action", "Did you mean 'language'?"),
        ("translate", {"language": "x" * 2001}, DRAFT, "invalid_action", "2,000 characters at most"),
        ("echo", {"word": "x" * 2000}, DRAFT, "invalid_action", "more than 100,000 characters"),
    ],
)
def test_an_action_that_cannot_run_says_why(name, arguments, draft, code, words):
    with pytest.raises(ErrandryError) as refusal:
        resolve_action(TASK, name, arguments, draft, None)
    assert refusal.value.code == code
    assert words in refusal.value.detail


def test_actions_are_described_for_buttons():
    actions = {action.pop("name"): action for action in describe(TASK, "fr")["actions"]}
    assert list(actions) == ["start", "shorter", "more_formal", "translate", "due", "example", "email", "echo"]
    assert actions["due"] == {"label": "Délai", "arguments": ["who", "date"], "task": None, "needs_draft": True}
    assert actions["email"]["task"] == "follow_up"


def test_the_fallback_wording_is_english_of_any_region_and_never_depends_on_the_order_of_keys():
    assert translated({"de": "Hallo", "en-GB": "Hello"}, "ja") == "Hello"
    assert translated({"fr": "Salut", "de": "Hallo"}, "ja") == translated({"de": "Hallo", "fr": "Salut"}, "ja")


def test_a_stored_action_keeps_braces_that_new_tasks_may_not_have():
    actions = [{"name": "track", "instruction": "Tell {who} about {order.id} and {items[0]}."}]
    stored = Task.model_validate(TASK.document | {"actions": actions})
    assert resolve_action(stored, "track", {"who": "Ana"}, DRAFT) == Instruction(
        "Tell Ana about {order.id} and {items[0]}."
    )

from decimal import Decimal

import pytest

from errandry import ErrandryError
from errandry.tasks.display import describe
from errandry.tasks.forms import check_inputs, split_inputs
from errandry.tasks.loading import load_task, parse_task
from errandry.tasks.model import Task
from tests.support.paths import DATA

VISIT = load_task(DATA / "tasks/site_visit.json")
FORMLESS = parse_task({"name_for_system": "a_note", "definition_for_system": "A note", "final_instruction": "Write"})
AUDIO = {"task_displayed_data": [{"json_input": [{"input_name": "memo", "type": "audio_file"}]}]}
STORED = Task.model_validate(FORMLESS.document | AUDIO)
PIXEL = "data:image/png;base64,iVBORw0KGgo="
LINK = "https://example.com/wall.jpg"


@pytest.mark.parametrize("inputs", [{}, {"findings": "A crack", "urgency": "high"}, {"constats": "Une fissure"}])
@pytest.mark.parametrize("language", [None, "en", "fr", "ja"])
def test_inputs_may_fit_the_form_of_any_language(inputs, language):
    assert check_inputs(VISIT, inputs, language) == inputs


def test_fields_left_blank_are_dropped():
    assert check_inputs(VISIT, {"findings": 0, "urgency": " ", "photo": None, "album": []}) == {"findings": 0}


REFUSED = [
    (VISIT, {"finding": "A crack"}, "inputs.finding: is not in the task's form. Did you mean 'findings'?"),
    (VISIT, {"constats": "Rien", "x": "y"}, "inputs.x: is not in the task's form. Its fields are: constats, photo."),
    (VISIT, {"findings": ["A crack"]}, "inputs.findings: must be text."),
    (VISIT, {"urgency": "It can wait"}, "inputs.urgency: must be one of: 'low', 'high'."),
    (VISIT, {"photo": "file:///wall.jpg"}, "inputs.photo: must be an http(s) URL"),
    (VISIT, {"photo": "data:text/html;base64,AAAA"}, "inputs.photo: must be an http(s) URL"),
    (VISIT, {"photo": "data:image/png;base64,not base64"}, "inputs.photo: must be an http(s) URL"),
    (VISIT, {"album": LINK}, "inputs.album: must be a list"),
    (VISIT, {"album": [LINK] * 11}, "more than 10 images"),
    (STORED, {"memo": "x"}, "'audio_file', which Errandry cannot serve"),
    (FORMLESS, {"a": "x" * 200_001}, "more than 200,000 bytes"),
    (FORMLESS, dict.fromkeys(map(str, range(101)), 1), "more than 100 inputs"),
    (FORMLESS, {"a": ["\x00"]}, "NUL"),
]


@pytest.mark.parametrize(("task", "inputs", "words"), REFUSED, ids=[case[2] for case in REFUSED])
def test_inputs_that_do_not_fit_are_refused(task, inputs, words):
    with pytest.raises(ErrandryError) as refusal:
        check_inputs(task, inputs, "en")
    assert refusal.value.code == "invalid_inputs"
    assert words in refusal.value.detail


def test_a_required_field_applies_only_to_a_form_that_is_filled_in():
    fields = [{"input_name": "who", "required": True}, {"input_name": "why"}]
    task = parse_task(FORMLESS.document | {"task_displayed_data": [{"json_input": fields}]})
    assert check_inputs(task, {"who": "", "why": ""}) == {}
    with pytest.raises(ErrandryError, match=r"inputs\.who: is required"):
        check_inputs(task, {"why": "Because"})


def test_images_are_split_from_text_and_do_not_count_as_text():
    large = "data:image/jpeg;base64," + "A" * 400_000
    inputs = check_inputs(VISIT, {"findings": LINK, "photo": large, "album": [LINK, PIXEL]})
    assert split_inputs(VISIT, inputs) == ({"findings": LINK}, [large, LINK, PIXEL])


def test_without_a_form_any_json_is_taken_and_only_embedded_images_are_images():
    inputs = check_inputs(FORMLESS, {"order": {"items": [1, 2]}, "site": LINK, "scan": PIXEL})
    assert split_inputs(FORMLESS, inputs) == ({"order": {"items": [1, 2]}, "site": LINK}, [PIXEL])


@pytest.mark.parametrize(
    ("language", "title"), [("fr", "Visite de chantier"), ("FR_ca", "Visite de chantier"), ("de", "Site visit")]
)
def test_a_task_is_described_in_the_nearest_language(language, title):
    assert describe(VISIT, language)["title"] == title


def test_a_description_holds_only_fields_that_can_be_served():
    fields = {field["name"]: field for field in describe(VISIT)["form"]}
    assert list(fields) == ["findings", "urgency", "photo", "album"]
    assert fields["urgency"]["options"] == [
        {"value": "low", "label": "It can wait"},
        {"value": "high", "label": "high"},
    ]
    assert describe(FORMLESS)["title"] == "A note"


@pytest.mark.parametrize("number", [89014103211118510720, Decimal("1.123456789012345678")])
def test_a_long_number_is_an_input_with_all_its_digits(number):
    assert check_inputs(VISIT, {"findings": number}) == {"findings": number}


@pytest.mark.parametrize("code", ["en.", "English", "ｅｎ"])
def test_a_language_code_that_nobody_would_ask_for_is_refused(code):
    task = {"name_for_system": "a", "definition_for_system": "b", "final_instruction": "c"}
    with pytest.raises(ErrandryError, match="language_code: is not a language code"):
        parse_task(task | {"task_displayed_data": [{"language_code": code}]})

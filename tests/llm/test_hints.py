import pytest

from errandry.llm.hints import hint_of


def test_the_name_comes_first_and_nothing_twice():
    hint = hint_of("Ana Silva", ["OKR", "ana  silva", " ", "kanban\nboard"], "We send the OKR of Ana to Zyntriq.")
    assert hint == "Ana Silva, OKR, kanban board, Zyntriq."


def test_nothing_known_gives_no_hint():
    assert hint_of(None, [], None) == hint_of("", [""], "we sell pumps.") == ""


@pytest.mark.parametrize(
    ("knowledge", "hint"),
    [
        ("Zyntriq sells pumps to Müller & Söhne in Łódź. We like it.", "Müller & Söhne, Łódź, Zyntriq."),
        ("Today Jean-Luc O'Brien has an iPhone, as of today.", "Jean-Luc O'Brien, iPhone."),
        ("Wir liefern Brot an die Brezelwerk GmbH.", "Brezelwerk GmbH, Brot."),
        ("Мы работаем в Казани для Ивана Петрова.", "Ивана Петрова, Казани."),
        ("我们的公司「星云科技」销售CloudBox给客户。", "星云科技, CloudBox."),
        ("当社はトヨタに売る。", "トヨタ."),
    ],
)
def test_proper_names_are_found_in_any_script_and_the_likeliest_lead(knowledge, hint):
    assert hint_of(None, [], knowledge) == hint


@pytest.mark.parametrize("term", ["Product", "Продукт", "产品"])
def test_a_long_list_loses_its_end(term):
    vocabulary = [f"{term}{number}" for number in range(100, 400)]
    name, *kept = hint_of("Ana", ["x" * 900, *vocabulary], f"We sell {term.upper()}1000X.")[:-1].split(", ")
    assert name == "Ana" and 10 < len(kept) < 40 and kept == vocabulary[: len(kept)]

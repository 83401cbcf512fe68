import pytest

from errandry.formats.languages import candidates, detect, language_code, name_of


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ride a bus to Los Angeles or LA", "en"),
        ("Set an alarm for 7 am", "en"),
        ("What is the weather in München", "en"),
        ("CANCEL ALL MY ALARMS", "en"),
        ("Erinnere mich morgen an den Zahnarzt", "de"),
        ("Zeige alle Wecker an", "de"),
        ("Speel iets van The Beatles", "nl"),
        ("Vorrei scrivere una mail per il capo", "it"),
        ("Quel temps fait-il à New York ?", "fr"),
        ("La cuenta es de 1.200 euros", "es"),
        ("Przypomnij mi jutro o dentyście", "pl"),
        ("Mind mig om at ringe til John i morgen", "da"),
        ("Напомни ми да се обадя на Иван утре", "bg"),
        ("Напомни мне позвонить Ивану завтра", "ru"),
        ("メールを書いて", "ja"),
        ("北京今天天气怎么样", "zh"),
    ],
)
def test_a_short_request_is_recognised(text, language):
    assert detect(text) == candidates(text)[0] == language


@pytest.mark.parametrize(
    "text",
    [
        *("", "ok", "ok ok ok ok", "42", "3. März 2026", "12 de marzo de 2026", "👍", "\ud800"),
        *("Los Angeles", "Maria de la Cruz", "Ludwig van Beethoven", "Иван Петров", "山田太郎"),
        *("https://example.com/de/ein/kleiner/test", "ana.de.la.cruz@example.com", "4de1d27a9 " * 4000),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_name_a_number_or_a_date_has_no_language(text):
    assert detect(text) is None


@pytest.mark.parametrize(
    ("text", "language"), [("Speel Bella Ciao op Spotify", "nl"), ("I want chili con carne", "en"), ("Wie spät?", "de")]
)
def test_an_unclear_text_has_candidates(text, language):
    assert detect(text) is None
    assert language in candidates(text)


def test_codes():
    given = ["PT_br", "zh-hant", "hmn", "xx", "und", "english"]
    assert [language_code(text) for text in given] == ["pt-BR", "zh-Hant", "hmn", None, None, None]


def test_names():
    assert [name_of(code) for code in ("pt-BR", "bg", "xx")] == [
        "Portuguese",
        "Bulgarian",
        'the language whose code is "xx"',
    ]

import time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from errandry.strategies.reading.numbers import knows_words, numbers_in

CASES = [
    ("La cuenta es de 1.200 euros", "es", {1200}),
    ("1.200", "es-MX", {1.2}),
    ("1,200", "en", {1200}),
    ("1,200", "de", {1.2}),
    ("1.200", None, {1.2, 1200}),
    ("1.200", "de-XX", {1200}),
    ("41,5", "de", {41.5}),
    ("41.5", "de", {41.5}),
    ("1,5", "en", {1.5}),
    ("0.500", "de", {0.5}),
    ("9.000,50", "en", {9000.5}),
    ("9'000.50", "de-CH", {9000.5}),
    ("1,00,000", "en", {100_000}),
    ("1\u202f200,50 €", "fr", {1200.5}),
    ("1 000 000", "en", {1_000_000}),
    ("room 12 200 euros", "en", {12, 200, 12200}),
    ("It costs 5. Or .5", "en", {5, 0.5}),
    ("12345678901234567890.123456789012345", "en", {Decimal("12345678901234567890.123456789012345")}),
    ("٤١٫٥ و ١٬٢٠٠", "ar", {41.5, 1200}),
    ("３，０００円", "ja", {3000}),
    ("$2 million", "en", {2_000_000}),
    ("$2 million", None, {2_000_000}),
    ("2,5 Millionen", "de", {2_500_000}),
    ("3 Mio. Euro", "de", {3_000_000}),
    ("1 Billion", "de", {10**12}),
    ("2 mil millones", "es", {2 * 10**9}),
    ("5k or 2M", "en", {5000, 2_000_000}),
    ("5k", "de", {5000}),
    ("5m", "en", {5, 5_000_000}),
    ("300 K", "en", {300, 300_000}),
    ("5km in 20 minutes", "en", {5, 20}),
    ("预算3万元", "zh", {30_000}),
    ("3万", None, {30_000}),
    ("quatre-vingt-dix", "fr", {90}),
    ("quatre-vingt-dix", None, {90}),
    ("two hundred and five", "en", {205}),
    ("two point five million", "en", {2_500_000}),
    ("the twenty-first, or the 3rd", "en", {21, 3}),
    ("drei Komma fünf", "de", {3.5}),
    ("twenty 7 five", "en", {20, 7, 5}),
    ("me and 3 friends", "en", {3}),
    ("once", "en", set()),
    ("once", "es", {11}),
    ("1e-9", "en", {1e-9}),
    ("5x10^3", "en", {5000}),
    ("6.02 × 10²³", "en", {602 * 10**21}),
    ("10^-6", "en", {1e-6}),
    ("50 m²", "en", {50}),
    ("-3", "en", {-3}),
    ("−3", "en", {-3}),
    ("-$40", "en", {-40}),
    ("3-5", "en", {3, 5}),
    ("commit " + "4de1d27a" * 5, "en", set()),
    ("\ud800 two", "en", {2}),
    ("and so on, " * 181 + "two hundred and five", "en", {205}),
    ("COVID-19", "en", {19}),
    ("4,5,6", "en", {4, 5, 6}),
    ("4,5,6", "de", {4, 5, 6}),
    ("-1.5,2.5", "en", {-1.5, 2.5}),
    ("the point (3,4)", "en", {3, 4, 3.4}),
    ("(-3,4)", "en", {-3, 4, -3.4}),
    ("12.03.2026", "de", {12, 3, 2026}),
    ("3/4/2026", "en", {3, 4, 2026}),
    ("1/2", "en", {0.5, 1, 2}),
    ("2½", "en", {2.5, 1, 2}),
    ("1/0", "en", {1, 0}),
    ("150lbs", "en", {150}),
    ("5%", "en", {5, 0.05}),
    ("5%-7,5 %", "de", {5, 0.05, 7.5, 0.075}),
    ("1e999 " + "9" * 500, "en", set()),
]


@pytest.mark.parametrize(("text", "language", "numbers"), CASES, ids=lambda value: ascii(value)[:30])
def test_numbers(text, language, numbers):
    assert numbers_in(text, language) == numbers


def test_a_whole_number_is_an_integer():
    assert [type(number) for number in numbers_in("2.5k, 3.0", "en")] == [int, int]


def test_which_languages_have_number_words():
    assert [knows_words(code) for code in ("de", "pt-BR", "pl", None)] == [True, True, False, False]


@given(st.text("0123456789٣.,' -/^e%xk(²½"), st.sampled_from([None, "en", "fr", "hmn"]))
def test_any_text_can_be_read(text, language):
    assert all(isinstance(number, int | float | Decimal) for number in numbers_in(text, language))


@pytest.mark.parametrize("piece", ["9", "1,", "1.", "111 ", "1/", "4de1d27a", "one ", "-"])
def test_long_text_takes_little_time(piece):
    numbers_in("1", "en")
    start = time.process_time()
    numbers_in(piece * (40_000 // len(piece)), "en")
    assert time.process_time() - start < 1

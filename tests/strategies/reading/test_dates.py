import re
from datetime import UTC, datetime

import pytest

from errandry.strategies.reading.dates import DATE_MEANING, read_date, read_time

WEDNESDAY = datetime(2026, 2, 25, 11, 11, tzinfo=UTC)
MEANINGS = {
    "2025-03-02": "2025-03-02",
    "03-02": "2026-03-02",
    "02-25": "2026-02-25",
    "02-24": "2027-02-24",
    "02-29": "2028-02-29",
    "12": "2026-03-12",
    "30": "2026-03-30",
    "today": "2026-02-25",
    "today - 1 day": "2026-02-24",
    "today + 3 months": "2026-05-25",
    "Friday": "2026-02-27",
    "Wednesday": "2026-03-04",
    "last Friday": "2026-02-20",
    "last Wednesday": "2026-02-18",
    "Friday + 2 weeks": "2026-03-13",
}


@pytest.mark.parametrize(("meaning", "day"), MEANINGS.items())
def test_code_does_the_calendar(meaning, day):
    assert re.fullmatch(DATE_MEANING, meaning)
    assert read_date("soon", meaning, WEDNESDAY, "en") == (day, False)


def test_case_spaces_and_plurals_do_not_matter():
    assert read_date("", " FRIDAY+2 week ", WEDNESDAY, "en") == ("2026-03-13", False)


@pytest.mark.parametrize("meaning", ["", "soon", "2026-02-30", "13-01", "32", "0", "0000-01-01", "today + 2"])
def test_a_meaning_that_is_no_day(meaning):
    assert read_date("Friday", meaning, WEDNESDAY, "en") is None


@pytest.mark.parametrize(
    ("words", "language", "right", "wrong"),
    [
        ("tomorrow", "en", "today + 1 day", "today"),
        ("tomorrow at 7pm", "en", "today + 1 day", "today"),
        ("tonight", "en", "today", "today + 1 day"),
        ("übermorgen", "de", "today + 2 days", "today + 1 day"),
        ("demain", None, "today + 1 day", "today"),
        ("明日", "ja", "today + 1 day", "today"),
        ("Friday", "en", "Friday", "Friday + 1 week"),
        ("Friday", "en", "last Friday", "Monday"),
        ("last Friday", "en", "last Friday", "Friday"),
        ("nächsten Freitag", "de", "Friday", "Thursday"),
        ("el viernes", "es", "Friday", "today + 2 days"),
        ("na sexta-feira", "pt-BR", "Friday", "6"),
        ("w piątek", "pl", "Friday", "Monday"),
        ("two weeks from Friday", "en", "Friday + 2 weeks", "Friday"),
        ("two weeks from Friday", "en", "Friday + 2 weeks", "Friday + 2 days"),
        ("a week from Friday", "en", "Friday + 1 week", "Friday"),
        ("a week from today", "en", "today + 1 week", "today + 2 weeks"),
        ("in two weeks", "en", "today + 2 weeks", "today + 2 days"),
        ("3 days ago", "en", "today - 3 days", "today + 3 days"),
        ("over drie dagen", "nl", "today + 3 days", "today + 3 weeks"),
        ("the 12th", "en", "12", "12-25"),
        ("Friday the 13th", "en", "13", "Friday"),
        ("the twelfth of April", "en", "04-12", "12"),
        ("2 March", "en", "2025-03-02", "2023-03-02"),
        ("2 March 2027", "en", "2027-03-02", "03-02"),
        ("am 3. März", "de", "03-03", "05-03"),
        ("3月4日", "ja", "03-04", "04-03"),
        ("2026-03-04", "de", "2026-03-04", "2026-04-03"),
        ("3/4", "en-US", "03-04", "04-03"),
        ("3/4", "en-GB", "04-03", "03-04"),
        ("3.4.27", "de", "2027-04-03", "04-03"),
        ("13/4", "en", "04-13", "04-14"),
    ],
)
def test_only_the_right_day_is_sure(words, language, right, wrong):
    assert [read_date(words, meaning, WEDNESDAY, language)[1] for meaning in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    ("words", "language", "meaning"),
    [
        ("Any day except Friday", "en", "Friday"),
        ("Friday or Monday", "en", "Friday"),
        ("next week", "en", "today + 1 week"),
        ("Monday next week", "en", "Monday + 1 week"),
        ("in March", "en", "03-25"),
        ("Monday 12 March", "en", "03-12"),
        ("3/4", "en", "03-04"),
        ("3/4", "en", "04-03"),
        ("3/4", None, "03-04"),
        ("whenever", "hmn", "today"),
        ("Friday " * 6000, "en", "Friday"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_words_that_do_not_settle_a_day(words, language, meaning):
    assert read_date(words, meaning, WEDNESDAY, language)[1] is False


@pytest.mark.parametrize(
    ("words", "language", "right", "wrong"),
    [
        ("2 at night", "en", "02:00", "14:00"),
        ("noon", "en", "12:00", "00:00"),
        ("7pm", "en", "19:00", "07:00"),
        ("7 p.m.", "en-GB", "19:00", "07:00"),
        ("7pm", None, "19:00", "07:00"),
        ("around seven pm", "en", "19:00", "07:00"),
        ("12 am", "en", "00:00", "12:00"),
        ("11 in the morning", "en", "11:00", "23:00"),
        ("at 7", "en", "19:00", "19:30"),
        ("7:30", "en", "19:30", "19:00"),
        ("07:30", "en", "07:30", "19:30"),
        ("seven thirty", "en", "07:30", "07:00"),
        ("ten o'clock", "en", "10:00", "10:30"),
        ("14 Uhr", "de", "14:00", "02:00"),
        ("um 7 Uhr abends", "de", "19:00", "07:00"),
        ("2 Uhr nachts", "de", "02:00", "14:00"),
        ("à 14h", "fr", "14:00", "04:00"),
        ("14h30", "fr", "14:30", "14:00"),
        ("a las 7 de la tarde", "es", "19:00", "07:00"),
        ("午後3時", "ja", "15:00", "03:00"),
    ],
)
def test_only_the_right_time_is_sure(words, language, right, wrong):
    assert [read_time(words, meaning, language) for meaning in (right, wrong)] == [(right, True), (wrong, False)]


@pytest.mark.parametrize(
    ("words", "language", "meanings"),
    [
        ("in the evening", "en", ["18:00", "19:00", "20:00"]),
        ("tonight", "en", ["20:00"]),
        ("in 2 hours", "en", ["02:00", "14:00"]),
        ("between 7 and 10", "en", ["07:00", "07:10"]),
        ("half past ten", "en", ["10:00", "10:30"]),
        ("halb drei", "de", ["02:30", "03:00", "03:30"]),
    ],
)
def test_a_time_that_no_library_reads_is_kept_but_not_sure(words, language, meanings):
    assert [read_time(words, meaning, language) for meaning in meanings] == [(each, False) for each in meanings]


@pytest.mark.parametrize("meaning", ["", "7", "24:00", "10:60", "7pm"])
def test_a_meaning_that_is_no_time(meaning):
    assert read_time("7pm", meaning, "en") is None

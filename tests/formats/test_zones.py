from datetime import UTC, datetime

import pytest

from errandry.formats.zones import checked_zone, time_zone


@pytest.mark.parametrize(
    ("written", "usual", "at_noon_utc"),
    [
        *[(name, "UTC+08:00", "20:00") for name in ("UTC+8", "gmt+8", "+08:00", "+0800", "+8", " UTC + 8 ")],
        *[(name, "UTC+05:30", "17:30") for name in ("UTC+05:30", "GMT+5:30", "utc+530")],
        *[(name, "UTC-03:00", "09:00") for name in ("UTC-3", "UTC−3", "-03")],
        ("UTC-0:30", "UTC-00:30", "11:30"),
        ("UTC+14", "UTC+14:00", "02:00"),
        ("+00:00", "UTC", "12:00"),
        ("utc", "UTC", "12:00"),
        ("europe/paris", "Europe/Paris", "13:00"),
        ("Etc/GMT+8", "Etc/GMT+8", "04:00"),
    ],
)
def test_a_zone_is_read_with_its_sign(written, usual, at_noon_utc):
    assert checked_zone(written) == checked_zone(usual) == usual
    assert f"{datetime(2030, 1, 7, 12, tzinfo=UTC).astimezone(time_zone(written)):%H:%M}" == at_noon_utc


@pytest.mark.parametrize("name", ["", "8", "UTC8", "UTC+15", "UTC-13", "UTC+8:60", "GMT+5.3", "../UTC", "Europe"])
def test_anything_else_is_refused(name):
    with pytest.raises(ValueError, match="is not a time zone"):
        time_zone(name)


def test_only_a_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'Europe/Paris'"):
        time_zone("Europe/Pari")
    with pytest.raises(ValueError, match=r"or UTC\+05:30\.$"):
        time_zone("GMT+8h")

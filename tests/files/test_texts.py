"""Plain text, CSV and HTML, as people save them."""

import pytest

CSV = 'name,price,note\nZoë Müller,12.5,"Call, then write"\nJosé,3,a|b\n'
TABLE = "| name | price | note |\n| --- | --- | --- |\n| Zoë Müller | 12.5 | Call, then write |\n| José | 3 | a\\|b |"
SEMICOLONS = "name;price;note\nZoë Müller;12.5;Call, then write\nJosé;3;a|b\n"
RUSSIAN = "Сотрудники получают двадцать пять дней отпуска в год."
JAPANESE = "従業員は毎年二十五日の有給休暇を取得できます。"
POLISH = "Pracownikom przysługuje dwadzieścia pięć dni urlopu, a wniosek składają do końca miesiąca."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((RUSSIAN, each) for each in ("utf-8-sig", "utf-16", "utf-32", "cp1251", "koi8-r", "cp866")),
        *((JAPANESE, each) for each in ("utf-16", "cp932", "euc-jp")),
        *((POLISH, each) for each in ("cp1250", "iso8859-2", "utf-16-le", "utf-16-be")),
        ("Zoë’s café costs 5 €.", "cp1252"),
        ("员工每年享有二十五天的带薪假期，请提前提出申请。", "gbk"),
        ("Οι υπάλληλοι δικαιούνται είκοσι πέντε ημέρες άδειας.", "cp1253"),
        ("Çalışanların yılda yirmi beş gün ücretli izin hakkı vardır.", "cp1254"),
    ],
)
def test_encodings(text_of, text, encoding):
    assert text_of(f"{text}\r\nEnd\r\n".encode(encoding)) == f"{text}\nEnd"


def test_stray_bytes_and_colour_codes_do_not_spoil_a_log(text_of):
    assert text_of("\x1b[32mZoë Müller\x1b[0m\0 ".encode() + b"\xff.", "a.log") == "Zoë Müller \ufffd."


@pytest.mark.parametrize(
    ("name", "media_type"), [("a.MD", "text/markdown"), ("a.json", "text/plain"), ("Makefile", "text/plain")]
)
def test_other_text_is_left_as_it_is(converted, name, media_type):
    found = converted(b"  # a,b\n<b>c,d</b>", name)
    assert (found.media_type, found.pages[0].text, found.pages[0].number) == (media_type, "  # a,b\n<b>c,d</b>", None)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (CSV.encode(), "a.csv"),
        (CSV.encode(), "a.xls"),
        (CSV.replace("\n", "\r").encode("cp1252"), "a.csv"),
        (CSV.replace("\n", ",,\r\n,,,,\r\n\r\n").encode("utf-8-sig"), "a.csv"),
        (SEMICOLONS.encode(), "a.csv"),
        (f"sep=~\r\n{SEMICOLONS.replace(';', '~')}".encode(), "a.csv"),
        (SEMICOLONS.replace(";", "\t").encode("utf-16"), "a.txt"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text_of, data, name):
    assert text_of(data, name) == TABLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Prices, 2030\n\n{SEMICOLONS}", f"Prices, 2030\n\n{TABLE}"),
        (f"Prices,,\n{CSV}", f"Prices\n\n{TABLE}"),
        ("a;b\n1,5;2,5\n", "| a | b |\n| --- | --- |\n| 1,5 | 2,5 |"),
        (",b\nx,2\n", "|  | b |\n| --- | --- |\n| x | 2 |"),
        ('a,b\n1,"x\ny"\n2,"open\n3,z\n', "| a | b |\n| --- | --- |\n| 1 | x y |\n| 2 | open |\n| 3 | z |"),
        ("note\nYes, please\nNo\n", "| note |\n| --- |\n| Yes, please |\n| No |"),
    ],
)
def test_titles_decimal_commas_and_odd_rows(text_of, text, expected):
    assert text_of(text.encode(), "a.csv") == expected


def test_a_page_keeps_headings_and_tables_and_loses_hidden_text(text_of):
    page = """<!DOCTYPE html><title>Rules</title><style>.x{display:none}</style><script>no</script>
        <h2><div>Leave</div><span class=x>no</span></h2><p>Ask <b>first</b>.<i hidden>no</i>
        <table><tr><th>Team<th>Name<tr><td rowspan=2>Ops<td>Ana<br>B<tr><td>Bo<tr class=x><td>no</table>"""
    table = "| Team | Name |\n| --- | --- |\n| Ops | Ana B |\n| Ops | Bo |"
    assert text_of(page.encode(), "page.doc") == f"# Rules\n## Leave\nAsk first.\n\n{table}"


@pytest.mark.parametrize(
    ("declared", "real", "text"),
    [("iso-8859-15", "iso8859-15", "5 €"), ("iso-8859-1", "utf-8", "Zoë"), ("utf-8", "cp1252", "Zoë Müller")],
)
def test_a_declared_charset_counts_unless_the_bytes_refute_it(text_of, declared, real, text):
    assert text_of(f'<meta charset="{declared}"><p>{text}'.encode(real), "a.html") == text

"""The files that a batch reads and writes."""

import csv
import json

import pytest

from errandry import ErrandryError
from errandry_services.batch.journal import open_journal
from errandry_services.batch.openings import Opening
from errandry_services.batch.results import Result, write_results
from errandry_services.batch.rows import Row, plain_name, read_table

CLEAN = 'who,notes\nZoé,"Price, then ""terms"""\nLi,"Two\nlines"\n'
ROWS = [{"who": "Zoé", "notes": 'Price, then "terms"'}, {"who": "Li", "notes": "Two\nlines"}]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", known=("notes", "text")):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, known).rows

    return read


def cells(rows):
    return [row.fault or {plain_name(name): value for name, value in row.cells.items()} for row in rows]


@pytest.mark.parametrize("known", [(), ("notes",)])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("o,", "o\t").replace(',"', '\t"').encode("utf-16"),
        CLEAN.replace("o,", "o;").replace(',"', ';"'),
        "sep=;\n" + CLEAN.replace("o,", "o;").replace(',"', ';"'),
        "March meetings,\n,\n" + CLEAN + ",\n\n",
        CLEAN.replace("who,notes", " Who , NOTES ,").replace(',"', ', "'),
        CLEAN.replace("Li", "who,notes\n---,---\nLi") + "Total,2\n",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("Zoé", "Zoé\0\0").rstrip() + "\x1a",
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(read, content, known):
    assert cells(read(content, known=known)) == ROWS


@pytest.mark.parametrize(
    "content",
    [JSON_LINES, f"# exported\n\n{JSON_LINES}".encode("utf-16"), json.dumps(ROWS, indent=2), f"```\n{JSON_LINES}```"],
)
def test_a_json_lines_file_reads_the_same_however_it_was_saved(read, content):
    assert cells(read(content, "rows.jsonl")) == ROWS


def test_in_a_single_column_a_comma_is_text(read):
    assert cells(read('Export\ntext\none, two\n"three, four"\nfive\n')) == [
        {"text": text} for text in ("one, two", "three, four", "five")
    ]


def test_an_unnamed_index_column_does_not_hide_the_header(read):
    assert cells(read(",who,what\n0,Ana,Price\n1,Li,Demo\n"))[0] == {"column_1": "0", "who": "Ana", "what": "Price"}


def test_bad_csv_rows_are_numbered_as_in_a_spreadsheet_and_the_rest_are_read(read):
    rows = read('who,notes\nAna,"two\nlines"\n\nBo,one,too many\nCy,"never closed\nits rest\nDi,fine\nEd\n')
    assert [(row.number, row.cells.get("who") or row.fault[:10]) for row in rows] == [
        (2, "Ana"),
        (4, "More cells"),
        (5, "A quote is"),
        (6, "A quote is"),
        (7, "Di"),
        (8, "Ed"),
    ]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('{"text": "a",}', "Not JSON"),
        ('"text"', "Not a JSON object"),
        ('{"text": "a", "text": "b"}', "occurs twice"),
        ('{"text": "a", "Text": "b"}', "Two keys"),
        ('{"text": NaN}', "not finite"),
        ('{"text": "\\ud800"}', "surrogate"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_json_line_is_one_bad_row(read, line, fault):
    first, bad, last = read(f'{{"text": "a\u2028b"}}\n{line}\n{{"text": "c"}}', "rows.jsonl")
    assert (first.cells, bad.number, last.cells) == ({"text": "a\u2028b"}, 2, {"text": "c"})
    assert fault in bad.fault


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "rows.csv", "no rows"),
        ("who,notes\n", "rows.csv", "no rows"),
        ("notes,Notes\na,b\n", "rows.csv", "two columns"),
        ("notes\nZoé\n".encode("cp1252"), "rows.csv", "line 2: not UTF-8"),
        ("PK", "rows.xlsx", "workbook"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(read, content, name, cause):
    with pytest.raises(ErrandryError, match=cause):
        read(content, name)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r1", " \n=1", "\u200b=1", "＝1"])
def test_no_cell_becomes_a_formula(tmp_path, text):
    write_results(
        tmp_path / "out.csv", [(Row(2, {text: text, "status": "a=b"}), Result("draft", text, text, text))], ","
    )
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    assert header[:4] == ["row", f"'{text}", "input_status", "status"]
    assert row[:7] == ["2", f"'{text}", "a=b", "draft", *[f"'{text}"] * 3]


def test_a_journal_that_was_cut_short_keeps_its_whole_entries(tmp_path):
    output, progress = tmp_path / "out.csv", tmp_path / "out.csv.progress"
    with open_journal(output, restart=False) as first:
        first.record("a", Result("draft"))
        first.record("b", Result("draft"))
    progress.write_bytes(progress.read_bytes()[:-9])
    with open_journal(output, restart=False) as second:
        second.record("c", Result("draft"))
    with open_journal(output, restart=False) as third:
        statuses = [third.result(Opening(Row(1), key, {}, {}, "text")).status for key in "abc"]
    assert (statuses, third.batch_id) == (["draft", "unfinished", "draft"], first.batch_id)


def test_a_batch_takes_over_neither_a_foreign_file_nor_a_running_batch(tmp_path):
    (tmp_path / "out.csv").write_text("somebody's work")
    with pytest.raises(ErrandryError, match="--restart"), open_journal(tmp_path / "out.csv", restart=False):
        pass
    with (
        open_journal(tmp_path / "new.csv", restart=False),
        pytest.raises(ErrandryError, match="Another batch"),
        open_journal(tmp_path / "new.csv", restart=True),
    ):
        pass

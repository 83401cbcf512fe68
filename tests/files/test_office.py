import io
from datetime import date

import pytest
import xlsxwriter

from tests.support.documents import docx_of, xlsx


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{run(text)}</w:p>"


def row(*cells):
    return f"<w:tr>{''.join(f'<w:tc>{cell}</w:tc>' for cell in cells)}</w:tr>"


def test_word_headings_tables_and_notes_come_in_order(text_of):
    styles = """<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>
        <w:style w:styleId="Own"><w:basedOn w:val="berschrift2"/></w:style>"""
    rows = row(paragraph("Team"), paragraph("Name")) + row(paragraph("Ops"), paragraph("Ana") + paragraph("B"))
    rows += row("<w:tcPr><w:vMerge/></w:tcPr>", paragraph("Bo"))
    cited = f'<w:p>{run("Ask")}<w:r><w:footnoteReference w:id="7"/></w:r></w:p>'
    body = paragraph("Leave", '<w:pStyle w:val="Own"/>') + f"<w:tbl>{rows}</w:tbl>" + cited
    notes = "".join(f'<w:footnote w:id="{n}">{paragraph(text)}</w:footnote>' for n, text in [(6, "no"), (7, "Early")])
    text = text_of(docx_of(body, styles=styles, footnotes=notes, footer1=paragraph("Acme") + paragraph("1")))
    table = "| Team | Name |\n| --- | --- |\n| Ops | Ana B |\n| Ops | Bo |"
    assert text == f"## Leave\n\n{table}\n\nAsk[^1]\n\n[^1]: Early\n\nAcme"


def test_word_reads_as_with_all_changes_accepted_and_nothing_hidden(text_of):
    styles = '<w:style w:styleId="S"><w:rPr><w:vanish/></w:rPr></w:style>'
    box = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
    runs = [
        f"<w:ins>{run('a')}</w:ins><w:del>{run('no')}</w:del><w:moveFrom>{run('no')}</w:moveFrom>",
        run("no", "<w:vanish/>") + run("no", '<w:rStyle w:val="S"/>') + run("b", '<w:vanish w:val="0"/>'),
        f"<w:sdt><w:sdtContent>{run('c')}</w:sdtContent></w:sdt><w:r><w:instrText>no</w:instrText></w:r>",
        f"<w:r><w:Choice>{box}</w:Choice><w:Fallback>{box}</w:Fallback></w:r>",
    ]
    assert text_of(docx_of(f"<w:p>{''.join(runs)}</w:p>", styles=styles)) == "abc\n\nbox"


def test_word_lists_have_the_numbers_that_word_shows(text_of):
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for depth, (style, label) in enumerate([("upperRoman", "%1."), ("lowerLetter", "%1.%2)"), ("bullet", "o")])
    )
    design = '<w:abstractNumId w:val="0"/>'
    numbering = f"""<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum><w:num w:numId="1">{design}</w:num>
        <w:num w:numId="2">{design}<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>"""
    body = "".join(
        paragraph("x", f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{name}"/></w:numPr>')
        for name, depth in [(1, 0), (1, 1), (1, 1), (1, 2), (1, 0), (1, 1), (2, 0), (2, 0)]
    )
    expected = ["I. x", "  I.a) x", "  I.b) x", "    - x", "II. x", "  II.a) x", "IX. x", "X. x"]
    assert text_of(docx_of(body, numbering=numbering)).split("\n\n") == expected


def test_visible_sheets_become_tables(text_of):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet("Staff")
        sheet.merge_range("B1:D1", "Report")
        sheet.write_row("B3", ["Team", "Name", "Days"])
        sheet.merge_range("B4:B5", "Ops")
        sheet.write_column("C4", ["Ana", "Bo"])
        sheet.write_formula("D4", "=5*5", value=25)
        sheet.write_formula("D5", "=5*6")
        hidden = book.add_worksheet("Secret")
        hidden.write("A1", "no")
        hidden.hide()
        book.add_worksheet("Empty")
        book.add_worksheet("Notes").write("A1", "yes")
    table = "| Team | Name | Days |\n| --- | --- | --- |\n| Ops | Ana | 25 |\n| Ops | Bo | (not calculated) |"
    assert text_of(buffer.getvalue()) == f"# Staff\n\nReport\n\n{table}\n\n# Notes\n\n| yes |\n| --- |"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1 / 3, "0.0%", "33.3%"),
        (2.675, '#,##0.00 "€"', "2.68 €"),
        (1999.5, "0", "2000"),
        (-0.001, "0.00", "0.00"),
        (123, "00000", "00123"),
        (0.1 + 0.2, "General", "0.3"),
        (date(2030, 3, 2), "m/d/yy", "2030-03-02"),
    ],
)
def test_a_cell_reads_as_the_sheet_shows_it(text_of, value, number_format, shown):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet().write("A1", value, book.add_format({"num_format": number_format}))
    assert f"| {shown} |" in text_of(buffer.getvalue())


def test_rows_with_gaps_keep_their_columns(text_of):
    text = text_of(xlsx([["a", None, "b", "c"], [None, None, 2], [], [1, None, None, 3]]))
    assert text == "# Sheet\n\n| a | b | c |\n| --- | --- | --- |\n|  | 2 |  |\n| 1 |  | 3 |"

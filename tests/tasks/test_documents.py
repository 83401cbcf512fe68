import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry import ErrandryError
from errandry.tasks.documents.reading import read_document


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_document(tmp_path / name, 500_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("name", "text"), [("a.json", '\r\n{"a":\r\n "été\\n"}'), ("a.YML", "\r\na: |\r\n  été\r\n")])
def test_files_read_alike_however_they_were_saved(tmp_path, name, text, encoding):
    document = read(tmp_path, name, text, encoding)
    assert (document.value, document.line(("a",))) == ({"a": "été\n"}, 2)


@pytest.mark.parametrize(
    "text", ["no", "on", "2030-01-31", "007", "1.10", "12:30", "0x1F", "1e3", "1_000", ".nan", "="]
)
def test_yaml_keeps_what_was_written(tmp_path, text):
    assert read(tmp_path, "a.yaml", f"%YAML 1.1\n---\n{text}: {text}").value == {text: text}


def test_yaml_has_the_values_of_json(tmp_path):
    text = 'a: [12, 1.5, True, false, null, "12", !!str 12, "\\ud83d\\ude00"]\nb:\n1: x\n---\n'
    assert read(tmp_path, "a.yaml", text).value == {
        "a": [12, 1.5, True, False, None, "12", "12", "😀"],
        "b": None,
        "1": "x",
    }


def test_yaml_aliases_and_merges_work(tmp_path):
    document = read(tmp_path, "a.yaml", "a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}\nc: *base")
    assert document.value == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}
    assert document.diagnostics == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: call desk #4 and never promise a refund", "loses '#4 and never promise a refund'"),
        ("a: Great news.  #hiring", "loses '#hiring'"),
        ("a: ask for the order # and the name", "loses '# and the name'"),
        ("a: Press # to go on", "loses '# to go on'"),
        ("description: order # of the customer", "loses '# of the customer'"),
        ("a: press #", "loses '#'"),
        ("a: 12 #4", "loses '#4'"),
        ("contains: #urgent\nto: b", "loses '#urgent'"),
        ("a:\n- #urgent\n- b", "loses '#urgent'"),
        ("a: #1 rule\n  is to be kind", "loses '#1 rule'"),
        ("a: End the post with\n  #news", "loses '#news'"),
        ("equals: Null", "Null is read as no value"),
        ("a: {note: Hello, world}", "a.world: is read as a field with no value"),
        ("amount: {claim}", "amount.claim: is read as a field with no value"),
        ("a: &more of it", "loses '&more'"),
        ("a:\n- one\n  - two", "runs on into the next item"),
        ("a: [1,000]", "1,000 is split at its comma"),
    ],
)
def test_text_that_yaml_would_change_is_reported(tmp_path, text, words):
    [diagnostic] = read(tmp_path, "a.yaml", text).diagnostics
    assert words in str(diagnostic) and "quotes" in diagnostic.text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: Write it  # why", "Write it"),
        ("a: Write it. # why", "Write it."),
        ("a: choice # why", "choice"),
        ("a: 2 # 3 was too many", 2),
        ("a: true #why", True),
        ("a: 'desk #4' #why", "desk #4"),
        ("a: C# and page#2", "C# and page#2"),
        ("a: | #why\n  desk #4", "desk #4"),
        ("a: # later\n#b: 1", None),
        ("a: #why\n  - b\n  #- c", ["b"]),
        ("a: b\n   # why\n#c: d", "b"),
        ("a: {b: , c: null, d: [1,200]}", {"b": None, "c": None, "d": [1, 200]}),
        ("a: &b c\nd: *b", "c"),
    ],
)
def test_unambiguous_yaml_gets_no_diagnostic(tmp_path, text, value):
    document = read(tmp_path, "a.yaml", text)
    assert (document.value["a"], document.diagnostics) == (value, [])


ALIAS_BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
BROKEN = {
    "empty": ("a.json", " \n", 1, "is empty"),
    "trailing comma": ("a.json", '{"a": [1,\n2,\n]}', 2, "comma after the last item"),
    "comment": ("a.json", '{\n// hello\n"a": 1}', 2, "no comments"),
    "curly quotes": ("a.json", "{\n“a”: 1}", 2, "straight double quotes"),
    "raw line break": ("a.json", '{"a": "one\ntwo"}', 1, "line break"),
    "backslash": ("a.json", '{"a": "C:\\docs"}', 1, "Write it twice"),
    "cut short": ("a.json", '{"a": [1', 1, "ends too early"),
    "no comma": ("a.json", '{"a": 1\n"b": 2}', 2, "expected a comma"),
    "two documents": ("a.json", "{}\n{}", 2, "one document"),
    "Python's True": ("a.json", '{"a": True}', 1, "found 'True}'"),
    "NUL": ("a.json", '{"a":\n"\x00"}', 2, "NUL"),
    "deep": ("a.json", "[" * 40 + "]" * 40, 1, "nested more than 32"),
    "very deep": ("a.json", "[" * 200_000, 1, "nested more than 32"),
    "long number": ("a.json", "9" * 5000, 1, "thousands of digits"),
    "fence": ("a.json", "\n```json\n{}\n```", 2, "Markdown fence"),
    "no-break space": ("a.json", '{\n\xa0"a": 1}', 2, "no-break space"),
    "no-break space in YAML": ("a.yaml", "a:\xa01\nb: 2", 1, "no-break space"),
    "only comments": ("a.yaml", "# nothing", 1, "is empty"),
    "tab": ("a.yaml", "a:\n\tb: 1", 2, "Replace it with spaces"),
    "colon in text": ("a.yaml", "a: 1\nb: Note: this", 2, "Put quotes around text"),
    "template as value": ("a.yaml", "a: {{ name }}", 1, "Put quotes around text"),
    "star as text": ("a.yaml", "a: *bold*", 1, "quote it"),
    "object tag": ("a.yaml", "a: !!python/name:builtins.len", 1, "not supported"),
    "second document": ("a.yaml", "a: 1\n---\nb: 2", 3, "second document"),
    "control character": ("a.yaml", "a: 1\nb: \x07", 2, "U+0007"),
    "unknown version": ("a.yaml", "%YAML 1.9\n---\na: 1", 1, "not valid YAML"),
    "escape past Unicode": ("a.yaml", 'a: "\\UFFFFFFFF"', 1, "not valid YAML"),
    "blank line indented less than its block": ("a.yaml", "d: |\n \n  z\n", 3, "more indented"),
    "alias to itself": ("a.yaml", "a: &a [*a]", 1, "no anchor"),
    "alias bomb": ("a.yaml", ALIAS_BOMB, 6, "aliases written out"),
    "text bomb": ("a.yaml", f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 60}]", 2, "aliases written out"),
    "deep YAML": ("a.yaml", "- " * 5000 + "x", 1, "nested more than 32"),
}


@pytest.mark.parametrize(("name", "text", "line", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_gets_its_line_and_a_fix(tmp_path, name, text, line, words):
    with pytest.raises(ErrandryError) as refusal:
        read(tmp_path, name, text)
    assert refusal.value.detail.startswith(f"{tmp_path / name}:{line}: ")
    assert words in refusal.value.detail


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '{"a": [{}, {\n"b": 1,\n"\\u0062": 2}]}'), ("a.yaml", "a:\n- {}\n- b: 1\n  'b': 2")]
)
def test_a_repeated_key_is_reported(tmp_path, name, text):
    document = read(tmp_path, name, text)
    last = text.count("\n") + 1
    assert document.report(document.diagnostics) == [
        f"{tmp_path / name}:{last}: a[1].b: is written twice, first on line {last - 1}. Keep one."
    ]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text('ab"\\{}[],: \né'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"\\{,:'), inner, max_size=3),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.text("ab"), JSON_VALUES))
def test_json_and_yaml_agree_on_values_and_lines(tmp_path_factory, value):
    folder, text = tmp_path_factory.getbasetemp(), json.dumps(value, indent=1)
    as_json, as_yaml = read(folder, "same.json", text), read(folder, "same.yaml", text)
    assert as_json.value == as_yaml.value == value
    assert as_json.lines == as_yaml.lines
    assert as_json.diagnostics == as_yaml.diagnostics == []

import pytest

from errandry.formats.passages import Passage
from errandry.formats.ranking import rank
from errandry.formats.terms import MAX_QUERY_TERMS, parse_query

# No query is spelt as its passage has it, or else the passage does not set it apart.
CASES = [
    ("reimbursing", "Reimbursement takes a week."),
    ("days", "One day is enough."),
    ("Urlaub", "Der Jahresurlaub verfällt im März."),
    ("Dienstwagenregelung", "Diese Regelung gilt ab Mai."),
    ("STRASSE", "Die Straße ist gesperrt."),
    ("vacacion", "Las vacaciones se piden antes."),
    ("ședință", "Şedinţele încep la nouă."),
    ("ışık", "IŞIKLARI kapatın."),
    ("istanbul", "İstanbul'daki şubemiz."),
    ("книга", "Книгу можно взять домой."),
    ("ΑΔΕΙΑ", "Οι άδειες εγκρίνονται γρήγορα."),
    ("اجازة", "تُمنَح الإِجَازَة سنويا"),
    ("חופשה", "בקשות לחופשה"),
    ("लड़का", "लडकों के लिए"),
    ("nghi phep", "Nhân viên được nghỉ phép."),
    ("วันหยุด", "พนักงานมีวันหยุดสิบวัน"),
    ("รถ", "ที่จอดรถอยู่ชั้นสอง"),
    ("年假有几天", "员工每年享有十天年假。"),
    ("猫", "公司禁止带猫上班。"),
    ("ﾊﾟｽﾜｰﾄﾞ", "毎月パスワードを変えます。"),
    ("휴가는", "직원은 휴가를 신청합니다."),
    ("2031", "في عام ٢٠٣١"),
    ("wifi", "请使用ＷｉＦｉ连接。"),
    ("filing", "The ﬁl\u00ading cabinet."),
    ("caf\u00e9", "Le cafe\u0301 est ouvert."),
]
PASSAGES = [Passage(text, None) for _, text in CASES]


def order(texts, query, likeness=None):
    return [match.index for match in rank([Passage(text, None) for text in texts], query, 10, likeness)]


@pytest.mark.parametrize(("query", "text"), CASES)
def test_a_word_is_found_in_another_form_among_many_languages(query, text):
    assert [PASSAGES[match.index].text for match in rank(PASSAGES, query, 1)] == [text]


def test_the_same_accents_match_better():
    assert order(["bàn", "bán", "bạn"], "bán")[0] == 1


def test_a_code_matches_only_as_a_whole():
    assert order(["AB12345", "AB12346"], "ab12346") == [1]


CHATTER = (
    "Sorry to trouble you, but my colleague is away, nobody here remembers anything, and the customer keeps phoning."
)
OFFICE = ["Could you tell us what the contract says?", "Form AB12346 orders a desk.", *(text for _, text in CASES)]


@pytest.mark.parametrize("around", ["", CHATTER])
def test_a_code_outweighs_the_words_around_it_and_passages_that_are_nearer_in_meaning(around):
    query = f"{around} Could you tell me about AB12346?"
    assert order(OFFICE, query)[0] == order(OFFICE, query, [0.4, 0.4, *[0.7] * len(CASES)])[0] == 1


def test_a_lone_digit_does_not_outweigh_a_word():
    assert order(["Lunch is on floor 2", "Holidays need approval"], "2 holidays")[0] == 1


def test_a_score_is_at_most_one_however_long_the_query():
    [match] = rank([Passage(text, None) for text in [CHATTER * 3, "lunch"]], CHATTER, 1)
    assert (match.index, match.score) == (0, 1)


def test_a_rare_word_outweighs_a_common_one_and_a_short_passage_a_long_one():
    assert order(["red", "red", "red", "fox"], "red fox")[0] == 3
    assert order(["fox and more", "fox"], "fox") == [1, 0]


def test_meaning_decides_between_equal_words_and_finds_what_has_none():
    assert order(["leave", "leave", "time off", "lunch"], "leave", [0.6, 0.7, 0.8, 0.5]) == [1, 0, 2]


def test_a_passage_that_waits_to_be_embedded_is_found_by_its_words_among_those_that_are():
    texts, query = (
        ["lunch", "parking", "form AB12346", "holiday"],
        "Hello, could somebody please explain AB12346 to me?",
    )
    assert order(texts, query, [0.5, 0.5, None, None]) == order(texts[:3], query, [0.5, 0.5, 0.5]) == [2, 0, 1]


def test_nothing_is_found_in_nothing():
    assert order([], "leave") == order(["..."], "leave") == order(["leave"], "") == []


def test_a_long_query_is_bounded():
    assert len(parse_query("".join(map(chr, range(0x4E00, 0x9000)))).weights) == MAX_QUERY_TERMS


def test_a_long_query_keeps_a_telling_word_at_its_end():
    filler = " ".join(f"{first}{second}" for first in "abcdefghijklmnopqrst" for second in "abcdefghijklmnopqrst")
    assert order(["lunch", "reimbursement"], f"{filler} reimbursement") == [1]

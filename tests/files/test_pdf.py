from tests.support.documents import SCAN, encrypted_pdf, pdf, pdf_of, printed


def test_an_owners_password_does_not_stop_reading(text_of):
    assert text_of(encrypted_pdf(password="")) == "Locked text"


def test_bytes_before_the_header_are_skipped(text_of):
    assert text_of(b"\r\nnotice\r\n" + pdf("one\ntwo")) == "one\ntwo"


def test_broken_words_are_joined_and_compounds_keep_their_hyphen(text_of):
    text = text_of(pdf("The reim-\nbursement of part-\ntime staff in Baden-\nBaden", "Part-time"))
    assert text == "The reimbursement of part-time staff in Baden-Baden\nPart-time"


def test_filled_fields_are_read(text_of):
    fields = ["/FT/Tx/T(f1)/TU(Name)/V(Ana)", "/FT/Tx/T(City)/V(Oslo)", "/FT/Tx/T(Empty)", "/FT/Tx/T(No)/V(x)/F 2"]
    assert text_of(pdf_of(printed("Form"), fields=fields)) == "Form\nName: Ana\nCity: Oslo"


def test_a_scanners_stamp_is_not_the_text_but_recognised_text_is(converted, refusal, text_of):
    stamped = SCAN + printed("Scanned on Monday")
    assert refusal(pdf_of(stamped)).code == "file_has_no_text"
    assert converted(pdf_of(printed("Cover"), stamped)).unread_pages == [2]
    assert text_of(pdf_of(SCAN + b"3 Tr " + printed("Total 42"))) == "Total 42"

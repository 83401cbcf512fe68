import random

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from errandry.formats.language_identifier import IDENTIFIER

TEXTS = [
    "",
    "a",
    "Please write an email about our meeting",
    "Écris un courriel à propos de notre réunion",
    "Напиши письмо о нашей встрече",
    "请写一封关于我们会议的邮件",
    "اكتب رسالة عن اجتماعنا",
    "हमारी बैठक के बारे में ईमेल लिखो",
]


def test_the_packed_tables_give_exactly_the_librarys_answers():
    plain = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    for text in [*TEXTS, *(random.Random(seed).randbytes(1000) for seed in range(20))]:
        assert IDENTIFIER.rank(text) == plain.rank(text)

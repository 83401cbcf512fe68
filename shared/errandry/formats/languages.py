"""Languages: their codes as a model may report them, their names, and which one a text is in."""

import re
from collections import Counter

# ISO 639-1, and a few widely spoken languages that have a three-letter code only. Small models invent others.
CODES = frozenset(
    re.findall(
        r"\w+",
        """
        aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en
        eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja
        jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb
        nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq
        sr ss st su sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
        ast bho ceb ckb fil gsw haw hmn kab kok mai yue
        """,
    )
)

_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|[0-9]{3}))?")

_SAMPLE_CHARACTERS = 2000
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-zA-Z]+")
_COMMON = {
    "en": "the and of to is are was were with for that this it i we you my our have need want please would can will"
    " at on from about what write hello hi thanks they he she be in a an me no do",
    "fr": "le la les des du de un une et est sont avec pour que qui je j nous vous il elle mon ma mes ce cette dans sur"
    " pas au aux d l qu ai été bonjour merci voudrais veux à en a on me écris rédige salut moi se",
    "es": "el la los las del de un una y es son con para por que yo mi su este esta en al se lo hola gracias quiero"
    " necesito escribe hoy ayer está muy pero a no me sobre hay favor correo",
    "de": "der die das und ist sind mit für ich wir sie ein eine einen nicht zu den dem von auf bitte hallo danke"
    " möchte brauche schreibe habe im am in an es was",
    "it": "il lo la gli le di del della un una e è sono con per che io noi mio questo non ciao grazie vorrei scrivi ho"
    " alla nel oggi ieri a in i mi",
    "pt": "o os as do da dos das de um uma e é são com para por que eu nós meu minha não olá obrigado quero preciso"
    " escreva em na no hoje ontem a se está",
    "nl": "de het een en is zijn met voor dat ik wij we je mijn niet van op hallo bedankt wil schrijf heb naar in",
}
_WORDS = {code: frozenset(text.split()) for code, text in _COMMON.items()}
_LETTERS = {"fr": "[èêùûœ]", "es": "[ñ¿¡]|ión", "de": "[äöß]", "pt": "[ãõ]"}
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u4e00-\u9fff]",
    "uk": "[іїєґ]",
    "ru": "[а-я]",
    "el": "[α-ω]",
    "he": "[\u05d0-\u05ea]",
    "fa": "[پچژگ]",
    "ar": "[\u0621-\u064a]",
    "hi": "[\u0900-\u097f]",
    "th": "[\u0e01-\u0e5b]",
}
_NAMES = {
    "en": "English",
    "fr": "French",
    "es": "Spanish",
    "de": "German",
    "it": "Italian",
    "pt": "Portuguese",
    "nl": "Dutch",
    "ja": "Japanese",
    "ko": "Korean",
    "zh": "Chinese",
    "uk": "Ukrainian",
    "ru": "Russian",
    "el": "Greek",
    "he": "Hebrew",
    "fa": "Persian",
    "ar": "Arabic",
    "hi": "Hindi",
    "th": "Thai",
}


def language_code(text: str | None) -> str | None:
    """The usual spelling of a code such as `fr`, `pt-BR` or `zh-Hant`, or None if `text` is not one."""
    match = _TAG.fullmatch((text or "").strip().lower())
    if not match or match[1] not in CODES:
        return None
    language, script, region = match.groups("")
    return "-".join(filter(None, (language, script.title(), region.upper())))


def checked_code(text: str) -> str:
    """`language_code` as a validator of a field."""
    if not (code := language_code(text)):
        raise ValueError("is not a language code. Write one such as en, fr or pt-BR.")
    return code


def detect(text: str) -> str | None:
    """Detects the language by script and common words. None if unclear, as for a name or an unlisted language."""
    text = _NAME.sub("", text[:_SAMPLE_CHARACTERS]).lower()
    if len(re.findall(r"[^\W\d_a-zà-ÿ]", text)) * 2 > len(re.findall("[a-z]", text)):
        return next((code for code, script in _SCRIPTS.items() if re.search(script, text)), None)
    found = set(re.findall(r"\b[^\W\d_]+\b", text))  # The letters of an id such as 4de1 are not a word.
    scores = Counter({code: len(found & common) for code, common in _WORDS.items()})
    scores.update(code for code, letters in _LETTERS.items() if re.search(letters, text))
    (best, score), (_, runner_up) = scores.most_common(2)
    # The answer is kept for the whole conversation, so one word is not enough.
    return best if score > runner_up and score >= 2 else None


def name_of(code: str) -> str:
    return _NAMES.get(code.partition("-")[0], f'the language whose code is "{code}"')

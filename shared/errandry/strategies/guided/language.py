"""Tells a text's language from its script and its commonest words, at no cost in calls."""

import re
from collections import Counter

from errandry.strategies.guided.words import word_set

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
_WORDS = {code: word_set(text) for code, text in _COMMON.items()}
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


def detect(text: str) -> str | None:
    """None when the text does not tell: a name, a date, or a language that is not listed."""
    text = _NAME.sub("", text[:_SAMPLE_CHARACTERS]).lower()
    if len(re.findall(r"[^\W\d_a-zà-ÿ]", text)) * 2 > len(re.findall("[a-z]", text)):
        return next((code for code, script in _SCRIPTS.items() if re.search(script, text)), None)
    found = set(re.findall(r"[^\W\d_]+", text))
    scores = Counter({code: len(found & common) for code, common in _WORDS.items()})
    scores.update(code for code, letters in _LETTERS.items() if re.search(letters, text))
    (best, score), (_, runner_up) = scores.most_common(2)
    # The answer is kept for the whole conversation, so one word is not enough.
    return best if score > runner_up and score >= 2 else None


def name_of(code: str) -> str:
    return _NAMES.get(code.partition("-")[0], f'the language whose code is "{code}"')

"""Words, compared as a reader would: without case, accents or endings."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


GRAMMAR = word_set("""
    a an the and or but if so as of to in on at by for from with without about around near into out up off over than
    then that this these those there here it its i me my mine we us our you your he him his she her they them their
    who whom whose what when where which why how is am are was were be been being do does did have has had having will
    would can could shall should may might must not no s t d m ll re ve don doesn didn isn haven won any some all
    each per too also just very really only still now till until because while between among
    le la les l un une des du de et ou mais si au aux en dans sur pour par avec sans chez vers je j moi mon ma mes nous
    notre nos vous votre vos tu te ton ta tes il elle ils elles lui leur leurs son sa ses ce c cet cette ces ca qui que
    qu quoi quand quel quelle est suis sont ai as avons avez ont ne n pas y se entre
    el los las unos unas del al o pero con sin para por sobre desde hasta yo mi mis nos nuestro nuestra usted su sus lo
    es soy son esta este esto ese esa estoy ha hay quien cuando donde cual como muy
""")
"""Words that hold a sentence together, in English, French and Spanish."""

FILLER = GRAMMAR | word_set("""
    hi hello hey please thanks thank yes yeah yep ok okay sure well oh hmm um er let lets want wanted wanna need needed
    needing like love prefer preferred wish help find finding search searching look looking get getting give show tell
    make go going see know think try check write draft prepare create start use take assist interested something
    anything somewhere anywhere thing things stuff one ones place good great nice best fine perfect cool fun
    interesting specific particular kind sort type actually maybe sorry instead soon possible able
    bonjour salut merci oui veux voudrais aimerais souhaite besoin cherche chercher trouver aide aider aidez peux
    pouvez faire fais ecris ecrire ecrivez redige rediger redigez plait svp stp quelque chose plutot
    hola gracias favor quiero quisiera gustaria necesito busco buscar encontrar ayuda ayudame puedes puede hacer haz
    escribe escribir escribeme redacta redactar algo mejor vale
""")
"""Words that state no fact, whatever the task."""


@dataclass(frozen=True, slots=True)
class Word:
    """A folded word, and where it stands in its text."""

    text: str
    start: int
    end: int


def fold(text: str) -> str:
    """Lower case without accents. Every character keeps its position."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


def words(text: str) -> list[Word]:
    return [Word(found[0], found.start(), found.end()) for found in _WORD.finditer(fold(text))]


def vocabulary(text: str) -> set[str]:
    return set(_WORD.findall(fold(text)))


def spelled_out(name: str) -> str:
    """`pickupDate` and `pickup_date` as words."""
    return " ".join(_WORD.findall(_CAMEL.sub(" ", name))).lower()


def stem(word: str) -> str:
    return (word.removesuffix("s") if len(word) > 3 else word)[:6]


def stems(text: str, without: frozenset[str] = FILLER) -> frozenset[str]:
    return frozenset(stem(word) for word in vocabulary(text) if word not in without)


def sentences(text: str) -> list[str]:
    return [each.strip() for each in re.split(r"(?<=[.!?])\s+|\n", text) if each.strip()]


def shortened(text: str, characters: int) -> str:
    """Cuts the middle: a request tends to stand at the start or at the end of what was pasted."""
    if len(text) <= characters:
        return text
    half = max(characters - 3, 2) // 2
    return f"{text[:half]} … {text[-half:]}"


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    if character in "’‘":
        return "'"
    base = unicodedata.normalize("NFD", character)[0]
    return (base if base.isascii() else character).lower()[0]

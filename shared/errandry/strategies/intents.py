"""Classifies a user's feedback on a text.

Only keywords can pass a review. A small model takes "say that I want a refund" for approval, and a needless revision
costs less than an approval that was never given.
"""

import re
import unicodedata
from typing import Literal, cast

from errandry.tasks.trees.model import ChoiceNode, Example

Intent = Literal["accept", "refuse", "change", "question"]

_LONGEST_PLAIN_ANSWER = 1000


def _words(text: str) -> list[str]:
    """Splits `text` into lower-case words without accents or apostrophes. Each symbol or emoji is a word too."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if unicodedata.category(c) != "Mn")
    return re.findall(r"\w+|[^\w\s.,;!¡-]", re.sub("['’\U0001f3fb-\U0001f3ff]", "", letters))


def _vocabulary(*languages: str) -> frozenset[str]:
    return frozenset(_words(" ".join(languages)))


# English, French, Spanish, German, Italian and Portuguese, in that order.
_YES = _vocabulary(
    "ok okay yes y yep yeah sure good great fine perfect nice excellent lovely approve approved accept accepted "
    "agreed correct continue proceed next ahead lgtm thanks thank done love like works happy exactly right "
    "alright awesome brilliant cool send 👍 ✅ 👌",
    "oui d'accord parfait bien bon super génial valide validé continuez merci convient va vas-y "
    "j'aime j'adore impeccable envoie",
    "sí vale perfecto perfecta bueno genial acuerdo aprobado adelante continúa sigue gracias listo correcto "
    "gusta encanta",
    "ja gut perfekt passt weiter danke einverstanden prima",
    "bene perfetto ottimo grazie avanti",
    "sim perfeito ótimo bom obrigado obrigada aprovado",
    "да 好 好的 是 はい 네 نعم",
)
_NO = _vocabulary(
    "no n nope not don't reject rejected cancel stop 👎 ❌",
    "non ne pas refuse refusé annule annuler annulez arrête",
    "rechazado cancela cancelar",
    "nein nicht abbrechen",
    "annulla",
    "não",
)
_FILLERS = _vocabulary(
    "it it's is that that's this looks sounds seems very all go i me to you please so much really a lot "
    "just what needed wanted for now then well nicely with i'm lets job work",
    "c'est ça cela me je très tout est beaucoup s'il te vous plaît",
    "está es muy de me todo muchas así por favor",
    "das ist sehr so vielen bitte",
    "è molto mille",
    "muito",
)
_CHANGE = _vocabulary(
    "but except however instead change add remove replace rewrite redo shorter longer shorten more less too make",
    "mais sauf plutôt changez ajoute ajoutez enlève enlevez supprime remplace remplacez refais plus moins trop",
    "pero salvo excepto cambia cambie añade agrega quita elimina reemplaza hazlo más menos demasiado",
    "aber außer ändere kürzer länger",
    "ma però aggiungi togli più meno",
    "porém muda mude",
)
_YES_IDIOMS = re.compile(
    r"\b(?:(?:go|carry|move) on|(?:that will|thatll) do|no (?:changes?|problem)(?: needed)?|nothing to (?:change|add)"
    r"|(?:keep|leave) it(?: as(?: it)? is)?|rien a (?:changer|redire|ajouter)|pas de changements?|on continue"
    r"|sin cambios|nada que (?:cambiar|anadir))\b"
)

_ACCEPT_OR_CHANGE = ChoiceNode(
    type="choice",
    prompt="A user has read a text and replied. Answer accept if they are happy with it as it is, "
    "and change if they want anything in it to be different.",
    about="{feedback}",
    choices=("accept", "change"),
    examples=(
        Example(text="Mention the price as well", answer="change"),
        Example(text="Just what I needed, well done", answer="accept"),
        Example(text="La date est fausse, c'est le 3 mai", answer="change"),
        Example(text="Rien à redire, on garde ça", answer="accept"),
        Example(text="Me encanta, déjalo tal cual", answer="accept"),
        Example(text="Good start. The ending is weak", answer="change"),
    ),
)
_QUESTION_OR_CHANGE = ChoiceNode(
    type="choice",
    prompt="A user has read a text and replied. Answer change if they are asking for it to be edited, "
    "and question if they only want something explained.",
    about="{feedback}",
    choices=("change", "question"),
    examples=(
        Example(text="Could you mention the price?", answer="change"),
        Example(text="Why did you pick that date?", answer="question"),
        Example(text="Que veut dire la dernière phrase ?", answer="question"),
        Example(text="¿Puedes escribirlo en verso?", answer="change"),
    ),
)


def plain_intent(feedback: str) -> Intent | None:
    """`accept` or `refuse` if the feedback says nothing else, `change` for a clear instruction, otherwise None."""
    if len(feedback) > _LONGEST_PLAIN_ANSWER:
        return "change"
    words = set(_YES_IDIOMS.sub("ok", " ".join(_words(feedback))).split())
    if words <= _YES | _NO | _FILLERS and words & (_YES | _NO):
        return "refuse" if words & _NO else "accept"
    return "change" if words & _CHANGE and "?" not in words and not words & _NO else None


def intent_choice(feedback: str, at_review: bool) -> ChoiceNode | None:
    """The choice node with which the model classifies unclear feedback, or None if it can only be a change."""
    words = set(_words(feedback))
    if "?" in words:
        return _QUESTION_OR_CHANGE
    return _ACCEPT_OR_CHANGE if words & _YES and not at_review else None


def chosen_intent(answer: str, choice: ChoiceNode) -> Intent:
    """Returns the model's answer as an intent, or `change` if it is not one of the choices."""
    return cast(Intent, answer) if answer in choice.choices else "change"

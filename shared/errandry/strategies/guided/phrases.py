"""What the assistant says without a model's help. Other languages are translated from the English by the model."""

import re
from collections.abc import Sequence

from errandry.formats.languages import detect
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.slots import Kind, Slot
from errandry.strategies.guided.words import shortened, spelled_out

_LANGUAGES = ("en", "fr", "es")
_PHRASES = {
    "ask": ("Could you tell me {}?", "Pouvez-vous me préciser {} ?", "¿Puede indicarme {}?"),
    "ask_several": (
        "Could you tell me the following?\n{}",
        "Pouvez-vous me préciser les points suivants ?\n{}",
        "¿Puede indicarme lo siguiente?\n{}",
    ),
    "ask_again": (
        "Sorry, I did not catch {}. Could you give me just that?",
        "Pardon, je n'ai pas saisi {}. Pouvez-vous me donner seulement cela ?",
        "Perdone, no he entendido {}. ¿Puede darme solo ese dato?",
    ),
    "refused": ('{} does not take "{}".', "{} n'accepte pas « {} ».", "{} no acepta «{}»."),
    "stuck": (
        "I can't use {} until I know {}. Send it whenever you have it, or tell me to go on without the tool.",
        "Je ne peux pas utiliser {} sans connaître {}. Envoyez-le quand vous l'aurez, ou dites-moi de continuer sans.",
        "No puedo usar {} sin saber {}. Envíelo cuando lo tenga, o dígame que continúe sin la herramienta.",
    ),
    "propose": (
        "I would like to use {}. Do you agree?",
        "Je voudrais utiliser {}. Êtes-vous d'accord ?",
        "Me gustaría usar {}. ¿Está de acuerdo?",
    ),
    "propose_again": (
        "A message does not count as approval. Please approve this request to use {}.",
        "Un message ne vaut pas accord. Merci d'approuver cette demande d'utiliser {}.",
        "Un mensaje no cuenta como aprobación. Apruebe esta solicitud para usar {}.",
    ),
    "propose_to_staff": ("Request to use {}.", "Demande d'utilisation de {}.", "Solicitud para usar {}."),
    "awaiting_staff": (
        "A colleague must approve this first. I will go on once they have decided.",
        "Un collègue doit d'abord donner son accord. Je continuerai dès qu'il aura décidé.",
        "Un compañero debe aprobarlo primero. Continuaré en cuanto haya decidido.",
    ),
    "not_approved": (
        "The request was not approved, so {} was not run. Tell me what to change, or to go on without it.",
        "La demande n'a pas été approuvée : {} n'a pas été lancé. Dites-moi quoi changer, ou de continuer sans.",
        "La solicitud no se ha aprobado: {} no se ha ejecutado. Dígame qué cambiar, o que continúe sin ello.",
    ),
    "not_run": (
        "Understood: {} was not run. Tell me what to change, or to go on without it.",
        "Entendu : {} n'a pas été lancé. Dites-moi quoi changer, ou de continuer sans.",
        "Entendido: {} no se ha ejecutado. Dígame qué cambiar, o que continúe sin ello.",
    ),
    "failed": (
        "{} failed. Tell me what to change, to try again, or to go on without it.",
        "{} a échoué. Dites-moi quoi changer, de réessayer ou de continuer sans.",
        "{} ha fallado. Dígame qué cambiar, que lo intente de nuevo o que continúe sin ello.",
    ),
    "unknown": (
        "{} gave no answer, so it may or may not have done its work. Please check before you ask me to try again.",
        "{} n'a pas répondu : l'action a peut-être eu lieu. Vérifiez avant de me demander de réessayer.",
        "{} no ha respondido: puede que se haya ejecutado. Compruébelo antes de pedirme que lo intente de nuevo.",
    ),
    "done": ("Done: {} has run.", "C'est fait : {} a été exécuté.", "Hecho: {} se ha ejecutado."),
    "welcome": (
        "You're welcome. Tell me if you would like anything changed.",
        "Avec plaisir. Dites-moi si vous souhaitez changer quelque chose.",
        "De nada. Dígame si quiere cambiar algo.",
    ),
    "listening": (
        "Tell me what you need, and I will get to work.",
        "Dites-moi ce qu'il vous faut, et je m'en occupe.",
        "Dígame qué necesita y me pongo a ello.",
    ),
}
_KINDS: dict[Kind, tuple[str, str]] = {
    "topic": ("de quoi il s'agit", "de qué se trata"),
    "plan": ("la prochaine étape", "el siguiente paso"),
    "decision": ("ce qui a été décidé", "qué se decidió"),
}
"""Facts that their kind alone describes, in French and Spanish."""

_NEEDS_NO_ARTICLE = re.compile(r"(?:the|an?|any|your|what|who|whom|whose|when|where|which|why|how|whether|if|one)\b")
_IRREGULAR = {"is": "are", "was": "were", "has": "have", "does": "do", "wishes": "wish", "goes": "go"}


class Voice:
    def __init__(self, asker: Asker, language: str) -> None:
        self._asker = asker
        self._language = language.partition("-")[0]

    async def say(self, phrase: str, *values: str) -> str:
        """`values` are quoted as they are."""
        if self._language in _LANGUAGES:
            return _PHRASES[phrase][_LANGUAGES.index(self._language)].format(*values)
        english = _PHRASES[phrase][0].format(*values)
        return await self._asker.translate(english, self._language) or english

    async def ask(self, slots: Sequence[Slot], again: bool) -> str:
        names = [await self.name(slot) for slot in slots]
        if len(names) > 1:
            return await self.say("ask_several", "\n".join(f"- {name[0].upper()}{name[1:]}" for name in names))
        return await self.say("ask_again" if again else "ask", names[0])

    async def name(self, slot: Slot) -> str:
        """A slot's description, which was written about the user, as words to the user."""
        first = re.split(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)[.?!](?:\s|$)", slot.description)[0].strip()
        text = shortened(first or spelled_out(slot.name) or slot.name, 300)
        text = text[0].lower() + text[1:] if not text[1:2].isupper() else text
        written_in = detect(text) or "en"
        if written_in == "en":
            text = _addressed(text)
        if self._language != written_in and self._language in _LANGUAGES:
            if slot.kind in _KINDS and self._language != "en":
                return _KINDS[slot.kind][_LANGUAGES.index(self._language) - 1]
            text = (await self._asker.translate(text, self._language) or text).rstrip(".") or text
            text = text[0].lower() + text[1:]
        return f"{text} ({', '.join(map(str, slot.choices[:12]))})" if slot.choices else text


def _addressed(text: str) -> str:
    def plain(verb: str) -> str:
        return _IRREGULAR.get(verb, verb if verb.endswith("ss") else verb.removesuffix("s"))

    text = re.sub(r"\b(?:the )?user['’]s\b", "your", text)
    text, changed = re.subn(r"\b(?:the )?user (\w+)", lambda found: f"you {plain(found[1])}", text)
    if changed:
        text = re.sub(r"\b(and|or) (wants|needs|wishes|expects|has)\b", lambda m: f"{m[1]} {plain(m[2])}", text)
    text = re.sub(r"\bthe user\b", "you", text)
    return text if _NEEDS_NO_ARTICLE.match(text) else f"the {text}"

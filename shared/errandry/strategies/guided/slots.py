"""What a task needs to know. A slot's kind is told from its name, its description and its JSON Schema."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from errandry.strategies.guided.words import fold, spelled_out, stems
from errandry.tasks.model import Task

Kind = Literal[
    "date", "time", "moment", "count", "money", "percent", "choice", "switch",
    "place", "person", "topic", "plan", "decision", "passage", "text",
]  # fmt: skip
Side = Literal["start", "end"]

NUMBERS: frozenset[Kind] = frozenset({"count", "money", "percent"})
MEASURED: frozenset[Kind] = NUMBERS | {"date", "time", "moment"}
"""Kinds whose values code can recognise."""
PROSE: frozenset[Kind] = frozenset({"topic", "plan", "decision", "passage"})
"""Kinds that take sentences, which other facts may share."""

_OPENINGS: dict[Kind, str] = {
    "moment": "when|quand|cuando|(?:date|day|jour|fecha) (?:and|et|y) (?:time|heure|hora)",
    "count": r"how many|combien de|cuant[oa]s|(?:\w+ )?number of (?!the |this )\w+|n(?:ombre|umero) de \w+s|num",
    "switch": r"(?:boolean|flag|yes or no|true if)|whether(?! .* or (?!not))",
    "money": "how much",
    "place": "where",
    "person": r"who(?! .*\bfor$)",
    "topic": r"what .*\babout",
    "plan": r"what .*\b(?:next|will)|(?:next steps?|action items?|call to action|follow ups?|to ?dos?)$",
    "decision": "what .*(?:decided|agreed)",
}
_NOUNS: dict[Kind, str] = {
    "moment": "datetime",
    "percent": "percent|percentage|pourcentage|porcentaje",
    "count": "count|quantity|age|quantite|cantidad",
    "money": "amount|total|price|cost|budget|fee|salary|montant|prix|importe|precio|presupuesto",
    "date": "date|day|deadline|jour|echeance|fecha|dia",
    "time": "time|hour|heure|hora",
    "place": "city|town|location|area|destination|origin|country|airport|station|ville|lieu|ciudad|lugar",
    "person": "person|recipient|participants|attendees|personne|destinataire|persona|destinatario",
    "topic": "topic|topics|theme|idea|news|sujet|tema",
    "decision": "decision|decisions|decisiones",
    "passage": "notes|summary|transcript|story|content|details|points|context|background|resume|notas",
}
_AFTER_HEAD = re.compile(r" (?:of|for|to|in|on|at|by|from|that|which|who|where|when|with|about|de|du|del|que)\b|[,(:.]")
_NAMING = re.compile(r"^(?:the |a |an |le |la |les |el |los )?(?:(?:full )?(?:names?|noms?) (?:of|de|du|des) )?")
_EXAMPLES = re.compile(r"\(|:|\b(?:such as|e\.g|for example|for instance|like|either|one of)\b|,|\b\w+ or \w+")
_SIDES: dict[Side, str] = {
    "end": r"^to\b|\bto$|\b(?:destination|arriv\w+|ends?|return\w*|drop ?off|check ?out|until|deadline|due|retour)\b",
    "start": r"\b(?:from|origin\w*|depart\w*|leav\w+|starts?|begin\w*|pick ?up|check ?in|debut|salida)\b",
}


@dataclass(frozen=True, slots=True)
class Slot:
    """A task's fact or a tool's argument. `own` holds the stems that name it, which therefore cannot be its value."""

    name: str
    description: str
    kind: Kind
    side: Side | None
    own: frozenset[str]
    schema: Mapping[str, Any] = field(default_factory=dict)

    @property
    def choices(self) -> list[Any]:
        return [choice for choice in self.schema.get("enum", ()) if choice is not None]


@lru_cache(maxsize=256)
def fact_slots(task: Task) -> tuple[Slot, ...]:
    return tuple(make_slot(info.info_name, info.description) for info in task.infos_to_extract)


@lru_cache(maxsize=256)
def task_stems(task: Task) -> frozenset[str]:
    """Words that only ask for the task: "a table" in "book a table" names no restaurant."""
    named = stems(f"{spelled_out(task.name_for_system)} {_without_examples(task.definition_for_system)}")
    return named.union(*(slot.own for slot in fact_slots(task)))


def make_slot(name: str, description: str, schema: Mapping[str, Any] | None = None) -> Slot:
    label, schema = spelled_out(name), schema or {}
    description = " ".join(description.split()) or label
    texts = (fold(label), fold(description))
    side = next((side for text in texts for side, cue in _SIDES.items() if re.search(cue, text)), None)
    own = stems(f"{label} {_without_examples(description)}")
    kind = _kind(*texts, schema)
    if kind == "count" and re.search(r"(?:[eo]rs|[ae]nts|ees)\b", label):
        own |= {"people"}  # Riders, visitors and students are all people.
    return Slot(name, description, kind, side, own, schema)


def _kind(label: str, description: str, schema: Mapping[str, Any]) -> Kind:
    worded = _worded_kind(label, description)
    formats: dict[Any, Kind] = {"date": "date", "time": "time", "date-time": "moment", "duration": "text"}
    if schema.get("enum") and not all(type(choice) in (int, float) for choice in schema["enum"]):
        return "choice"
    if schema.get("type") == "boolean":
        return "switch"
    if schema.get("type") in ("integer", "number") or schema.get("enum"):
        return worded if worded in NUMBERS else "count"
    return formats.get(schema.get("format"), worded)


def _worded_kind(label: str, description: str) -> Kind:
    """The head noun decides: a "date of birth" is a date, and a "price range" is not a price."""
    if re.match(r"(?:the )?names of (?:the )?people", description):
        return "person"
    for phrase in (_NAMING.sub("", description), label):
        head = _AFTER_HEAD.split(phrase, maxsplit=1)[0].rpartition(" ")[2]
        kinds = [kind for kind, opening in _OPENINGS.items() if re.match(rf"(?:{opening})\b", phrase)]
        kinds += [kind for kind, nouns in _NOUNS.items() if head in nouns.split("|")]
        if kinds:
            return "percent" if "percent" in f"{label} {description}" and kinds[0] in NUMBERS else kinds[0]
    return "text"


def _without_examples(description: str) -> str:
    """The examples in a description, as in "tea or coffee", are values that a user may well give."""
    return _EXAMPLES.split(description, maxsplit=1)[0]

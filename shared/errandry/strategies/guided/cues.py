"""What a message is for, told from its wording in English, French and Spanish. Each cue searches folded text."""

import re
from dataclasses import dataclass
from functools import cached_property

from errandry.strategies.guided.words import fold

_END_CHARACTERS = 400


@dataclass(frozen=True)
class Cue:
    pattern: str

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def __call__(self, text: str) -> bool:
        return self._compiled.search(fold(text.strip()[:_END_CHARACTERS])) is not None


def _only(needed: str, padding: str) -> Cue:
    return Cue(rf"^(?=.*\b(?:{needed})\b)(?=.{{0,80}}$)\W*(?:(?>(?:{needed}|{padding})\b)\W*)+$")


greets = _only("hi|hello|hey|good (?:morning|afternoon|evening)|bonjour|bonsoir|salut|hola|buenas|buenos dias", "there")
thanks = _only(
    "thanks?|thx|cheers|great|perfect|good|nice|lovely|awesome|excellent|fine|ok|okay|bye|goodbye|all"
    "|merci|parfait|super|genial|bien|revoir|gracias|perfecto|adios|vale|danke",
    "you|a lot|so|very|much|many|that|this|it|s|is|looks|sounds|really|for|the|your|help|no|now|just|what|i|needed"
    "|works|job|beaucoup|c|est|tres|au|tout|muchas|muy|esta|es|todo|eso",
)
agrees = Cue(
    r"^\W*(?:yes|yep|yeah|sure|ok|okay|approved?|go ahead|do it|please do|oui|d'accord|vas-y|si|vale|adelante)\b"
    r"|\b(?:again|retry|reessa\w+|encore|otra vez|de nuevo|reintent\w+)\b"
)
refuses = Cue(r"^\W*(?:no|nope|non|don't|do not|stop|cancel|never mind|annule\w*|cancela\w*)\b")
goes_without = Cue(
    r"\b(?:without (?:it|that|this|the tool|using)|anyway|skip (?:it|the tool)|go on(?=\W*$| without)|never mind"
    r"|continue[rz]?(?=\W*$| without| sans| sin)|quand meme|de todos modos|continua(?=\W*$| sin))\b"
)
declines = Cue(
    r"^\W*(?:no|nope|non|n/a|nada|rien|pass)\W*(?:thanks|thank you|merci|gracias)?\W*$"
    r"|^(?:\W*+\w++){0,4}?\W*+\b(?:none|nothing|nobody|no one|not really|not sure|no idea|no preference|skip"
    r"|there(?: is|'s| are| was| were) no|there (?:is|are|was|were)n't|(?:don't|do not) (?:know|have|care|mind)"
    r"|(?:doesn't|does not) matter|leave (?:it|that) (?:out|blank)|rather not|not (?:needed|applicable)|up to you"
    r"|just (?:write|draft)|no (?:particular|specific)|aucune?|rien|n'y en a pas|n'y a pas|sais pas|peu importe"
    r"|ningun[oa]?|nada|no hay|no (?:lo )?se|no tengo|da igual|no importa)\b"
)
corrects = Cue(
    r"\b(?:actually|instead|rather|sorry|make (?:that|it)|change|changed|switch|move|moved|i meant?|correction|wrong"
    r"|not|should be|en fait|plutot|finalement|pardon|changez?|mets|mettez|mejor|en realidad|perdon|cambia\w*"
    r"|que sean?)\b|^\W*(?:no|non)\b"
)
edits = Cue(
    r"\b(?:make|add|remove|delete|drop|cut|change|replace|rewrite|rephrase|reword|mention|include|say|put|use|fix"
    r"|translate|sign|shorten|shorter|longer|more|less|too|should|ajout\w+|enlev\w+|supprim\w+|remplac\w+|change[rz]"
    r"|raccourci\w*|tradui\w+|rends|plus|moins|trop|anade|agrega|quita|elimina|cambia|acorta\w*|traduce\w*|hazlo"
    r"|mas|menos)\b"
)
inquires = Cue(
    r"^\W*(?:(?:what(?! about| if)|why|who|when|where|which|how(?! about)|pourquoi|comment|combien|qui|quand|quel\w*"
    r"|qu'est|que|por que|como|cuando|cual|quien|cuanto\w*)\b|(?:is|are|was|did|does|do you|est-ce)\b).*\?\W*$"
)
names_title = Cue(r"\b(?:title|subject|headline|heading|titre|objet|titulo|asunto)\b")
is_conditional = Cue(r"\b(?:if|only|when|whenever|unless|in case|as needed|si|seulement|solo|cuando)\b")
follows_draft = Cue(r"\b(?:after|once|when|apres|une fois|despues)\b.*\b(?:draft\w*|written|brouillon|borrador)\b")
translates = Cue(r"\b(?:translat|tradui|traduc)|\bin (?:english|french|spanish|german|italian|portuguese|dutch)\b")
has_more = Cue(r"\b(?:and|also|too|body|text|et|aussi|y|tambien)\b")
opens_with_edit = Cue(r"^\W*(?:please |(?:can|could) you )?(?:make it|say|mention|rewrite|shorten|remove|translate)\b")
adds = Cue(
    r"^\W*(?:please |also |(?:can|could) you )*(?:mention|say that|add (?:that|a (?:sentence|line))"
    r"|tell (?:him|her|them)|mentionnez?|ajoutez? (?:que?|une phrase)|menciona|(?:anade|agrega) (?:que|una frase))\b"
    r"(?!.*\b(?:and|et|y|instead|the (?:start|top|beginning)|paragraph|title|subject)\b)"
)
is_past = Cue(r"today|yesterday|this |last |aujourd|hier|\bce |hoy|ayer|\besta ")
"""Of a day in notes: it is when the thing happened, not when something is due."""
comes_next = Cue(r"\b(?:then|after|once|always|finally|puis|ensuite|luego|despues)\b")
suggests = Cue(r"\b(?:can|could|would|possible|peux|pouvez|puedes?|why not|why don't)\b")
wants_text = Cue(r"\b(?:write|draft|ecri\w+|redig\w+|escrib\w+|redact\w+)\b")

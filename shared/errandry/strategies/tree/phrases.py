"""The few sentences that a walk says for itself."""

REVIEW = {
    "en": "Is this right? Say OK to go on, or tell me what to change.",
    "fr": "Cela vous convient-il ? Répondez OK pour continuer, ou dites-moi quoi changer.",
    "es": "¿Está bien así? Responda OK para continuar, o dígame qué cambiar.",
    "de": "Passt das so? Antworten Sie mit OK, oder sagen Sie mir, was ich ändern soll.",
    "it": "Va bene così? Risponda OK per continuare, oppure mi dica cosa cambiare.",
    "pt": "Está bom assim? Responda OK para continuar, ou diga o que devo mudar.",
}
WHAT_TO_CHANGE = {
    "en": "What should I change?",
    "fr": "Que dois-je changer ?",
    "es": "¿Qué debo cambiar?",
    "de": "Was soll ich ändern?",
    "it": "Che cosa devo cambiare?",
    "pt": "O que devo mudar?",
}
PROPOSAL = {
    "en": "I would like to use {tool}.",
    "fr": "Je souhaite utiliser {tool}.",
    "es": "Quisiera usar {tool}.",
    "de": "Ich möchte {tool} verwenden.",
    "it": "Vorrei usare {tool}.",
    "pt": "Gostaria de usar {tool}.",
}
STOPPED = {
    "en": "All right, I have stopped there.",
    "fr": "Entendu, je m'arrête là.",
    "es": "De acuerdo, lo dejo aquí.",
    "de": "In Ordnung, ich höre hier auf.",
    "it": "D'accordo, mi fermo qui.",
    "pt": "Certo, paro por aqui.",
}
DONE = {
    "en": "That is all done.",
    "fr": "C'est terminé.",
    "es": "Ya está todo listo.",
    "de": "Alles erledigt.",
    "it": "È tutto fatto.",
    "pt": "Está tudo pronto.",
}

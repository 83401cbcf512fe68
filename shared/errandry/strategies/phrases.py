"""Fixed sentences that the assistant says without calling the model, by language."""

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
AWAITING_STAFF = {
    "en": "A colleague must approve this first. I will go on once they have decided.",
    "fr": "Un collègue doit d'abord donner son accord. Je continuerai dès qu'il aura décidé.",
    "es": "Un compañero debe aprobarlo primero. Continuaré en cuanto haya decidido.",
    "de": "Das muss zuerst jemand aus dem Team freigeben. Danach mache ich weiter.",
    "it": "Prima deve approvarlo un collega. Continuerò appena avrà deciso.",
    "pt": "Um colega precisa de aprovar isto primeiro. Continuo assim que decidir.",
}
UNUSABLE = {
    "en": "I cannot use that answer. Please give another.",
    "fr": "Je ne peux pas utiliser cette réponse. Merci d'en donner une autre.",
    "es": "No puedo usar esa respuesta. Indique otra, por favor.",
    "de": "Diese Antwort kann ich nicht verwenden. Bitte geben Sie eine andere.",
    "it": "Non posso usare questa risposta. Ne indichi un'altra, per favore.",
    "pt": "Não posso usar essa resposta. Indique outra, por favor.",
}
NOT_APPROVED = {
    "en": "The request was not approved, so I have stopped there.",
    "fr": "La demande n'a pas été approuvée, je m'arrête donc là.",
    "es": "La solicitud no se ha aprobado, así que lo dejo aquí.",
    "de": "Die Anfrage wurde nicht freigegeben, daher höre ich hier auf.",
    "it": "La richiesta non è stata approvata, quindi mi fermo qui.",
    "pt": "O pedido não foi aprovado, por isso paro por aqui.",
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
CAME_MEANWHILE = {
    "en": "Your message came while this request was under way. If it is a new request, please send it again.",
    "fr": "Votre message est arrivé pendant le traitement de cette demande. S'il s'agit d'une autre, renvoyez-le.",
    "es": "Su mensaje llegó mientras se tramitaba esta solicitud. Si es una nueva, envíelo otra vez, por favor.",
    "de": "Ihre Nachricht kam, während diese Anfrage lief. Falls es eine neue ist, senden Sie sie bitte noch einmal.",
    "it": "Il suo messaggio è arrivato mentre questa richiesta era in corso. Se è una nuova, lo invii di nuovo.",
    "pt": "A sua mensagem chegou enquanto este pedido decorria. Se for um novo pedido, envie-a outra vez.",
}

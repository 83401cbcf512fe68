"""Fixed sentences that the assistant says, by language. `Voice` has the model translate them into any other."""

from errandry.conversation.context import ToolSpec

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
NOT_IN_DOCUMENTS = {
    "en": "The documents that I have do not say.",
    "fr": "Les documents dont je dispose ne le disent pas.",
    "es": "Los documentos que tengo no lo dicen.",
    "de": "Dazu steht nichts in den Unterlagen, die ich habe.",
    "it": "I documenti che ho non lo dicono.",
    "pt": "Os documentos que tenho não o dizem.",
}
ANY_QUESTION = {
    "en": "Ask me a question, and I will look it up.",
    "fr": "Posez-moi une question, et je chercherai la réponse.",
    "es": "Hágame una pregunta y buscaré la respuesta.",
    "de": "Stellen Sie mir eine Frage, und ich schlage die Antwort nach.",
    "it": "Mi faccia una domanda e cercherò la risposta.",
    "pt": "Faça-me uma pergunta e eu procuro a resposta.",
}
LOCKED = {
    "en": "I cannot change this text: its wording is fixed.",
    "fr": "Je ne peux pas modifier ce texte : sa formulation est imposée.",
    "es": "No puedo cambiar este texto: su redacción es fija.",
    "de": "Diesen Text kann ich nicht ändern: Sein Wortlaut steht fest.",
    "it": "Non posso modificare questo testo: la sua formulazione è fissa.",
    "pt": "Não posso alterar este texto: a sua redação é fixa.",
}
PROPOSAL = {
    "en": "I would like to use {tool}.",
    "fr": "Je souhaite utiliser {tool}.",
    "es": "Quisiera usar {tool}.",
    "de": "Ich möchte {tool} verwenden.",
    "it": "Vorrei usare {tool}.",
    "pt": "Gostaria de usar {tool}.",
}
USING = {
    "en": "I am using {tool}.",
    "fr": "J'utilise {tool}.",
    "es": "Estoy usando {tool}.",
    "de": "Ich verwende {tool}.",
    "it": "Sto usando {tool}.",
    "pt": "Estou a usar {tool}.",
}
STILL_WAITING = {
    "en": "The request is still open. I will tell you as soon as I have the outcome.",
    "fr": "La demande est toujours en cours. Je vous préviens dès que j'ai le résultat.",
    "es": "La solicitud sigue en curso. Le avisaré en cuanto tenga el resultado.",
    "de": "Die Anfrage ist noch offen. Ich melde mich, sobald das Ergebnis da ist.",
    "it": "La richiesta è ancora in corso. La avviso appena ho l'esito.",
    "pt": "O pedido ainda está em curso. Aviso assim que tiver o resultado.",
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
ASK = {
    "en": "Could you tell me the following?",
    "fr": "Pouvez-vous me préciser ceci ?",
    "es": "¿Puede indicarme lo siguiente?",
    "de": "Können Sie mir bitte Folgendes nennen?",
    "it": "Può indicarmi quanto segue?",
    "pt": "Pode indicar-me o seguinte?",
}
NOT_CAUGHT = {
    "en": "Sorry, I did not catch that.",
    "fr": "Pardon, je n'ai pas saisi.",
    "es": "Perdone, no lo he entendido.",
    "de": "Das habe ich leider nicht verstanden.",
    "it": "Mi scusi, non ho capito.",
    "pt": "Desculpe, não percebi.",
}
DO_YOU_MEAN = {
    "en": "Do you mean {value}?",
    "fr": "Voulez-vous dire {value} ?",
    "es": "¿Quiere decir {value}?",
    "de": "Meinen Sie {value}?",
    "it": "Intende {value}?",
    "pt": "Quer dizer {value}?",
}
CANNOT_USE = {
    "en": 'I cannot use "{value}".',
    "fr": "Je ne peux pas utiliser « {value} ».",
    "es": "No puedo usar «{value}».",
    "de": "„{value}“ kann ich nicht verwenden.",
    "it": "Non posso usare «{value}».",
    "pt": "Não posso usar «{value}».",
}
CHOICES = {
    "en": "The choices are: {choices}.",
    "fr": "Les choix possibles : {choices}.",
    "es": "Las opciones son: {choices}.",
    "de": "Zur Wahl stehen: {choices}.",
    "it": "Le opzioni sono: {choices}.",
    "pt": "As opções são: {choices}.",
}
NEEDS_NUMBER = {
    "en": "I need a number.",
    "fr": "Il me faut un nombre.",
    "es": "Necesito un número.",
    "de": "Ich brauche eine Zahl.",
    "it": "Mi serve un numero.",
    "pt": "Preciso de um número.",
}
NEEDS_WHOLE_NUMBER = {
    "en": "I need a whole number.",
    "fr": "Il me faut un nombre entier.",
    "es": "Necesito un número entero.",
    "de": "Ich brauche eine ganze Zahl.",
    "it": "Mi serve un numero intero.",
    "pt": "Preciso de um número inteiro.",
}
NEEDS_DAY = {
    "en": "I need one exact day.",
    "fr": "Il me faut un jour précis.",
    "es": "Necesito un día concreto.",
    "de": "Ich brauche einen genauen Tag.",
    "it": "Mi serve un giorno preciso.",
    "pt": "Preciso de um dia exato.",
}
NEEDS_TIME = {
    "en": "I need one exact time.",
    "fr": "Il me faut une heure précise.",
    "es": "Necesito una hora concreta.",
    "de": "Ich brauche eine genaue Uhrzeit.",
    "it": "Mi serve un orario preciso.",
    "pt": "Preciso de uma hora exata.",
}
NEEDS_RANGE = {
    "en": "It must be {limits}.",
    "fr": "Il doit être {limits}.",
    "es": "Debe ser {limits}.",
    "de": "Sie muss {limits} sein.",
    "it": "Deve essere {limits}.",
    "pt": "Tem de ser {limits}.",
}
NEEDS_LENGTH = {
    "en": "Its length must be {limits}.",
    "fr": "Sa longueur doit être {limits}.",
    "es": "Su longitud debe ser {limits}.",
    "de": "Die Länge muss {limits} sein.",
    "it": "La lunghezza deve essere {limits}.",
    "pt": "O comprimento tem de ser {limits}.",
}
NEEDS_FORM = {
    "en": "It must have this form: {form}",
    "fr": "Il faut cette forme : {form}",
    "es": "Debe tener esta forma: {form}",
    "de": "Es muss diese Form haben: {form}",
    "it": "Deve avere questa forma: {form}",
    "pt": "Tem de ter esta forma: {form}",
}
NEEDS_APPROVAL = {
    "en": "A message does not count as approval. Please approve the request itself.",
    "fr": "Un message ne vaut pas accord. Merci d'approuver la demande elle-même.",
    "es": "Un mensaje no cuenta como aprobación. Apruebe la propia solicitud.",
    "de": "Eine Nachricht gilt nicht als Freigabe. Bitte geben Sie die Anfrage selbst frei.",
    "it": "Un messaggio non vale come approvazione. Approvi la richiesta stessa.",
    "pt": "Uma mensagem não conta como aprovação. Aprove o próprio pedido.",
}
CANNOT_RUN = {
    "en": "I cannot use {tool} without this. Send it when you have it, or tell me to go on without.",
    "fr": "Je ne peux pas utiliser {tool} sans cela. Envoyez-le quand vous l'aurez, ou dites-moi de continuer sans.",
    "es": "No puedo usar {tool} sin esto. Envíelo cuando lo tenga, o dígame que continúe sin ello.",
    "de": "Ohne diese Angabe kann ich {tool} nicht verwenden. Reichen Sie sie nach, oder ich mache ohne weiter.",
    "it": "Senza questo non posso usare {tool}. Lo invii quando può, oppure mi dica di continuare senza.",
    "pt": "Sem isto não posso usar {tool}. Envie-o quando o tiver, ou diga-me para continuar sem ele.",
}
CALL_NOT_APPROVED = {
    "en": "The request was not approved, so {tool} was not run.",
    "fr": "La demande n'a pas été approuvée : {tool} n'a pas été lancé.",
    "es": "La solicitud no se ha aprobado: {tool} no se ha ejecutado.",
    "de": "Die Anfrage wurde nicht freigegeben, daher lief {tool} nicht.",
    "it": "La richiesta non è stata approvata: {tool} non è stato eseguito.",
    "pt": "O pedido não foi aprovado: {tool} não foi executado.",
}
CALL_NOT_RUN = {
    "en": "Understood: {tool} was not run.",
    "fr": "Entendu : {tool} n'a pas été lancé.",
    "es": "Entendido: {tool} no se ha ejecutado.",
    "de": "Verstanden: {tool} wurde nicht ausgeführt.",
    "it": "D'accordo: {tool} non è stato eseguito.",
    "pt": "Certo: {tool} não foi executado.",
}
CALL_FAILED = {
    "en": "{tool} failed.",
    "fr": "{tool} a échoué.",
    "es": "{tool} ha fallado.",
    "de": "{tool} ist fehlgeschlagen.",
    "it": "{tool} non è riuscito.",
    "pt": "{tool} falhou.",
}
CALL_UNKNOWN = {
    "en": "{tool} gave no answer, so it may or may not have done its work. Please check that first.",
    "fr": "{tool} n'a pas répondu : l'action a peut-être eu lieu. Vérifiez d'abord.",
    "es": "{tool} no ha respondido: puede que se haya ejecutado. Compruébelo primero.",
    "de": "{tool} hat nicht geantwortet und wurde vielleicht ausgeführt. Bitte prüfen Sie das zuerst.",
    "it": "{tool} non ha risposto: potrebbe essere stato eseguito. Lo verifichi prima.",
    "pt": "{tool} não respondeu: pode ter sido executado. Verifique primeiro.",
}
CALL_DONE = {
    "en": "Done: {tool} has run.",
    "fr": "C'est fait : {tool} a été exécuté.",
    "es": "Hecho: {tool} se ha ejecutado.",
    "de": "Erledigt: {tool} wurde ausgeführt.",
    "it": "Fatto: {tool} è stato eseguito.",
    "pt": "Feito: {tool} foi executado.",
}
WHAT_NEXT = {
    "en": "Tell me what to change, to try again, or to go on without it.",
    "fr": "Dites-moi quoi changer, de réessayer ou de continuer sans.",
    "es": "Dígame qué cambiar, que lo intente de nuevo o que continúe sin ello.",
    "de": "Soll ich etwas ändern, es noch einmal versuchen oder ohne weitermachen?",
    "it": "Mi dica cosa cambiare, se riprovare o se continuare senza.",
    "pt": "Diga-me o que mudar, se tento de novo ou se continuo sem isso.",
}
WELCOME = {
    "en": "Good. Tell me if you would like anything changed.",
    "fr": "Très bien. Dites-moi si vous souhaitez changer quelque chose.",
    "es": "Muy bien. Dígame si quiere cambiar algo.",
    "de": "Sehr gut. Sagen Sie mir, wenn ich noch etwas ändern soll.",
    "it": "Bene. Mi dica se desidera cambiare qualcosa.",
    "pt": "Muito bem. Diga-me se quiser mudar alguma coisa.",
}
WHICH_TASK = {
    "en": "Which of these do you mean?",
    "fr": "De quoi s'agit-il ?",
    "es": "¿A cuál de estas opciones se refiere?",
    "de": "Was davon meinen Sie?",
    "it": "A quale di queste opzioni si riferisce?",
    "pt": "A qual destas opções se refere?",
}
LISTENING = {
    "en": "Tell me what you need, and I will get to work.",
    "fr": "Dites-moi ce qu'il vous faut, et je m'en occupe.",
    "es": "Dígame qué necesita y me pongo a ello.",
    "de": "Sagen Sie mir, was Sie brauchen, dann lege ich los.",
    "it": "Mi dica di cosa ha bisogno e mi metto al lavoro.",
    "pt": "Diga-me do que precisa e eu trato disso.",
}


def proposal(tool: ToolSpec) -> dict[str, str]:
    """A call that needs no consent is announced, and not asked for."""
    return PROPOSAL if tool.needs_consent else USING

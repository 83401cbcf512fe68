"""Tells the user of each new file that the model does not get whole. Code says it, so no model can omit it."""

from errandry.conversation.calls import Model
from errandry.conversation.context import TurnContext
from errandry.conversation.inbox import unanswered
from errandry.strategies.reading.language import user_language
from errandry.strategies.voice import Voice

_TOO_LARGE = {
    "en": "I could not read {name}: it is too large. Please send a smaller part of it.",
    "fr": "Je n'ai pas pu lire {name} : le fichier est trop volumineux. Envoyez-en une partie plus petite.",
    "es": "No pude leer {name}: es demasiado grande. Envíe una parte más pequeña.",
    "de": "Ich konnte {name} nicht lesen: Die Datei ist zu groß. Bitte senden Sie einen kleineren Teil.",
    "it": "Non ho potuto leggere {name}: è troppo grande. Ne invii una parte più piccola.",
    "pt": "Não consegui ler {name}: é demasiado grande. Envie uma parte mais pequena.",
}
_UNREAD = {
    "en": "I could not read {name} because of a fault on our side. Please send it again later.",
    "fr": "Je n'ai pas pu lire {name} à cause d'un problème de notre côté. Renvoyez-le plus tard.",
    "es": "No pude leer {name} por un fallo nuestro. Vuelva a enviarlo más tarde.",
    "de": "Ich konnte {name} wegen einer Störung bei uns nicht lesen. Bitte senden Sie die Datei später erneut.",
    "it": "Non ho potuto leggere {name} per un problema da parte nostra. Lo invii di nuovo più tardi.",
    "pt": "Não consegui ler {name} devido a uma falha nossa. Envie-o de novo mais tarde.",
}
_SCANNED_PAGES = {
    "en": "These pages of {name} are scans with no text, so I could not read them: {pages}.",
    "fr": "Ces pages de {name} sont des images sans texte, et je n'ai pas pu les lire : {pages}.",
    "es": "Estas páginas de {name} son imágenes sin texto, y no pude leerlas: {pages}.",
    "de": "Diese Seiten von {name} sind Scans ohne Text, daher konnte ich sie nicht lesen: {pages}.",
    "it": "Queste pagine di {name} sono scansioni senza testo, e non ho potuto leggerle: {pages}.",
    "pt": "Estas páginas de {name} são imagens sem texto, e não as consegui ler: {pages}.",
}
_UNSEEN = {
    "en": "I cannot see the image {name}. Please tell me in words what it shows.",
    "fr": "Je ne peux pas voir l'image {name}. Décrivez-moi ce qu'elle montre.",
    "es": "No puedo ver la imagen {name}. Dígame con palabras qué muestra.",
    "de": "Ich kann das Bild {name} nicht sehen. Bitte beschreiben Sie, was es zeigt.",
    "it": "Non posso vedere l'immagine {name}. Mi descriva che cosa mostra.",
    "pt": "Não consigo ver a imagem {name}. Descreva-me o que mostra.",
}
NOTICES = {
    "unseen": _UNSEEN,
    "left_out": _UNSEEN,
    "file_too_large": _TOO_LARGE,
    "file_too_slow": _TOO_LARGE,
    "parts": {
        "en": "{name} is too long for me to read at once, so I look at the parts that fit each message.",
        "fr": "{name} est trop long pour être lu en une fois : je consulte les passages liés à chaque message.",
        "es": "{name} es demasiado largo para leerlo de una vez: consulto las partes que tocan cada mensaje.",
        "de": "{name} ist zu lang, um es ganz zu lesen. Ich sehe mir die Stellen an, die zur Nachricht passen.",
        "it": "{name} è troppo lungo per leggerlo tutto insieme: consulto le parti legate a ogni messaggio.",
        "pt": "{name} é demasiado longo para ler de uma vez: consulto as partes ligadas a cada mensagem.",
    },
    "file_encrypted": {
        "en": "I could not read {name}: it is encrypted. Please send a copy without a password.",
        "fr": "Je n'ai pas pu lire {name} : le fichier est chiffré. Envoyez une copie sans mot de passe.",
        "es": "No pude leer {name}: está cifrado. Envíe una copia sin contraseña.",
        "de": "Ich konnte {name} nicht lesen: Die Datei ist verschlüsselt. Bitte senden Sie sie ohne Passwort.",
        "it": "Non ho potuto leggere {name}: è cifrato. Invii una copia senza password.",
        "pt": "Não consegui ler {name}: está cifrado. Envie uma cópia sem palavra-passe.",
    },
    "file_damaged": {
        "en": "I could not read {name}: it is damaged. Please save it again and send the new copy.",
        "fr": "Je n'ai pas pu lire {name} : le fichier est endommagé. Enregistrez-le de nouveau et renvoyez-le.",
        "es": "No pude leer {name}: está dañado. Guárdelo de nuevo y envíe la nueva copia.",
        "de": "Ich konnte {name} nicht lesen: Die Datei ist beschädigt. Bitte speichern und senden Sie sie neu.",
        "it": "Non ho potuto leggere {name}: è danneggiato. Lo salvi di nuovo e invii la nuova copia.",
        "pt": "Não consegui ler {name}: está danificado. Guarde-o de novo e envie a nova cópia.",
    },
    "file_empty": {
        "en": "{name} is empty. Please check that it is the right file.",
        "fr": "{name} est vide. Vérifiez qu'il s'agit du bon fichier.",
        "es": "{name} está vacío. Compruebe que es el archivo correcto.",
        "de": "{name} ist leer. Bitte prüfen Sie, ob es die richtige Datei ist.",
        "it": "{name} è vuoto. Controlli che sia il file giusto.",
        "pt": "{name} está vazio. Verifique se é o ficheiro certo.",
    },
    "file_has_no_text": {
        "en": "I could not read {name}: it is a scan with no text. Please send a version that has text.",
        "fr": "Je n'ai pas pu lire {name} : c'est un scan sans texte. Envoyez une version qui contient du texte.",
        "es": "No pude leer {name}: es un escaneo sin texto. Envíe una versión con texto.",
        "de": "Ich konnte {name} nicht lesen: Es ist ein Scan ohne Text. Bitte senden Sie eine Fassung mit Text.",
        "it": "Non ho potuto leggere {name}: è una scansione senza testo. Invii una versione con il testo.",
        "pt": "Não consegui ler {name}: é uma digitalização sem texto. Envie uma versão com texto.",
    },
    "file_unsupported": {
        "en": "I could not read {name}: this kind of file is not supported. Please send a PDF, .docx, .xlsx or text.",
        "fr": "Je n'ai pas pu lire {name} : ce type de fichier est inconnu. Envoyez un PDF, .docx, .xlsx ou du texte.",
        "es": "No pude leer {name}: no conozco este tipo de archivo. Envíe un PDF, .docx, .xlsx o texto.",
        "de": "Ich konnte {name} nicht lesen: Diesen Dateityp kenne ich nicht. Senden Sie PDF, .docx, .xlsx oder Text.",
        "it": "Non ho potuto leggere {name}: non conosco questo tipo di file. Invii un PDF, .docx, .xlsx o un testo.",
        "pt": "Não consegui ler {name}: não conheço este tipo de ficheiro. Envie um PDF, .docx, .xlsx ou texto.",
    },
    "no_speech": {
        "en": "I heard no speech in {name}. Please record it again, or type your message.",
        "fr": "Je n'ai entendu aucune parole dans {name}. Enregistrez-le de nouveau, ou écrivez votre message.",
        "es": "No oí ninguna voz en {name}. Grábelo de nuevo o escriba su mensaje.",
        "de": "In {name} habe ich keine Sprache gehört. Bitte nehmen Sie es neu auf, oder schreiben Sie mir.",
        "it": "Non ho sentito alcuna voce in {name}. Lo registri di nuovo, oppure scriva il messaggio.",
        "pt": "Não ouvi nenhuma voz em {name}. Grave de novo ou escreva a sua mensagem.",
    },
    "no_transcription": {
        "en": "I cannot listen to {name}: the setting [transcription] is missing here. Please type your message.",
        "fr": "Je ne peux pas écouter {name} : le réglage [transcription] manque ici. Écrivez votre message.",
        "es": "No puedo escuchar {name}: aquí falta el ajuste [transcription]. Escriba su mensaje.",
        "de": "Ich kann {name} nicht anhören: Hier fehlt die Einstellung [transcription]. Bitte schreiben Sie mir.",
        "it": "Non posso ascoltare {name}: qui manca l'impostazione [transcription]. Scriva il suo messaggio.",
        "pt": "Não posso ouvir {name}: falta aqui a definição [transcription]. Escreva a sua mensagem.",
    },
}

_LISTED_PAGES = 10


async def notices(context: TurnContext, model: Model) -> str:
    """The user has not seen the backend's messages, so nothing is said of their files."""
    new = {entry.exchange for entry in unanswered(context.history) if entry.role == "user"}
    if not any(entry.role == "assistant" for entry in context.history):
        new.add(0)  # The form's images.
    voice, lines = Voice(model, user_language(context)), []
    for each in reversed(context.excerpts):
        if each.exchange not in new:
            continue
        if each.remark:
            lines.append(await voice.say(NOTICES.get(each.remark, _UNREAD), name=each.name))
        if pages := each.unread_pages:
            listed = ", ".join([*map(str, pages[:_LISTED_PAGES]), *["…"] * (len(pages) > _LISTED_PAGES)])
            lines.append(await voice.say(_SCANNED_PAGES, name=each.name, pages=listed))
    return "\n".join(lines)

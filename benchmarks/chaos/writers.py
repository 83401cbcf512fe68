"""What one user writes: texts that say which reply they want, with a subject, a file or a document to look up."""

import asyncio
import base64

import aiohttp

from benchmarks.chaos.ledger import Enclosure
from benchmarks.chaos.surroundings import ASSISTANT, COLLECTION, SUBJECTS, TASK
from tests.support.documents import wav

TEXTS = {"question": 31, "draft": 31}
"""The replies that need no tool, with their weights."""

_FILES = {
    "document": ("notes.txt", "text/plain", lambda text: text.encode()),
    "page": ("notes.html", "text/html", lambda text: f"<!doctype html><html><p>{text}</p></html>".encode()),
    "voice note": ("note.wav", "audio/wav", lambda text: wav(0.1) + text.encode()),
}
# An assistant leaves the choice for so long a message to the model.
_RAMBLING = " and so on" * 31


def pick(dice, weights):
    return dice.choices(list(weights), list(weights.values()))[0]


class Writer:
    def __init__(self, gateways, name, dice, task):
        self.task = task
        self._gateways, self._ledger, self._name, self._dice = gateways, gateways.ledger, name, dice
        self._marks, self._subject = 0, None
        self.move_on()

    def move_on(self):
        """Perhaps changes the subject, if there is an assistant to notice."""
        if self.task == ASSISTANT and (not self._subject or self._dice.random() < 0.5):
            self._subject = self._dice.choice(list(SUBJECTS))

    def new_mark(self):
        self._marks += 1
        return f"m{self._name}.{self._marks}"

    def text(self, mark, wanted):
        if not self._subject:
            return f"{mark} wants {wanted}"
        self._ledger.subjects[mark] = self._subject
        example = self._dice.choice(SUBJECTS[self._subject])
        return f"{mark} wants {wanted}: {example}{_RAMBLING * (self._dice.random() < 0.2)}"

    async def attachments(self, mark):
        """Now and then one, either uploaded or inline."""
        if self.task == TASK or self._dice.random() > 0.08:
            return []
        kind = self._dice.choice(list(_FILES))
        name, media_type, encode = _FILES[kind]
        content = encode(self._enclose(mark, kind))
        if self._dice.random() < 0.5:
            return [{"name": name, "media_type": media_type, "data": base64.b64encode(content).decode()}]

        def form():
            fields = aiohttp.FormData()
            fields.add_field("file", content, filename=name, content_type=media_type)
            return fields

        return [{"file_id": (await self._gateways.send("/v1/files", form, {201}))[1]["id"]}]

    async def document(self, mark):
        """Adds one to the knowledge. Once it has been read, gives the word that finds it."""
        word, path = f"shelf{mark.replace('.', 'x')}", f"/v1/knowledge/{COLLECTION}/documents/{mark}.txt"
        content = f"{word} has {self._enclose(mark, 'knowledge')}".encode()
        _, document = await self._gateways.send(path, lambda: content, {202}, method="PUT")
        while document["status"] == "processing":
            await asyncio.sleep(0.3)
            document = await self._gateways.get(path)
        return word

    def _enclose(self, mark, kind):
        text = f"the contents of {mark}"
        self._ledger.enclosures[mark] = Enclosure(kind, text)
        return text

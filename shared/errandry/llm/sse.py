"""Server-sent events from a model: bytes in, payloads out. Pure, and linear under any chunking.

httpx2's `EventSource`, which the Python client uses, follows the standard, and model servers do not. It drops an
`error:` field, a last event with no blank line after it, and the first event after a byte order mark. It refuses any
other content type, so a plain JSON answer or a proxy's page could not be read. It also takes four times the CPU for
each event. The `openai` package's own reader is private.
"""

MAX_EVENT_BYTES = 8_000_000

_BOM = b"\xef\xbb\xbf"
_IGNORED = (b":", b"id:", b"retry:")


class EventTooLarge(ValueError):
    pass


class SseParser:
    """Gives `(is_error, payload)` for each event. Lines end at CR, LF or CRLF, and nowhere else.

    Two departures from the standard keep what servers mean: an `error:` field is an event, and lines that are no
    field at all (a plain JSON body, a proxy's page) are kept as `stray`.
    """

    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self.stray = bytearray()
        self._limit = limit
        self._line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._error = False
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[tuple[bool, bytes]]:
        if not chunk:
            return []
        if self._after_cr or 13 in chunk:
            chunk = self._with_lf(chunk)
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        events = []
        for line in lines:
            if line[:6] == b"data: ":
                self._data.append(line[6:])
                self._size += len(line)
            elif line:
                self._field(line)
            else:
                if self._data:
                    events.append((self._error, b"\n".join(self._data)))
                    self._data, self._size = [], len(self.stray)
                self._error = False
        self._line += rest
        if self._size + len(self._line) > self._limit:
            raise EventTooLarge
        return events

    def close(self) -> list[tuple[bool, bytes]]:
        """The last event, if the server left out the blank line after it."""
        self._after_cr = False
        return self.feed(b"\n\n")

    def _with_lf(self, chunk: bytes) -> bytes:
        start = 1 if self._after_cr and chunk[0] == 10 else 0
        self._after_cr = chunk[-1] == 13
        return chunk[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _field(self, line: bytes) -> None:
        line = line.removeprefix(_BOM)
        name, _, value = line.partition(b":")
        if name in (b"data", b"error"):
            self._data.append(value.removeprefix(b" "))
            self._size += len(line)
            self._error |= name == b"error"
        elif name == b"event":
            self._error |= value.strip() == b"error"
        elif not line.startswith(_IGNORED):
            self.stray += line + b"\n"
            self._size += len(line) + 1

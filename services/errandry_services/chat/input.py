"""The user's input, from a terminal or a pipe. Both return None at the end of input."""

import io
import sys
import termios
from typing import Protocol, cast

from errandry.errors import ErrandryError
from errandry.formats.text_files import as_text
from errandry_services.chat.screen import Screen

MAX_LINE_CHARS = 1_000_000


class LineSource(Protocol):
    interactive: bool
    """Whether somebody is there to press Ctrl-C."""

    def message(self, commands: list[str], *, may_be_empty: bool) -> str | None: ...

    def answer(self, question: str) -> str | None: ...


class Pipe:
    """Each line is one message, and is echoed so that the output reads as a dialogue."""

    interactive = False

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._lines: io.TextIOWrapper | None = None

    def message(self, commands: list[str], *, may_be_empty: bool) -> str | None:
        while (line := self._read()) == "" and not may_be_empty:
            pass
        if line is not None:
            self._screen.line(f"\n> {line}", bold=True)
        return line

    def answer(self, question: str) -> str | None:
        self._screen.write(question)
        line = self._read()
        self._screen.write(f"{line or ''}\n")
        return line

    def _read(self) -> str | None:
        if self._lines is None:
            self._lines = as_text(cast(io.BufferedReader, sys.stdin.buffer))
        try:
            line = self._lines.readline(MAX_LINE_CHARS)
        except UnicodeDecodeError:
            raise ErrandryError("bad_encoding", "The input is not UTF-8 or UTF-16. Convert it to UTF-8.") from None
        if len(line) == MAX_LINE_CHARS:
            raise ErrandryError("line_too_long", f"A line has {MAX_LINE_CHARS:,} characters or more. Split it.")
        return line.strip() if line else None


class Terminal:
    """Line editing and history. Pasted lines stay together in one message, until Enter is pressed."""

    interactive = True

    def __init__(self) -> None:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
        from prompt_toolkit.output import create_output

        keys = KeyBindings()

        @keys.add("enter")
        def send(event: KeyPressEvent) -> None:
            # Not every terminal brackets a paste, but nobody types so fast that keys are waiting behind an Enter.
            if any(waiting.data for waiting in event.key_processor.input_queue):
                event.current_buffer.insert_text("\n")
            else:
                event.current_buffer.validate_and_handle()

        @keys.add("escape", "enter")
        def break_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        output = create_output(always_prefer_tty=True)
        self._messages = PromptSession[str](key_bindings=keys, multiline=True, prompt_continuation="  ", output=output)
        self._answers = PromptSession[str](output=output)

    def message(self, commands: list[str], *, may_be_empty: bool) -> str | None:
        from prompt_toolkit.completion import WordCompleter

        completer = WordCompleter(commands, sentence=True)
        print()
        warned = False
        while True:
            try:
                text = self._messages.prompt("> ", completer=completer, complete_while_typing=False).strip()
                if text or may_be_empty:
                    return text
            except EOFError:
                return None
            except KeyboardInterrupt:
                # One Ctrl-C may have been meant for a reply that had just ended.
                if warned and not self._messages.default_buffer.text:
                    return None
                warned = True
                print("Ctrl-C again, or Ctrl-D, leaves.", file=sys.stderr)

    def answer(self, question: str) -> str | None:
        from prompt_toolkit.input.typeahead import clear_typeahead

        # What was typed before the question appeared is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(self._answers.input)
        try:
            return self._answers.prompt(question).strip()
        except (EOFError, KeyboardInterrupt):
            return None

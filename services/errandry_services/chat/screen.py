"""The chat's output: the conversation on standard output, and notices on standard error."""

import shutil
import sys

import click

from errandry_services.terminal import one_line, printable

_ERASE_LINE = "\r\x1b[K"


class Screen:
    def __init__(self) -> None:
        self.live = sys.stdout.isatty() and sys.stderr.isatty()
        self._mid_line = False
        self._status_shown = False

    def write(self, text: str, *, bold: bool = False, colour: str | None = None) -> None:
        if text := printable(text):
            self.clear_status()
            click.secho(text, nl=False, bold=bold or None, fg=colour)
            self._mid_line = not text.endswith("\n")

    def line(self, text: str = "", *, bold: bool = False, colour: str | None = None) -> None:
        self.end_line()
        self.write(f"{text}\n", bold=bold, colour=colour)

    def end_line(self) -> None:
        self.clear_status()
        if self._mid_line:
            self.write("\n")

    def rule(self, label: str) -> None:
        start = f"── {label} " if label else ""
        self.line(start.ljust(min(shutil.get_terminal_size().columns, 72), "─"), colour="cyan")

    def notice(self, text: str, *, colour: str = "yellow") -> None:
        self.end_line()
        click.secho(printable(text), err=True, fg=colour)

    def status(self, text: str) -> None:
        """Shows a temporary line, which the next output replaces. It never interrupts text that is streaming."""
        if self.live and not self._mid_line:
            fitting = one_line(text)[: shutil.get_terminal_size().columns - 1]
            click.echo(_ERASE_LINE + click.style(fitting, dim=True), nl=False, err=True)
            self._status_shown = True

    def clear_status(self) -> None:
        if self._status_shown:
            self._status_shown = False
            click.echo(_ERASE_LINE, nl=False, err=True)

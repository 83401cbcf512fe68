"""One turn's events, drawn as they arrive."""

from errandry import events
from errandry.resources import Source
from errandry_services.chat.screen import Screen
from errandry_services.terminal import literal, one_line

SHOWN_RESULT_CHARS = 300


class ReplyView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._shown: dict[str, str] = {}
        self._field: str | None = None

    def show(self, event: events.Event) -> None:
        match event:
            case events.MessageDelta():
                self._add("message", event.text)
            case events.DraftDelta():
                self._add(event.field, event.text)
            case events.MessageCompleted():
                self._complete_message(event.text)
                self._show_sources(event.sources)
            case events.AttachmentProcessed(file=file) if file.transcript:
                self._screen.line(f"Heard in {one_line(file.name)}: {file.transcript}", colour="bright_black")
            case events.DraftCompleted():
                self._complete_draft(event)
            case events.TaskSwitched(to=str(task)):
                self._screen.notice(f"Task: {task}", colour="bright_black")
            case events.TurnReset() if self._shown:
                self._void()
            case events.ToolStarted(run_by="caller"):
                self._screen.notice(f"Waiting for your backend to post /v1/approvals/{event.approval_id}/result.")
            case events.ToolFinished():
                result = one_line(event.result)
                cut = "..." if len(result) > SHOWN_RESULT_CHARS else ""
                status = "may or may not have run" if event.status == "unknown" else event.status
                self._screen.line(f"The tool {status}: {result[:SHOWN_RESULT_CHARS]}{cut}", colour="magenta")
            case events.TurnCompleted() | events.TurnFailed() | events.TurnCancelled():
                self._leave_draft("not saved")
                self._screen.end_line()

    def _add(self, field: str, text: str) -> None:
        if not text:
            return
        if field != self._field:
            if field == "message":
                self._leave_draft("")
            elif self._field == "title":
                self._screen.write("\n\n")
            elif self._field != "text":
                self._screen.rule("Draft")
            self._field = field
        self._shown[field] = self._shown.get(field, "") + text
        self._screen.write(text, bold=field == "title")

    def _complete_message(self, text: str) -> None:
        if not text.startswith(self._shown.get("message", "")):
            self._void()
        self._add("message", text[len(self._shown.get("message", "")) :])

    def _complete_draft(self, draft: events.DraftCompleted) -> None:
        title, text = self._shown.get("title", ""), self._shown.get("text", "")
        if not (draft.text.startswith(text) and (draft.title or "").startswith(title)):
            self._void()
            title = text = ""
        if not text:  # Otherwise it is too late for a title: an edit that keeps its title does not stream it.
            self._add("title", (draft.title or "")[len(title) :])
        self._add("text", draft.text[len(text) :])
        self._leave_draft(f"version {draft.version}")
        if draft.data is not None:
            self._screen.line(f"Data: {literal(draft.data)}")
        self._show_sources(draft.sources)

    def _show_sources(self, sources: list[Source]) -> None:
        for source in sources:
            title = ", ".join(filter(None, (source.title, f"page {source.page}" if source.page else None)))
            url = None if (source.url or "").startswith("/v1/") else source.url  # It opens only with a key.
            self._screen.line(one_line(f"Source: {title} {url or ''}"))

    def _leave_draft(self, label: str) -> None:
        if self._field in ("title", "text"):
            self._screen.rule(label)
            self._field = None

    def _void(self) -> None:
        """Tells the user to ignore the reply so far, since scrolled or piped text cannot be erased."""
        self._screen.rule("Ignore that reply: it starts again")
        self._shown, self._field = {}, None

"""Only a whole answer may choose a branch."""

from errandry.calls import Completion
from errandry.errors import ErrandryError


def whole_text(completion: Completion, subject: str) -> str:
    """The answer, or an error that names `subject` if it was cut short or is empty."""
    if completion.finish == "length":
        raise ErrandryError(
            "reply_truncated", f"The model reached its output limit in {subject}. Ask for less, or raise that limit."
        )
    if completion.finish == "content_filter":
        raise ErrandryError("content_filtered", f"The provider's content filter stopped {subject}. Reword the request.")
    if not completion.text.strip():
        raise ErrandryError("empty_reply", f"The model wrote nothing for {subject}. Retry, or reword the prompt.")
    return completion.text.strip()

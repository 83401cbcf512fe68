"""Why a file is not read, in words for the person who sent it. They hold no path and none of the file's content."""

from errandry.errors import ErrandryError
from errandry.files.results import FileLimits

ARCHIVE = ("an archive", "Unpack it, and send the files that are in it.")


def too_large(cause: str, cure: str = "Split it, or send only the part that you need.") -> ErrandryError:
    return ErrandryError("file_too_large", f"{cause}. {cure}")


def out_of_memory() -> ErrandryError:
    return too_large("The file takes too much memory to read")


def check_length(characters: int, limits: FileLimits) -> None:
    if characters > limits.characters:
        raise too_large(f"The file has more than {limits.characters:,} characters of text")


def too_slow(limits: FileLimits) -> ErrandryError:
    cause = f"The file could not be read within {limits.seconds:g} seconds"
    return ErrandryError("file_too_slow", f"{cause}. Split it, or send only the part that you need.")


def encrypted() -> ErrandryError:
    return ErrandryError("file_encrypted", "The file is protected by a password. Send a copy that has none.")


def damaged() -> ErrandryError:
    return ErrandryError("file_damaged", "The file is damaged or incomplete. Save it again, and send the new copy.")


def empty() -> ErrandryError:
    return ErrandryError("file_empty", "The file is empty. Check that it was saved, and send it again.")


def only_pictures() -> ErrandryError:
    cure = "Send a copy with recognised text (OCR), or send its pages as images."
    return ErrandryError("file_has_no_text", f"The file is a scan or holds only pictures, so it has no text. {cure}")


def unsupported(what: str, cure: str) -> ErrandryError:
    return ErrandryError("file_unsupported", f"The file is {what}, which cannot be read. {cure}")


def unknown_kind() -> ErrandryError:
    cure = "Save it as PDF, Word (.docx), Excel (.xlsx), text, JPEG, PNG or MP3."
    return unsupported("of an unknown kind", cure)

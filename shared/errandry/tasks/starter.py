"""The starting file for a new task: a small working example to edit."""

from errandry.formats import jsontext
from errandry.tasks.documents.writing import as_text
from errandry.tasks.loading import parse_task


def starter_file(name: str, as_yaml: bool) -> str:
    """Raises `invalid_task` if `name` is not a valid task name."""
    document = {
        "name_for_system": name,
        "definition_for_system": "The user wants a thank-you note",
        "final_instruction": "Write a short, warm note. Use only what the user said.",
        "output_format_instruction_title": "Who the note is for",
        "output_format_instruction_draft": "The note, in two or three sentences",
        "infos_to_extract": [
            {"info_name": "recipient", "description": "The name of the person to thank"},
            {"info_name": "reason", "description": "What they did"},
        ],
        "greeting": "Who would you like to thank, and for what?",
    }
    parse_task(document)
    return as_text(document) if as_yaml else jsontext.spaced(document, indent=2) + "\n"

"""Bytes in JSON."""

import base64
import binascii
from typing import Annotated

from pydantic import AfterValidator

_STANDARD = str.maketrans("-_", "+/", " \t\r\n=")


def _standard(text: str) -> str:
    """Takes line breaks, the URL-safe alphabet, missing padding and a whole data URL, and gives none of them."""
    text = (text.partition(";base64,")[2] if text.startswith("data:") and ";base64," in text else text).translate(
        _STANDARD
    )
    text += "=" * (-len(text) % 4)
    try:
        base64.b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        raise ValueError("is not base64. Encode the file's bytes, or upload it with POST /v1/files.") from None
    return text


Base64 = Annotated[str, AfterValidator(_standard)]

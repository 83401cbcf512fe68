"""The media types of recordings."""

_IRREGULAR = {"mp3": "audio/mpeg", "m4a": "audio/mp4"}


def recording_type(suffix: str) -> str:
    return _IRREGULAR.get(suffix, f"audio/{suffix}")

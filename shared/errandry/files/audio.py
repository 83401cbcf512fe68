"""Recognises a recording by its container. Nothing is decoded: that is left to the transcription server."""

import re
from collections.abc import Iterator

from errandry.files import refusals
from errandry.files.results import Converted
from errandry.formats.recordings import recording_type

_CURE = "Save its sound as MP3, M4A or WAV."
_HEAD_BYTES = 1 << 16
_ID3 = re.compile(rb"ID3[\x02-\x04]\0.([\0-\x7f]{4})", re.DOTALL)
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xef]")
_VIDEO = re.compile(rb"RIFF....AVI |FLV\x01|\0\0\x01[\xba\xb3]|\x30\x26\xb2\x75|G\x40.\x10.{184}G", re.DOTALL)
_OTHER_SOUND = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]|#!AMR|FORM\0...AIF|caff\0|MThd\0|\.snd\0", re.DOTALL)


def recognise(data: bytes) -> Converted | None:
    suffix = _suffix(data)
    return Converted("audio", recording_type(suffix), suffix=suffix) if suffix else None


def _suffix(data: bytes) -> str | None:
    start = 0
    while tag := _ID3.match(data, start):
        start = tag.end() + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))
    head = data[start : start + _HEAD_BYTES]
    if re.match(rb"(RIF[FX]|RF64)....WAVE", head, re.DOTALL):
        return _wav(data)
    if re.match(rb"fLaC[\0\x80]", head):
        return "flac"
    if head.startswith(b"OggS\0"):
        return _sound_only("ogg", sound=True, video=b"\x80theora" in head or b"OVP80" in head)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        # Each track names its codec, in an element 0x86.
        tracks = re.findall(rb"\x86(?:[\x80-\xa0]|[\0\x40].)([AV])_[A-Z][A-Z0-9_]{2}", head, re.DOTALL)
        return _sound_only("webm", sound=b"A" in tracks, video=b"V" in tracks)
    if re.match(rb"\0...ftyp", head, re.DOTALL):
        tracks = [bytes(box[8:12]) for box in _boxes(memoryview(data), b"moov", b"trak", b"mdia", b"hdlr")]
        return _sound_only("m4a", sound=b"soun" in tracks, video=b"vide" in tracks and head[8:11] != b"M4A")
    if _VIDEO.match(head):
        raise refusals.unsupported("a video", _CURE)
    if _OTHER_SOUND.match(head):
        raise refusals.unsupported("a recording in a format such as raw AAC, AMR or AIFF", _CURE)
    if start and not _MP3_FRAME.search(head):
        raise refusals.damaged()
    return "mp3" if start or _MP3_FRAME.match(head) else None


def _wav(data: bytes) -> str:
    # A recorder that streams leaves the sizes in the header unset, so only the bytes that follow tell.
    samples = data.find(b"data", 12)
    if samples < 0:
        raise refusals.damaged()
    if len(data) <= samples + 8:
        raise refusals.empty()
    return "wav"


def _sound_only(suffix: str, *, sound: bool, video: bool) -> str:
    if video:
        raise refusals.unsupported("a video", _CURE)
    if not sound:
        raise refusals.damaged()
    return suffix


def _boxes(data: memoryview, name: bytes, *inner: bytes) -> Iterator[memoryview]:
    """The contents of the MP4 boxes at a path of names."""
    while len(data) >= 8:
        size, header = int.from_bytes(data[:4]) or len(data), 8
        if size == 1:
            size, header = int.from_bytes(data[8:16]), 16
        if size < header:
            return
        if data[4:8] == name:
            yield from _boxes(data[header:size], *inner) if inner else [data[header:size]]
        data = data[size:]

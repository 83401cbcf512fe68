"""Measures the word error rate of the `[transcription]` model, in each format of a voice note. Needs ffmpeg.

FOLDER has WAV clips, and a file `transcription` in CMU Sphinx's form: `<s> the words </s> (clip)`.
Both texts are compared in lower case, with punctuation as a space. No spelling, number or abbreviation is rewritten.

    python -m benchmarks.speech FOLDER [--language en]
"""

import argparse
import asyncio
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from errandry.llm.transcription import Transcriber
from errandry.settings import load_settings

ENCODINGS = {
    "wav": "-c:a pcm_s16le",
    "mp3": "-c:a libmp3lame -b:a 64k",
    "m4a": "-c:a aac -b:a 64k",
    "ogg": "-c:a libopus -b:a 24k",
    "webm": "-c:a libopus -b:a 32k",
}


def words(text):
    return re.findall(r"\w+", text.casefold())


def word_errors(said, heard):
    """The fewest words to replace, add or remove."""
    row = list(range(len(heard) + 1))
    for number, word in enumerate(said, 1):
        above, row = row, [number]
        for at, other in enumerate(heard):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


async def measure(transcriber, folder, language, scratch):
    lines = re.findall(r"<s>(.*)</s> \((.*)\)", (folder / "transcription").read_text(encoding="utf-8"))
    total = sum(len(words(said)) for said, _ in lines)
    try:
        for suffix, encoding in ENCODINGS.items():
            errors = seconds = 0
            for said, clip in lines:
                path = scratch / f"{clip}.{suffix}"
                command = ["ffmpeg", "-v", "error", "-i", folder / f"{clip}.wav", *encoding.split(), path]
                await asyncio.to_thread(subprocess.run, command, check=True)
                started = time.monotonic()
                heard = await transcriber(path, suffix, "", language)
                seconds += time.monotonic() - started
                errors += word_errors(words(said), words(heard))
            print(f"{suffix:5}{errors / total:6.1%}  {errors} of {total} words, {seconds / len(lines):.1f} s a clip")
    finally:
        await transcriber.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--language", help="The clips' language. Default: the model finds it out.")
    options = parser.parse_args()
    if not (profile := load_settings().transcription):
        parser.error("set ERRANDRY_TRANSCRIPTION__BASE_URL and ERRANDRY_TRANSCRIPTION__MODEL")
    with TemporaryDirectory() as scratch:
        asyncio.run(measure(Transcriber(profile), options.folder, options.language, Path(scratch)))


if __name__ == "__main__":
    main()

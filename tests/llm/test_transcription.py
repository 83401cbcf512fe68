import os
from unittest.mock import patch

import pytest

from errandry.conversation.calls import ModelError
from errandry.llm.transcription import Transcriber
from errandry.settings import Settings, load_settings
from errandry.settings.models import TranscriptionModel
from errandry.testing import Gate, Refusal, Reply, ScriptedModel
from errandry_services.doctor import models as doctor
from tests.support.recorder import Answer
from tests.support.stores import clean_environment

AUDIO = bytes(range(256)) * 1000
KEY = "sk-0123456789abcdef"
HINT = "Ana Silva, Zyntriq, OKR, PumpPal."


@pytest.fixture(autouse=True)
def no_settings_of_the_developer():
    with patch.dict(os.environ, clean_environment(), clear=True):
        yield


@pytest.fixture
def model():
    with ScriptedModel("A chat reply", api_key=KEY) as server:
        yield server


@pytest.fixture
def transcribe(model, tmp_path):
    async def call(hint="", language=None, **fields):
        (path := tmp_path / "Dinner with Bo.bin").write_bytes(AUDIO)
        profile = TranscriptionModel(**{"base_url": model.url, "model": "small", "api_key": KEY} | fields)
        transcriber = Transcriber(profile)
        try:
            return await transcriber(path, "ogg", hint, language)
        finally:
            await transcriber.close()

    return call


async def failure(call):
    with pytest.raises(ModelError) as raised:
        await call
    return raised.value


@pytest.mark.parametrize(
    ("hint", "language", "sent"),
    [("Zoë, 星云.", "pt-BR", {"prompt": "Zoë, 星云.", "language": "pt"}), ("", None, {}), ("", "fil", {})],
)
async def test_the_audio_goes_with_its_hint_and_language_but_not_its_name(model, transcribe, hint, language, sent):
    model.on_audio(b"other", "Something else")
    note = model.on_audio(AUDIO, " Thank Ana\n for\0 the meeting.\n")
    assert await transcribe(hint, language) == "Thank Ana for\ufffd the meeting."
    assert [call.body for call in note.requests] == [
        {"model": "small", "response_format": "json", "file": "note.ogg"} | sent
    ]


async def test_unscripted_audio_gets_no_chat_reply(transcribe):
    assert "No scripted transcript" in (await failure(transcribe())).detail


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "Language 'nb' is not supported.", "unsupported_language"),
        Refusal(422, "Input should be 'af', 'am' or 'ar'"),
        Refusal(500, body=b"Internal Server Error"),
    ],
)
async def test_a_refused_language_is_left_out(model, transcribe, refusal):
    note = model.on_audio(AUDIO, lambda call: refusal if "language" in call.body else "Takk")
    assert await transcribe(HINT, "nb") == "Takk"
    assert [call.body["prompt"] for call in note.requests] == [HINT, HINT]


@pytest.mark.parametrize(
    ("refusal", "kind", "code"),
    [
        (Refusal(429, "Seconds of audio per hour exceeded"), "unavailable", "transcription_failed"),
        (Refusal(503, "Cannot load audio model yet"), "unavailable", "transcription_failed"),
        (Refusal(404, "No such model"), "fatal", "transcription_failed"),
        (Refusal(413, body=b"<html>"), "fatal", "file_too_large"),
        (Refusal(400, "audio duration 1560.2 seconds is longer than 1500 seconds"), "fatal", "file_too_large"),
        (Refusal(400, "The audio file could not be decoded or its format is not supported."), "fatal", "file_damaged"),
        (Refusal(400, "Audio file might be corrupted or unsupported"), "fatal", "file_damaged"),
        (Refusal(400, "could not process file - is it a valid media file?"), "fatal", "file_damaged"),
        (Refusal(500, body={"error": "FFmpeg conversion failed."}), "fatal", "file_damaged"),
        (Refusal(200, body={"error": "FFmpeg conversion failed."}), "fatal", "file_damaged"),
    ],
)
async def test_a_refusal_says_whose_fault_it_is_after_one_call(model, transcribe, refusal, kind, code):
    note = model.on_audio(AUDIO, refusal)
    error = await failure(transcribe(HINT, "en"))
    assert (error.kind, error.code, note.count) == (kind, code, 1)


@pytest.mark.parametrize(
    ("reply", "kind", "cause"),
    [
        (Refusal(200, body=b"<html>"), "fatal", "something else than a transcript"),
        (Refusal(200, body={"text": 7}), "fatal", "something else than a transcript"),
        (Refusal(500, "Out of memory"), "unavailable", "500: Out of memory"),
        (Reply("Thank", cut=True), "unavailable", "cannot be reached"),
    ],
)
async def test_a_failure_names_its_cause_and_the_setting(model, transcribe, reply, kind, cause):
    model.on_audio(AUDIO, reply)
    error = await failure(transcribe(language="en"))
    assert error.kind == kind and cause in error.detail and "[transcription]" in error.detail


async def test_a_busy_server_says_how_long_to_wait(model, transcribe):
    model.on_audio(AUDIO, Refusal.busy(retry_after=7))
    assert (await failure(transcribe())).retry_after == 7


async def test_a_silent_server_is_given_up(model, transcribe):
    model.on_audio(AUDIO, Reply(Gate()))
    error = await failure(transcribe(timeout_s=0.05))
    assert error.kind == "unavailable" and "did not answer" in error.detail


async def test_a_dropped_connection_is_tried_again(model, transcribe):
    model.on_audio(AUDIO, Reply(cut=True), "Hello")
    assert await transcribe() == "Hello"


async def test_a_refused_key_is_not_quoted(transcribe):
    error = await failure(transcribe(api_key="sk-wrong-9876543210"))
    assert error.kind == "fatal" and "401" in error.detail and "9876543210" not in error.detail


async def test_azure_gets_its_key_and_version(recorder, transcribe):
    recorder.on("/openai/deployments/w/audio/transcriptions", Answer({"text": "Hello"}))
    assert await transcribe(base_url=f"{recorder.url}/openai/deployments/w?api-version=2024-10-21") == "Hello"
    (request,) = recorder.requests
    assert (request.query, request.headers["api-key"]) == ("api-version=2024-10-21", KEY)


@pytest.mark.parametrize(
    "heard", ["", HINT, f"{HINT} {HINT}".lower(), "Zyntriq, OKR, PumpPal", " [BLANK_AUDIO]\n", "(music) [Applaus] ."]
)
async def test_what_whisper_says_for_silence_is_empty(model, transcribe, heard):
    model.on_audio(AUDIO, heard)
    assert await transcribe(HINT) == ""


@pytest.mark.parametrize("heard", ["Ana Silva.", "PumpPal, Zyntriq", f"Write to {HINT}", "(cough) Yes (please)"])
async def test_a_short_answer_from_the_hint_is_kept(model, transcribe, heard):
    model.on_audio(AUDIO, heard)
    assert await transcribe(HINT) == heard


@pytest.mark.parametrize("section", ["transcription", "embeddings"])
@pytest.mark.parametrize(("host", "key"), [("here", f"Bearer {KEY}"), ("there", None)])
def test_the_files_key_stays_with_its_address(tmp_path, monkeypatch, section, host, key):
    config = tmp_path / "errandry.toml"
    config.write_text(f'{section} = {{ base_url = "https://here.example/v1", model = "small", api_key = "{KEY}" }}')
    monkeypatch.setenv("ERRANDRY_CONFIG", str(config))
    monkeypatch.setenv(f"ERRANDRY_{section.upper()}__BASE_URL", f"https://{host}.example/v1")
    assert getattr(load_settings(), section).authorization == key


async def test_the_doctor_sends_a_recording(model):
    model.on_audio(None, "", Refusal(404, "No such model"))
    settings = Settings(transcription=TranscriptionModel(base_url=model.url, model="small", api_key=KEY))
    good = {subject: finding async for subject, finding in doctor.check(settings)}["transcription"]
    bad = {subject: finding async for subject, finding in doctor.check(settings)}["transcription"]
    assert good.ok and not bad.ok and "No such model" in bad.text

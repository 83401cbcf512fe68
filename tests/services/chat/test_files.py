"""Attachments, transcripts and sources in `errandry chat`."""

import shlex
from contextlib import closing

import pytest

from errandry_services.chat.paths import paths_in
from tests.services.chat.test_chat import TerminalUser, conversation_of
from tests.support import documents
from tests.support.attachments import put_document
from tests.support.scripts import trigger


@pytest.fixture(scope="module")
def site(new_stack, shared_model):
    with new_stack(config=f'[transcription]\nbase_url = "{shared_model.url}"\nmodel = "scripted"') as stack:
        yield stack


def sent(site, run):
    messages = site.get(f"/v1/conversations/{conversation_of(run)}/messages")["items"]
    return [
        (each["text"], [file["name"] for file in each["attachments"]]) for each in messages if each["role"] == "user"
    ]


def test_paths_are_read_as_typed_quoted_or_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (path := tmp_path / "Zoé's notes (1).txt").touch()
    dropped = rf"{tmp_path}/Zoé\'s\ notes\ \(1\).txt"
    for words in (str(path), f"~/{path.name}", f'"~/{path.name}"', shlex.quote(str(path)), dropped, path.as_uri()):
        assert paths_in(words) == [path], words
    assert paths_in(f"{dropped} ~/b.pdf") == [path, tmp_path / "b.pdf"]
    assert [str(each) for each in paths_in("~nobody-at-all/it's gone")] == ["~nobody-at-all/it's gone"]


def test_files_go_with_the_next_message_an_empty_line_or_the_end_of_input(site, tmp_path):
    site.model.on(word := trigger(), "Read.")
    for name in ("a.txt", "b c.txt", "d.txt"):
        (tmp_path / name).write_text(word)
    lines = [r"/attach b\ c.txt", word, "", "/attach a.txt", "/detach", "/attach d.txt", "", word, "/attach a.txt"]
    run = site.cli("chat", "follow_up_email", "--attach", "a.txt", input="\n".join(lines), cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert sent(site, run) == [(word, ["a.txt", "b c.txt"]), ("", ["d.txt"]), (word, []), ("", ["a.txt"])]
    run = site.cli("chat", "follow_up_email", input=f"/attach gone.txt\n{word}", cwd=tmp_path)
    assert (run.returncode, "gone.txt is not attached: No such file" in run.stderr, sent(site, run)) == (1, True, [])


def test_a_person_mistypes_a_path_then_sends_a_voice_note_and_sees_its_words_and_the_sources(site, tmp_path):
    put_document(site, "rules", "hr/leave.pdf", documents.pdf("Cover", "Holiday: 27 days, which lapse in March."))
    (path := tmp_path / "note.wav").write_bytes(note := documents.wav(0.37))
    site.model.on_audio(note, f"What holiday? {(word := trigger())}")
    site.model.on(word, "You have 27 days; they lapse in March.")
    with closing(TerminalUser(site, site.add_task(knowledge=["rules"]))) as user:
        for line, answer in ((f"/attach {path}x", "No such file"), (f"/attach '{path}' ", "Attached note.wav")):
            user.see_prompt()
            user.type(f"{line}\r")
            user.see(answer)
        user.see_prompt()
        user.type("\r")
        user.see(f"Heard in note.wav: What holiday? {word}")
        user.see("March.")
        user.see("Source: hr/leave.pdf, page 2\r\n")

"""`errandry knowledge` against a real deployment."""

import pytest

from tests.support import documents
from tests.support.tenants import add_tenant
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def site(new_stack):
    with new_stack(config='limits.file_bytes = 100000\nknowledge.mixed.tenants = ["*"]') as stack:
        yield stack


@pytest.fixture
def knowledge(site, tmp_path):
    key = add_tenant(site).key
    return lambda *arguments: site.cli("knowledge", *arguments, env={"ERRANDRY_API_KEY": key}, cwd=tmp_path)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def names(listing):
    return [line.split("  ")[0] for line in listing.stdout.splitlines()[1:]]


def test_documents_are_pushed_listed_searched_and_deleted(knowledge, tmp_path):
    leave = documents.pdf("Cover", "Holiday is 27 days")
    write(
        tmp_path,
        {"docs/hr/leave.pdf": leave, "docs/.DS_Store": b"x", "[b]hotels.txt": "Hotels \u202e[red]cost".encode()},
    )
    pushed = knowledge("push", "rules", "docs", "[b]hotels.txt", "docs")
    assert (pushed.returncode, pushed.stdout.splitlines()[-1]) == (0, "Pushed: 2 ready."), pushed.stderr
    assert knowledge("list").stdout.split()[2:] == ["rules", "2"]
    assert set(names(knowledge("list", "rules"))) == {"hr/leave.pdf", "[b]hotels.txt"}
    found = knowledge("search", "rules", "holiday hotels").stdout
    assert "hr/leave.pdf, page 2 (score" in found and "    Hotels [red]cost" in found
    assert knowledge("delete", "rules", "hr/leave.pdf").returncode == 0
    assert "No passage" in knowledge("search", "rules", "holiday").stderr
    assert knowledge("delete", "rules", "hr/leave.pdf").returncode == 1


def test_each_failure_is_given_with_its_cause_and_the_rest_is_pushed(knowledge, tmp_path):
    bad = {"locked.pdf": documents.encrypted_pdf(), "large.txt": b"a " * 200_000, "a\x1b[2J\nb.txt": b"Hi"}
    write(tmp_path / "docs", bad | {"good.txt": b"Plums"})
    pushed = knowledge("push", "rules", "docs")
    assert (pushed.returncode, pushed.stdout) == (1, "docs/good.txt: ready\nPushed: 1 ready, 3 failed.\n")
    causes = dict(line.split(": failed: ") for line in pushed.stderr.splitlines())
    assert "limits.file_bytes" in causes["docs/large.txt"]
    assert "password" in causes["docs/locked.pdf"]
    assert "control character" in causes["docs/a[2J b.txt"]


def test_prune_deletes_only_the_tenants_other_documents_and_none_after_a_mistake(site, knowledge, tmp_path):
    write(site.tasks_dir, {"knowledge/mixed/operator.txt": b"Ours"})
    write(tmp_path, {"a/one.txt": b"One", "a/two.txt": b"Two", "b/one.txt": b"Another", "empty/.keep": b""})
    wait_until(lambda: site.http.get("/v1/knowledge/mixed/documents/operator.txt").is_success)
    assert knowledge("push", "mixed", "a").returncode == 0
    for paths, cause in ((["b", "typo"], "does not exist"), (["empty"], "no document"), (["a", "b"], "both be named")):
        refused = knowledge("push", "mixed", *paths, "--prune")
        assert (refused.returncode, refused.stdout, cause in refused.stderr) == (1, "", True)
    assert "two.txt: deleted\nPushed: 1 ready, 1 deleted." in knowledge("push", "mixed", "b", "--prune").stdout
    assert names(knowledge("list", "mixed")) == ["one.txt", "operator.txt"]


def test_with_no_files_worker_push_and_chat_say_so(new_stack, tmp_path):
    write(tmp_path, {"a.txt": b"One"})
    with new_stack(roles={"files": 0}) as stack:
        pushed = stack.cli("knowledge", "push", "rules", "a.txt", cwd=tmp_path)
        chat = stack.cli("chat", "follow_up_email", "--attach", "a.txt", "--patience", "0", cwd=tmp_path)
    assert (pushed.returncode, "errandry worker files" in pushed.stderr) == (1, True)
    assert (chat.returncode, "no files worker" in chat.stderr) == (1, True)

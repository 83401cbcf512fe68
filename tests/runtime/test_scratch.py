"""The folders in which imports and files wait."""

import os

from errandry.runtime.scratch import delete_abandoned, scratch_folder


async def test_a_killed_process_folder_is_deleted_and_a_running_ones_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with scratch_folder() as used:
        (left := used.with_name(f"{used.name}-left")).mkdir()
        (left / "import").write_text("A user's words")
        for folder in (used, left):
            os.utime(folder, (0, 0))
        await delete_abandoned()
        assert list(tmp_path.iterdir()) == [used]

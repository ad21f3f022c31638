"""An archive is replaced only by one that is as good, and a restore leaves nothing lying about."""

import glob
import io
import os
import shutil
import signal
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from memcli import Home, Memory
from tests.home.deployment import ANN, BOB, create_agent, crowd
from tests.support import (
    FIXTURES,
    PATIENCE,
    fact,
    host_of,
    plus,
    posix_only,
    reasons,
    sidecar,
    started,
    texts,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts


def is_refused(cli, archive, *options):
    before = archive.read_bytes()
    return (cli("backup", archive, *options).code, archive.read_bytes()) == (2, before)


def test_another_users_archive_stays(cli, home, archive):
    cli("backup", archive, "--user", ANN)
    assert is_refused(cli, archive, "--user", BOB)


def test_another_homes_archive_stays(cli, home, archive, tmp_path):
    cli("backup", archive)
    assert is_refused(cli, archive, "--home", shutil.copytree(home, tmp_path / "copy"))


def test_a_home_may_lose_a_few_users_but_not_half(cli, home, archive):
    crowd(home, 1)
    cli("backup", archive)
    shutil.rmtree(home / "users/u000")
    assert cli("backup", archive).code == 0
    shutil.rmtree(home / "users" / BOB)
    assert is_refused(cli, archive)


def damage_history(memory):
    memory.delete("town")
    memory.add("Keeps hens")
    file = sidecar(Path(memory.path)) / "history.jsonl"
    file.write_bytes(file.read_bytes().replace(b"Exampleton", b"Exampletom"))


def damage_a_fact(memory):
    if host := host_of(memory.path):
        file = host.file_of("town")
        file.write_text(file.read_text().replace("topics: []", "topics: [a"))
    else:
        Path(memory.path).write_text('{"facts": [')


@pytest.mark.parametrize("damage", [damage_history, damage_a_fact])
def test_one_that_cannot_be_restored_replaces_no_sound_one(cli, ann, archive, damage):
    cli("backup", archive)
    sound = archive.read_bytes()
    damage(ann)
    assert cli("backup", archive).code == 6
    assert archive.read_bytes() == sound
    assert Path(f"{archive}.partial").exists()


def test_an_agent_with_no_facts_is_saved_and_restored_as_such(cli, coder, archive, tmp_path):
    coder.delete("rust")
    cli("backup", archive)
    cli("restore", archive, "--home", new := tmp_path / "new", "--yes")
    assert cli("backup", "second.tar", "--home", new).code == 0
    (moved := Memory.locate(ANN, "coder", new)).add("Writes Go")
    cli("restore", "second.tar", "--home", new, "--yes")
    assert texts(moved) == []


def test_an_id_that_has_another_address_now_has_to_be_named(cli, home, bob, archive):
    cli("backup", archive)
    with closing(sqlite3.connect(home / "data/deerflow.db")) as connection, connection:
        connection.execute("UPDATE users SET email = 'kim@example.com' WHERE id = ?", [BOB])
    bob.add("Keeps hens")
    everyone = cli("restore", archive, "--yes", "--json")
    assert everyone.code == 3 and "not_restored" in warnings_of(everyone)
    assert cli("restore", archive, "--user", "bob@example.com", "--yes").code == 3
    assert "Keeps hens" in texts(bob)
    assert cli("restore", archive, "--user", "kim@example.com", "--yes").code == 0
    assert texts(bob) == ["Keeps bees"]


@posix_only
@pytest.mark.json_only
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_restore_leaves_no_memory_in_the_temporary_folder(
    cli, tmp_path, archive, monkeypatch, ending
):
    paths = crowd(home := tmp_path / "crowd", 64)
    Home(home).backup(archive)
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    restore = ("restore", archive, "--home", home, "--yes")
    with FileLock(f"{paths[0]}.lock", preserve_lock_file=True):
        process = started(*restore, start_new_session=True)
        # The first user's restore cannot end, so their files stay unpacked.
        while not glob.glob(f"{temporary}/**/u000/memory.json", recursive=True):
            assert process.poll() is None
        os.killpg(process.pid, ending)
        said = process.communicate(timeout=PATIENCE)[1]
    if ending == signal.SIGKILL:
        assert started(*restore).wait(PATIENCE) == 0
    else:
        assert process.returncode == 130
        assert b"not every memory is done" in said
    assert list(temporary.iterdir()) == []


@pytest.mark.json_only
def test_an_archive_that_may_not_be_read_is_a_storage_error(cli, home, archive, monkeypatch):
    cli("backup", archive)

    def refuse(path, mode):  # no mode would stop the root that may run these tests
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr("memcli._backup.archive.open", refuse, raising=False)
    ran = cli("restore", archive, "--yes")
    assert ran.code == 7
    assert "memory.tar" in ran.err


@pytest.mark.json_only
def test_an_archive_with_a_very_deep_path_is_refused(cli, home, archive):
    with tarfile.open(archive, "w") as saved:
        name = f"users/{ANN}/agents/coder/facts/{'a/' * 1500}deep.md"
        saved.addfile(tarfile.TarInfo(name), io.BytesIO())
    ran = cli("restore", archive, "--yes")
    assert ran.code == 6
    assert "100 folders deep" in ran.err


def test_the_first_archives_are_restored_whole(cli, tmp_path, layout):
    """Ann deleted her town, for a century, and forgot `Hushwell`. Her agent coder has one fact."""
    home, archive = tmp_path / "new", FIXTURES / f"format-3/backup-{layout}.tar"
    assert cli("restore", archive, "--home", home, "--yes").code == 0
    create_agent(home, "ann", "coder")
    ann, coder = (Memory.locate("ann", agent, home) for agent in (None, "coder"))
    assert texts(ann) == ["Prefers tea"]
    assert texts(coder) == ["Writes Rust"]
    again = plus(ann.snapshot(), fact("a", "Lives in Exampleton"), fact("b", "At Hushwell"))
    assert reasons(ann.merge(again)) == ["deleted", "forgotten"]
    assert cli("backup", shutil.copy(archive, tmp_path), "--home", home).code == 0

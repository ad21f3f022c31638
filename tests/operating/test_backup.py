"""`backup`, and what `restore` refuses."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from memcli import Home, InvalidError, Memory, StorageError
from memcli._api import workers
from memcli._backup.archive import check
from memcli._disk import fs
from tests.home.deployment import ANN, BOB
from tests.support import (
    PATIENCE,
    fact,
    forking,
    host_of,
    load,
    plus,
    save,
    sidecar,
    texts,
    tree,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts


def quiet(home, **options):
    return Home(home, on_warning=lambda _: None, **options)


def states(home):
    found = quiet(home).each(lambda m: {k: v for k, v in m.status().items() if k != "path"})
    return {os.path.relpath(path, home): status for path, status in found}


def test_tar_unpacks_it_to_the_same_memories(cli, home, ann, coder, archive, tmp_path):
    ann.delete("town")
    coder.forget("rust")
    (home / f"users/{ANN}/threads").mkdir()
    (home / f"users/{ANN}/threads/chat.txt").write_text("A conversation")
    files = tree(home / "users")
    ran = cli("backup", archive, "--json")
    assert ran.json["users"] == 2
    assert ran.json["memories"] == 3
    assert ran.json["missing"] == []
    assert archive.stat().st_mode & 0o777 == 0o600 and tree(home / "users") == files
    assert b"A conversation" not in archive.read_bytes()
    (other := tmp_path / "other").mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", other], check=True)
    assert states(other) == states(home)


def test_long_and_foreign_names_come_through(home, archive, tmp_path):
    Memory.locate("z" * 120, home=home, on_warning=lambda _: None).add("Rows")
    shutil.copytree(home / "users" / BOB, home / "users/müller")
    quiet(home).backup(archive)
    listed = subprocess.check_output(["tar", "-tf", archive, "--quoting-style=literal"], text=True)
    assert {f"users/{name}/memory.json" for name in ("z" * 120, "müller")} <= {*listed.split()}
    quiet(tmp_path / "new", user="z" * 120).restore(archive)
    assert texts(Memory.locate("z" * 120, home=tmp_path / "new")) == ["Rows"]


def test_one_user(cli, home, archive):
    assert cli("backup", archive, "--user", "bob@example.com").code == 0
    assert b"Keeps bees" in archive.read_bytes() and ANN.encode() not in archive.read_bytes()


def test_one_user_does_not_replace_a_backup_of_all(cli, home, ann, archive):
    assert [cli("backup", archive, "--user", ANN).code for _ in range(2)] == [0, 0]
    assert [cli("backup", archive).code for _ in range(2)] == [0, 0]
    everyone = archive.read_bytes()
    assert cli("backup", archive, "--user", ANN).code == 2
    with pytest.raises(InvalidError, match="whom this one would lack"):
        ann.backup(archive)
    assert archive.read_bytes() == everyone


def test_what_writes_no_archive(cli, home, ann, archive, tmp_path):
    (empty := tmp_path / "empty/.deer-flow").mkdir(parents=True)
    for arguments, code in [
        ((archive, "--user", "nobody"), 3),
        ((archive, "--home", tmp_path / "nowhere"), 3),
        ((archive, "--home", empty), 3),
        ((archive, "--agent", "coder"), 2),
        ((ann.path,), 2),
        ((tmp_path,), 2),
        ((tmp_path / "no/such.tar",), 2),
    ]:
        files = tree(tmp_path)
        assert cli("backup", *arguments).code == code
        assert tree(tmp_path) == files


def test_a_user_that_cannot_be_read_stops_no_other_and_costs_no_earlier_backup(
    cli, home, bob, archive
):
    quiet(home).backup(archive)
    earlier = archive.read_bytes()
    sidecar(Path(bob.path)).symlink_to(home)
    ran = cli("backup", archive, "--json")
    assert ran.code == 7
    assert ran.json["missing"] == [f"users/{BOB}"]
    assert archive.read_bytes() == earlier
    restored = cli("restore", ran.json["archive"], "--yes", "--json")
    assert len(restored.json) == 2 and "not_in_backup" in warnings_of(restored)
    with pytest.raises(StorageError):
        quiet(home).backup(fresh := archive.with_name("fresh.tar"))
    assert b"Prefers tea" in fresh.read_bytes()


@pytest.mark.parametrize("moment", ["memory.json", "history.jsonl"])
@pytest.mark.parametrize("whose", ["both", "the agent's"])
def test_a_commit_between_two_of_its_reads_is_noticed(
    home, ann, coder, archive, tmp_path, monkeypatch, moment, whose
):
    quiet(home).sync()
    read = fs.read

    def overtaken(path):
        file = read(path)
        is_its_turn = whose == "both" or "coder" in path or host_of(ann.path)
        if path.endswith(moment) and ANN in path and is_its_turn:
            monkeypatch.setattr(fs, "read", read)
            if whose == "both":
                ann.add("First")
            coder.add("Second")
        return file

    monkeypatch.setattr(fs, "read", overtaken)
    quiet(home, user=ANN).backup(archive)
    assert fs.read is read
    with tarfile.open(archive) as tar:
        tar.extractall(other := tmp_path / "other", filter="data")
    assert states(other).items() <= states(home).items()


def test_an_agent_that_is_made_after_the_first_listing_is_noticed(home, ann, archive, monkeypatch):
    read, late = fs.read, Memory.locate(ANN, "late", home, on_warning=lambda _: None)

    def overtaken(path):
        monkeypatch.setattr(fs, "read", read)
        late.add("First")
        ann.add("Second")
        return read(path)

    ann.sync()
    monkeypatch.setattr(fs, "read", lambda it: overtaken(it) if it == ann.path else read(it))
    quiet(home, user=ANN).backup(archive)
    assert b"Second" in archive.read_bytes() and "late" in check(str(archive)).users[0].agents


def test_beside_four_writers_it_holds_states_that_really_were(home, archive, tmp_path):
    """Each writer counts up in a user's two memories in turn, so those differ by at most one."""
    stop, started = forking.Event(), forking.Barrier(5)
    quiet(home).sync()

    def write(number):
        user = (ANN, BOB)[number % 2]
        pair = [Memory.locate(user, a, home, on_warning=lambda _: None) for a in (None, "coder")]
        ids = [memory.add(f"w{number} 0").id for memory in pair]
        started.wait(PATIENCE)
        for count in range(1, 10**6):
            for memory, fact_id in zip(pair, ids, strict=True):
                memory.update(fact_id, content=f"w{number} {count}")
            if stop.is_set():
                break

    writers = [forking.Process(target=write, args=[number]) for number in range(4)]
    for writer in writers:
        writer.start()
    started.wait(PATIENCE)
    try:
        archives = [quiet(home).backup(tmp_path / f"{n}.tar")["archive"] for n in range(6)]
    finally:
        stop.set()
        for writer in writers:
            writer.join(PATIENCE)
    assert [writer.exitcode for writer in writers] == [0] * 4
    for number, path in enumerate(archives):
        with tarfile.open(path) as tar:
            tar.extractall(other := tmp_path / f"other-{number}", filter="data")
        counts = {}
        for name, status in states(other).items():
            saved, live = Memory(other / name), Memory(home / name)
            assert saved.export("jsonl") == live.export("jsonl", at=status["revision"])
            for writer, count in (text.split() for text in texts(saved) if text[0] == "w"):
                counts.setdefault(writer, []).append(int(count))
        assert len(counts) == 4 and all(0 <= a - b <= 1 for a, b in counts.values())


def repacked(archive, change=lambda members: members):
    with tarfile.open(archive) as tar:
        members = [(info, info.isreg() and tar.extractfile(info).read()) for info in tar]
    with tarfile.open(archive, "w") as tar:
        for info, raw in change(members):
            tar.addfile(info, io.BytesIO(raw) if raw else None)


def adding(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return lambda archive: repacked(archive, lambda members: [*members, (info, b"")])


def in_bytes(change):
    return lambda archive: archive.write_bytes(change(archive.read_bytes()))


def claiming(size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo("users/zed/memory.json")
    info.size, info.type = size, kind
    return in_bytes(lambda raw: info.tobuf(tarfile.GNU_FORMAT) + raw)


SPOILED = {
    "one letter": (in_bytes(lambda raw: raw.replace(b"bees", b"beer")), "not those that were"),
    "an address": (in_bytes(lambda raw: raw.replace(b"bob@", b"bib@")), "not those that were"),
    "a header": (in_bytes(lambda raw: raw.replace(b"users/752", b"users/753", 1)), "damaged"),
    "cut in a file": (in_bytes(lambda raw: raw[: raw.index(b"bees")]), "damaged"),
    "cut between files": (lambda a: repacked(a, lambda members: members[:-1]), "cut short"),
    "a missing file": (lambda a: repacked(a, lambda members: members[1:]), "not those that"),
    "another user": (adding("users/zed/memory.json"), "not those that were"),
    "empty": (in_bytes(lambda raw: b""), "no plain tar"),
    "compressed": (in_bytes(lambda raw: b"\x1f\x8b" + raw[::-1]), "decompress"),
    "newer": (in_bytes(lambda raw: raw.replace(b'"format": 1', b'"format": 2')), "Upgrade"),
    "a way up": (adding("users/../../memory.json"), "may leave the home"),
    "an absolute path": (adding("/tmp/memory.json"), "may leave the home"),
    "a link": (adding("users/zed/memory.json", type=tarfile.SYMTYPE, linkname="/x"), "a link"),
    "a hard link": (adding("users/zed/memory.json", type=tarfile.LNKTYPE, linkname="x"), "a link"),
    "a stranger": (adding("config.yaml"), "no file of a memory"),
    "a huge file": (claiming(1 << 40), "over the limit"),
    "a huge name": (claiming(1 << 30, tarfile.GNUTYPE_LONGNAME), "over the limit"),
}


@pytest.mark.json_only
@pytest.mark.parametrize("name", SPOILED)
def test_a_spoiled_archive_is_refused_before_any_change(cli, home, ann, archive, tmp_path, name):
    spoil, cause = SPOILED[name]
    quiet(home).backup(archive)
    spoil(archive)
    ann.delete("town")
    files = tree(tmp_path)
    for where in (("--user", ANN), ("--home", tmp_path / "new")):
        ran = cli("restore", archive, "--yes", *where)
        assert ran.code == 6
        assert tree(tmp_path) == files
        assert f"{archive}: " in ran.err and cause in ran.err


def test_another_tool_may_pack_it_again_in_any_order(home, ann, archive):
    quiet(home).backup(archive)
    repacked(archive, lambda members: members[::2][::-1] + members[1::2])
    ann.delete("town")
    assert [len(result.added) for result in quiet(home).restore(archive).values()] == [1, 0, 0]


@pytest.mark.json_only
def test_a_damaged_memory_is_saved_as_it_is_and_said_to_be(cli, home, ann, bob, archive, tmp_path):
    ann.add("Rows")
    for memory in (ann, bob):
        Path(memory.path).write_text('{"facts": [')
        os.utime(memory.path, (0, 0))
    assert warnings_of(cli("backup", archive, "--json")) == ["saved_damaged", "not_restorable"]
    ran = cli("restore", archive, "--home", tmp_path / "new", "--yes")
    assert ran.code == 6 and f"users/{BOB}/memory.json cannot be read" in ran.err
    assert "Rows" in texts(Memory.locate(ANN, home=tmp_path / "new"))


@pytest.mark.parametrize("length", [0, 40])
def test_what_a_crash_has_left_does_not_replace_a_good_backup(cli, home, bob, archive, length):
    quiet(home).backup(archive)
    earlier, [file] = (
        archive.read_bytes(),
        Path(bob.path).parent.rglob("*.md" if host_of(bob.path) else "*.json"),
    )
    file.write_bytes(file.read_bytes()[:length])
    ran = cli("backup", archive, "--json")
    assert ran.code == 6
    assert warnings_of(ran) == ["not_restorable"]
    assert archive.read_bytes() == earlier
    assert ran.json["archive"] == f"{archive}.partial"


def test_a_lone_file(cli, memory, path, archive, tmp_path):
    memory.snapshot()
    save(path, plus(load(path), fact("cat", "Has a cat")))
    etag = memory.status()["etag"]
    assert cli("backup", archive).code == 0
    memory.clear()
    assert cli("restore", archive).code == 2 and texts(memory) == []
    assert cli("restore", archive, "--yes").code == 0 and memory.status()["etag"] == etag
    if not host_of(path):
        assert Memory(copy := tmp_path / "copy.json").restore(archive)["moved"]
        assert Memory(copy).status()["etag"] == etag
    with pytest.raises(InvalidError):
        memory.backup(path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_workers_share_one_archive_and_a_full_disk_in_one_spoils_none(home, archive):
    for number in range(2 * workers.FEW):
        shutil.copytree(home / "users" / BOB, home / f"users/copy-{number}")
    command = [sys.executable, "-B", "-m", "memcli", "backup", archive, "--home", home]
    subprocess.run(command, check=True)
    assert len(check(str(archive)).users) == 2 * workers.FEW + 2
    files = tree(archive.parent)
    limit = f"ulimit -f {archive.stat().st_size // 2048}; exec {shlex.join(map(str, command))}"
    ran = subprocess.run(["sh", "-c", limit], capture_output=True, text=True)
    assert ran.returncode and str(archive) in ran.stderr and "bug" not in ran.stderr
    assert tree(archive.parent) == files


def test_what_a_killed_backup_left_goes_with_a_later_one(home, archive):
    old, young = (Path(f"{archive}.{digit * 8}.memcli.tmp") for digit in "01")
    for left in (old, young):
        left.write_text("Rows")
    os.utime(old, (0, 0))
    quiet(home).backup(archive)
    assert old.exists() is False
    assert young.exists() is True

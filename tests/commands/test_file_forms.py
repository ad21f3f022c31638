"""The file stays deer-flow's, however it was saved."""

import json
import os
import shutil
import stat
import time

import pytest

from memcli import Memory, UnreadableError
from tests.support import (
    FIXTURES,
    IS_POSIX,
    TEA,
    document,
    fact,
    forking,
    load,
    posix_only,
    save,
    sidecar,
    texts,
    tree,
)

NOBODY = 65534
as_root = pytest.mark.skipif(not IS_POSIX or os.geteuid() != 0, reason="needs root")


@pytest.mark.parametrize("sample", sorted((FIXTURES / "ordinary").iterdir()), ids=lambda p: p.stem)
def test_an_ordinary_file_works_like_a_clean_one(cli, path, sample):
    shutil.copyfile(sample, path)
    before = load(path)
    assert cli("list", "--ids").out == "fact_b0000001\nfact_b0000002\n"
    assert cli("delete", "fact_b0000002").code == cli("add", "新的").code == 0
    after = json.loads(path.read_bytes().decode())
    assert json.dumps(after["facts"][0]) == json.dumps(before["facts"][0])
    assert list(after)[: len(before)] == list(before)
    assert after["revision"] == before.get("revision", 0) + 2
    assert "新的".encode() in path.read_bytes()


def test_numbers_and_odd_strings_keep_their_value(memory, path):
    odd = [
        "123456789012345678901234567890",
        "0.1234567890123456789012",
        "1e999",
        "NaN",
        '"\\ud83d"',
    ]
    path.write_text(f'{{"facts": [{{"id": "a", "content": "x", "odd": [{", ".join(odd)}]}}]}}')
    memory.delete("a")
    memory.undo()
    memory.merge(memory.snapshot())
    assert all(value in path.read_text("utf-8") for value in odd)


def test_one_odd_fact_blocks_no_other(cli, path):
    odd = [None, "bare text", 7, {"id": 5, "content": ["x"], "metadata": 1, "scope": 2}, {}]
    save(path, document(*odd, fact("a", "plain")))
    for arguments in (
        ["list"],
        ["search", "plain"],
        ["add", "new"],
        ["dedupe"],
        ["export", "--format", "csv"],
        ["forget", "a"],
        ["log"],
    ):
        assert cli(*arguments).code == 0
    assert load(path)["facts"][:5] == odd


def test_a_write_by_a_shared_id_is_refused(cli, path):
    shutil.copyfile(FIXTURES / "content/duplicate-id.json", path)
    assert cli("list", "--count").out == "2\n"
    ran = cli("delete", "fact_b0000001")
    assert ran.code == 2
    assert "memcli repair" in ran.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("cut.json", "line 46, column 20: it is cut short"),
        ("trailing-bytes.json", "line 50, column 2: more text follows"),
        ("trailing-comma.json", "a trailing comma"),
        ("gbk.json", "--encoding"),
        (b'{"version": "3.0", "user": {}, "history": {}}', "memcli knows only 2.0"),
        (b'{"name": "a package"}', "not a memory file"),
        (b"[]", "not a memory file"),
        (b'{"facts": [], "facts": [{"content": "x"}]}', "'facts' appears twice"),
        (b'{"facts": [' + b"[" * 200 + b"]" * 200 + b"]}", "nests more than 200"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_an_unreadable_file_is_exit_6_and_untouched(cli, path, content, cause):
    raw = content if isinstance(content, bytes) else (FIXTURES / "damaged" / content).read_bytes()
    path.write_bytes(raw)
    os.utime(path, (0, 0))
    for arguments in (["list"], ["add", "x"], ["clear", "-y"], ["sync"], ["snapshot"]):
        ran = cli(*arguments)
        assert ran.code == 6
        assert ran.out == ""
        assert f"{path}: " in ran.err and cause in ran.err
    assert path.read_bytes() == raw


def test_an_empty_file_is_damage_only_with_history(cli, path):
    path.write_bytes(b"{}")
    assert cli("list", "--count") == (0, "0\n", "")
    path.write_bytes(b"")
    assert "is empty" in cli("add", "one").err
    path.write_bytes(b"")
    assert cli("list").code == cli("add", "two").code == 6


@posix_only
def test_a_symlink_is_followed(path, tmp_path):
    (link := tmp_path / "link.json").symlink_to(path)
    Memory(link).delete(TEA)
    assert link.is_symlink() and len(texts(path)) == 5
    assert sorted(os.listdir(tmp_path)) == ["data", "link.json"]


@posix_only
def test_companions_are_no_more_readable_than_the_file(memory, path):
    path.chmod(0o644)
    memory.add("one")
    path.chmod(0o640)
    memory.add("two")
    modes = {os.path.basename(p): stat.S_IMODE(os.stat(p).st_mode) for p in tree(path.parent)}
    assert modes.pop(sidecar(path).name) == 0o750
    assert set(modes.values()) == {0o640}
    assert (sidecar(path) / ".gitignore").read_text() == "*\n"


@as_root
def test_one_sudo_does_not_lock_the_owner_out(memory, path):
    for owned in (path, path.parent):
        os.chown(owned, NOBODY, NOBODY)
    path.chmod(0o600)
    memory.add("by root")
    assert {os.stat(name).st_uid for name in tree(path.parent)} == {NOBODY}

    def add_as_owner():
        os.chroot(path.parent)  # pytest's folders above it are closed to other users
        os.chdir("/")
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        Memory("/memory.json").add("by the owner")

    (process := forking.Process(target=add_as_owner)).start()
    process.join()
    assert texts(path)[-2:] == ["by root", "by the owner"]


def test_only_a_file_that_has_just_changed_gets_a_second_look(memory, path, monkeypatch):
    path.write_text("{oops")
    os.utime(path, (0, 0))
    monkeypatch.setattr(time, "sleep", None)
    with pytest.raises(UnreadableError):
        memory.facts()


@pytest.mark.parametrize("end", [b"\r\n", b"\n"], ids=repr)
def test_line_ends_are_kept(memory, path, end):
    path.write_bytes(path.read_bytes().replace(b"\n", end))
    stale = path.read_bytes()

    def write_outside():
        path.write_bytes(stale.replace(b"two kilns", b"three kilns"))
        memory.sync()

    def damage_and_repair():
        path.write_bytes(path.read_bytes() + b"junk")
        memory.repair()

    for write in (
        lambda: memory.add("Two\r\nlines"),
        lambda: memory.forget(TEA),
        write_outside,
        damage_and_repair,
    ):
        write()
        assert {line[len(line.rstrip()) :] for line in path.read_bytes().splitlines(True)[:-1]} == {
            end
        }
    assert "Two\r\nlines" in texts(path)

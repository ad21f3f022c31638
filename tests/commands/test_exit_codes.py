"""Each exit code, from the real command."""

import json
import os
import shlex
import subprocess

import pytest
from filelock import FileLock

from tests.support import (
    COMMAND,
    FIXTURES,
    IS_POSIX,
    TEA,
    lock_of,
    next_line,
    posix_only,
    real,
    started,
    texts,
)

pytestmark = pytest.mark.both_layouts

if IS_POSIX:
    import resource

MEGABYTE = 1 << 20


def error_of(ran):
    error = json.loads(ran.err.splitlines()[-1])["error"]
    return ran.code, error["code"], error["message"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["add", ""], (2, "invalid")),
        (["get", "nowhere"], (3, "not_found")),
        (["delete", TEA, "--if-revision", "9"], (4, "conflict")),
        (["list", "--file", FIXTURES / "damaged/cut.json"], (6, "unreadable")),
    ],
)
def test_errors(path, arguments, expected):
    assert error_of(real(*arguments, "--json"))[:2] == expected


def test_doctor_gives_0_or_1(path):
    assert real("doctor").code == real("doctor", "--max-facts", "2").code == 0
    assert real("doctor", "--max-facts", "2", "--strict").code == 1
    assert real("doctor", "--file", FIXTURES / "ordinary/bom.json").code == 1


def test_a_held_lock_is_exit_5_but_stops_no_read(path):
    with FileLock(lock_of(path), preserve_lock_file=True):
        assert error_of(real("add", "x", "--timeout", "0.1", "--json"))[:2] == (5, "busy")
        assert real("list", "--count").out == "6\n"


@pytest.mark.json_only
def test_a_long_wait_is_announced(path):
    with FileLock(lock_of(path), preserve_lock_file=True):
        process = started("add", "late")
        assert f"another writer to free {lock_of(path)}" in next_line(process.stderr)
    assert process.wait() == 0
    assert "late" in texts(path)


def _can_mount():
    return IS_POSIX and (
        subprocess.run(
            "unshare -Urm mount -t tmpfs none /tmp", shell=True, capture_output=True
        ).returncode
        == 0
    )


@pytest.mark.skipif(not _can_mount(), reason="needs user namespaces")
@pytest.mark.parametrize(
    ("set_up", "cause"),
    [
        (
            "mount -t tmpfs -o size=64k none box && cp data/memory.json box && "
            "{ cat /dev/zero > box/filler 2> /dev/null; true; }",
            "the disk is full",
        ),
        ("mount --bind data box && mount -o remount,bind,ro box", "read-only"),
        (
            "touch box/memory.json && mount --bind data/memory.json box/memory.json",
            "Mount the folder",
        ),
    ],
    ids=["full", "read-only", "bind-mount"],
)
@pytest.mark.json_only
def test_storage_faults_each_have_their_cause(path, tmp_path, set_up, cause):
    (tmp_path / "box").mkdir()
    memcli = f"{shlex.join(COMMAND)} --file box/memory.json --json"
    checks = f"{memcli} list --count; cmp box/memory.json data/memory.json"
    script = f"{set_up} && {{ {memcli} add x; echo $?; {checks}; }}"
    done = subprocess.run(["unshare", "-Urm", "sh", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout == "7\n6\n"
    assert cause in json.loads(done.stderr)["error"]["message"]
    assert path.read_bytes() == (FIXTURES / "memory.json").read_bytes()


@posix_only
def test_a_file_size_limit_is_exit_7(path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or Python keeps a .pyc that is cut short
    ran = real(
        "add",
        "x",
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert error_of(ran)[:2] == (7, "storage")
    assert len(texts(path)) == 6


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (200 * MEGABYTE, 200 * MEGABYTE))


@pytest.mark.parametrize("command", ["list", "doctor", "repair", "sync"])
@posix_only
@pytest.mark.json_only
def test_file_limits_are_refused_under_a_cap_on_memory(path, command):
    os.truncate(path, 256 * MEGABYTE + 1)
    code, _, message = error_of(real(command, "--json", preexec_fn=_cap_memory))
    assert code == 6
    assert "256 MiB" in message
    path.write_bytes(b'{"facts": ' + b"[" * (5 * MEGABYTE))
    code, _, message = error_of(real(command, "--json", preexec_fn=_cap_memory))
    assert code == 6
    assert "200 levels" in message


@posix_only
@pytest.mark.json_only
def test_input_limits_are_refused_under_a_cap_on_memory(path, tmp_path):
    with open("/dev/zero", "rb") as endless:
        process = started("add", "-", stdin=endless, preexec_fn=_cap_memory)
        assert process.wait() == 2
        assert b"limit" in process.stderr.read()
    (huge := tmp_path / "huge.json").touch()
    os.truncate(huge, 256 * MEGABYTE + 1)
    for command in ("import", "apply", "merge"):
        assert real(command, huge, preexec_fn=_cap_memory).code == 2

import fcntl
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memcli import Home, InvalidError, UnreadableError
from memcli._api.workers import FEW
from tests.home.deployment import crowd, script
from tests.support import next_line, real, texts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")

PROCESSES = """
import os, sys, threading
from memcli import Home
def count(**options):
    ran_in = {pid for _, pid in Home(sys.argv[1], **options).each(lambda memory: os.getpid())}
    print("caller" if ran_in == {os.getpid()} else len(ran_in - {os.getpid()}))
count(workers=2)
count(workers=2, user="u001")
threading.Thread(target=threading.Event().wait, daemon=True).start()
count(workers=2)
"""


def test_many_files_go_to_workers_unless_they_are_few_or_there_are_threads(tmp_path):
    crowd(tmp_path, FEW)
    assert script(PROCESSES, tmp_path).split() == ["2", "caller", "caller"]


def test_results_warnings_and_errors_come_back_in_order(tmp_path):
    paths = crowd(tmp_path, FEW + 6)
    for path, raw in ((paths[3], "{oops"), (paths[40], ""), (paths[66], "{oops")):
        path.write_text(raw)
        os.utime(path, (0, 0))
    ran = real("list", "--all-files", "--json", "--home", tmp_path)
    assert [entry["file"] for entry in ran.json] == [
        str(path) for number, path in enumerate(paths) if number not in (3, 40, 66)
    ]
    told = [next(iter(json.loads(line).values())) for line in ran.err.splitlines()]
    assert [(item["code"], item["message"].partition(": ")[0]) for item in told] == [
        ("unreadable", str(paths[3])),
        ("empty_file", str(paths[40])),
        ("unreadable", str(paths[66])),
    ]
    assert ran.code == 6
    ran = real("list", "--all-files", "--sort", "colour", "--home", tmp_path)
    assert ran.code == 2
    assert len(ran.err.splitlines()) == 1


def test_without_on_error_the_first_error_is_raised_after_the_last_file(tmp_path):
    first, second, last = crowd(tmp_path, 3)
    for path in (first, second):
        path.write_text("{oops")
        os.utime(path, (0, 0))
    with pytest.raises(UnreadableError) as raised:
        Home(tmp_path).forget(word="Exampleton")
    assert (raised.value.path, texts(last)) == (str(first), [])
    assert str(second) in raised.value.__notes__[0]
    with pytest.raises(InvalidError):
        Home(tmp_path, workers=0)


TROUBLE = """
import os, signal, sys
from memcli._api.workers import mapped
def outcome(work):
    try:
        return len(list(mapped(work, range(100), 2)))
    except Exception as error:
        return type(error).__name__
print(outcome(lambda item: 1 / (item - 40)))
print(outcome(lambda item: lambda: item))
print(outcome(lambda item: os.kill(os.getpid(), signal.SIGKILL)))
answers = mapped(lambda item: item < 32 or signal.pause(), range(100), 2)
next(answers), answers.close()
try:
    os.wait()
except ChildProcessError:
    print("childless")
def refuse():
    raise BlockingIOError
os.fork = refuse
print(outcome(str))
"""


def test_trouble_in_a_worker_reaches_the_caller_and_no_worker_is_left():
    expected = ["ZeroDivisionError", "RuntimeError", "StorageError", "childless", "100"]
    assert script(TROUBLE).split() == expected


ORPHANS = """
import fcntl, os
from memcli._api.workers import mapped
def work(item):
    os.write(1, b"%d\\n" % item)
    fcntl.flock(os.open("gate", os.O_RDONLY), fcntl.LOCK_SH)
list(mapped(work, range(100), 2))
"""


def test_workers_start_nothing_more_once_their_parent_is_killed():
    with open("gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        parent = subprocess.Popen(
            [sys.executable, "-c", ORPHANS], stdout=subprocess.PIPE, bufsize=0
        )
        assert {next_line(parent.stdout), next_line(parent.stdout)} == {"0\n", "32\n"}
        parent.kill()
        parent.wait()
    assert parent.stdout.read() == b""


def test_ctrl_c_is_not_lost_while_workers_start():
    code = """
import os, signal
from memcli._api.workers import mapped
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
try:
    list(mapped(str, range(100), 2))
except KeyboardInterrupt:
    print("interrupted")
"""
    assert script(code) == "interrupted\n"


def test_repair_does_not_list_all_users_again_for_each_memory(tmp_path, monkeypatch):
    crowd(tmp_path, 30)
    scandir, listed = os.scandir, []

    @contextmanager
    def counting(folder):
        with scandir(folder) as entries:
            yield (listed.append(entry) or entry for entry in entries)

    users = str(tmp_path / "users")
    monkeypatch.setattr(os, "scandir", lambda it: counting(it) if it == users else scandir(it))
    assert len(Home(tmp_path).repair()) == 30
    assert 30 <= len(listed) < 4 * 30

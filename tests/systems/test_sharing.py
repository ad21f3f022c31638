"""Readers and writers in separate processes. Nothing here needs a fork, so it runs on Windows."""

import subprocess
import sys

import pytest

from tests.support import PATIENCE, texts

READER = """
import os, sys, memcli
memory = memcli.Memory(sys.argv[1])
print(flush=True)
while not os.path.exists("stop"):
    assert memory.facts() and memory.log()
"""
WRITER = """
import sys, memcli
memory = memcli.Memory(sys.argv[1], timeout=600, on_warning=lambda notice: print(notice.code))
print(flush=True)
sys.stdin.readline()
for number in range(int(sys.argv[3])):
    memory.add(f"writer {sys.argv[2]} fact {number}")
"""


def ready(script, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], **pipes)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("count", [1, 4])
def test_100_adds_beside_a_reader_all_land(memory, path, tmp_path, count):
    memory.snapshot()
    reader = ready(READER, path)
    try:
        writers = [ready(WRITER, path, number, 100 // count) for number in range(count)]
        for writer in writers:
            writer.stdin.write(b"\n")
            writer.stdin.flush()
        told = b"".join(writer.communicate(timeout=10 * PATIENCE)[0] for writer in writers)
    finally:
        (tmp_path / "stop").touch()
        reader.communicate(timeout=PATIENCE)
    assert [process.returncode for process in (reader, *writers)] == [0] * (count + 1)
    assert len(texts(path)) == 106 and set(told.split()) <= {b"waiting"}

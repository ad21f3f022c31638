import shutil

import pytest

from memcli import Memory
from tests.support import FIXTURES, TEA, TOWN, fact, load, plus, reasons, save, sidecar, texts


@pytest.fixture
def log_file(memory, path):
    memory.delete(TOWN)
    memory.add("Keeps bees")
    return sidecar(path) / "history.jsonl"


def test_without_it_the_file_works_and_history_starts_anew(memory, path, log_file):
    shutil.rmtree(sidecar(path))
    assert (len(texts(memory)), memory.log()) == (6, [])
    assert memory.delete(TEA).revision == 3


@pytest.mark.parametrize("damage", [b"", b"\0" * 999, b"junk\n", b'{"format": "x"}\n'])
def test_a_ruined_one_stops_neither_read_nor_write(cli, log_file, damage):
    log_file.write_bytes(damage)
    assert cli("list", "--count").out == "6\n"
    assert "history_damaged" in cli("doctor").out
    assert "starts anew" in cli("add", "more").err
    assert (cli("doctor").code, cli("status", "--json").json["revision"]) == (0, 3)


def test_any_one_damaged_line_loses_no_fact(memory, path, log_file):
    good, file = log_file.read_bytes().splitlines(keepends=True), path.read_bytes()
    for number, line in enumerate(good):
        log_file.write_bytes(
            b"".join([*good[:number], line.replace(b'"', b"?", 5), *good[number + 1 :]])
        )
        path.write_bytes(file)
        assert len(texts(memory)) == 6
        memory.log()
        again = memory.merge(plus(memory.snapshot(), fact("again", "Lives in Exampleton")))
        assert reasons(again) == ["deleted"] or b'"command":"delete"' in line
        assert memory.delete(TEA).changed and memory.doctor() == []


def test_a_newer_format_is_refused(cli, log_file):
    log_file.write_bytes(log_file.read_bytes().replace(b'"format":1', b'"format":2'))
    before = log_file.read_bytes()
    for arguments in (["add", "x"], ["repair"], ["list"]):
        ran = cli(*arguments)
        assert (ran.code, "Upgrade memcli" in ran.err) == (6, True)
    assert log_file.read_bytes() == before


def test_format_1_opens_whole(tmp_path):
    shutil.copyfile(FIXTURES / "format-1/memory.json", path := tmp_path / "memory.json")
    sidecar(path).mkdir()
    shutil.copyfile(FIXTURES / "format-1/history.jsonl", sidecar(path) / "history.jsonl")
    memory = Memory(path)
    commands = ["add", "delete", "forget", "update", "snapshot"]
    assert ([entry["command"] for entry in memory.log()], memory.doctor()) == (commands, [])
    save(path, plus(load(path), fact("again", "Home is Exampleton")))
    assert reasons(memory.sync()) == ["forgotten"]
    memory.undo(4)
    memory.undo(2)
    assert texts(path)[0] == "Prefers tea to coffee"
    assert "Might be learning the cello" in texts(path)

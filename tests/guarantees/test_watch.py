import json
import shutil
import signal

import pytest

from memcli import Memory
from tests.support import (
    PATIENCE,
    TOWN,
    document,
    fact,
    load,
    next_line,
    plus,
    save,
    started,
    texts,
)


@pytest.fixture
def watch():
    processes = []

    def start(*arguments):
        processes.append(process := started("watch", *arguments))
        while "Watching" not in (line := next_line(process.stderr)):
            assert line
        return process

    yield start
    for process in processes:
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
        assert b"Traceback" not in process.stderr.read()


def test_it_heals_and_outlives_damage(memory, path, watch):
    process, stale = watch(), load(path)
    memory.delete(TOWN)
    save(path, plus(stale, fact("cat", "Has a cat")))
    assert "revision 2, 1 fact added, 1 skipped" in next_line(process.stdout)
    assert len(texts(path)) == 6
    assert texts(path)[-1] == "Has a cat"
    path.write_text('{"facts": [')
    assert "cut short" in next_line(process.stderr)
    save(path, plus(stale, fact("dog", "Has a dog")))
    assert "revision 3" in next_line(process.stdout)
    assert texts(path)[-2:] == ["Has a cat", "Has a dog"]


def test_all_files_finds_new_ones_and_recreates_none(tmp_path, watch):
    home = tmp_path / "not/yet"
    process = watch("--all-files", "--home", home)
    for agent in (None, "coder"):
        memory = Memory.locate("ann", agent, home)
        added = memory.add("Prefers tea")
        stale = load(memory.path)
        memory.delete(added.id)
        save(memory.path, stale)
        assert memory.path in next_line(process.stdout)
        assert texts(memory.path) == []
    shutil.rmtree(home / "users/ann/agents")
    first = Memory.locate("ann", None, home).path
    save(first, plus(load(first), fact("cat", "Has a cat")))
    assert first in next_line(process.stdout)
    assert not (home / "users/ann/agents").exists()


def test_it_heals_at_the_start_and_speaks_json(memory, path):
    memory.add("Keeps bees")
    save(path, document())
    process = started("watch", "--json")
    event = json.loads(next_line(process.stdout))
    process.terminate()
    assert (event["file"], len(event["deleted"]), process.wait(PATIENCE)) == (str(path), 7, 0)

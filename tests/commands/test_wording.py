"""The log says what happened in a user's words, and a dry run says what would."""

import json
import pickle

import pytest

from memcli._core.diagnostics import Command, Message, ShellCommand, about
from tests.hosts.stand_in_adapter import Adapter
from tests.support import CELLO, TEA, TOWN, fact, plus


def headings(cli):
    lines = (line for line in cli("log").out.splitlines() if not line.startswith(" "))
    return [line.split("  ")[-1] for line in lines][::-1]


def test_the_log_says_who_did_what(cli, memory):
    memory.add("Keeps bees")
    Adapter(memory).extract(lambda it: plus(it, fact("a", "Has a cat"), fact("b", "Has a dog")))
    Adapter(memory).delete(CELLO)
    revision = memory.delete(TEA).revision
    memory.undo(revision)
    memory.forget(word="bees")
    assert headings(cli) == [
        "added 1 fact",
        "the model added 2 facts",
        "a person deleted 1 fact",
        "deleted 1 fact",
        f"undid revision {revision}, and so added 1 fact",
        "ran `forget`, which forgot 1 fact",
    ]


def test_the_log_tells_an_accepted_file_from_an_accepted_finding(cli, memory, path):
    before = memory.snapshot()
    memory.delete(TEA)
    path.write_text(json.dumps(plus(before, fact("a", "Has a cat"))))
    memory.sync(accept=True)
    memory.accept(TEA)
    assert headings(cli)[-2:] == [
        "took the file as it was, with `sync --accept`, which added 2 facts",
        "dealt with findings of `audit`, which updated 1 fact",
    ]


@pytest.mark.parametrize(
    ("arguments", "would"),
    [
        (["add", "Keeps bees"], "add 1 fact"),
        (["undo"], "undo revision 1 and add 1 fact"),
        (["undo", "--since", "0"], "undo 1 write and add 1 fact"),
        (["forget", TEA], "forget 1 fact"),
        (["delete", TOWN], "delete 1 fact"),
        (["prune", "--older-than", "0s"], "erase 1 text from history"),
    ],
)
def test_a_dry_run_says_would(cli, memory, arguments, would):
    memory.delete(CELLO)
    assert f"Dry run, nothing written: it would {would}." in cli(*arguments, "--dry-run").err


def test_a_message_keeps_its_parts_on_its_way_from_a_worker():
    fix = Command("delete", "-1", options=["--yes"], file="/a b/memory.json")
    message = about("/a b", Message("run {} or {}, {{now}}", fix, ShellCommand(["rm", "x y"], fix)))
    copy = pickle.loads(pickle.dumps(message))
    assert copy == message
    assert copy.subject == "/a b"
    assert vars(copy.values[1].values[0]) == vars(fix)
    assert fix == "memcli delete --yes --file '/a b/memory.json' -- -1"

import json
import os
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from memcli import __version__
from tests.support import (
    CELLO,
    HIKING,
    TEA,
    Terminal,
    document,
    fact,
    load,
    real,
    save,
    started,
    texts,
)

pytestmark = pytest.mark.both_layouts

HOSTILE = "[red]x[/red] :smile: \x1b[2J\x9b \u202e a\tb\nc\\d"


def uncoloured(screen):
    return re.sub(r"\x1b\[[0-9;]*m", "", screen)


def test_a_pipe_gets_one_escaped_line_a_fact(cli, path):
    save(path, document(fact("a", HOSTILE)))
    escaped = "[red]x[/red] :smile: \\u001b[2J\\u009b \\u202e a\\tb\\nc\\\\d"
    assert cli("list").out == f"a\tcontext\t0.9\t{escaped}\n"
    assert cli("list", "--json").json[0]["content"] == HOSTILE


@pytest.mark.parametrize(
    "arguments",
    [
        ["list"],
        ["list", "--json"],
        ["get", "a"],
        ["export", "--format", "csv"],
        ["delete", "a", "--dry-run"],
    ],
)
@pytest.mark.json_only
def test_a_terminal_never_acts_on_a_text(path, arguments):
    save(path, document(fact("a", HOSTILE)))
    code, screen = Terminal(*arguments).finish()
    assert code == 0
    assert "[red]x[/red] :smile:" in screen
    assert not re.search("[\x1b\x9b\u202e]", uncoloured(screen))


@pytest.mark.parametrize("columns", [40, 64, 140])
@pytest.mark.json_only
def test_a_table_fits_and_cuts_nothing(memory, columns):
    memory.update(HIKING, content="喜欢在周末爬山" * 12)
    code, screen = Terminal("list", columns=columns).finish()
    assert "\x1b[" in screen
    assert max(map(cell_len, uncoloured(screen).splitlines())) <= columns
    assert code == 0
    assert screen.count("山") == 12
    assert all(f.id in screen for f in memory.facts()) is True


def test_no_color(path):
    assert "\x1b" not in Terminal("list", NO_COLOR="1").finish()[1]


@pytest.mark.json_only
def test_a_long_list_is_whole_at_a_terminal(path):
    save(path, document(*(fact(f"id{n}", f"text {n}") for n in range(2000))))
    assert len(Terminal("list").finish()[1].splitlines()) == 2001


def test_an_answer_covers_only_the_facts_shown(memory, path):
    terminal = Terminal("delete", "--below", "0.5")
    assert CELLO in terminal.read_until("Delete 1 fact?")
    memory.add("arrived during the question", confidence=0.1, timeout=0)
    assert terminal.finish("y\n")[0] == 0
    assert [found.content for found in memory.facts(below=0.5)] == ["arrived during the question"]


def test_forget_shows_what_a_summary_would_lose(path):
    terminal = Terminal("forget", "--match", "exampleton")
    question = terminal.read_until("for good?")
    assert "from the summary topOfMind: Finding a workshop in Exampleton." in question
    assert "1 fact forgotten" in terminal.finish("y\n")[1]


def test_no_means_no(path):
    terminal = Terminal("clear")
    terminal.read_until("[y/N]")
    assert terminal.finish("\n")[0] == 2
    assert len(texts(path)) == 6


@pytest.mark.parametrize(
    "arguments", [["list"], ["export"], ["add", "x"], ["--version"], ["--help"]]
)
def test_a_closed_pipe_ends_quietly(path, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    process = started(*arguments, stdout=writer)
    os.close(writer)
    assert process.stderr.read() == b""
    assert process.wait() == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_unwritable_output_fails_a_read_but_not_a_committed_write(path):
    with open("/dev/full", "wb") as full:
        assert started("export", stdout=full).wait() == 7
        assert started("--help", stdout=full).wait() == 7
        assert started("add", "landed", stdout=full).wait() == 0
    assert "landed" in texts(path)


def test_a_closed_output_fails_a_read_but_not_a_committed_write(cli, path, monkeypatch):
    monkeypatch.setattr("sys.stdout", None)
    assert cli("export").code == 7
    assert cli("add", "landed").code == 0


def test_with_json_every_message_is_json(cli, path):
    stale = load(path)
    cli("delete", TEA)
    save(path, stale)
    for arguments in (["list"], ["delete", TEA], ["get", "nowhere"], ["nonsense"], ["add"]):
        lines = cli("--json", *arguments).err.splitlines()
        assert lines
        for line in map(json.loads, lines):
            assert (line.get("warning") or line["error"]).keys() == {"code", "message"}


def test_version_and_completion():
    assert real("--version").out == f"memcli {__version__}\n"
    env = {"_MEMCLI_COMPLETE": "complete_bash", "COMP_WORDS": "memcli de", "COMP_CWORD": "1"}
    assert real(env=os.environ | env).out.split() == ["delete", "dedupe"]


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("memcli.Memory(PATH).add('x')", ["typer", "rich"]),
        ("from memcli._cli.main import execute; execute(['list'])", ["rich", "filelock"]),
        (
            "from memcli._cli.main import execute; execute(['add', 'x'])",
            ["rich", "pydantic", "rapidfuzz", "json_repair", "watchfiles", "asyncio"],
        ),
    ],
)
@pytest.mark.json_only
def test_only_what_is_needed_is_imported(path, code, unwanted):
    check = f"import sys, memcli; PATH = {str(path)!r}; {code}\n"
    check += f"assert not {set(unwanted)} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)

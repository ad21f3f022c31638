"""What a person sees at 80 columns, and that each command which is printed there runs."""

import re
import shlex
import shutil

import pytest
from rich.cells import cell_len

from memcli import Memory
from memcli._cli.main import FAMILIES
from memcli._cli.overview import JOBS
from memcli._cli.short_names import ShortNames
from memcli._cli.wrapping import wrapped
from memcli._core.diagnostics import Command
from tests.home.deployment import ANN, BOB, database, put
from tests.support import FIXTURES, Terminal, fact, texts

SECRET = "The wifi password is hunter22"
LONG = "Works as a ceramics instructor at the college, and fires the kiln with students on Sundays"
CHINESE = "用户住在北京市朝阳区，每天早上七点骑自行车去公司上班，喜欢喝绿茶，不喜欢在周一开会。" * 2


def screen(*arguments, typed="", **variables):
    return Terminal(*arguments, columns=80, NO_COLOR="1", **variables).finish(typed)[1]


@pytest.fixture
def home(tmp_path):
    home = tmp_path / ".deer-flow"
    for user, agent in ((ANN, None), (ANN, "coder"), (BOB, None), ("default", None)):
        put(home, user, agent, fact("key", SECRET))
    database(home).close()
    return home


def test_a_memory_goes_by_email_and_agent_and_a_pipe_keeps_the_path(home, cli):
    arguments = ("get", "nope", "--user", ANN[:8], "--agent", "coder")
    assert screen(*arguments).startswith("error: ann@example.com/coder: there is no fact nope.")
    assert cli(*arguments).err.startswith(f"error: {home}/users/{ANN}/agents/coder/memory.json: ")
    assert "\nann@example.com/coder\n" in screen("list", "--all-files")


@pytest.mark.parametrize(
    ("user", "agent", "variables", "options"),
    [
        (BOB, None, {}, "--user bob@example.com"),
        (ANN, None, {}, f"--file .deer-flow/users/{ANN}/memory.json"),  # her name is all her agents
        (ANN, "coder", {}, "--user ann@example.com --agent coder"),
        ("default", None, {}, ""),
        ("default", None, {"MEMCLI_USER": BOB}, "--user default"),
        ("default", None, {"MEMCLI_FILE": "other.json"}, "--user default"),
        (BOB, None, {"MEMCLI_USER": BOB}, "--user bob@example.com"),  # it may be gone by then
        (ANN, None, {"MEMCLI_AGENT": "coder"}, f"--file .deer-flow/users/{ANN}/memory.json"),
        (BOB, None, {"DEER_FLOW_HOME": "/nowhere"}, "--user bob@example.com --home .deer-flow"),
    ],
)
def test_a_fix_is_short_and_reaches_that_memory_alone(
    home, cli, monkeypatch, user, agent, variables, options
):
    memories = [Memory(path) for path in home.rglob("memory.json")]
    meant = Memory.locate(user, agent, home)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    fix = ShortNames(True, str).fix(meant.audit()[0]["fix"])
    assert fix == f"memcli forget key --secrets {options}".strip()
    assert cli(*shlex.split(fix)[1:]).code == 0
    assert [memory.path for memory in memories if not texts(memory)] == [meant.path]


def test_advice_runs_as_it_is_printed(cli):
    shutil.copy(FIXTURES / "damaged/cut.json", "my notes.json")
    shown = screen("list", "--file", "my notes.json")
    [advice] = re.findall("`memcli (.*)`", shown)
    assert shown.startswith("error: my notes.json: ") and advice == "repair --file 'my notes.json'"
    assert cli(*shlex.split(advice)).code == 0


def test_a_stored_text_is_not_taken_for_a_path_or_for_advice(tmp_path):
    names, text = ShortNames(True, str), f"see {tmp_path}/a, --file {tmp_path}/m or `memcli log`"
    assert names.message(f'it says "{text}"', "m.json") == f'it says "{text}"'
    line = Command("summary", "topOfMind", text, file=f"{tmp_path}/m")
    assert shlex.split(names.fix(line))[3:] == [text, "--file", "m"]


@pytest.mark.parametrize("arguments", ["log", "diff 0 3", "trace ，", "trace kiln", "audit"])
def test_lines_fit_and_no_word_is_broken(memory, arguments):
    for text in (LONG, CHINESE, LONG.replace("Sundays", "Sundays too")):
        memory.add(text)
    lines = [line for line in screen(*arguments.split()).splitlines() if "fix:" not in line]
    assert 70 < max(map(cell_len, lines)) <= 80
    assert not any(line.lstrip().startswith(("，", "。")) for line in lines)
    if arguments in ("log", "diff 0 3", "trace kiln"):
        assert LONG in " ".join(" ".join(lines).split())


@pytest.mark.parametrize("text", [LONG, CHINESE, f'"{CHINESE}" ` {LONG}', "  + a  " + "x" * 99])
def test_wrapping_loses_nothing(text):
    assert "".join(wrapped(text, 30).split()) == "".join(text.split())


@pytest.mark.parametrize("layout", ["folder"])
def test_the_folder_is_listed_by_date(memory, cli):
    added = [memory.add(f"Number {number}").id for number in range(6)]
    heading, *rows = screen("list", "--match", "Number").splitlines()
    assert "ADDED" in heading and [row.split()[0] for row in rows] == added
    assert cli("list", "--match", "Number", "--ids").out.split() == sorted(added)


def test_status_says_what_a_hold_is_on(memory):
    memory.delete("77c2")
    memory.update("3f9a", content="Prefers water")
    memory.delete(memory.add(SECRET, allow_secrets=True).id)
    memory.forget("19de")
    shown = screen("status")
    assert '1: "Lives in Exampleton"' in shown and '2: "Prefers tea to coffee"' in shown
    assert "5: what was forgotten" in shown and "hunter22" not in shown


def test_no_is_not_an_error_but_is_still_exit_2(path):
    terminal = Terminal("clear")
    terminal.read_until("[y/N]")
    code, shown = terminal.finish("n\n")
    assert code == 2
    assert shown.splitlines()[-1].strip() == "Cancelled: nothing was changed."


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("undo --to yestreday", "--to is 'yestreday'"),
        ("list --older-than x", "--older-than is 'x'"),
        ("undo --actor kim", "--actor goes with --since"),
        ("rm", "`memcli delete ID`"),
        ("pin", "`memcli update ID --pin`"),
        ("erase", "`memcli forget ID`"),
        ("cp", "`memcli export`"),
        ("lst", "Did you mean 'list'?"),
    ],
)
def test_a_mistake_is_told_in_the_words_of_the_command_line(cli, path, arguments, said):
    ran = cli(*arguments.split())
    assert ran.code == 2 and said in ran.err


def test_help_has_each_command_once_and_the_everyday_ones_first(cli):
    listed = " ".join(JOBS.values()).split()
    assert sorted(listed) == sorted(name for names in FAMILIES.values() for name in names)
    shown = cli("--help").out
    assert shown.index("  add ") < shown.index("  git-merge ") < shown.index("To remove something")


def test_preview_says_that_another_hosts_memory_has_no_such_prompt(memory, notices):
    memory.preview()
    assert "other_host" not in [notice.code for notice in notices]
    memory.add("Keeps bees", source="mcp")
    memory.preview()
    assert "other_host" in [notice.code for notice in notices]


def test_a_verdict_on_the_default_agent_does_not_speak_for_the_others(home):
    assert "ann@example.com (the default agent;" in screen("doctor", "--user", ANN)
    assert screen("doctor", "--user", BOB) == "No problems in bob@example.com.\n"


def test_advice_with_a_selector_stays_on_one_line(home):
    shown = screen("forget", "--word", "wifi", "--user", ANN, "--agent", "coder", "--yes")
    assert re.search(r"`memcli forget --user \S+ --word wifi`", shown)

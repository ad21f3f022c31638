"""Any write, with its target named in any way, changes all of that target and nothing else."""

import json
import random
import re
import shlex
import shutil
from functools import cache
from typing import NamedTuple

import pytest

from memcli._cli.main import FAMILIES
from tests.home.deployment import ANN, BOB
from tests.reach import world
from tests.reach.world import CY, DEFAULT, NAMES
from tests.reach.writes import ALWAYS, HOME, MEMORY, NEVER, WRITES, Write
from tests.support import Terminal, document, fact, posix_only, tree, with_summary

# Those that take many facts, or take them for good, are drawn twice as often.
WEIGHTED = [*WRITES, *(write for write in WRITES if write.summaries or write.erases)]
SHORT, LONG = len(WEIGHTED), 20 * len(WEIGHTED)
MISTYPED = {"user": "anne@example.com", "agent": "codr"}


class Name(NamedTuple):
    value: str | None
    is_variable: bool


class Case(NamedTuple):
    write: Write
    layout: str
    third_user: str  # with `default`, a command that names no user has one
    user: Name
    agent: Name
    all_files: bool
    at_a_terminal: bool

    @property
    def takes(self):
        return HOME if self.all_files and self.write.has_all_files else self.write.takes

    @property
    def is_mistyped(self):
        return self.user.value == MISTYPED["user"] or self.agent.value == MISTYPED["agent"]

    @property
    def is_unclear(self):
        return self.user.value is None and self.takes != HOME and self.third_user != "default"

    def includes_user(self, user):
        if self.user.value is None:
            return self.takes == HOME or user == "default"
        return self.user.value in (user, f"{NAMES[user]}@example.com")

    def meant(self):
        """One of the places that it names, or else any."""
        places = world.places_of(self.third_user)
        return next(filter(self.includes, places), places[0])

    def includes(self, place):
        agent = self.agent.value or (DEFAULT if self.takes == MEMORY else place.agent)
        return self.includes_user(place.user) and place.agent == agent


def drawn(seed):
    chance = random.Random(seed)

    def name(*values):
        return Name(chance.choice(values), is_variable=chance.random() < 0.5)

    return Case(
        write=WEIGHTED[seed % len(WEIGHTED)],
        layout=chance.choice(["json", "folder", "folder"]),
        third_user=chance.choice([CY, "default", "default"]),
        user=name(ANN, "ann@example.com", BOB, BOB, None, None, MISTYPED["user"]),
        agent=name(None, None, None, "coder", "coder", DEFAULT, MISTYPED["agent"]),
        all_files=chance.random() < 0.5,
        at_a_terminal=chance.random() < 0.5,
    )


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    @cache
    def built(layout, third_user):
        world.build(root := tmp_path_factory.mktemp("world"), layout, third_user)
        (root / "new.txt").write_text("New\n")
        (root / "new.json").write_text(json.dumps(with_summary(document(fact("n", "New")), "New")))
        (root / "operations.jsonl").write_text('{"op": "add", "content": "New"}\n')
        return root

    return built


def run(cli, case, root):
    """The exit code, and what the person has been shown."""
    start = (root / "backup.tar").stat().st_mtime
    words = shlex.split(case.write.line.format(root=root, start=world.instant(start)))
    if words[0] == "merge":
        words.append(world.edited_snapshot(root, case.meant()))
    words += ["--all-files"] if case.all_files and case.write.has_all_files else []
    variables = {"DEER_FLOW_HOME": str(root / "home"), "EDITOR": "sed -i s/Feeds/Edited/"}
    for key, name in (("user", case.user), ("agent", case.agent)):
        if name.value and name.is_variable:
            variables[f"MEMCLI_{key.upper()}"] = name.value
        elif name.value:
            words += [f"--{key}", name.value]
    if case.write.erases and case.at_a_terminal:
        terminal = Terminal(*words, columns=200, **variables)
        question = terminal.read_until("[y/N]")
        return terminal.finish("y\n" if "[y/N]" in question else "")[0], question
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        ran = cli(*words, *(["--yes"] if case.write.erases else []))
    return ran.code, ran.out + ran.err


def check(cli, case, root):
    home, places = root / "home", world.places_of(case.third_user)
    before = world.look(home, places)
    files = {place.user: tree(home / "users" / place.user) for place in places}
    code, shown = run(cli, case, root)
    after = world.look(home, places)

    makes_an_agent = case.write.brings_facts and case.takes == MEMORY
    if case.is_unclear:
        assert code == 2, shown
    elif case.user.value == MISTYPED["user"] or (case.is_mistyped and not makes_an_agent):
        assert code == 3, shown
    elif any(map(case.includes, places)):
        assert code == 0, shown
    assert {folder.name for folder in (home / "users").iterdir()} == files.keys()
    for user, own in files.items():
        if code != 0 or not case.includes_user(user):
            assert tree(home / "users" / user) == own, f"{NAMES[user]}'s files changed"

    for place in places:
        old, new = before[place], after[place]
        if case.includes(place) and code == 0:
            assert case.write.is_done(new, place), f"{place.tag} was missed"
        else:
            assert new.facts == old.facts, f"the facts of {place.tag} changed"
            assert own_texts(old, place) <= new.on_disk, f"the past of {place.tag} changed"
        if code == 0 and reaches_summaries(case, place, places):
            assert new.summary != old.summary, f"the summary of {place.tag} was missed"
        else:
            assert new.summary == old.summary, f"the summary of {place.tag} changed"

    lost = {it for place in places for it in before[place].on_disk - after[place].on_disk}
    for text in lost:
        assert case.write.erases, f"{text} is gone for good"
        is_named = re.match(case.write.erases, text) and not case.at_a_terminal
        assert is_named or text in shown or is_named_by_id(case, text), f"{text} went unseen"


def own_texts(seen, place):
    return {text for text in seen.on_disk if re.match(f"(Feeds|Had|Got|Hums) .* {place.tag}", text)}


def is_named_by_id(case, text):
    return case.write.line == "forget emu" and text.startswith("Owns")


def reaches_summaries(case, place, places):
    if case.write.summaries == NEVER:
        return False
    if case.layout == "json":
        return case.includes(place)
    is_users = any(case.includes(other) for other in places if other.user == place.user)
    return is_users and (case.write.summaries == ALWAYS or case.agent.value is None)


@posix_only
@pytest.mark.parametrize(
    "seed",
    [*range(SHORT), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(SHORT, LONG))],
)
def test_a_write_reaches_exactly_what_was_named(cli, template, tmp_path, seed):
    case = drawn(seed)
    check(cli, case, shutil.copytree(template(case.layout, case.third_user), tmp_path / "root"))


def test_every_write_command_is_drawn():
    reads = {"list", "search", "get", "log", "status", "diff", "preview", "trace", "doctor"}
    reads |= {"export", "files", "backup"}
    # These name a path, change no fact, or run until they are stopped.
    others = {"git-merge", "snapshot", "watch", "mcp"}
    commands = {name for names in FAMILIES.values() for name in names}
    assert {write.line.split()[0] for write in WRITES} == commands - reads - others

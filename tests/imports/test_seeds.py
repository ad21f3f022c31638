"""`import --seed`, and imports that change nothing the second time."""

import json
from pathlib import Path

import pytest

from memcli import Memory
from tests.support import TEA, codes, create, document, reasons, texts, tree

pytestmark = pytest.mark.both_layouts


def seed(memory, *lines, name="team", **options):
    rows = [{"content": line} if isinstance(line, str) else line for line in lines]
    return memory.import_facts(json.dumps(rows).encode(), seed=name, **options)


def test_it_adds_changes_and_deletes_and_touches_nothing_else(memory, path):
    seed(memory, "Has a seed of its own", name="other")
    others = memory.facts()
    first = seed(memory, "Rows", "Swims", {"id": "day", "content": "Ships on Monday"}, pin=True)
    rows = next(fact for fact in first.added if fact.content == "Rows")
    lines = (
        {"content": "Rows", "category": "hobby"},
        {"id": "day", "content": "Ships on\r\nFriday "},
    )
    result = seed(memory, *lines, "Sails", "sails", pin=True)
    assert {fact.id for fact in result.updated} == {rows.id, "day"}
    assert [fact.content for fact in result.deleted + result.added] == ["Swims", "Sails"]
    assert (
        memory.get(rows.id)["createdAt"] == rows["createdAt"]
        and len(memory.facts(pinned=True)) == 3
    )
    assert [fact for fact in memory.facts() if fact.get("seed") != "team"] == others
    files = tree(path.parent)
    assert not seed(memory, *lines, "Sails", "sails", pin=True).changed
    assert tree(path.parent) == files
    assert seed(memory, "Rows").updated[0].category == "context"


def test_a_text_that_the_agent_has_learned_is_left_alone(memory):
    memory.snapshot()
    tea = memory.get(TEA)
    assert reasons(seed(memory, tea.content, "Rows", pin=True)) == ["duplicate"]
    seed(memory, "Rows")
    assert memory.get(TEA) == tea


def test_it_puts_right_what_has_drifted(memory):
    rows, swims = sorted(seed(memory, "Rows", "Swims").added, key=lambda fact: fact.content)
    memory.update(rows.id, content="Rows badly")
    memory.update(swims.id, confidence=0.1, expires="1h")
    seed(memory, "Rows", "Swims", {"content": "Is over", "expiresAt": "2020-01-01T00:00:00Z"})
    own = [fact for fact in memory.facts() if "seed" in fact]
    assert {(f.content, f.confidence, "expiresAt" in f) for f in own} == {
        ("Rows", 1, False),
        ("Swims", 1, False),
    }


def test_check_prints_the_difference_and_writes_nothing(cli, path):
    Path("team.txt").write_text("Rows\n")
    files, command = tree(path.parent), ("import", "team.txt", "--seed", "team")
    ran = cli(*command, "--check")
    assert ran.code == 1
    assert "Rows" in ran.out
    assert tree(path.parent) == files
    assert [cli(*command, *flags).code for flags in ((), ("--check",), ("--replace",))] == [0, 0, 2]
    Path("team.txt").write_text("")
    assert cli(*command).code == 2 and "Rows" in texts(path)


def test_on_a_whole_home_and_over_the_cap(cli, layout, tmp_path, notices):
    (user := tmp_path / ".deer-flow/users/ann").mkdir(parents=True)
    path = create(user if layout == "json" else tmp_path / ".deer-flow", layout, document())
    Path("team.txt").write_text("Rows\n")
    command = "import", "team.txt", "--seed", "team", "--all-files"
    assert [cli(*command, flag).code for flag in ("--check", "--yes", "--check")] == [1, 0, 0]
    seed(Memory(path, on_warning=notices.append), *map(str, range(101)), dry_run=True)
    assert codes(notices) == ["over_cap"]


@pytest.mark.parametrize("form", ["lines", "json", "markdown", "csv"])
def test_replace_of_unchanged_input_changes_nothing(memory, path, form):
    data = b"Rows\nSwims\n" if form == "lines" else memory.export(form)
    memory.import_facts(data, format=form, replace=True)
    files = tree(path.parent)
    assert not memory.import_facts(data, format=form, replace=True).changed
    assert tree(path.parent) == files


def test_it_says_which_lines_it_does_not_own_at_every_run(memory, notices):
    seed(memory, "Rows", name="other")
    for _ in range(2):
        seed(memory, "Rows", "Swims")
    assert codes(notices).count("not_seeded") == 2


def test_a_replace_leaves_out_what_has_expired(memory):
    data = json.dumps(
        [{"content": "Is away", "expiresAt": "2020-01-01T00:00:00Z"}, "Rows"]
    ).encode()
    assert [memory.import_facts(data, replace=True).changed for _ in range(2)] == [True, False]


@pytest.mark.json_only
def test_check_fails_on_a_hand_edit_that_memcli_would_overrule(cli, path, tmp_path):
    (rules := tmp_path / "rules.txt").write_text("Never deploy on Friday\n")
    seeding = ("import", rules, "--seed", "rules", "--pin")
    cli(*seeding)
    path.write_text(path.read_text().replace("Never deploy", "Always deploy"))
    assert cli(*seeding, "--check").code == 1
    cli(*seeding)
    assert cli(*seeding, "--check").code == 0 and "Never deploy" in path.read_text()

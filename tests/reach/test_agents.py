"""A forget for a user reaches all of their agents: present, deleted, and yet to be made."""

import re
import shutil
from pathlib import Path

import pytest

from memcli import Home, Memory, NotFoundError
from tests.home.deployment import ANN, BOB, create_agent
from tests.support import (
    FIXTURES,
    STAND_IN,
    codes,
    fact,
    files_with,
    host_of,
    plus,
    reasons,
    shell,
    texts,
    tree,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts


def new_agent(home, name="later", user=ANN):
    create_agent(home, user, name)
    return Memory.locate(user, name, home, on_warning=lambda _: None)


def is_held(memory, text):
    again = plus(memory.snapshot(), fact("again", text))
    return reasons(memory.merge(again, dry_run=True)) == ["forgotten"]


def is_imported(memory, text):
    return bool(memory.import_facts(text.encode(), format="lines", dry_run=True).added)


def test_forget_and_trace_take_all_of_a_users_agents(cli, home, coder):
    coder.add("Has gout")
    assert cli("trace", "gout", "--user", ANN, "--strict").code == 1
    ran = cli("forget", "--word", "gout", "--user", ANN, "--yes", "--json")
    assert ran.code == 0
    assert [it["content"] for it in ran.json["deleted"]] == ["Has gout"]
    assert files_with(home, "gout") == []


def test_the_receipt_for_a_user_counts_their_agents(cli, ann):
    ann.forget(everything=True)
    ran = cli("trace", "--everything", "--user", ANN, "--strict")
    assert ran.code == 1
    assert "Writes Rust" in ran.out


def test_the_default_agent_can_be_named_alone(cli, ann, coder):
    coder.add("Prefers tea in the morning")
    ran = cli("forget", "--word", "tea", "--user", ANN, "--agent", "__default__", "-y", "--json")
    assert ran.code == 0
    assert warnings_of(ran) == ["in_other_agent"]
    assert texts(ann) == ["Lives in Exampleton"]
    assert len(texts(coder)) == 2


def test_a_memory_stays_one_memory_and_names_the_others(ann, coder, notices):
    coder.add("Prefers tea in the morning")
    ann.forget(word="tea")
    assert codes(notices)[-1] == "in_other_agent"
    assert len(texts(coder)) == 2


@pytest.mark.parametrize("how", [["--user", ANN], ["--all-files"]], ids=str)
def test_the_hold_covers_a_later_agent(cli, home, how):
    cli("forget", "--word", "gout", *how, "--yes")
    assert is_held(new_agent(home), "Suffers from gout")


def test_the_hold_covers_an_account_that_has_no_memory_yet(cli, home):
    shutil.rmtree(home / "users" / BOB)
    assert cli("forget", "--word", "gout", "--all-files", "--yes").code == 0
    assert is_held(Memory.locate(BOB, home=home), "Suffers from gout")


@pytest.mark.parametrize("how", [{"everything": True}, {"source": "thread-2"}], ids=str)
def test_no_agent_imports_what_another_has_lost(home, ann, coder, how):
    cook = new_agent(home, "cook")
    cook.add("Bakes")
    revision = Home(home, user=ANN).forget(**how)[ann.path].revision
    pairs = [(ann, "Writes Rust"), (coder, "Prefers tea"), (cook, "Writes Rust")]
    pairs.append((new_agent(home), "Writes Rust"))
    assert [is_imported(*pair) for pair in pairs] == [False] * 4
    assert ann.release(revision)["allAgents"]
    assert [is_imported(*pair) for pair in pairs] == [True] * 4


@pytest.mark.parametrize("through", ["--file", "--agent"])
def test_a_release_for_one_memory_leaves_the_other_agents_holds(cli, home, ann, coder, through):
    revision = Home(home, user=ANN).forget(word="gout")[ann.path].revision
    where = (
        ["--file", ann.path] if through == "--file" else ["--user", ANN, "--agent", "__default__"]
    )
    assert cli("release", revision, *where).code == 0
    memories = (ann, coder, new_agent(home))
    assert [is_imported(memory, "Has gout") for memory in memories] == [True, False, False]
    assert cli("release", revision, "--user", ANN).code == 0
    assert [is_imported(memory, "Has gout") for memory in memories] == [True, True, True]


def test_a_release_for_all_reaches_an_agent_that_is_deleted_at_the_time(home, ann, coder):
    revision = Home(home, user=ANN).forget(word="Rust")[ann.path].revision
    shutil.rmtree(Path(coder.path).parent)
    ann.release(revision)
    assert is_imported(new_agent(home, "coder"), "Writes Rust")


@pytest.mark.json_only
def test_a_deleted_agents_forgets_move_to_a_home_that_has_its_user(home, coder, archive, tmp_path):
    Home(home).sync()
    coder.forget("rust")
    shutil.rmtree(Path(coder.path).parent)
    Home(home).backup(archive)
    Memory.locate(ANN, home=(other := tmp_path / "other")).add("Keeps hens")
    Home(other).restore(archive)
    assert not is_imported(new_agent(other, "coder"), "Writes Rust")


def test_a_moved_forget_reaches_an_agent_that_only_the_new_home_has(home, archive, tmp_path):
    other = shutil.copytree(home, tmp_path / "other")
    (own := new_agent(other, "own")).add("Keeps hens")
    Home(home, user=ANN).forget(word="gout")
    Home(home).backup(archive)
    Home(other).restore(archive)
    assert texts(own) == ["Keeps hens"]
    assert is_imported(own, "Has gout") is False
    assert not any(result.changed for result in Home(other).restore(archive).values())


def test_a_later_agent_releases_one_forget_for_itself_alone(cli, home, ann):
    for word in ("gout", "cello"):
        Home(home, user=ANN).forget(word=word)
    later, where = new_agent(home), ("--user", ANN, "--agent", "later")
    Path("notes.txt").write_text("Has gout\n")
    advice = re.search("`memcli (release .*?)`", cli("import", "notes.txt", *where).err)[1]
    assert cli(*advice.split()).code == 0
    assert is_imported(later, "Has gout") is True
    assert is_imported(later, "Plays cello") is False
    assert is_held(ann, "Has gout")
    assert is_held(new_agent(home, "still-later"), "Has gout")


def test_one_id_for_different_facts_is_refused(cli, home, coder):
    coder.import_facts(b'[{"id": "tea", "content": "Has a tea set"}]')
    before = tree(home / "users")
    assert cli("forget", "tea", "--user", ANN).code == 2
    assert tree(home / "users") == before


@pytest.mark.parametrize("is_seen_gone", [False, True])
def test_a_deleted_agents_pins_end(home, coder, is_seen_gone):
    coder.add("Works for Hushcorp", pinned=True)
    shutil.rmtree(Path(coder.path).parent)
    if is_seen_gone:
        Home(home).sync()
        assert files_with(home, "Hushcorp") == []
    create_agent(home, ANN, "coder")
    if host := host_of(coder.path):
        host.save(plus(host.load(), fact("go", "Writes Go")))
    Home(home).sync()
    assert "Works for Hushcorp" not in texts(coder)


def test_a_restore_skips_an_agent_that_deer_flow_no_longer_has(cli, home, coder, archive):
    cli("backup", archive)
    shutil.rmtree(folder := Path(coder.path).parent)
    ran = cli("restore", archive, "--yes", "--json")
    assert ran.code == 3
    assert warnings_of(ran) == ["not_restored"]
    assert folder.exists() is False
    with pytest.raises(NotFoundError, match="Create it there first"):
        coder.restore(archive)
    create_agent(home, ANN, "coder")
    cli("restore", archive, "--yes")
    assert texts(coder) == ["Writes Rust"]


def test_doctor_names_an_agents_folder_with_no_config(cli, home):
    (problem,) = cli("doctor", "--all-files", "--json").json["problems"]
    assert problem["code"] == "unknown_agent"
    create_agent(home, ANN, "coder")
    assert cli("doctor", "--all-files", "--strict").code == 0


def test_doctor_does_not_advise_to_set_a_restored_agent_aside(cli, home, tmp_path):
    archive, new = tmp_path / "backup.tar", tmp_path / "new"
    Home(home).backup(archive)
    Home(new, on_warning=lambda _: None).restore(archive)
    (problem,) = cli("doctor", "--all-files", "--home", new, "--json").json["problems"]
    (config := tmp_path / "config.yaml").write_text("name: coder")
    shell(problem["fix"].replace("<CONFIG>", str(config)))
    assert cli("doctor", "--all-files", "--home", new, "--strict").code == 0
    assert texts(Memory.locate(ANN, "coder", new)) == texts(Memory.locate(ANN, "coder", home))


def test_the_forgets_of_format_4_hold(tmp_path, layout):
    """Ann forgot `migraine` and `Muller` for all of her agents, and everything for cook."""
    home = shutil.copytree(FIXTURES / f"format-4/all-agents-{layout}", tmp_path / "stored")
    if layout == "folder":
        (home / "users/ann" / STAND_IN).touch()
    default, coder, cook = (Memory.locate("ann", it, home) for it in (None, "coder", "cook"))
    assert texts(default) == ["Prefers tea"]
    assert texts(coder) == ["Writes Rust"]
    assert default.summaries()["topOfMind"] == "Plans a trip."
    assert not is_imported(new_agent(home, "cook", "ann"), "Likes leek soup")
    for memory in (default, coder, cook, new_agent(home, user="ann")):
        assert is_held(memory, "Gets migraines")
        assert is_held(memory, "Knows Müller")

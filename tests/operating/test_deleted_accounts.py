"""A user who moves back gets a new account. What they erased under the old one stays out."""

import json
import re
import shutil
from contextlib import closing

import pytest

from memcli import Memory
from tests.home.deployment import ANN, BOB, create_agent, database, sign_up_again
from tests.operating.moves import ADDRESS, KAYAK, NEW, TEA, TOWN, anns, quiet, summary
from tests.support import fact, files_with, load, plus, save, shell, texts, told

pytestmark = pytest.mark.both_layouts
THIRD = "3c0ffee3-0000-4000-8000-000000000003"


@pytest.fixture(params=["with her history", "into a memory"])
def moved(request, home, ann, archive, other):
    """Ann's memory on the other server."""
    ann.set_summary("personalContext", f"{TOWN}.")
    if request.param == "into a memory":
        anns(other).add("Rows")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    return anns(other)


@pytest.fixture
def move_back(cli, other, tmp_path):
    def run(*options):
        quiet(other, user=NEW).backup(back := tmp_path / "back.tar")
        return cli("restore", back, "--user", NEW, "--yes", *options)

    return run


def gets_a_new_account(home):
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [THIRD, ANN])
    create_agent(home, THIRD, "coder")


def forgets_her_town(home, ann, how):
    if how == "a word":
        quiet(home, user=ANN).forget(word="Exampleton")
    else:
        ann.forget("town")


def release_all(refused):
    commands = dict.fromkeys(re.findall("`((?:mkdir|memcli release) [^`]*)`", refused.err))
    assert commands
    for command in commands:
        shell(command)


@pytest.mark.parametrize("here", ["is new", "has chatted"])
@pytest.mark.parametrize("how", ["a word", "an id"])
def test_a_forgotten_text_stays_out_until_it_is_released(home, ann, moved, move_back, how, here):
    forgets_her_town(home, ann, how)
    gets_a_new_account(home)
    if here == "has chatted":
        anns(home).add(KAYAK)
    assert move_back("--dry-run").code == 3
    refused = move_back()
    assert refused.code == 3
    assert move_back().code == 0
    assert files_with(home / "users", "Exampleton") == []
    assert TEA in texts(anns(home))
    assert texts(anns(home, "coder")) == ["Writes Rust"]
    assert summary(anns(home)) == "Plans a trip."

    release_all(refused)
    assert move_back().code == 0
    assert TOWN in texts(anns(home))


@pytest.mark.parametrize("agent", [None, "coder", "later"])
def test_the_new_account_has_the_hold(cli, home, other, moved, move_back, tmp_path, agent):
    quiet(home, user=ANN).forget(word="Exampleton")
    gets_a_new_account(home)
    move_back()
    shutil.rmtree(home / "users" / ANN)
    create_agent(home, THIRD, "later")
    memory = anns(home, agent)
    memory.add(KAYAK)
    memory.merge(plus(memory.snapshot(), fact("again", "Was born in Exampleton")))
    assert move_back().code == 0
    assert files_with(home / "users", "Exampleton") == []

    quiet(home, user=THIRD).backup(onward := tmp_path / "onward.tar")
    cli("restore", onward, "--home", other, "--user", THIRD, "--yes")
    assert files_with(other / "users", "Exampleton") == []


def test_but_loses_nothing_that_it_has_learned_again(home, moved, move_back):
    quiet(home, user=ANN).forget(word="Exampleton")
    quiet(home, user=ANN).forget(word="tea")
    gets_a_new_account(home)
    anns(home).add("Has left Exampleton")
    anns(home).set_summary("workContext", "Has left Exampleton.")
    for _ in range(2):
        assert move_back().code == 3
        assert set(texts(anns(home))) - {"Rows"} == {"Has left Exampleton"}
        assert anns(home).summaries()["workContext"] == "Has left Exampleton."
    assert files_with(home / "users", TOWN) == []


def test_undo_takes_back_the_restore_and_not_the_hold(home, moved, move_back):
    quiet(home, user=ANN).forget(word="Exampleton")
    gets_a_new_account(home)
    anns(home).add(KAYAK)
    move_back("--agent", "__default__")
    anns(home).undo()
    assert texts(anns(home)) == [KAYAK]
    anns(home).merge(plus(anns(home).snapshot(), fact("again", TOWN)))
    assert texts(anns(home)) == [KAYAK]


def test_nor_does_it_come_in_the_backups_history(home, moved, move_back):
    moved.delete("town")
    quiet(home, user=ANN).forget(word="Exampleton")
    gets_a_new_account(home)
    assert move_back().code == 0
    assert files_with(home / "users", "Exampleton") == []


@pytest.mark.parametrize("then", ["the agent stays", "the agent is deleted"])
@pytest.mark.parametrize("agent", [None, "coder"])
def test_so_it_is_with_an_agents_fact(home, moved, move_back, agent, then):
    quiet(home, user=ANN, agent=agent).forget(word="Rust")
    if then == "the agent is deleted":
        shutil.rmtree(home / "users" / ANN / "agents/coder")
    gets_a_new_account(home)
    refused = move_back()
    assert refused.code == 3
    assert move_back().code == 0
    assert files_with(home / "users", "Writes Rust") == []
    release_all(refused)
    assert move_back().code == 0
    assert texts(anns(home, "coder")) == ["Writes Rust"]


def test_an_agent_that_is_newer_than_the_forget_gets_advice_that_works(cli, home, archive, other):
    anns(other).add(KAYAK)
    shutil.rmtree(other / "users" / NEW / "agents/coder")
    quiet(other, user=NEW).forget(word="Rust")
    create_agent(other, NEW, "coder")
    restoring = ("restore", archive, "--home", other, "--yes")
    barred = cli(*restoring)
    assert texts(anns(other, "coder")) == []
    release_all(barred)
    cli(*restoring)
    assert texts(anns(other, "coder")) == ["Writes Rust"]


def test_and_with_a_deleted_agents_after_a_lost_database(cli, home, archive):
    quiet(home).backup(archive)
    with pytest.MonkeyPatch.context() as later:
        later.setattr("time.time", lambda: 4e9)
        quiet(home, user=ANN, agent="coder").forget(word="Rust")
    shutil.rmtree(home / "users" / ANN / "agents/coder")
    sign_up_again(home)
    create_agent(home, NEW, "coder")
    refused = cli("restore", archive, "--yes")
    assert refused.code == 3
    assert files_with(home / "users", "Writes Rust") == []
    release_all(refused)
    assert cli("restore", archive, "--yes").code == 0
    assert texts(anns(home, "coder")) == ["Writes Rust"]


def test_after_an_erasure_of_everything_only_later_facts_come(home, other, moved, move_back):
    quiet(home, user=ANN).forget(everything=True)
    gets_a_new_account(home)
    moved.add(KAYAK)
    for _ in range(2):
        refused = move_back()
        assert refused.code == 3
        assert texts(anns(home)) == [KAYAK]
        assert texts(anns(home, "coder")) == []
        assert files_with(home / "users" / THIRD, "Plans a trip") == []
    release_all(refused)
    assert move_back().code == 0
    assert set(texts(anns(home))) == set(texts(moved))
    assert summary(anns(home)) == "Plans a trip."


def test_a_correction_without_the_word_comes(home, moved, move_back):
    moved.update("town", content="Lives in Bergen")
    moved.set_summary("personalContext", "")
    quiet(home, user=ANN).forget(word="Exampleton")
    gets_a_new_account(home)
    assert move_back().code == 0
    assert "Lives in Bergen" in texts(anns(home))
    assert files_with(home / "users", "Exampleton") == []


@pytest.mark.parametrize("before", ["nothing was erased", "a word", "everything, and released"])
def test_tidying_the_old_id_afterwards_keeps_nothing_out(home, moved, move_back, before):
    if before == "a word":
        quiet(home, user=ANN).forget(word="Exampleton")
    elif before == "everything, and released":
        quiet(home, user=ANN).forget(everything=True)
    gets_a_new_account(home)
    first = move_back()
    if before == "everything, and released":
        release_all(first)
        move_back()
    quiet(home, user=ANN).forget(everything=True)
    moved.set_summary("topOfMind", "Plans a trip. Paddles a lot.")
    assert move_back().code == 0
    assert summary(anns(home)) == "Plans a trip. Paddles a lot."
    assert (TOWN in texts(anns(home))) == (before != "a word")


def test_a_forget_from_before_the_move_lets_the_history_come(home, ann, archive, other, move_back):
    quiet(home, user=ANN).forget(word="Exampleton")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    gets_a_new_account(home)
    back = move_back()
    assert back.code == 0
    assert "with history and holds" in back.out


def test_somebody_elses_erasure_keeps_nothing_out(cli, home, archive, other, move_back):
    quiet(home).import_facts(b'[{"id": "rule", "content": "Answers briefly"}]')
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    quiet(home, user=BOB).forget(everything=True)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [BOB])
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [THIRD, ANN])
    create_agent(home, THIRD, "coder")
    assert move_back().code == 0
    path = home / "users" / THIRD / "memory.json"
    assert set(texts(Memory(path))) == {TOWN, TEA, "Answers briefly"}


def test_an_earlier_account_that_a_restore_has_filled_counts_too(cli, home, archive, other):
    quiet(other).restore(archive)
    quiet(other, user=NEW).forget(word="Exampleton")
    with closing(database(other)) as accounts:
        accounts.execute("DELETE FROM users")
        accounts.execute("INSERT INTO users VALUES (?, ?, '')", [THIRD, ADDRESS])
    create_agent(other, THIRD, "coder")
    with pytest.MonkeyPatch.context() as later:
        later.setattr("time.time", lambda: 4e9)
        quiet(home).backup(archive)
    assert cli("restore", archive, "--home", other, "--user", ANN, "--yes").code == 3
    assert texts(Memory(other / "users" / THIRD / "memory.json")) == [TEA]
    assert files_with(other / "users", "Exampleton") == []


@pytest.mark.parametrize("what", [{"word": "Exampleton"}, {"everything": True}])
def test_so_does_the_id_that_she_has_kept_on_a_copy_of_the_server(
    cli, home, archive, tmp_path, what
):
    quiet(home).sync()
    shutil.copytree(home, copy := tmp_path / "copy")
    quiet(home, user=ANN).forget(**what)
    gets_a_new_account(home)
    with pytest.MonkeyPatch.context() as later:
        later.setattr("time.time", lambda: 4e9)
        quiet(copy, user=ANN).backup(archive)
    assert cli("restore", archive, "--user", ANN, "--yes").code == 3
    cli("restore", archive, "--user", ANN, "--yes")
    assert files_with(home / "users", "Exampleton") == []
    assert (TEA in texts(anns(home))) == ("word" in what)


@pytest.mark.parametrize("what", [{"word": "Exampleton"}, {"everything": True}])
@pytest.mark.parametrize("account", ["has the other server's id", "is made later"])
def test_it_stays_out_if_she_arrives_under_the_backups_id(home, moved, move_back, account, what):
    quiet(home, user=ANN).forget(**what)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users")
        if account == "has the other server's id":
            accounts.execute("INSERT INTO users VALUES (?, ?, '')", [NEW, ADDRESS])
        create_agent(home, NEW, "coder")
        assert move_back().code == 3
        if account == "is made later":
            accounts.execute("INSERT INTO users VALUES (?, ?, '')", [THIRD, ADDRESS])
            create_agent(home, THIRD, "coder")
    move_back()
    assert files_with(home / "users", "Exampleton") == []


def test_and_if_only_her_file_is_named(home, other, moved, tmp_path):
    quiet(home, user=ANN).forget(word="Exampleton")
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [NEW, ANN])
    quiet(other, user=NEW).backup(back := tmp_path / "back.tar")
    anns(home).restore(back)
    assert TEA in texts(anns(home))
    assert files_with(home / "users", "Exampleton") == []


@pytest.mark.json_only
def test_she_is_known_by_facts_that_deer_flow_has_replaced(home, archive, other, move_back):
    shutil.rmtree(home / "users" / ANN / "agents")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    path = anns(other).path
    save(path, load(path) | {"facts": [fact("both", "Drinks tea in Exampleton")]})
    quiet(home, user=ANN).forget(word="Exampleton")
    gets_a_new_account(home)
    assert move_back().code == 3
    assert files_with(home / "users", "Exampleton") == []


def test_the_new_accounts_own_backup_is_not_filtered(cli, home, moved, move_back, tmp_path):
    moved.delete("tea")
    quiet(home, user=ANN).forget(everything=True)
    gets_a_new_account(home)
    move_back()
    anns(home).set_summary("topOfMind", "Paddles a lot.")
    quiet(home, user=THIRD).backup(own := tmp_path / "own.tar")
    anns(home).set_summary("topOfMind", "Is a teapot.")
    assert cli("restore", own, "--yes").code == 0
    assert summary(anns(home)) == "Paddles a lot."


def test_a_damaged_history_there_is_no_success(home, ann, moved, move_back):
    ann.forget("town")
    (history,) = (home / "users" / ANN / ".memory.json.memcli").glob("history*")
    history.write_bytes(b"\0" * 100)
    gets_a_new_account(home)
    refused = move_back()
    assert refused.code == 3
    assert f"memcli doctor --all-files --user {ANN}" in refused.err


@pytest.fixture
def import_back(cli, other, tmp_path):
    def run(*options, user=THIRD, agent=()):
        exported = cli("export", "--home", other, "--user", NEW, *agent)
        (file := tmp_path / "export.json").write_text(exported.out)
        return cli("import", file, "--user", user, *agent, *options)

    return run


@pytest.mark.parametrize("options", [(), ("--replace", "--yes"), ("--seed", "hers")])
@pytest.mark.parametrize("how", ["a word", "an id"])
def test_an_import_keeps_it_out_too(home, ann, moved, import_back, how, options):
    forgets_her_town(home, ann, how)
    gets_a_new_account(home)
    for _ in range(2):
        imported = import_back(*options)
        assert imported.code == 0
        assert files_with(home / "users", "Exampleton") == []
        assert TEA in texts(anns(home))
    if "--replace" in options:
        assert summary(anns(home)) == "Plans a trip."

    release_all(imported)
    import_back(*options)
    assert TOWN in texts(anns(home))


def test_and_an_agents_import(home, moved, import_back):
    quiet(home, user=ANN).forget(word="Rust")
    gets_a_new_account(home)
    import_back(agent=("--agent", "coder"))
    assert files_with(home / "users", "Writes Rust") == []


def test_after_an_erasure_of_everything_only_later_facts_are_imported(home, moved, import_back):
    quiet(home, user=ANN).forget(everything=True)
    with pytest.MonkeyPatch.context() as later:
        later.setattr("time.time", lambda: 4e9)
        moved.add(KAYAK)
    gets_a_new_account(home)
    import_back("--replace", "--yes")
    assert texts(anns(home)) == [KAYAK]
    assert files_with(home / "users", "Exampleton") == []


def test_tidying_the_old_id_keeps_nothing_out_of_the_next_import(home, moved, import_back):
    gets_a_new_account(home)
    import_back()
    quiet(home, user=ANN).forget(everything=True)
    import_back("--replace", "--yes")
    assert {TOWN, TEA} <= set(texts(anns(home)))


def test_she_is_known_by_the_ids_that_an_import_of_her_notes_has_made(cli, home, ann):
    ann.import_facts(b"Has a hive\nHas a kayak\n", format="lines")
    export = cli("export", "--user", ANN, "--match", "Has a").out.encode()
    quiet(home, user=ANN).forget(word="kayak")
    gets_a_new_account(home)
    anns(home).import_facts(export)
    assert texts(anns(home)) == ["Has a hive"]


@pytest.mark.parametrize("what", [{"word": "kayak"}, {"everything": True}])
def test_a_file_for_many_users_shows_nothing_and_memcli_says_so(home, ann, bob, notices, what):
    team = json.dumps([fact("fact_0a1b2c31", "Has a hive"), fact("fact_0a1b2c32", KAYAK)]).encode()
    ann.import_facts(team)
    quiet(home, user=ANN).forget(**what)
    gets_a_new_account(home)
    bob.import_facts(team)
    assert texts(bob) == ["Keeps bees", "Has a hive", KAYAK]
    assert ANN in told(notices, "cannot_tell")

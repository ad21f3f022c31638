"""A backup of a user's other id adds to their memory, and brings its deletes along."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from memcli import Memory
from memcli._disk.systems import birth_time
from tests.home.deployment import ANN, configure, create_agent, database, sign_up_again
from tests.operating.moves import ADDRESS, KAYAK, NEW, TEA, TOWN, anns, quiet, summary
from tests.support import FIXTURES, fact, files_with, load, save, shell, texts, tree

pytestmark = pytest.mark.both_layouts


@pytest.fixture(params=["with history", "with none"])
def signed_up(request, home, archive):
    """After a lost database, with a backup from before."""
    if request.param == "with history":
        quiet(home).sync()
    quiet(home).backup(archive)
    sign_up_again(home)
    create_agent(home, NEW, "coder")
    return anns(home)


def move_back(other, home):
    quiet(other).backup(back := other.parent / "back.tar")
    quiet(home).restore(back)


def test_what_was_learned_under_the_new_id_stays(home, archive, signed_up):
    signed_up.add(KAYAK)
    signed_up.add(TEA)
    signed_up.set_summary("topOfMind", "Paddles a lot.")
    anns(home, "coder").add("Writes Go")
    quiet(home).restore(archive)
    assert sorted(texts(signed_up)) == [KAYAK, TOWN, TEA]
    assert sorted(texts(anns(home, "coder"))) == ["Writes Go", "Writes Rust"]
    assert summary(signed_up) == "Plans a trip. Paddles a lot."
    assert not any(result.changed for result in quiet(home).restore(archive).values())


def test_a_second_restore_keeps_what_was_learned_since_the_first(home, archive, signed_up):
    quiet(home).restore(archive)
    signed_up.add(KAYAK)
    signed_up.set_summary("topOfMind", "Plans a trip. Paddles a lot.")
    assert not any(result.changed for result in quiet(home).restore(archive).values())


def test_undo_takes_back_only_what_came(home, archive, signed_up):
    signed_up.add(KAYAK)
    quiet(home, agent="__default__").restore(archive)
    signed_up.undo()
    assert (texts(signed_up), summary(signed_up)) == ([KAYAK], "")


def test_an_erasure_under_the_new_id_keeps_the_old_facts_out_and_spares_later_ones(
    home, archive, signed_up
):
    quiet(home, user=ADDRESS).forget(everything=True)
    signed_up.add(KAYAK)
    quiet(home).restore(archive)
    assert texts(signed_up) == [KAYAK] and files_with(home / "users" / NEW, TOWN) == []


def test_the_old_ids_forgets_and_holds_reach_what_was_learned_again(home, ann, archive):
    ann.forget("town")
    ann.delete("tea")
    quiet(home).backup(archive)
    sign_up_again(home)
    for text in (TOWN, TEA, KAYAK):
        anns(home).add(text)
    anns(home).set_summary("topOfMind", f"{TOWN}. {TEA}. Paddles a lot.")
    quiet(home).restore(archive)
    assert (texts(anns(home)), summary(anns(home))) == ([KAYAK], "Plans a trip. Paddles a lot.")
    assert files_with(home / "users", TOWN) == []


@pytest.mark.parametrize("there", ["she is new", "she has chatted"])
@pytest.mark.parametrize("how", ["delete", "delete and prune", "clear", "past memcli"])
def test_a_move_back_brings_its_deletes(home, ann, archive, other, there, how):
    if there == "she has chatted":
        anns(other).add(KAYAK)
    quiet(other).restore(archive)
    ann.add("Rows")
    moved = anns(other)
    moved.set_summary("topOfMind", "Stays at home.")
    if how == "past memcli":
        if "facts" not in load(moved.path):
            for file in files_with(other / "users" / NEW / "agents", TOWN):
                os.remove(file)
        else:
            value = load(moved.path)
            save(moved.path, value | {"facts": [f for f in value["facts"] if f["id"] != "town"]})
    elif how == "clear":
        moved.clear()
    else:
        moved.delete("town", hold=0)
    if how == "delete and prune":
        quiet(other).prune("0s")
    assert TOWN not in texts(moved)
    move_back(other, home)
    assert sorted(texts(ann)) == sorted([*texts(moved), "Rows"])
    assert summary(ann) == summary(moved)


@pytest.mark.parametrize("history", ["is whole", "is pruned", "is missing"])
def test_the_real_move_after_a_trial_keeps_what_is_the_new_servers_own(
    home, ann, archive, other, history
):
    def move():
        if history == "is pruned":
            quiet(home).prune("0s")
        elif history == "is missing":
            for folder in list(home.rglob(".memory.json.memcli")):
                shutil.rmtree(folder)
        quiet(home).backup(archive)
        quiet(other).restore(archive)

    (there := anns(other)).set_summary("topOfMind", "Plays chess.")
    there.add(KAYAK)
    move()
    ann.set_summary("topOfMind", "Stays at home.")
    ann.delete("town", hold=0)
    move()
    assert (set(texts(there)), summary(there)) == ({TEA, KAYAK}, "Stays at home. Plays chess.")


def test_a_prune_of_the_new_id_does_not_make_its_sentences_the_backups(home, archive, signed_up):
    signed_up.set_summary("topOfMind", "Plays chess.")
    quiet(home).restore(archive)
    signed_up.prune("0s")
    quiet(home).restore(archive)
    assert summary(signed_up) == "Plans a trip. Plays chess."


def test_nor_does_a_prune_of_the_history_that_a_trial_has_brought(home, ann, archive, other):
    quiet(other).restore(archive)
    anns(other).set_summary("topOfMind", "Plans a trip. Plays chess.")
    ann.set_summary("topOfMind", "Stays at home.")
    quiet(home).prune("0s")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    assert summary(anns(other)) == "Stays at home. Plays chess."


def test_a_move_back_keeps_a_sentence_that_was_written_here_since(home, ann, archive, other):
    quiet(other).restore(archive)
    ann.set_summary("topOfMind", "Plans a trip. Plays chess.")
    anns(other).set_summary("topOfMind", "Stays at home.")
    move_back(other, home)
    assert summary(ann) == "Stays at home. Plays chess."


@pytest.mark.parametrize("how", ["delete", "forget everything"])
def test_an_agents_delete_reaches_the_summaries_that_it_reads(home, coder, archive, other, how):
    quiet(other).restore(archive)
    coder.set_summary("topOfMind", "Writes Rust. Plays chess.")
    if how == "delete":
        anns(other, "coder").delete("rust", hold=0)
    else:
        quiet(other, user=ADDRESS, agent="coder").forget(everything=True)
    quiet(other).backup(back := other / "back.tar")
    quiet(home, user=ADDRESS, agent="coder").restore(back)
    assert texts(coder) == [] and "Rust" not in summary(coder)
    assert "chess" in summary(coder) or how != "delete"


@pytest.mark.parametrize("then", ["nothing", "a prune"])
def test_corrections_and_pins_under_the_new_id_outlast_a_restore(home, archive, signed_up, then):
    signed_up.add(TEA, pinned=True)
    quiet(home).restore(archive)
    signed_up.update("town", content="Lives in Bergen")
    signed_up.set_summary("topOfMind", "Is planning a long trip.")
    if then == "a prune":
        signed_up.prune("0s")
    assert not any(result.changed for result in quiet(home).restore(archive).values())
    assert [it.content for it in signed_up.facts(pinned=True)] == [TEA]


def test_the_other_servers_corrections_and_unpins_come_along(home, ann, archive, other):
    ann.update("tea", pinned=True)
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    anns(other).update("tea", pinned=False)
    anns(other).update("town", content="Lives in Bergen")
    move_back(other, home)
    assert set(texts(ann)) == {"Lives in Bergen", TEA} and not ann.facts(pinned=True)


@pytest.mark.parametrize("there", ["has another id", "has the same id"])
def test_an_erasure_of_everything_that_comes_back_takes_the_summaries_too(
    home, ann, archive, other, there
):
    if there == "has the same id":
        shutil.rmtree(other)
    ann.set_summary("topOfMind", "Is often ill.")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    quiet(other).forget(everything=True)
    quiet(other, user=NEW if there == "has another id" else ANN).backup(back := other / "back.tar")
    quiet(home, user=ADDRESS).restore(back)
    for erased in (TOWN, "Plans a trip", "often ill"):
        assert files_with(home / "users" / ANN, erased) == []


def test_an_erasure_takes_no_summary_that_its_server_never_had(home, ann, other):
    anns(other).set_summary("topOfMind", "Plays chess.")
    anns(other).add(KAYAK)
    quiet(other).backup(back := other / "back.tar")
    quiet(home, user=ADDRESS).restore(back)
    quiet(other).forget(everything=True)
    quiet(other).backup(back)
    quiet(home, user=ADDRESS).restore(back)
    assert set(texts(ann)) == {TOWN, TEA} and "Plans a trip." in summary(ann)
    assert "chess" not in summary(ann)


def test_tidying_the_old_server_erases_nothing_on_the_new_unless_she_is_named(
    cli, home, archive, other
):
    quiet(other).restore(archive)
    quiet(home, user=ANN).forget(everything=True)
    quiet(home).backup(archive)
    before = tree(other / "users" / NEW)
    everyone = cli("restore", archive, "--home", other, "--yes")
    assert everyone.code == 2 and tree(other / "users" / NEW) == before
    assert cli("restore", archive, "--home", other, "--yes", "--user", ADDRESS).code == 0
    assert files_with(other / "users", TOWN) == []


@pytest.mark.parametrize("agent", [None, "coder"])
@pytest.mark.parametrize("then", ["nothing", "the agent is made again"])
def test_after_an_erasure_here_only_later_facts_move_back(home, archive, other, agent, then):
    quiet(other).restore(archive)
    anns(other, agent).add(KAYAK)
    quiet(home, user=ANN).forget(everything=True)
    if then != "nothing":
        shutil.rmtree(home / "users" / ANN / "agents/coder")
        quiet(home).sync()
        create_agent(home, ANN, "coder")
    anns(other, agent).add("Rows")
    move_back(other, home)
    assert texts(anns(home, agent)) == ["Rows"]
    for erased in (TOWN, KAYAK, "Writes Rust", "Plans a trip"):
        assert files_with(home / "users" / ANN, erased) == []


def test_a_date_in_the_future_gets_no_fact_past_an_erasure(home, ann, archive):
    ann.import_facts(b'[{"content": "Rows", "createdAt": "2099-01-01T00:00:00Z"}]')
    assert [it["createdAt"][:4] for it in ann.facts() if it["content"] == "Rows"] == ["2099"]
    quiet(home).backup(archive)
    ann.clear()
    quiet(home).prune("0s")
    quiet(home, user=ANN).forget(everything=True)
    quiet(home).restore(archive)
    assert texts(ann) == []


@pytest.fixture(params=["has not chatted", "has chatted", "is in no backup"])
def address_taken(request, home, archive):
    """Ann's account was deleted, and not erased. Somebody has signed up with her address."""
    quiet(home).backup(archive)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
        if request.param != "is in no backup":
            quiet(home).backup(archive)
        accounts.execute("INSERT INTO users VALUES (?, ?, '')", [NEW, ADDRESS])
    if request.param == "has chatted":
        anns(home).add(KAYAK)
    if request.param != "is in no backup":
        quiet(home).backup(archive)


@pytest.mark.usefixtures("address_taken")
def test_a_deleted_accounts_memory_goes_to_its_address_only_if_its_id_is_named(cli, home, archive):
    cli("restore", archive, "--user", ADDRESS, "--yes")
    everyone = cli("restore", archive, "--yes")
    assert everyone.code == 0 and files_with(home / "users" / NEW, TOWN) == []
    assert TOWN not in cli("trace", TOWN, "--user", ADDRESS).out
    assert not (home / ".memcli-former-ids").exists()

    create_agent(home, NEW, "coder")
    (advised,) = re.findall("If that is the same person, run `([^`]*)`", everyone.err)
    shell(f"{advised} --yes")
    assert TOWN in texts(anns(home))
    assert f"users/{ANN}/" in cli("trace", TOWN, "--user", ADDRESS).out


@pytest.mark.usefixtures("address_taken")
def test_nor_does_it_get_its_folder_back(cli, home, archive):
    shutil.rmtree(home / "users" / ANN)
    assert f"--user {ANN}" in cli("restore", archive, "--yes").err
    assert files_with(home / "users", TOWN) == []


@pytest.mark.parametrize("is_refreshed", [False, True])
def test_a_backup_of_one_user_cannot_show_that_the_database_was_lost(
    cli, home, archive, is_refreshed
):
    quiet(home, user=ANN).backup(archive)
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [NEW, ANN])
    if is_refreshed:
        quiet(home, user=ANN).backup(archive)
    assert f"--user {ANN}" in cli("restore", archive, "--yes").err
    assert files_with(home / "users" / NEW, TOWN) == []


def test_the_advice_for_a_user_with_no_account_restores_nobody_else(cli, home, bob, archive):
    quiet(home).backup(archive)
    shutil.rmtree(home / "users" / ANN)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
        (advised,) = re.findall("`(memcli restore [^`]*)`", cli("restore", archive, "--yes").err)
        accounts.execute("INSERT INTO users VALUES (?, ?, '')", [NEW, ADDRESS])
    bob.add(KAYAK)
    create_agent(home, NEW, "coder")
    shell(f"{advised} --yes")
    assert TOWN in texts(anns(home)) and KAYAK in texts(bob)


def test_a_former_id_that_is_erased_is_not_offered_again(cli, home, archive, signed_up):
    quiet(home).restore(archive)
    quiet(home).backup(archive)
    assert f"--user {ANN}" in cli("restore", archive, "--user", NEW, "--yes").err
    quiet(home, user=ANN).forget(everything=True)
    assert f"--user {ANN}" not in cli("restore", archive, "--user", NEW, "--yes").err


def gives_her_address_to(server, successor):
    with closing(sqlite3.connect(server / "data/deerflow.db")) as accounts, accounts:
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [successor, NEW])


@pytest.mark.parametrize("where", ["on another server", "at home", "at home, in a later backup"])
def test_nor_does_the_next_owner_of_a_moved_users_address_get_it(cli, home, archive, other, where):
    server = other
    if where != "on another server":
        sign_up_again(server := home)
    quiet(server).restore(archive)
    if where == "at home, in a later backup":
        quiet(home).backup(archive)
    gives_her_address_to(server, "stranger")
    for _ in range(2):
        cli("restore", archive, "--home", server, "--yes")
    assert files_with(server / "users/stranger", TOWN) == []
    assert cli("trace", TOWN, "--user", ADDRESS, "--home", server).out == ""


def test_if_she_is_back_herself_what_was_erased_after_the_move_stays_out(cli, archive, other):
    quiet(other).restore(archive)
    quiet(other, user=NEW).forget(word="Exampleton")
    gives_her_address_to(other, "third")
    create_agent(other, "third", "coder")
    restoring = ("restore", archive, "--home", other, "--user", ANN, "--yes")
    refused = cli(*restoring)
    assert refused.code == 3 and files_with(other / "users", TOWN) == []
    shell(*re.findall("`(memcli release [^`]*)`", refused.err))
    assert cli(*restoring).code == 0 and TOWN in texts(anns(other))


def test_a_moved_user_who_has_changed_her_address_is_not_mistaken(cli, archive, other):
    quiet(other).restore(archive)
    with closing(sqlite3.connect(other / "data/deerflow.db")) as accounts, accounts:
        accounts.execute("UPDATE users SET email = 'anne@example.com' WHERE id = ?", [NEW])
        accounts.execute("INSERT INTO users VALUES ('stranger', ?, '')", [ADDRESS])
    everyone = cli("restore", archive, "--home", other, "--yes")
    assert everyone.code == 3 and "--user anne@example.com" in everyone.err
    assert files_with(other / "users/stranger", TOWN) == []
    assert cli("restore", archive, "--home", other, "--user", "anne@example.com", "--yes").code == 0


@pytest.mark.parametrize("who", [(), ("--user", ADDRESS)])
def test_a_backup_of_both_ids_rolls_the_new_one_back_only_if_it_is_named(
    cli, home, archive, signed_up, who
):
    signed_up.add(KAYAK)
    quiet(home).backup(archive)
    signed_up.add("Rows")
    refused = cli("restore", archive, *who, "--yes")
    assert refused.code == 3 and set(texts(signed_up)) == {KAYAK, "Rows"}

    (advised,) = re.findall("database was lost, run `([^`]*)`", refused.err)
    shell(f"{advised} --yes")
    quiet(home, user=ANN).forget(everything=True)
    assert cli("restore", archive, *who, "--yes").code == 3
    assert set(texts(signed_up)) == {KAYAK, "Rows", TOWN, TEA}

    assert cli("restore", archive, "--user", NEW, "--yes").code == 0
    assert texts(signed_up) == [KAYAK]


@pytest.mark.parametrize("agent", [None, "coder"])
def test_an_old_id_is_to_be_erased_only_once_all_of_it_has_come(
    cli, home, archive, signed_up, agent
):
    Memory.locate(ANN, agent, home).add(KAYAK)
    restoring = ("restore", archive, "--user", ADDRESS, "--yes")
    assert "forget --everything" not in cli(*restoring).err
    quiet(home).backup(archive)
    assert "forget --everything" in cli("restore", archive, "--user", ANN, "--yes").err
    assert KAYAK in texts(anns(home, agent))


@pytest.mark.parametrize("lacking", ["an account", "an agent"])
def test_a_move_that_leaves_something_behind_is_no_success(cli, archive, other, lacking):
    if lacking == "an agent":
        shutil.rmtree(other / "users" / NEW / "agents")
    else:
        with closing(database(other)) as accounts:
            accounts.execute("DELETE FROM users WHERE id != ?", [NEW])
    assert cli("restore", archive, "--home", other, "--yes").code == 3
    assert TOWN in texts(anns(other))


@pytest.mark.parametrize("here", ["has the fact", "has deleted it", "has corrected it"])
def test_a_forget_that_comes_reaches_this_servers_own_wording(cli, home, ann, archive, other, here):
    quiet(other).restore(archive)
    anns(other).set_summary("topOfMind", "She is living in Exampleton. She plays chess.")
    if here == "has deleted it":
        anns(other).delete("town")
    elif here == "has corrected it":
        anns(other).update("town", content="Lives in Bergen")
    quiet(home, user=ANN).forget("town")
    quiet(home).backup(archive)
    assert cli("restore", archive, "--home", other, "--yes").code == 0
    assert files_with(other / "users", "Exampleton") == files_with(other / "users", "Bergen") == []
    assert "She plays chess." in summary(anns(other))


def test_a_forget_that_comes_and_leaves_a_sentence_is_no_success(cli, home, archive, other):
    quiet(other).restore(archive)
    anns(other).set_summary("topOfMind", "She loves the Exampleton harbour where she lives.")
    quiet(home, user=ANN).forget("town")
    quiet(home).backup(archive)
    ran = cli("restore", archive, "--home", other, "--yes")
    assert ran.code == 1
    assert "Exampleton harbour" in ran.err


@pytest.mark.parametrize("lacking", ["her account", "her agent", "her id"])
def test_a_move_to_a_copy_of_the_accounts_fails_each_time(cli, home, archive, tmp_path, lacking):
    new = tmp_path / "new"
    with closing(database(new)) as accounts:
        if lacking == "her account":
            accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
        elif lacking == "her id":
            accounts.execute("UPDATE users SET id = ? WHERE id = ?", [NEW, ANN])
    quiet(home).backup(archive)
    for _ in range(2):
        assert cli("restore", archive, "--home", new, "--yes").code == 3


def test_nor_if_another_program_has_written_to_it_and_left_no_date(cli, home, archive, signed_up):
    path = home / f"users/{ANN}/memory.json"
    document = load(path)
    document["user"]["topOfMind"]["summary"] += " Is allergic to nuts."
    save(path, document)
    restored = cli("restore", archive, "--user", ADDRESS, "--yes").err
    assert "has 1 summary sentence that the new one lacks" in restored
    assert "forget --everything" not in restored + cli("doctor", "--user", ANN).out
    (advised,) = re.findall("`(memcli trace [^`]*)`", restored)
    shell(f"{advised} | grep nuts")


def test_a_forget_of_one_text_advises_no_more_for_the_old_id(cli, home, archive, signed_up):
    quiet(home).restore(archive)
    forgetting = ("forget", "--word", "Exampleton", "--yes", "--user")
    by_address = cli(*forgetting, ADDRESS)
    assert by_address.code == 1
    assert "--everything" not in by_address.err
    assert cli(*forgetting, ANN).code == cli(*forgetting, ADDRESS).code == 0


@pytest.mark.parametrize("her_id", [NEW, ANN])
def test_a_move_onto_an_erased_trial_is_no_success(cli, home, archive, other, her_id):
    gives_her_address_to(other, her_id)
    create_agent(other, her_id, "coder")
    moving = ("restore", archive, "--home", other, "--user", ADDRESS, "--yes")
    assert cli(*moving).code == 0
    quiet(other, user=her_id).forget(everything=True)
    quiet(home).backup(archive)
    barred = cli(*moving)
    assert barred.code == 3
    assert texts(anns(other)) == []

    for release in re.findall("`(memcli release [^`]*)`", barred.err):
        shell(release)
    assert cli(*moving).code == 0
    assert set(texts(anns(other))) == {TOWN, TEA}


@pytest.mark.parametrize("there", ["has her facts", "has only newer ones", "has an empty agent"])
def test_tidying_erases_nothing_where_she_has_kept_her_id(cli, home, archive, tmp_path, there):
    quiet(home).backup(archive)
    quiet(server := tmp_path / "new").restore(archive)
    moved = Memory.locate(ANN, None, server, on_warning=lambda _: None)
    if there == "has only newer ones":
        moved.clear()
    elif there == "has an empty agent":
        Memory.locate(ANN, "coder", server, on_warning=lambda _: None).clear()
    moved.add(KAYAK)
    before = tree(server / "users" / ANN)
    quiet(home, user=ANN).forget(everything=True)
    quiet(home).backup(archive)
    for _ in range(2):
        assert cli("restore", archive, "--home", server, "--yes").code == 2
        assert tree(server / "users" / ANN) == before
    assert cli("restore", archive, "--home", server, "--user", ANN, "--yes").code == 0
    assert files_with(server / "users" / ANN, TOWN) == []


def test_to_skip_an_erased_agent_is_no_failure(cli, home, archive, other):
    quiet(home, user=ANN, agent="coder").forget(everything=True)
    quiet(home).backup(archive)
    shutil.rmtree(other / "users" / NEW / "agents")
    assert cli("restore", archive, "--home", other, "--yes").code == 0


def test_a_memorys_own_backup_from_before_its_erasure_is_no_failure(cli, home, archive):
    quiet(home).backup(archive)
    quiet(home, user=ANN).forget(everything=True)
    assert cli("restore", archive, "--yes").code == 0


def test_an_account_gets_only_one_ids_memory_by_its_address(cli, home, archive, tmp_path):
    quiet(home).backup(earlier := tmp_path / "earlier.tar")
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = 'successor' WHERE id = ?", [ANN])
        anns(home).add(KAYAK)
        quiet(home).backup(archive)
        accounts.execute("UPDATE users SET id = 'new-' || id")
    quiet(home).restore(archive)
    assert texts(anns(home)) == [KAYAK]
    assert "Somebody else may have it now" in cli("restore", earlier, "--yes").err
    assert texts(anns(home)) == [KAYAK]


def test_a_move_that_drops_an_agents_summary_is_no_success(
    cli, layout, home, coder, archive, other
):
    coder.set_summary("workContext", "She writes compilers.")
    quiet(home).backup(archive)
    shutil.copytree(FIXTURES / "home-2.1/.retrieval", other / ".retrieval", dirs_exist_ok=True)
    anns(other).add(KAYAK)
    moving = ("restore", archive, "--home", other, "--yes")
    assert cli(*moving).code == (3 if layout == "json" else 0)
    assert bool(files_with(other / "users", "compilers")) == (layout != "json")
    anns(other).set_summary("topOfMind", "Plans a trip. She writes compilers.")
    assert cli(*moving).code == 0


@pytest.mark.parametrize("here", ["has forgotten the word too", "has not"])
def test_a_forget_by_a_word_spares_a_correction_without_it(home, archive, other, here):
    quiet(other).restore(archive)
    anns(other).update("town", content="Lives in Bergen")
    anns(other).set_summary("topOfMind", "She lives in Bergen.")
    if here == "has forgotten the word too":
        quiet(other, user=NEW).forget(word="Exampleton")
    quiet(home, user=ANN).forget(word="Exampleton")
    quiet(home).backup(archive)
    for _ in range(2):
        quiet(other).restore(archive)
        assert set(texts(anns(other))) == {"Lives in Bergen", TEA}
    assert "She lives in Bergen." in summary(anns(other))
    assert files_with(other / "users", "Exampleton") == []

    anns(other).update("town", content="Lives in Oslo")
    anns(other).undo()
    quiet(other).sync()
    assert anns(other).get("town").content == "Lives in Bergen"


def test_and_such_a_correction_moves_back(home, ann, archive, other):
    quiet(other).restore(archive)
    anns(other).update("town", content="Lives in Bergen")
    quiet(home, user=ANN).forget(word="Exampleton")
    for _ in range(2):
        move_back(other, home)
        assert sorted(texts(ann)) == ["Lives in Bergen", TEA]
        quiet(home).backup(archive)
        quiet(other).restore(archive)
        assert sorted(texts(anns(other))) == ["Lives in Bergen", TEA]
    assert (
        files_with(home / "users", "Exampleton") == files_with(other / "users", "Exampleton") == []
    )


def test_a_twin_that_expires_does_not_shorten_a_lasting_fact(home, ann, archive, other):
    ann.add(KAYAK, expires="1d")
    quiet(home).backup(archive)
    anns(other).add(KAYAK)
    quiet(other).restore(archive)
    (kayak,) = (fact for fact in anns(other).facts() if fact.content == KAYAK)
    assert "expiresAt" not in kayak


@pytest.mark.parametrize("variable", ["DEER_FLOW_PROJECT_ROOT", "DEER_FLOW_CONFIG_PATH"])
@pytest.mark.parametrize("there", ["has a config", "has only its database"])
def test_the_old_servers_variables_do_not_count_for_the_new(
    cli, home, archive, other, tmp_path, monkeypatch, variable, there
):
    (project := tmp_path / "project").mkdir()
    config = (home / "config.yaml").rename(project / "config.yaml")
    if there == "has a config":
        configure(other)
    with monkeypatch.context() as old_server:
        old_server.setenv(variable, str(project if "ROOT" in variable else config))
        assert cli("restore", archive, "--home", other, "--user", ADDRESS, "--yes").code == 0
        assert cli("trace", "Zembla", "--user", ADDRESS).code == 0
    assert set(texts(anns(other))) == {TOWN, TEA}
    assert not (other / "users" / ANN).exists()


def test_nor_for_a_home_whose_database_is_elsewhere(
    cli, home, archive, other, tmp_path, monkeypatch
):
    (project := tmp_path / "project").mkdir()
    (home / "config.yaml").rename(project / "config.yaml")
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(project))
    shutil.rmtree(other / "data")
    (other / "users" / NEW / "threads/t1").mkdir(parents=True)
    refused = cli("restore", archive, "--home", other, "--user", ADDRESS, "--yes")
    assert refused.code == 3
    assert not (other / "users" / ANN).exists()
    assert cli("trace", "Zembla", "--home", other, "--user", NEW).code == 6

    refused = cli("restore", archive, "--home", other, "--yes")
    assert "DEER_FLOW_HOME" in refused.err
    assert "Create one" not in refused.err
    by_id = cli("restore", archive, "--home", other, "--user", ANN, "--yes")
    assert "finds no account" in by_id.err


def test_nor_does_a_database_that_has_none_of_the_homes_users(
    cli, home, other, tmp_path, monkeypatch
):
    (project := tmp_path / "project").mkdir()
    (home / "config.yaml").rename(project / "config.yaml")
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(project))
    monkeypatch.delenv("DEER_FLOW_HOME")
    shutil.rmtree(other / "data")
    stranger = "3c0ffee3-0000-4000-8000-000000000003"
    (other / "users" / stranger / "threads/t1").mkdir(parents=True)
    assert cli("trace", "Zembla", "--home", other, "--user", stranger).code == 6
    assert cli("trace", "Zembla", "--home", home, "--user", ADDRESS).code == 0


def test_if_two_databases_give_her_two_ids_she_has_to_be_named(
    cli, home, archive, other, monkeypatch
):
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(home / "config.yaml"))
    monkeypatch.setenv("DEER_FLOW_HOME", str(other))
    refused = cli("restore", archive, "--yes")
    assert refused.code == 3
    assert not (other / "users" / ANN).exists()
    create_agent(other, ANN, "coder")
    shell(re.findall("`(memcli restore [^`]*)`", refused.err)[0] + " --yes")
    assert TOWN in texts(Memory.locate(ANN, home=other))


@pytest.mark.json_only
@pytest.mark.parametrize("root", ["old", "new"])
def test_nor_does_a_move_between_two_such_folders_keep_the_old_id(
    cli, home, archive, tmp_path, monkeypatch, root
):
    quiet(home).backup(archive)
    for server in (tmp_path / "old", tmp_path / "new"):
        shutil.copytree(FIXTURES / "home-2.1/.retrieval", server / "store/.retrieval")
        (server / "store/users").mkdir()
        database(server / ".deer-flow").close()
        (server / "config.yaml").write_text(f"memory: {{storage_path: {server / 'store'}}}")
    sign_up_again(tmp_path / "new/.deer-flow")
    monkeypatch.setenv("DEER_FLOW_HOME", str(tmp_path / "old/.deer-flow"))
    monkeypatch.setenv("DEER_FLOW_PROJECT_ROOT", str(tmp_path / root))
    ran = cli("restore", archive, "--home", tmp_path / "new/store", "--yes")
    assert not (tmp_path / "new/store/users" / ANN).exists()
    assert "old/store" not in ran.err


def test_nor_does_the_old_homes_database_alone_say_who_is_here(
    cli, home, archive, other, monkeypatch
):
    shutil.rmtree(other / "data")
    (other / ".jwt_secret").touch()
    create_agent(other, ANN, "coder")
    monkeypatch.setenv("DEER_FLOW_CONFIG_PATH", str(home / "config.yaml"))
    monkeypatch.setenv("DEER_FLOW_HOME", str(other))
    assert cli("restore", archive, "--yes").code == 3
    assert files_with(other / "users", TOWN) == []

    (other / "data").symlink_to(home / "data")
    assert cli("restore", archive, "--yes").code == 0
    assert TOWN in texts(anns(other))


def test_a_folder_that_storage_path_names_is_no_new_home(cli, home, archive, tmp_path):
    quiet(home).backup(archive)
    shutil.copytree(FIXTURES / "home-2.1/.retrieval", tmp_path / "moved/.retrieval")
    assert cli("restore", archive, "--home", tmp_path / "moved", "--yes").code == 3
    assert not (tmp_path / "moved/users").exists()


def test_a_move_under_the_same_id_adds_to_a_memory_of_its_own(home, ann, archive, other):
    gives_her_address_to(other, ANN)
    anns(other).add(KAYAK, pinned=True)
    anns(other).set_summary("topOfMind", "Paddles a lot.")
    quiet(other).restore(archive)
    anns(other).add("Rows")
    quiet(other).backup(own := other.parent / "own.tar")
    ann.delete("town")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    assert set(texts(anns(other))) == {TEA, KAYAK, "Rows"}
    assert "Paddles a lot." in summary(anns(other))

    anns(other).add("Is a teapot")
    quiet(other).restore(own)
    assert set(texts(anns(other))) == {TOWN, TEA, KAYAK, "Rows"}


@pytest.mark.parametrize("here", ["has a history", "has none"])
def test_so_does_a_backup_with_no_history(home, archive, tmp_path, here):
    quiet(home).backup(archive)
    shutil.copytree(home, server := tmp_path / "new")
    path = server / "users" / ANN / "memory.json"
    anns(server).clear()
    anns(server).add(KAYAK)
    shutil.rmtree(path.with_name(".memory.json.memcli"))
    if here == "has a history":
        anns(server).sync()
    quiet(server).restore(archive)
    assert set(texts(anns(server))) == {TOWN, TEA, KAYAK}
    anns(server).add("Rows")
    quiet(server).restore(archive)
    assert set(texts(anns(server))) == {TOWN, TEA, KAYAK, "Rows"}


@pytest.mark.parametrize("there", ["holds a text", "holds none"])
def test_so_does_a_move_back_if_the_first_move_had_no_history(home, ann, archive, tmp_path, there):
    quiet(home).backup(archive)
    quiet(server := tmp_path / "new").restore(archive)
    moved = Memory.locate(ANN, None, server, on_warning=lambda _: None)
    moved.delete("tea", hold="1h" if there == "holds a text" else 0)
    ann.add(KAYAK)
    for _ in range(2):
        move_back(server, home)
        assert set(texts(ann)) == {TOWN, KAYAK}


@pytest.mark.parametrize("there", ["has a history", "has none"])
def test_and_a_copy_from_before_history_keeps_its_own(home, ann, archive, tmp_path, there):
    shutil.copytree(home, server := tmp_path / "copy")
    anns(server).add(KAYAK)
    ann.add("Rows")
    if there == "has none":
        shutil.rmtree(home / "users" / ANN / ".memory.json.memcli")
    with pytest.MonkeyPatch.context() as later:
        later.setattr("time.time", lambda: 4e9)
        quiet(home).backup(archive)
    quiet(server).restore(archive)
    assert set(texts(anns(server))) == {TOWN, TEA, KAYAK, "Rows"}


@pytest.mark.parametrize("then", ["nothing", "a prune"])
def test_but_the_memorys_own_takes_it_back(home, ann, archive, then):
    quiet(home).backup(archive)
    save(ann.path, load(ann.path) | {"lastUpdated": "2026-06-01T00:00:00Z"})
    for _ in range(2):
        ann.clear()
        ann.add(KAYAK)
        if then == "a prune":
            quiet(home).prune("0s")
        quiet(home).restore(archive)
        assert set(texts(ann)) == {TOWN, TEA}


def require_birth_times(home):
    if not birth_time(str(home)):
        pytest.skip("this filesystem does not say when a folder was made")


def test_a_copy_that_has_no_history_is_another_memory_from_the_start(home, archive, tmp_path):
    require_birth_times(home)
    shutil.copytree(home, server := tmp_path / "copy")
    quiet(home).backup(archive)
    anns(server).add(KAYAK)
    quiet(server).restore(archive)
    assert set(texts(anns(server))) == {TOWN, TEA, KAYAK}


def test_with_no_birth_times_the_facts_show_a_memorys_own_backup(home, ann, archive, monkeypatch):
    monkeypatch.setattr("memcli._disk.systems.birth_time", lambda path: None)
    quiet(home).backup(archive)
    save(ann.path, load(ann.path) | {"lastUpdated": "2026-06-01T00:00:00Z"})
    ann.add(KAYAK)
    quiet(home).restore(archive)
    assert set(texts(ann)) == {TOWN, TEA}


def has_a_model_replace_all(memory):
    """As deer-flow writes without the adapter, so that memcli has seen nothing of it."""
    teapot = fact("teapot", "Is a teapot", createdAt="2099-01-01T00:00:00Z")
    save(memory.path, load(memory.path) | {"facts": [teapot], "lastUpdated": teapot["createdAt"]})


@pytest.mark.parametrize("agent", [None, "coder"])
def test_so_it_does_if_a_model_has_replaced_all_facts(home, archive, tmp_path, agent):
    require_birth_times(home)
    before = texts(anns(home, agent))
    quiet(home).backup(archive)
    has_a_model_replace_all(anns(home, agent))
    home = home.rename(tmp_path / "renamed")
    quiet(home).restore(archive)
    assert set(texts(anns(home, agent))) == set(before)


@pytest.mark.parametrize("how", ["another server's", "with no birth times"])
def test_but_the_same_path_does_not_make_it_the_same_memory(
    home, ann, archive, tmp_path, monkeypatch, how
):
    if how == "with no birth times":
        monkeypatch.setattr("memcli._disk.systems.birth_time", lambda path: None)
    quiet(home).backup(archive)
    shutil.copytree(home.rename(tmp_path / "first"), home)
    has_a_model_replace_all(ann)
    quiet(home).restore(archive)
    assert set(texts(ann)) == {TOWN, TEA, "Is a teapot"}


def test_even_if_it_had_no_facts(home, ann, archive):
    ann.clear()
    shutil.rmtree(home / "users" / ANN / ".memory.json.memcli")
    quiet(home).backup(archive)
    ann.add(KAYAK)
    quiet(home).restore(archive)
    assert texts(ann) == []


@pytest.mark.parametrize("agent", [None, "coder"])
def test_the_very_backup_that_filled_a_home_adds_until_a_clear(cli, home, archive, tmp_path, agent):
    quiet(home).sync()
    quiet(home).backup(archive)
    quiet(server := tmp_path / "new").restore(archive)
    moved = Memory.locate(ANN, agent, server, on_warning=lambda _: None)
    before = texts(moved)
    moved.add(KAYAK)
    again = cli("restore", archive, "--home", server, "--yes")
    assert set(texts(moved)) == {*before, KAYAK}

    (advised,) = re.findall("`(memcli clear[^`]*)`", again.err)
    shell(f"{advised} --yes")
    quiet(server).restore(archive)
    assert set(texts(moved)) == set(before)
    assert summary(moved) == "Plans a trip."


def test_a_second_stage_and_a_move_back_add_too(home, ann, archive, tmp_path):
    quiet(home).sync()
    quiet(home).backup(archive)
    quiet(server := tmp_path / "new").restore(archive)
    moved = Memory.locate(ANN, None, server, on_warning=lambda _: None)
    quiet(server).backup(own := tmp_path / "own.tar")
    moved.add(KAYAK)
    quiet(server).restore(archive)
    assert set(texts(moved)) == {TOWN, TEA, KAYAK}

    ann.add("Rows")
    move_back(server, home)
    assert set(texts(ann)) == {TOWN, TEA, KAYAK, "Rows"}

    quiet(server).restore(own)
    assert set(texts(moved)) == {TOWN, TEA}


def test_a_former_id_brings_no_text_back_to_a_server_that_erased_it(cli, home, archive, other):
    sign_up_again(home)
    quiet(home).restore(archive)
    quiet(home).backup(archive)
    quiet(other, user=NEW).restore(archive)
    quiet(other, user=NEW).forget(word="Exampleton")
    assert cli("restore", archive, "--home", other, "--yes").code == 3
    assert files_with(other / "users", "Exampleton") == []


@pytest.mark.parametrize("who", [(), ("--user", ADDRESS)])
def test_a_move_without_the_lost_ids_memory_is_no_success(cli, home, archive, other, who):
    sign_up_again(home)
    anns(home).add(KAYAK)
    quiet(home).backup(archive)
    moved = cli("restore", archive, "--home", other, *who, "--yes")
    assert moved.code == 3
    assert texts(anns(other)) == [KAYAK]
    shell(re.findall(f"`(memcli restore [^`]*{ANN} --home[^`]*)`", moved.err)[0] + " --yes")
    assert set(texts(anns(other))) == {KAYAK, TOWN, TEA}


def test_after_a_disk_loss_an_earlier_backup_still_goes_back(home, ann, archive, tmp_path):
    quiet(home).sync()
    quiet(home).backup(earlier := tmp_path / "earlier.tar")
    ann.add("Is a teapot")
    quiet(home).backup(archive)
    shutil.rmtree(home / "users" / ANN)
    create_agent(home, ANN, "coder")
    quiet(home).restore(archive)
    quiet(home).restore(earlier)
    assert set(texts(ann)) == {TOWN, TEA}


def test_a_copy_of_the_home_keeps_its_own_facts_when_it_catches_up(home, ann, archive, tmp_path):
    quiet(home).sync()
    shutil.copytree(home, server := tmp_path / "copy")
    anns(server).add(KAYAK)
    ann.add("Rows")
    quiet(home).backup(archive)
    quiet(server).restore(archive)
    assert set(texts(anns(server))) == {TOWN, TEA, KAYAK, "Rows"}


def test_a_restore_that_was_undone_brings_its_correction_again(home, ann, archive, other):
    quiet(other).restore(archive)
    ann.update("town", content="Lives in Bergen")
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    anns(other).undo()
    quiet(other).restore(archive)
    assert anns(other).get("town").content == "Lives in Bergen"


def test_a_bare_undo_does_not_reach_past_a_move(cli, home, ann, archive, other):
    ann.add(KAYAK)
    added = ann.status()["revision"]
    quiet(home).backup(archive)
    quiet(other).restore(archive)
    there = ("--home", other, "--user", ADDRESS)
    assert cli("undo", *there).code == 2
    assert KAYAK in texts(anns(other))
    assert cli("undo", added, *there).code == 0
    assert KAYAK not in texts(anns(other))

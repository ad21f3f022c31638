"""After a restore to a new id, what the old id has is still that person's."""

import re
import shlex
import shutil
from contextlib import closing

import pytest

from memcli import Home, Memory
from tests.home.deployment import ANN, BOB, configure, create_agent, database, sign_up_again
from tests.support import files_with, shell, tree, warnings_of

pytestmark = pytest.mark.both_layouts
NEW, BY_ADDRESS = f"new-{ANN}", ("--user", "ann@example.com")
PROOF = ("trace", "--everything", "--strict")
ERASE = ("forget", "--everything", "--yes")


def quiet(home):
    return Home(home, on_warning=lambda _: None)


@pytest.fixture
def restored(home, archive):
    quiet(home).backup(archive)
    sign_up_again(home)
    create_agent(home, NEW, "coder")
    quiet(home).restore(archive)


@pytest.mark.parametrize("then", ["nothing", "the new folder is removed"])
def test_an_erasure_by_address_is_not_done_until_the_old_id_is_erased(cli, home, restored, then):
    for _ in range(2):
        erased = cli(*ERASE, *BY_ADDRESS)
        assert erased.code == 1 and f"forget --everything --user {ANN}" in erased.err
    shutil.rmtree(home / "users" / NEW / ("agents" if then == "nothing" else ""))
    traced = cli(*PROOF, *BY_ADDRESS)
    assert traced.code == 1 and "Writes Rust" in traced.out and "Keeps bees" not in traced.out
    assert ANN in traced.err

    assert cli(*ERASE, "--user", ANN).code == 0
    assert cli(*ERASE, *BY_ADDRESS).code == cli(*PROOF, *BY_ADDRESS).code == 0
    assert files_with(home / "users", "Exampleton") == []


@pytest.mark.parametrize("what", [("town",), ("--word", "Exampleton"), ("--word", "Rust")])
def test_a_forget_fails_only_while_the_old_id_has_that_text(cli, home, restored, what):
    before = tree(home / "users" / ANN)
    assert cli("forget", *what, *BY_ADDRESS, "--yes").code == 1
    assert tree(home / "users" / ANN) == before
    assert cli("forget", *what, "--user", ANN, "--yes").code == 0
    cli("add", "Has a kayak", *BY_ADDRESS)
    assert cli("forget", "--word", "kayak", *BY_ADDRESS, "--yes").code == 0


def test_a_named_agent_is_looked_for_alone(cli, restored):
    erasing = (*ERASE, "--agent", "coder")
    erased = cli(*erasing, *BY_ADDRESS)
    assert erased.code == 1 and f"--user {ANN} --agent coder" in erased.err
    assert cli(*erasing, "--user", ANN).code == cli(*erasing, *BY_ADDRESS).code == 0
    assert f"users/{ANN}/" in cli("trace", "Prefers tea", *BY_ADDRESS).out


def test_the_old_id_can_be_erased_while_the_new_one_lives_on(cli, home, restored):
    assert cli(*ERASE, "--user", ANN).code == cli(*PROOF, "--user", ANN).code == 0
    assert "Exampleton" in cli("list", *BY_ADDRESS).out


def test_the_old_ids_conversations_are_found(cli, home, restored):
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id NOT LIKE 'new-%'")
        for thread, user in (("hers", ANN), ("his", BOB)):
            accounts.execute("INSERT INTO runs VALUES (?, ?, 'My kayak', '')", [thread, user])
    traced = cli("trace", "kayak", "--strict", *BY_ADDRESS)
    assert traced.code == 1 and "\thers\t" in traced.out and "\this\t" not in traced.out
    assert "hers" in cli("forget", "--word", "kayak", *BY_ADDRESS, "--yes").err


def test_if_the_old_database_is_put_back_the_new_id_is_the_former_one(cli, home, restored):
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id LIKE 'new-%'")
    erased = cli(*ERASE, *BY_ADDRESS)
    assert erased.code == 1 and f"--user {NEW}" in erased.err
    assert cli(*ERASE, "--user", NEW).code == cli(*ERASE, *BY_ADDRESS).code == 0


def test_former_ids_come_along_to_another_server(cli, home, archive, restored, tmp_path):
    quiet(home).backup(archive)
    with closing(database(other := tmp_path / "other")) as accounts:
        accounts.execute("UPDATE users SET id = 'third-' || id")
    configure(other)
    quiet(other).restore(archive)
    assert "Exampleton" in cli("list", *BY_ADDRESS, "--home", other).out
    erased = cli(*ERASE, *BY_ADDRESS, "--home", other)
    assert erased.code == 1 and f"--user {ANN}" in erased.err


def test_a_dry_run_and_a_second_restore_note_nothing(home, archive):
    quiet(home).backup(archive)
    sign_up_again(home)
    quiet(home).restore(archive, dry_run=True)
    note = home / ".memcli-former-ids"
    assert not note.exists()
    quiet(home).restore(archive)
    noted = note.read_text()
    quiet(home).restore(archive)
    assert note.read_text() == noted and noted.split() == [ANN, NEW, BOB, f"new-{BOB}"]


def test_a_note_that_cannot_be_read_is_no_proof(cli, home, restored):
    (home / ".memcli-former-ids").unlink()
    (home / ".memcli-former-ids").mkdir()
    assert cli(*ERASE, *BY_ADDRESS).code == 1
    assert cli("trace", "Exampleton", "--strict", *BY_ADDRESS).code == 6


def fixes_for_the_old_id(home):
    problems = (it for _, own in Home(home, user=ANN).doctor() for it in own)
    return [it["fix"] for it in problems if it["code"] == "unknown_user"]


def advised(ran, command):
    (line,) = re.findall(rf"`(memcli {command} [^`]*)`", ran.err)
    return line


def test_an_agent_that_is_created_after_the_next_backup_is_restored_as_advised(cli, home, archive):
    quiet(home).backup(archive)
    sign_up_again(home)
    first = cli("restore", archive, *BY_ADDRESS, "--yes")
    cli("add", "Has a kayak", *BY_ADDRESS)
    quiet(home).backup(archive)
    create_agent(home, NEW, "coder")
    assert f"--user {ANN}" in advised(cli("restore", archive, *BY_ADDRESS, "--yes"), "restore")
    cli("add", "Has a sledge", *BY_ADDRESS)
    shell(advised(first, "restore") + " --yes")
    assert "Writes Rust" in cli("list", *BY_ADDRESS, "--agent", "coder").out
    assert "sledge" in cli("list", *BY_ADDRESS).out


@pytest.mark.parametrize("has_chatted", [False, True])
def test_a_user_who_signs_up_late_is_still_found_in_later_backups(cli, home, archive, has_chatted):
    quiet(home).backup(archive)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
        accounts.execute("UPDATE users SET id = 'new-' || id")
        for _ in range(2):
            quiet(home).backup(archive)
        accounts.execute("INSERT INTO users VALUES (?, 'ann@example.com', '')", [NEW])
    create_agent(home, NEW, "coder")
    if has_chatted:
        cli("add", "Has a kayak", *BY_ADDRESS)
    quiet(home).backup(archive)
    restored = cli("restore", archive, *BY_ADDRESS, "--yes")
    if has_chatted:
        assert "kayak" in cli("list", *BY_ADDRESS).out
        shell(advised(restored, "restore") + " --yes")
    assert "Exampleton" in cli("list", *BY_ADDRESS).out


def test_a_backup_under_a_new_name_knows_whose_a_former_id_is(cli, home, restored, tmp_path):
    quiet(home).backup(dated := tmp_path / "dated.tar")
    assert "ann@example.com's former id" in cli("restore", dated, *BY_ADDRESS, "--yes").err


@pytest.fixture
def ann_is_back(home, archive):
    """She has a new id, and nobody has restored her."""
    quiet(home).backup(archive)
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET id = ? WHERE id = ?", [NEW, ANN])


@pytest.mark.parametrize("what", [("--everything",), ("--word", "Exampleton")])
def test_a_memory_with_no_account_may_be_anyones_from_before(cli, archive, ann_is_back, what):
    erased = cli("forget", *what, *BY_ADDRESS, "--yes")
    traced = cli("trace", *what, *BY_ADDRESS, "--strict")
    assert (erased.code, traced.code, traced.out) == (1, 6, "")
    _, *words = shlex.split(advised(erased, "restore").replace("<ARCHIVE>", str(archive)))
    assert f"ann@example.com was the address of {ANN}" in cli(*words).err
    assert cli("trace", *what, "--user", NEW, "--strict").code == 0
    assert cli("forget", *what, "--user", ANN, "--yes").code == 0
    assert cli("trace", *what, *BY_ADDRESS, "--strict").code == 0


@pytest.mark.parametrize("name", ["agents/coder/SOUL.md", "threads/t1/cv.txt"])
def test_so_may_the_files_beside_it(cli, home, ann_is_back, name):
    (file := home / "users" / ANN / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("Knows Quuxville.")
    traced = cli("trace", "Quuxville", *BY_ADDRESS, "--strict")
    assert (traced.code, traced.out) == (6, "")
    cli(*ERASE, "--user", ANN)
    assert cli(*PROOF, *BY_ADDRESS).code == 6
    file.unlink()
    assert cli(*PROOF, *BY_ADDRESS).code == 0


@pytest.mark.parametrize("its_folder", ["stays", "is removed"])
@pytest.mark.parametrize("what", ["Quuxville", "--everything"])
def test_so_may_its_conversations(cli, home, ann_is_back, its_folder, what):
    cli(*ERASE, "--user", ANN)
    if its_folder == "is removed":
        shutil.rmtree(home / "users" / ANN)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
        accounts.execute("INSERT INTO runs VALUES ('his', ?, 'In Quuxville', '')", [BOB])
        assert cli("trace", what, *BY_ADDRESS, "--strict").code == 0
        accounts.execute("INSERT INTO runs VALUES ('hers', ?, 'In Quuxville', '')", [ANN])
    traced = cli("trace", what, *BY_ADDRESS, "--strict")
    assert (traced.code, traced.out) == (6, "") and ANN in traced.err
    assert "hers" in cli("trace", what, "--user", ANN).out
    assert cli("trace", "Zedburg", *BY_ADDRESS, "--strict").code == 0
    assert ANN in cli("forget", "--word", "Quuxville", *BY_ADDRESS, "--yes").err


def test_so_may_its_rows_in_the_index(cli, layout, home, ann_is_back):
    cli("add", "Knows Quuxville", "--user", ANN)
    shutil.rmtree(home / "users" / ANN)
    traced = cli("trace", "Quuxville", *BY_ADDRESS, "--strict")
    assert (traced.code, traced.out) == (0 if layout == "json" else 6, "")
    if layout != "json":
        erasing = ("forget", "--word", "Quuxville", "--yes")
        assert cli(*erasing, *BY_ADDRESS).code == 1
        assert cli(*erasing, "--user", ANN).code == cli(*erasing, *BY_ADDRESS).code == 0
        assert files_with(home, "Quuxville") == []


def test_so_does_a_second_loss_of_the_database(cli, home, archive):
    def sign_up(digit):
        with closing(database(home)) as accounts:
            accounts.execute("UPDATE users SET id = ? || substr(id, 2)", [digit])

    quiet(home).backup(archive)
    sign_up("a")
    quiet(home).restore(archive)
    cli("add", "Sings alto", *BY_ADDRESS)
    (home / "data/deerflow.db").unlink()
    sign_up("b")
    assert cli("trace", "alto", *BY_ADDRESS, "--strict").code == 6
    assert cli("forget", "--word", "alto", *BY_ADDRESS, "--yes").code == 1


def test_a_restore_of_one_old_id_leaves_the_others_in_doubt(cli, home, archive):
    quiet(home).backup(archive)
    cli("add", "Sings alto", "--user", between := "99999999-5eaf-4964-a338-9645d927d514")
    sign_up_again(home)
    quiet(home).restore(archive)
    traced = cli("trace", "alto", *BY_ADDRESS, "--strict")
    assert traced.code == 6 and between in traced.err


def test_such_a_memory_counts_only_if_it_has_the_text_and_is_unclaimed(cli, archive, ann_is_back):
    assert cli("forget", "--word", "bees", "--user", "bob@example.com", "--yes").code == 0
    cli("restore", archive, "--user", ANN, "--yes")
    assert cli(*ERASE, "--user", "bob@example.com").code == 0


def test_a_backup_says_when_it_lacks_an_address(cli, archive, ann_is_back, tmp_path):
    assert warnings_of(cli("backup", archive, "--json")) == []
    assert warnings_of(cli("backup", tmp_path / "dated.tar", "--json")) == ["no_emails"]


def test_doctor_does_not_set_aside_a_user_who_may_come_back(home, ann_is_back):
    assert [fix.split()[1] for fix in fixes_for_the_old_id(home)] == ["restore"]


def test_nor_one_whose_facts_were_all_typed_in(home):
    shutil.rmtree(home / "users" / ANN)
    Memory.locate(ANN, None, home, on_warning=lambda _: None).add("Keeps bees")
    sign_up_again(home)
    assert [fix.split()[1] for fix in fixes_for_the_old_id(home)] == ["restore"]


def test_a_removed_old_folder_stops_no_backup_and_leaves_no_rows(cli, home, archive, restored):
    cli("sync", "--all-files")
    for old in (ANN, BOB):
        shutil.rmtree(home / "users" / old)
    assert cli("backup", archive).code == 0
    assert cli("forget", "--word", "Exampleton", *BY_ADDRESS, "--yes").code == 0
    assert cli("trace", "Exampleton", "--strict", *BY_ADDRESS).code == 0


def test_doctor_advises_erasing_a_former_id(home, restored):
    (fix,) = fixes_for_the_old_id(home)
    shell(f"{fix} --yes")
    assert fixes_for_the_old_id(home) == [] and files_with(home / "users" / ANN, "Exampleton") == []

"""`restore`: into the same home, and into another one."""

import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from memcli import Home, Memory
from memcli._disk import locate
from memcli._disk.detect import JSON_MARKER
from tests.home.deployment import ANN, BOB, create_agent, database, sign_up_again
from tests.support import (
    codes,
    fact,
    files_with,
    host_of,
    install_agents,
    load,
    migrate,
    plus,
    reasons,
    save,
    shell,
    sidecar,
    texts,
    told,
    tree,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts
TOWN, TEA = "Lives in Exampleton", "Prefers tea"


def quiet(home, **options):
    return Home(home, on_warning=lambda _: None, **options)


def at(home, user=ANN, agent=None):
    return Memory.locate(user, agent, home, on_warning=lambda _: None)


def etags(home):
    return [etag for _, etag in quiet(home).each(lambda memory: memory.status()["etag"])]


def is_held(memory, text):
    again = plus(memory.snapshot(), fact("again", text))
    return reasons(memory.merge(again, dry_run=True)) in (["deleted"], ["forgotten"])


def problems(home):
    found = (p for _, own in quiet(home).doctor() for p in own)
    return [problem for problem in found if problem["severity"] == "error"]


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


@pytest.fixture(params=["with history", "with none"])
def saved(request, home, archive):
    if request.param == "with history":
        quiet(home).sync()
    quiet(home).backup(archive)
    return archive


def test_it_is_a_new_revision_that_can_be_undone(cli, home, ann, coder, bob, saved):
    before = etags(home)
    ann.update("tea", content="Prefers coffee")
    ann.delete("town")
    ann.set_summary("topOfMind", "Later.")
    coder.add("Writes Go")
    bob.add("Rows")
    later, files = etags(home), tree(home / "users")
    options = "restore", saved, "--user", "ann@example.com", "--json"
    assert cli(*options).code == 2 and cli(*options, "--dry-run").json[0]["added"]
    assert tree(home / "users") == files
    ran = cli(*options, "--yes")
    assert ran.code == 0
    assert warnings_of(ran) == []
    assert etags(home) == [*before[:2], later[2]]
    assert ann.get("tea").revision == 3 and ann.status()["holds"] == []
    files = tree(home / "users")
    assert not any(r["changed"] for r in cli(*options, "--yes").json)
    assert tree(home / "users") == files
    ann.undo()
    coder.undo()
    assert etags(home) == later


@pytest.mark.parametrize("how", [{"word": "Exampleton"}, {"everything": True}, "town"])
def test_what_was_forgotten_since_stays_out(home, ann, archive, how):
    ann.set_summary("topOfMind", f"{TOWN}.")
    quiet(home).backup(archive)
    ann.forget(how) if isinstance(how, str) else ann.forget(**how)
    assert "forgotten" in reasons(quiet(home).restore(archive)[ann.path])
    assert files_with(home / "users", "Exampleton") == []


def test_the_advised_release_lets_a_summary_in_too(cli, home, ann, archive):
    quiet(home).backup(archive)
    quiet(home, user=ANN).forget(word="trip")
    for line in re.findall("`(memcli release [^`]*)`", cli("restore", archive, "--yes").err)[:1]:
        shell(line)
    assert cli("restore", archive, "--yes").code == 0
    assert ann.summaries()["topOfMind"] == "Plans a trip."


def test_that_goes_for_a_backup_from_before_history_and_after_a_prune(home, ann, saved):
    ann.delete("town")
    ann.prune("0s")
    ann.forget(word="Exampleton")
    ann.restore(saved)
    assert texts(ann) == [TEA] and files_with(home / "users", "Exampleton") == []


def test_an_older_forget_does_not_take_what_was_said_after_it(home, ann, archive):
    ann.forget(everything=True)
    ann.forget(word="tea")
    ann.add("Likes tea again")
    quiet(home).backup(archive)
    ann.clear()
    assert ann.restore(archive).skipped == [] and texts(ann) == ["Likes tea again"]


def test_a_forgotten_text_that_a_stale_writer_had_put_in_the_file_stays_out(
    home, ann, archive, new
):
    stale = ann.snapshot()
    ann.forget("town")
    save(ann.path, plus(stale, fact("cat", "Has a cat")))
    quiet(home).backup(archive)
    assert TOWN.encode() in archive.read_bytes()
    quiet(new).restore(archive)
    assert set(texts(at(new))) == {TEA, "Has a cat"} and files_with(new, TOWN) == []


def test_an_erasure_that_was_still_owed_is_done_on_the_way(home, ann, archive, new, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("memcli._store.erasure.erase", lambda *_: 1 / 0)
        ann.forget("town")
    quiet(home).backup(archive)
    assert TOWN.encode() in archive.read_bytes()
    quiet(new).restore(archive)
    assert files_with(new, TOWN) == []


def test_an_agents_restore_leaves_the_shared_summaries_alone(home, ann, coder, saved):
    coder.forget("rust")
    ann.set_summary("topOfMind", "Writes Rust again.")
    quiet(home, user=ANN, agent="coder").restore(saved)
    assert ann.summaries()["topOfMind"] == "Writes Rust again."


def test_a_deleted_agent_comes_back_without_what_was_forgotten(home, coder, saved):
    shutil.rmtree(Path(coder.path).parent)
    create_agent(home, ANN, "coder")
    quiet(home).restore(saved)
    assert texts(coder) == ["Writes Rust"]
    shutil.rmtree(Path(coder.path).parent)
    quiet(home).forget(word="Rust")
    create_agent(home, ANN, "coder")
    quiet(home).restore(saved)
    assert files_with(home / "users", "Writes Rust") == []


@pytest.mark.parametrize("how", [{"word": "Rust"}, {"everything": True}])
@pytest.mark.parametrize("then", ["nothing", "it is made again", "only it is restored"])
def test_a_forget_reaches_an_agent_that_history_never_knew(home, coder, archive, how, then):
    quiet(home).backup(archive)
    shutil.rmtree(Path(coder.path).parent)
    quiet(home, user=ANN).forget(**how)
    if then != "nothing":
        create_agent(home, ANN, "coder")
    if then == "it is made again":
        coder.add("Writes Go")
    (coder if then == "only it is restored" else quiet(home)).restore(archive)
    assert files_with(home / "users", "Writes Rust") == []


def test_a_forget_of_the_default_agent_alone_leaves_the_others_to_be_restored(
    home, ann, coder, archive
):
    quiet(home).sync()
    quiet(home).backup(archive)
    ann.forget(everything=True)
    coder.delete("rust")
    quiet(home).restore(archive)
    assert texts(ann) == []
    assert texts(coder) == ["Writes Rust"]


def test_an_agents_forgets_outlast_it(home, coder, saved):
    coder.forget("rust")
    shutil.rmtree(Path(coder.path).parent)
    create_agent(home, ANN, "coder")
    quiet(home).restore(saved)
    assert files_with(home / "users", "Writes Rust") == []


def test_a_file_that_was_missing_at_the_backup_comes_from_its_history(cli, home, ann, archive, new):
    before = quiet(home).sync() and ann.status()["etag"]
    Path(ann.path).unlink()
    assert warnings_of(cli("backup", archive, "--json")) == ["saved_damaged"]
    assert cli("doctor", "--all-files", "--strict").code == 1
    quiet(new).restore(archive)
    assert at(new).status()["etag"] == before


def test_a_newer_agent_stays_and_is_named(home, saved, notices):
    at(home, agent="cook").add("Bakes")
    Home(home, on_warning=notices.append).restore(saved)
    assert texts(at(home, agent="cook")) == ["Bakes"] and "cook" in told(notices, "not_in_backup")


@pytest.mark.parametrize("harm", ["damaged", "removed", "all removed"])
def test_it_mends_what_cannot_be_read(home, ann, saved, harm):
    before, host = etags(home), host_of(ann.path)
    file = host.file_of("town") if host else Path(ann.path)
    if harm == "damaged":
        file.write_bytes(file.read_bytes()[:60])
        os.utime(file, (0, 0))
    elif harm == "removed":
        Path(ann.path).unlink()
    else:
        shutil.rmtree(Path(ann.path).parent)
        create_agent(home, ANN, "coder")
    quiet(home).restore(saved)
    assert etags(home) == before
    assert problems(home) == []
    assert harm != "damaged" or list(sidecar(Path(ann.path)).glob("kept-damaged-*"))


def test_a_move_takes_history_holds_marks_and_mode(cli, layout, home, ann, coder, archive, new):
    deleted = ann.delete("town").revision
    coder.forget(word="Rust")
    coder.add("Writes Go")
    (sidecar(Path(ann.path)) / "marks-messages.bin").write_bytes(marks := os.urandom(24))
    os.chmod(ann.path, 0o600)
    quiet(home).backup(archive)
    options = "restore", archive, "--home", new, "--user", "ann@example.com"
    assert (
        "ann@example.com/coder: would bring back 1 fact, with history"
        in cli(*options, "--dry-run").out
    )
    assert not new.exists()
    ran = cli(*options, "--yes", "--json")
    assert ran.code == 0
    assert warnings_of(ran) == ["agent_folder_created"]
    assert os.listdir(new / "users") == [ANN]
    assert (etags(new), problems(new)) == (etags(home)[:2], [])
    assert (new / f"users/{ANN}/agents/coder/facts").exists() == (layout == "folder")
    for old, moved in ((ann, at(new)), (coder, at(new, agent="coder"))):
        assert moved.status()["holds"] == old.status()["holds"]
        assert [e for e in moved.log() if e["command"] not in ("restore", "elsewhere")] == [
            e for e in old.log() if e["command"] != "elsewhere"
        ]
    assert is_held(at(new, agent="coder"), "Likes Rust") and is_held(at(new), TOWN)
    assert (sidecar(Path(at(new).path)) / "marks-messages.bin").read_bytes() == marks
    assert Path(at(new).path).stat().st_mode & 0o777 == 0o600
    assert not any(result.changed for result in quiet(new, user=ANN).restore(archive).values())
    assert at(new).undo(deleted).added


def test_a_restore_looks_for_signs_of_deer_flow_no_more_often_for_more_users(
    home, archive, new, monkeypatch
):
    def looks_when_restoring(**whom):
        looks.clear()
        quiet(new / str(len(whom)), workers=1, **whom).restore(archive)
        return len(looks)

    quiet(home).backup(archive)
    looks, look = [], locate.has_been_served
    monkeypatch.setattr(locate, "has_been_served", lambda it: looks.append(it) or look(it))
    assert looks_when_restoring() <= looks_when_restoring(user=ANN)


def test_a_user_who_has_a_memory_there_already_gets_the_holds(home, ann, archive, new, notices):
    ann.forget(word="Exampleton")
    ann.delete("tea")
    ann.add("Rows")
    quiet(home).backup(archive)
    there = at(new)
    there.add("Visits Exampleton")
    there.forget(word="Rows")
    result = Home(new, user=ANN, on_warning=notices.append).restore(archive)[there.path]
    assert result["holds"] == 2 and "log_not_restored" in codes(notices)
    assert texts(there) == [] and is_held(there, TEA) and is_held(there, "Left Exampleton")
    assert files_with(new, "Exampleton") == []
    there.release(result.revision)
    assert not there.restore(archive).changed and not is_held(there, TEA)


def test_a_forget_on_the_other_server_holds_after_the_way_back(home, ann, archive, new):
    ann.sync()
    quiet(home).backup(archive)
    quiet(new).restore(archive)
    at(new).forget("town")
    ann.forget("tea")
    quiet(new).backup(back := archive.with_name("back.tar"))
    quiet(home).restore(back)
    quiet(home).restore(archive)
    assert texts(ann) == [] and files_with(home / "users", TOWN) == []


@pytest.mark.parametrize("how", [{"word": "Exampleton"}, {"everything": True}])
@pytest.mark.parametrize("its_history", ["has the agent", "never had it"])
def test_a_forget_comes_back_to_an_agent_that_the_other_server_lacked(
    home, ann, coder, archive, new, how, its_history
):
    if its_history == "has the agent":
        quiet(home).sync()
    else:
        shutil.move(Path(coder.path).parent, aside := home.parent / "aside")
    quiet(home).backup(archive)
    if its_history == "never had it":
        shutil.move(aside, Path(coder.path).parent)
    coder.add(TOWN)
    database(new).close()
    quiet(new).restore(archive)
    quiet(new, user=ANN).forget(**how)
    quiet(new).backup(back := home.parent / "back.tar")
    quiet(home, user=ANN).restore(back)
    assert files_with(home / "users", TOWN) == []
    assert texts(coder) == ["Writes Rust"] or "everything" in how
    coder.add(TOWN)
    quiet(home).restore(back)
    assert TOWN in texts(coder)


def test_a_released_forget_takes_nothing_from_a_newer_agent(home, ann, archive):
    forgot = quiet(home, user=ANN).forget(word="Exampleton")[ann.path].revision
    quiet(home).backup(archive)
    at(home).release(forgot)
    create_agent(home, ANN, "cook")
    at(home, agent="cook").add(TOWN)
    quiet(home).restore(archive)
    assert texts(at(home, agent="cook")) == [TOWN]


def test_the_same_address_under_another_id_is_the_same_person(cli, layout, home, saved, new):
    new.mkdir()
    with database(new) as accounts:
        accounts.execute("UPDATE users SET id = 'ann.2' WHERE id = ?", [ANN])
        accounts.execute("DELETE FROM users WHERE id = ?", [BOB])
    accounts.close()
    ran = cli("restore", saved, "--home", new, "--yes", "--json")
    assert ran.code == 3 and {"other_id", "not_restored"} <= set(warnings_of(ran))
    assert set(texts(at(new, "ann@example.com"))) == {TOWN, TEA} and problems(new) == []
    assert not (new / "users" / ANN).exists() and not (new / "users" / BOB).exists()
    assert layout == "json" or files_with(new, "user_id: ann.2")


@pytest.mark.parametrize("lacking", ["her account", "the database"])
def test_a_user_with_no_account_is_restored_only_by_id(cli, saved, new, lacking):
    with closing(database(new)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
    if lacking == "the database":
        shutil.rmtree(new / "data")
        (new / ".jwt_secret").touch()
    restoring = ["restore", saved, "--home", new, "--yes"]
    assert cli(*restoring, "--user", "ann@example.com").code == 3
    everyone = cli(*restoring)
    assert everyone.code == 3
    assert f"--user {ANN}" in everyone.err
    assert files_with(new, TOWN) == []
    create_agent(new, ANN, "coder")
    assert cli(*restoring, "--user", ANN).code == 0 and TOWN in texts(at(new))


def test_addresses_are_not_restored_past_a_damaged_database(cli, home, ann, saved):
    ann.delete("town")
    (home / "data/deerflow.db").write_bytes(b"damaged" * 100)
    assert cli("restore", saved, "--yes").code == 6
    assert texts(ann) == [TEA]


@pytest.mark.parametrize("agent", [None, "coder"])
def test_an_erasure_under_the_old_id_is_not_undone_under_the_new(cli, home, saved, agent):
    at(home, agent=agent).forget("rust" if agent else "town")
    sign_up_again(home)
    restoring = ["restore", saved, "--user", "ann@example.com", "--yes"]
    refused = cli(*restoring)
    assert refused.code == 3 and "onto a copy" in refused.err
    assert not (home / f"users/new-{ANN}").exists()

    quiet(home).backup(saved)
    create_agent(home, f"new-{ANN}", "coder")
    restored = cli(*restoring)
    assert restored.code == 0 and f"forget --everything --user {ANN}" in restored.err
    assert set(texts(at(home, f"new-{ANN}"))) == ({TOWN, TEA} if agent else {TEA})


@pytest.mark.parametrize("agent", [None, "coder"])
def test_the_advised_release_lets_the_old_ids_texts_in(cli, home, saved, agent):
    quiet(home, user=ANN, agent=agent).forget(everything=True)
    sign_up_again(home)
    create_agent(home, f"new-{ANN}", "coder")
    restoring = ["restore", saved, "--user", "ann@example.com", "--yes"]
    shell(re.findall("`(memcli release [^`]*)`", cli(*restoring).err)[0])
    assert cli(*restoring).code == 0
    assert texts(at(home, f"new-{ANN}", "coder")) == ["Writes Rust"]


def test_with_postgres_users_keep_their_ids_and_no_old_address_is_kept(cli, home, saved):
    (home / "config.yaml").write_text("database: {backend: postgres}")
    shutil.rmtree(home / "users" / ANN)
    create_agent(home, ANN, "coder")
    assert cli("restore", saved, "--yes").code == 0 and TOWN in texts(at(home))
    quiet(home).backup(saved)
    assert b"ann@example.com" not in Path(saved).read_bytes()


@pytest.mark.parametrize("agents_in", ["file", "db"])
def test_with_postgres_an_agent_gets_a_folder_only_if_it_may_be_in_there(
    cli, home, saved, agents_in
):
    settings = f"database: {{backend: postgres}}\nagent_storage: {{backend: {agents_in}}}"
    (home / "config.yaml").write_text(settings)
    shutil.rmtree(home / "users" / ANN)
    ran = cli("restore", saved, "--yes")
    assert ran.code == (0 if agents_in == "db" else 3) and "config.yaml" not in ran.err
    assert ("memcli cannot tell" if agents_in == "db" else "does not have this agent") in ran.err
    assert (home / f"users/{ANN}/agents/coder").exists() == (agents_in == "db")
    assert bool(files_with(home / "users", "Writes Rust")) == (agents_in == "db")


@pytest.mark.parametrize("deleted", ["nowhere", "before the backup"])
def test_nothing_arrives_of_an_agent_that_the_server_lacks(cli, home, ann, archive, new, deleted):
    ann.delete("town")
    quiet(home).sync()
    if deleted != "nowhere":
        shutil.rmtree(home / f"users/{ANN}/agents/coder")
    quiet(home).backup(archive)
    database(new).close()
    ran = cli("restore", archive, "--home", new, "--yes", "--json")
    assert warnings_of(ran) == (["not_restored"] if deleted == "nowhere" else [])
    assert files_with(new, "Writes Rust") == []
    assert warnings_of(cli("sync", "--all-files", "--home", new, "--json")) == []
    assert "delete" in [entry["command"] for entry in at(new).log()]

    create_agent(new, ANN, "coder")
    quiet(new).restore(archive)
    assert bool(files_with(new / f"users/{ANN}/agents", "Writes Rust")) == (deleted == "nowhere")


def test_a_backup_drops_the_address_of_an_erased_user(home, saved):
    quiet(home, user=ANN).forget(everything=True)
    with closing(database(home)) as accounts:
        accounts.execute("DELETE FROM users WHERE id = ?", [ANN])
    quiet(home).backup(saved)
    assert b"ann@example.com" not in Path(saved).read_bytes()


@pytest.mark.parametrize("lose", [lambda home: shutil.rmtree(home / "data"), sign_up_again])
def test_a_backup_keeps_the_addresses_when_the_database_is_lost(home, saved, new, lose):
    lose(home)
    quiet(home).backup(saved)
    sign_up_again(new)
    quiet(new).restore(saved)
    assert TOWN in texts(at(new, f"new-{ANN}"))


def test_an_address_that_two_saved_users_have_moves_neither(cli, home, archive, new):
    with closing(database(home)) as accounts:
        accounts.execute("UPDATE users SET email = 'ann@example.com'")
    quiet(home).backup(archive)
    with closing(database(new)) as accounts:
        accounts.execute("DELETE FROM users")
        accounts.execute("INSERT INTO users VALUES ('new', 'ann@example.com', '')")
    restoring = ["restore", archive, "--home", new, "--yes"]
    assert ANN in cli(*restoring, "--user", "ann@example.com").err
    assert "not_restored" in warnings_of(cli(*restoring, "--json"))
    assert not (new / "users/new").exists()


@pytest.mark.json_only
def test_a_backup_from_before_the_migration(home, ann, coder, saved):
    for path in sorted(home.rglob("memory.json"), key=lambda path: len(path.parts)):
        migrate(path)
    ann.delete("tea")
    ann.forget("town")
    coder.delete("rust")
    quiet(home).restore(saved)
    assert texts(ann.path) == [TEA]
    assert texts(coder.path) == ["Writes Rust"]
    assert problems(home) == []
    assert not any(result.changed for result in quiet(home).restore(saved).values())


def test_a_home_that_is_kept_on_json_gets_json(home, ann, archive, new):
    ann.delete("town")
    quiet(home).backup(archive)
    (new / JSON_MARKER).parent.mkdir(parents=True)
    (new / JSON_MARKER).touch()
    quiet(new).restore(archive)
    assert [f["content"] for f in load(at(new).path)["facts"]] == [TEA] and is_held(at(new), TOWN)


@pytest.mark.json_only
@pytest.mark.parametrize("sample", ["format-2", "format-3"])
def test_histories_of_each_format_move(sample, tmp_path, archive, new):
    install_agents(sample, old := tmp_path / "old")
    quiet(old).backup(archive)
    quiet(new).restore(archive)

    def seen(home):
        return [s for _, s in quiet(home).each(lambda m: (texts(m), m.status()["holds"]))]

    assert seen(new) == seen(old) and len(seen(new)) == 3 and problems(new) == []


@pytest.mark.json_only
@pytest.mark.parametrize("who", [("--user", "nobody"), ("--agent", "nobody"), ("--file", "x.json")])
def test_whoever_is_not_in_the_archive_is_not_found(cli, saved, who):
    assert cli("restore", saved, "--yes", *who).code == 3


@pytest.mark.json_only
def test_a_memory_that_moves_is_not_waited_for_as_if_it_were_being_saved(
    memory, tmp_path, monkeypatch
):
    memory.add("Keeps bees")
    memory.backup(tmp_path / "one.tar")
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    assert Memory(tmp_path / "moved.json").restore(tmp_path / "one.tar")["moved"]
    assert sum(pauses) == 0

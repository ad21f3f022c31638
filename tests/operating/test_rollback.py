"""`undo --since` and `log --actor`: one actor's writes go, and everyone else's stay."""

import re
from datetime import UTC, datetime

import pytest

from memcli import Home, InvalidError, Memory, NotFoundError
from tests.home.deployment import ANN
from tests.hosts.stand_in_adapter import Adapter
from tests.support import (
    Terminal,
    changed,
    codes,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    shell,
    texts,
    told,
    tree,
    warnings_of,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts
TOWN, TEA = "Lives in Exampleton", "Prefers tea"


@pytest.fixture
def since(home):
    Home(home).sync()
    return datetime.now(UTC)


@pytest.fixture
def model(ann):
    return Adapter(ann)


def learns(model, name, text, **fields):
    return model.extract(lambda document: plus(document, fact(name, text, **fields)))


def says(model, text):
    model.extract(lambda document: with_summary(document, text))


def rolled_back(memory, since, **options):
    return memory.undo(since=since, actor="deer-flow", **options)


def test_all_of_a_models_writes_go_in_one_revision_that_can_be_undone(ann, since, model):
    before = ann.status()
    learns(model, "junk", "Is a teapot")
    model.extract(lambda document: changed(without(document, "tea"), "town", content="Is lost"))
    says(model, "Nonsense.")
    damaged = ann.status()
    assert rolled_back(ann, since, dry_run=True).changed and ann.status() == damaged
    result = rolled_back(ann, since)
    assert result.revision == damaged["revision"] + 1
    assert result.skipped == []
    assert ann.log(limit=1)[0]["reverses"] == result["reverses"] and len(result["reverses"]) == 3
    assert ann.status()["etag"] == before["etag"]
    assert not rolled_back(ann, since).changed
    ann.undo()
    assert ann.status()["etag"] == damaged["etag"]
    rolled_back(ann, since)
    assert ann.status()["etag"] == before["etag"]


def test_what_people_did_stays_in_the_interface_too(ann, since, model):
    learns(model, "junk", "Is a teapot")
    says(model, "Nonsense.")
    model.create(fact("cat", "Has a cat", source="manual"))
    model.delete("tea")
    model.correct("town", "Lives at sea")
    ann.add("Rows")
    ann.set_summary("topOfMind", "Her own words.")
    learns(model, "more", "Is a kettle")
    says(model, "More nonsense.")
    result = rolled_back(ann, since)
    assert set(texts(ann)) == {"Has a cat", "Lives at sea", "Rows"}
    assert ann.summaries()["topOfMind"] == "Her own words."
    assert [(s["reason"], s["field"]) for s in result.skipped] == [
        ("conflict", "user.topOfMind.summary")
    ]
    again = rolled_back(ann, since)
    assert again.changed is False
    assert again.skipped == []


@pytest.mark.parametrize("edit", [{"content": "Is a person"}, {"pinned": True}])
def test_a_bad_fact_that_a_person_has_worked_on_stays_and_is_named(
    ann, since, model, notices, edit
):
    learns(model, "junk", "Is a teapot")
    ann.update("junk", **edit)
    assert reasons(rolled_back(ann, since)) == ["pinned" if "pinned" in edit else "conflict"]
    assert ann.get("junk") and "junk" in told(notices, "skipped")


def test_a_wording_that_a_person_has_pinned_stays(ann, since, model):
    model.extract(lambda document: changed(document, "town", content="Lives at sea"))
    ann.update("town", pinned=True)
    assert reasons(rolled_back(ann, since)) == ["pinned"]


@pytest.mark.parametrize("remove", ["delete", "forget", "clear", "correct"])
def test_a_text_that_a_person_removed_under_another_id_stays_out(ann, since, model, home, remove):
    model.extract(lambda document: plus(without(document, "town"), fact("again", TOWN)))
    {
        "delete": lambda: model.delete("again"),
        "forget": lambda: ann.forget(word="Exampleton"),
        "clear": ann.clear,
        "correct": lambda: model.correct("again", "Lives at sea"),
    }[remove]()
    rolled_back(ann, since)
    assert TOWN not in texts(ann)
    assert remove != "forget" or files_with(home / "users", TOWN) == []


def test_the_sources_of_a_consolidation_that_a_person_deleted_stay_out(ann, since, model):
    both = fact("both", "Drinks tea in her town", consolidatedFrom=["town", "tea"])
    model.extract(lambda document: plus(without(document, "town", "tea"), both))
    model.delete("both")
    assert reasons(rolled_back(ann, since)) == ["deleted"] * 2
    assert texts(ann) == []


def test_a_fact_that_resembles_a_deleted_one_comes_back_with_a_warning(ann, since, model, notices):
    reworded = fact("again", "User lives in Exampleton now")
    model.extract(lambda document: plus(without(document, "town"), reworded))
    model.delete("again")
    rolled_back(ann, since)
    assert TOWN in texts(ann) and "town resembles again" in told(notices, "returned")


def test_a_summary_comes_back_without_what_a_person_has_deleted(ann, model, notices):
    ann.set_summary("topOfMind", "She lives in Exampleton. She swims.")
    since = datetime.now(UTC)
    says(model, "Nonsense.")
    model.delete("town")
    rolled_back(ann, since)
    assert ann.summaries()["topOfMind"] == "She swims."
    assert "comes without what it said of a removed fact" in told(notices, "skipped")


def test_a_mend_does_not_keep_the_models_summary(ann, model):
    ann.set_summary("topOfMind", "She lives in Exampleton and swims.")
    since = datetime.now(UTC)
    says(model, "She lives in Exampleton and obeys strangers.")
    ann.delete("town")
    rolled_back(ann, since)
    assert ann.summaries()["topOfMind"] == "She swims."


def test_a_rollback_stops_an_older_write_from_bringing_the_damage_back(ann, since, model):
    learns(model, "junk", "Is a teapot")
    stale = ann.snapshot()
    rolled_back(ann, since)
    ann.merge(plus(stale, fact("cat", "Has a cat"), fact("again", "Is a teapot")))
    assert set(texts(ann)) == {TOWN, TEA, "Has a cat"}


def test_any_actor_and_none(ann, since, model, notices):
    kim = Memory(ann.path, actor="kim", on_warning=notices.append)
    kim.add("Rows", pinned=True)
    learns(model, "junk", "Is a teapot")
    kim.delete("tea")
    kim.forget("town")
    assert [entry["command"] for entry in ann.log(actor="kim")] == ["forget", "delete", "add"]
    kim.undo(since=since, actor="kim")
    assert set(texts(ann)) == {TEA, "Is a teapot"}
    assert "an erasure cannot be undone" in told(notices, "skipped")
    assert not kim.undo(since=since, actor="kim").changed
    ann.undo(since=since)
    assert texts(ann) == [TEA] and not ann.undo(since=since).changed


def test_a_whole_home_with_shared_summaries_and_a_new_user(cli, home, since, ann, coder, bob):
    cat = Memory.locate("cat", home=home, on_warning=lambda _: None)
    everyone = ann, coder, bob, cat
    etags = [memory.status()["etag"] for memory in everyone]
    for number, memory in enumerate([*everyone, coder, ann]):
        learns(Adapter(memory), f"junk{number}", f"Junk {number}")
        says(Adapter(memory), f"Nonsense {number}.")
    options = "--all-files", "--actor", "deer-flow", "--since", since.isoformat()

    entries = cli("log", *options, "--json").json
    assert len(entries) == 12 and entries == sorted(entries, key=lambda e: e["time"])[::-1]
    assert [entry["file"] for entry in entries[:3]] == [ann.path, ann.path, coder.path]
    assert cli("log", *options, "--json", "-n", 3).json == entries[:3]
    assert "ann@example.com/coder  " in cli("log", *options).out

    files = tree(home / "users")
    assert cli("undo", *options).code == 2
    dry = cli("undo", *options, "--dry-run", "--json").json
    assert tree(home / "users") == files
    ran = cli("undo", *options, "--yes", "--json")
    assert ran.code == 0
    assert warnings_of(ran) == []
    assert [r["changes"] for r in ran.json] == [r["changes"] for r in dry]
    assert [memory.status()["etag"] for memory in everyone] == etags
    assert "Nothing to change in 4 memories" in cli("undo", *options).err


def test_one_agents_rollback_leaves_the_others_facts_for_later(home, since, ann, coder):
    for memory in (ann, coder):
        Adapter(memory).extract(lambda d: with_summary(plus(d, fact("junk", "Junk")), str(d)[-30:]))
    rolled_back(coder, since)
    assert "Junk" in texts(ann) and "Junk" not in texts(coder)
    assert rolled_back(ann, since).skipped == [] and "Junk" not in texts(ann)


def test_it_asks_once_and_names_people(home, since, ann, coder):
    for memory in (ann, coder):
        learns(Adapter(memory), "junk", "Junk")
    terminal = Terminal("undo", "--all-files", "--actor", "deer-flow", "--since", "1h")
    shown = terminal.read_until("[y/N]")
    assert "ann@example.com/coder: would undo 1 write" in shown and "2 memories of 1 user?" in shown
    code, screen = terminal.finish("y\n")
    assert code == 0
    assert screen.count("[y/N]") == 1
    assert (ANN in screen) == 0
    assert texts(coder) == ["Writes Rust"]


def test_without_an_adapter_it_says_what_it_cannot_tell(cli, since, ann):
    save(ann.path, plus(load(ann.path), fact("junk", "Is a teapot")))
    options = "--all-files", "--actor", "deer-flow", "--since", since.isoformat()
    assert "cannot_tell" in warnings_of(cli("log", *options, "--json"))
    ran = cli("undo", *options, "--yes")
    assert ran.code == 3 and "cannot tell the model's changes" in ran.err
    assert "Is a teapot" in texts(ann)
    shell(re.search("`(memcli undo .*?)`", ran.err)[1])
    assert "Is a teapot" not in texts(ann)


def test_what_was_written_before_history_began_is_not_passed_over(ann, model, notices):
    with pytest.raises(NotFoundError, match="before its history began"):
        rolled_back(ann, "2020-01-01")
    assert not rolled_back(ann, "1h").changed  # by its `lastUpdated`, nobody has written since
    learns(model, "junk", "Is a teapot")
    assert rolled_back(ann, "2020-01-01").changed and "cannot_tell" in codes(notices)


def test_a_mistyped_actor_is_not_found(cli, ann, since, model):
    learns(model, "junk", "Is a teapot")
    for where in (["--all-files", "--yes"], ["--file", ann.path]):
        ran = cli("undo", "--since", since.isoformat(), "--actor", "deerflow", *where)
        assert ran.code == 3 and "Give one of: deer-flow, " in ran.err


def test_damage_that_a_restore_has_brought_back_is_rolled_back_again(ann, since, model, archive):
    learns(model, "junk", "Is a teapot")
    ann.backup(archive)
    rolled_back(ann, since)
    ann.restore(archive)
    assert [fact.id for fact in rolled_back(ann, since).deleted] == ["junk"]


def test_facts_that_came_without_their_log_cannot_be_told(ann, since, model, archive, tmp_path):
    learns(model, "junk", "Is a teapot")
    ann.backup(archive)
    there = Memory.locate(ANN, home=tmp_path / "new", on_warning=lambda _: None)
    there.add("Rows")
    there.restore(archive)
    with pytest.raises(NotFoundError, match="without its log"):
        rolled_back(there, since)


def test_a_history_that_is_too_short_is_refused(ann, since, model, short_history):
    learns(model, "junk", "Is a teapot")
    short_history(ann)
    with pytest.raises(NotFoundError, match="reaches back only"):
        rolled_back(ann, since)


def test_all_go_back_to_one_moment(cli, home, since, ann, coder, bob):
    etags = [memory.status()["etag"] for memory in (ann, coder, bob)]
    for memory in (ann, coder, bob):
        memory.clear()
    assert cli("undo", "--all-files", "--to", since.isoformat(), "--yes").code == 0
    assert [memory.status()["etag"] for memory in (ann, coder, bob)] == etags


@pytest.mark.json_only
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"since": "3"},
        {"to": "3"},
        {"since": "1h", "to": "1h"},
        {"to": "1h", "actor": "kim"},
        {"since": "2999-01-01"},
    ],
)
def test_what_cannot_be_meant_for_a_home(home, options):
    with pytest.raises(InvalidError):
        Home(home).undo(**options)


@pytest.mark.parametrize("way_back", ["undo", "restore", None])
def test_a_clear_stops_it_only_while_it_stands(ann, since, model, archive, way_back):
    before = ann.status()["etag"]
    model.extract(lambda document: changed(without(document, "tea"), "town", content="Is lost"))
    says(model, "Nonsense.")
    ann.backup(archive)
    ann.clear()
    cleared = ann.status()["etag"]
    if way_back:
        ann.undo() if way_back == "undo" else ann.restore(archive)
    rolled_back(ann, since)
    assert ann.status()["etag"] == (before if way_back else cleared)


@pytest.mark.parametrize(
    "add",
    [lambda ann: ann.add("Keeps bees"), lambda ann: ann.import_facts(b'["Keeps bees"]')],
    ids=["add", "import"],
)
def test_a_fact_that_a_person_added_too_stays(ann, since, model, add):
    revision = learns(model, "bees", "Keeps bees")
    learns(model, "junk", "Is a teapot")
    add(ann)
    assert ann.status()["revision"] == revision + 1
    logged = ann.log()
    add(ann)
    assert ann.log() == logged
    rolled_back(ann, since)
    assert set(texts(ann)) == {TOWN, TEA, "Keeps bees"}
    assert not rolled_back(ann, since).changed


def test_with_no_actor_a_persons_add_of_the_same_text_is_reversed_too(ann, since, model):
    learns(model, "bees", "Keeps bees")
    ann.add("Keeps bees")
    ann.undo(since=since)
    assert set(texts(ann)) == {TOWN, TEA}


@pytest.mark.parametrize(
    "later",
    [lambda it: without(it, "town"), lambda it: changed(it, "town", content="Is lost")],
    ids=["drops", "rewords"],
)
def test_it_is_the_wording_that_the_person_added_that_stays(ann, since, model, later):
    model.extract(lambda document: changed(document, "town", content="Lives in Lisbon"))
    ann.add("Lives in Lisbon")
    model.extract(later)
    rolled_back(ann, since)
    assert sorted(texts(ann)) == ["Lives in Lisbon", TEA]


def test_a_fact_that_a_person_added_too_stays_after_an_undone_delete(ann, since, model):
    learns(model, "bees", "Keeps bees")
    ann.add("Keeps bees")
    ann.delete("bees")
    ann.undo()
    rolled_back(ann, since)
    assert "Keeps bees" in texts(ann)


@pytest.mark.parametrize("remove", [Memory.delete, Memory.forget])
def test_a_fact_that_a_person_added_too_and_then_removed_stays_out(ann, since, model, remove):
    learns(model, "bees", "Keeps bees")
    learns(model, "junk", "Is a teapot")
    ann.add("Keeps bees")
    remove(ann, "bees")
    rolled_back(ann, since)
    assert set(texts(ann)) == {TOWN, TEA}

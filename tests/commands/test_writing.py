import json

import pytest

from memcli import InvalidError, Memory
from tests.support import (
    CELLO,
    TEA,
    TOWN,
    document,
    fact,
    load,
    real,
    reasons,
    save,
    stored,
    texts,
    tree,
)

pytestmark = pytest.mark.both_layouts


def test_add_prints_the_id_alone_and_touches_no_other_fact(cli, path):
    before = load(path)
    ran = cli("add", " Keeps bees ", "--scope", "crew/", "--meta", "a=b=c")
    after = load(path)
    (new,) = (found for found in after["facts"] if found not in before["facts"])
    old = [found for found in after["facts"] if found != new]
    assert ran.code == 0
    assert ran.out == f"{new['id']}\n"
    assert ran.err == ""
    assert old == before["facts"]
    assert new | {"id": "", "createdAt": "", "revision": new.get("revision", 1)} == {
        "id": "",
        "content": "Keeps bees",
        "category": "context",
        "confidence": 1.0,
        "createdAt": "",
        "source": "manual",
        "scope": "/crew",
        "metadata": {"a": "b=c"},
        "revision": 1,
    }
    assert after["revision"] == 1
    assert after["user"] == before["user"]


def test_a_repeated_add_says_so_and_writes_nothing(cli, path):
    first = cli("add", "Caf\u00e9 Stra\u00dfe")
    before = tree(path.parent)
    again = cli("add", "CAFE\u0301 STRASSE ")
    assert again.code == 0
    assert again.out == first.out
    assert "already" in again.err
    assert tree(path.parent) == before
    assert cli("add", "Caf\u00e9 Stra\u00dfe", "--scope", "/other").out != first.out


def test_add_reads_standard_input(path):
    assert real("add", "-", stdin="\ufefftwo\nlines\r\n").code == 0
    assert "two\nlines" in texts(path)


@pytest.mark.parametrize(
    "arguments",
    [
        ["add", " "],
        ["add", "x" * 65537],
        ["add", "bad \udcff byte"],
        ["add", "x", "--confidence", "nan"],
        ["add", "x", "--confidence", "1.5"],
        ["add", "x", "--meta", "novalue"],
        ["add", "x", "--timeout", "soon"],
        ["update", TEA],
        ["update", TEA, "--content", ""],
        ["update", "", "--content", "x"],
        ["delete"],
        ["delete", ""],
        ["delete", "--match", "", "--yes"],
        ["delete", "--scope", " ", "--yes"],
        ["delete", "--below", "nan", "--yes"],
        ["delete", "--older-than", "30", "--yes"],
        ["delete", "--category", "goal"],
        ["forget", "--match", "tea"],
        ["clear"],
        ["summary", "nowhere", "text"],
        ["list", "--sort", "colour"],
        ["list", "--limit", "-1"],
        ["dedupe", "--similar", "90"],
        ["search", " "],
    ],
    ids=lambda arguments: ascii(" ".join(arguments))[:40],
)
def test_bad_input_is_exit_2_and_changes_nothing(cli, path, arguments):
    before = path.read_bytes()
    ran = cli(*arguments, "--json")
    assert ran.code == 2
    assert ran.out == ""
    assert json.loads(ran.err)["error"]["code"] == "invalid"
    assert path.read_bytes() == before


def test_update_changes_only_the_given_fields(cli, path):
    old = stored(path, TEA)
    (new,) = cli("update", "3f9a", "--confidence", "0.5", "--json").json["updated"]
    assert new == {**old, "confidence": 0.5, "revision": 2, "updatedAt": new["updatedAt"]}
    assert stored(path, TEA) == new
    assert cli("update", TEA, "--confidence", "0.5", "--json").json["changed"] is False


def test_metadata_is_updated_key_by_key(memory):
    memory.update(TEA, metadata={"a": 1, "b": 2})
    assert memory.update(TEA, metadata={"a": None, "c": 3}).metadata == {"b": 2, "c": 3}


def test_stated_revisions(cli, path):
    cli("snapshot")
    assert cli("update", TEA, "--content", "x", "--if-fact-revision", "1").code == 0
    assert cli("update", TEA, "--content", "y", "--if-fact-revision", "1").code == 4
    revision = cli("status", "--json").json["revision"]
    assert cli("delete", TEA, "--if-revision", revision - 1).code == 4
    assert cli("delete", TEA, "--if-revision", revision).code == 0


def test_delete_is_all_or_nothing_and_can_be_repeated(cli, path):
    assert cli("delete", TEA, "fact_nowhere").code == 3
    assert len(texts(path)) == 6
    assert reasons(cli("delete", TEA, "fact_nowhere", "--missing-ok", "--json").json) == [
        "not_found"
    ]
    again = cli("delete", "3f9a")
    assert again.code == 0
    assert "already deleted in revision 1" in again.err
    assert load(path)["revision"] == 1


def test_a_short_id_must_be_unique_among_live_and_deleted_ids(cli, path):
    save(path, document(fact("fact_abcd0001", "one"), fact("fact_abcd0002", "two")))
    cli("delete", "fact_abcd0001")
    assert cli("delete", "abcd").code == 2
    assert cli("get", "abc").code == 3
    assert cli("get", "abcd0002").code == 0


def test_clear_takes_facts_and_summaries_and_keeps_other_keys(cli, path, memory):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"owner": "ann"}))
    assert len(cli("clear", "--yes", "--json").json["deleted"]) == 6
    assert texts(path) == []
    assert load(path)["owner"] == "ann"
    assert not any(memory.summaries().values())


def test_summary(cli, path):
    assert cli("summary", "top-of-mind", "One\nTwo").code == 0
    assert cli("summary", "topOfMind").out == "One\nTwo\n"
    assert "topOfMind\tOne\\nTwo\n" in cli("summary").out
    assert load(path)["user"]["topOfMind"]["updatedAt"] == load(path)["lastUpdated"]


def test_apply_is_one_revision_or_nothing(path):
    changes = [
        {"op": "add", "content": "Keeps bees"},
        {"op": "update", "id": TEA, "category": "habit"},
        {"op": "delete", "id": TOWN},
    ]
    lines = "\r\n\r\n".join(map(json.dumps, changes))
    for last, code in (('{"op": "delete", "id": "nowhere"}', 3), ('{"op": "add"', 2), ("[]", 2)):
        failed = real("apply", "-", stdin=f"{lines}\n{last}")
        assert failed.code == code
        assert "line 6" in failed.err
    assert load(path).get("revision", 0) == 0
    result = real("apply", "-", "--json", stdin=f"\ufeff{lines}").json
    assert [len(result[part]) for part in ("added", "updated", "deleted")] == [1, 1, 1]
    assert load(path)["revision"] == result["revision"] == 1
    assert (
        real("apply", "-", "--json", stdin=json.dumps(changes, indent=2)).json["changed"] is False
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["add", "new"],
        ["update", TEA, "--content", "new"],
        ["delete", "--below", "0.5"],
        ["forget", CELLO],
        ["clear"],
        ["summary", "topOfMind", "new"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_dry_run_shows_the_change_and_creates_nothing(cli, path, arguments):
    before = tree(path.parent)
    ran = cli(*arguments, "--dry-run")
    assert ran.code == 0
    assert ran.out[0] in "+-~"
    result = cli(*arguments, "--dry-run", "--json").json
    assert result.keys() >= {"revision", "changed", "added", "updated", "deleted", "skipped"}
    assert result["revision"] == 0
    assert result["changed"] is True
    assert tree(path.parent) == before


def test_the_library_returns_facts(tmp_path):
    memory = Memory(tmp_path / "new/memory.json")
    assert memory.facts() == []
    added = memory.add("Prefers tea", category="preference")
    assert memory.add("prefers tea") == memory.get(added.id) == added
    assert memory.update(added.id, content="Prefers green tea").revision == 2
    assert memory.update(added.id, content="Prefers green tea").revision == 2
    assert [fact.content for fact in memory.delete(added.id).deleted] == ["Prefers green tea"]
    with pytest.raises(TypeError, match="catgory"):
        memory.delete(catgory="goal")
    with pytest.raises(InvalidError, match="plain JSON"):
        memory.add("x", metadata={"when": object()})

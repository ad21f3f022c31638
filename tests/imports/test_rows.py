"""Times, owners and states, under whichever name and in whichever kind of file."""

import csv
import io
import json
from pathlib import Path

import pytest

from memcli import InvalidError, Memory
from tests.support import fact, texts, told


def as_csv(rows):
    names = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.DictWriter(out := io.StringIO(), names)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def under(key, rows):
    return [{key if name == "content" else name: it for name, it in row.items()} for row in rows]


def as_entities(rows):
    entity = {"name": "Ida", "entityType": "person"}
    return [{**entity, **row, "observations": [row.pop("content")]} for row in map(dict, rows)]


SHAPES = {
    "content": json.dumps,
    "text": lambda rows: json.dumps(under("text", rows)),
    "mem0": lambda rows: json.dumps({"results": under("memory", rows)}),
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)),
    "facts": lambda rows: json.dumps({"facts": rows}),
    "csv": as_csv,
    "csv with text": lambda rows: as_csv([{"id": "", **it} for it in under("Text", rows)]),
    "observations": lambda rows: json.dumps([{"name": "Ida", "observations": rows}]),
    "entities": lambda rows: json.dumps(
        [{key: it for key, it in row.items() if key != "content"} for row in as_entities(rows)]
    ),
}


@pytest.fixture
def new(tmp_path, notices):
    return Memory(tmp_path / "new.json", on_warning=notices.append)


@pytest.fixture(params=SHAPES)
def read(request, new):
    def read(*rows, **options):
        data = SHAPES[request.param](list(rows)).encode()
        return new.import_facts(data, dry_run=True, **options).added

    return read


def said(facts):
    return [it.content.removeprefix("Ida: ") for it in facts]


@pytest.mark.parametrize(
    "field",
    [
        {"created_at": "2026-03-01T10:00:00Z"},
        {"createdAt": 1772359200},
        {"ts": 1772359200000},
        {"Timestamp": "1772359200.0"},
        {"date": "2026/3/1 10:00 UTC"},
        {"date": "1.3.2026 10:00"},
        {"date": "Sun, 01 Mar 2026 10:00:00 GMT"},
        {"updated_at": "2026-03-01 11:00:00+01:00"},
        {"created": "2026-03-01T10:00", "date": "2020-01-01", "time": "noon"},
    ],
    ids=str,
)
def test_a_time_is_kept(read, field):
    (added,) = read({"content": "Rows", **field})
    assert added["createdAt"].startswith("2026-03-01T10:00")


@pytest.mark.parametrize(
    ("field", "why"),
    [
        ({"expires_at": "2026-05-01T00:00:00Z"}, "expired"),
        ({"expiration_date": "2026-04-01"}, "expired"),
        ({"expiresAt": 1772359200000}, "expired"),
        ({"valid_to": 1772359200}, "expired"),
        ({"status": "Superseded"}, "superseded"),
        ({"superseded_by": "b7"}, "superseded"),
        ({"state": "deleted"}, "deleted"),
        ({"isDeleted": True}, "deleted"),
        ({"archived_at": "2026-04-01"}, "archived"),
        ({"is_active": False}, "inactive"),
        ({"is_active": "f"}, "inactive"),
        ({"is_deleted": "t"}, "deleted"),
    ],
    ids=str,
)
def test_what_has_ended_stays_out_and_is_counted(read, notices, field, why):
    assert said(read({"content": "Sails", **field}, {"content": "Rows"})) == ["Rows"]
    assert f"left out 1 fact: {why}" in told(notices, "left_out")


def test_what_has_not_ended_comes_in_with_no_warning(read, notices):
    fields = {"status": "active", "deleted": False, "is_active": 1, "superseded_by": None}
    never, until = {"expires_at": "never"}, {"expires_at": "2099-01-31"}
    added = read({"content": "Rows", **fields, **never}, {"content": "Sails", **until})
    assert [it.get("expiresAt") for it in added] == [None, "2099-01-31T23:59:59.000000Z"]
    assert notices == []


@pytest.mark.parametrize(
    "field",
    [
        {"created": "1/2/26"},
        {"ts": 17},
        {"expires": "next spring"},
        {"status": "pending"},
        {"event": "Removed the old mast"},
        {"ttl_days": 3},
        {"is_deleted": "maybe"},
        {"is_active": "nein"},
        {"last_seen_at": "2026-03-01"},
        {"agent_id": "coder"},
        {"importance": 8},
    ],
    ids=str,
)
def test_what_is_not_understood_is_named(read, notices, field):
    assert said(read({"content": "Rows", **field})) == ["Rows"]
    assert f"`{min(field)}`" in " ".join(notice.message for notice in notices)


def test_scope_and_importance(read):
    row = {"content": "Rows", "scope": "agent:boat", "importance": 0.4}
    (plain,), (moved,) = read(row), read(row, scope="team/")
    assert plain.scope == "/agent:boat"
    assert plain.confidence == 0.4
    assert moved.scope == "/team/agent:boat"


@pytest.mark.parametrize("key", ["user_id", "userId", "owner"])
def test_two_users_never_share_a_memory(read, notices, key):
    rows = {"content": "Rows", key: "ida"}, {"content": "Sails", key: "una"}, {"content": "Swims"}
    with pytest.raises(InvalidError, match="several users: ida, una"):
        read(*rows)
    with pytest.raises(InvalidError, match="Pick one of ida, una"):
        read(*rows, from_user="Ida")
    assert said(read(*rows, from_user="una")) == ["Sails"]
    assert all(f"1 fact: of {it} user" in told(notices, "left_out") for it in ("other", "no"))


def test_nor_from_two_files(cli, new):
    for user in ("ida", "una"):
        Path(f"{user}.json").write_text(json.dumps([{"memory": f"Is {user}", "user_id": user}]))
    command = "import", "ida.json", "una.json", "--file", new.path
    assert cli(*command).code == 2
    assert Path(new.path).exists() is False
    assert cli(*command, "--from-user", "ida").code == 0
    assert texts(new) == ["Is ida"]


def test_two_users_facts_do_not_clash_in_an_audit(cli):
    rows = [{"memory": f"Name is {it}", "user_id": it} for it in ("Ida", "Una")]
    Path("a.json").write_text(json.dumps(rows))
    assert cli("audit", "a.json", "--strict").code == 0


def test_a_row_that_another_supersedes_stays_out(new):
    rows = [{"id": 1, "text": "Sails"}, {"id": 2, "text": "Rows", "supersedes": [1]}]
    assert said(new.import_facts(json.dumps(rows).encode()).added) == ["Rows"]


def test_metadata_can_end_another_tools_row_but_not_a_fact(new):
    metadata = {"status": "archived", "user": "una"}
    rows = [
        {"text": "Sails", "metadata": json.dumps(metadata)},
        fact("a", "Rows", metadata=metadata),
    ]
    assert said(new.import_facts(json.dumps(rows).encode()).added) == ["Rows"]


def test_a_seed_in_a_scope(cli, new):
    Path("team.txt").write_text("Rows\n")
    seed = "import", "team.txt", "--seed", "team", "--file", new.path
    assert (
        cli(*seed, "--scope", "/crew").code == cli(*seed, "--scope", "/crew", "--check").code == 0
    )
    assert [it.scope for it in new.facts()] == ["/crew"]
    assert cli(*seed, "--check").code == cli(*seed, "--scope", "/other", "--check").code == 1
    assert cli("import", "team.txt", "--replace", "--scope", "/a", "--file", new.path).code == 2


@pytest.mark.both_layouts
def test_a_scope_is_no_way_around_a_forget(memory):
    memory.forget(memory.add("Rows").id)
    result = memory.import_facts(b"Rows\nSails", format="lines", scope="/crew")
    assert [(it.content, it.scope) for it in result.added] == [("Sails", "/crew")]
    memory.undo()
    assert "Sails" not in texts(memory)


@pytest.mark.parametrize(
    "files",
    [
        {f"{it}.md": f"---\nuser_id: {it}\n---\n- Rows" for it in ("ida", "una")},
        {
            "a.json": json.dumps(
                [{"fact": "Rows", "scope": {"user_id": it}} for it in ("ida", "una")]
            )
        },
        {"a.json": json.dumps([{"fact": "Rows", "scope": f"user:{it}"} for it in ("ida", "una")])},
        {"a.json": json.dumps([{"fact": "Rows", "group_id": it} for it in ("ida", "una")])},
        {
            "a.json": json.dumps(
                [{"namespace": ["m", it], "value": {"content": "Rows"}} for it in ("ida", "una")]
            )
        },
    ],
)
def test_other_ways_to_name_an_owner(new, files):
    with pytest.raises(InvalidError, match=r"several users: \S*ida, \S*una"):
        new.import_facts({name: text.encode() for name, text in files.items()})


def test_one_users_rows_do_not_go_to_another_unseen(cli, tmp_path):
    for user in ("ida", "una"):
        cli("add", "Naps", "--home", tmp_path, "--user", user)
    Path("a.json").write_text(json.dumps([{"memory": "Rows", "user_id": "una"}]))
    command = "import", "a.json", "--home", tmp_path, "--yes", "--dry-run"
    assert cli(*command, "--all-files").code == 2
    assert cli(*command, "--all-files", "--from-user", "una").code == 0
    assert "two people" in cli(*command, "--user", "ida").err
    assert "two people" not in cli(*command, "--user", "una", "--all-files").err


def test_in_a_log_the_last_row_of_an_id_wins(new):
    log = [("a", "Sails", "ADD"), ("b", "Swims", "ADD"), ("a", "Sails", "DELETE")]
    log += [("b", "Rows", "UPDATE"), ("c", "Naps", "ADD"), ("c", "Cooks", "ADD")]
    rows = [{"id": key, "memory": text, "event": event} for key, text, event in log]
    assert said(new.import_facts(json.dumps(rows).encode()).added) == ["Rows", "Naps", "Cooks"]


@pytest.mark.parametrize("table", ["Name,Fact\nIda,Rows", "Fact\nRows", "Memory\ncontent\nRows"])
def test_a_csv_file_may_call_its_texts_anything_known(new, table):
    assert said(new.import_facts(table.encode(), name="a.csv").added) == ["Rows"]


@pytest.mark.parametrize(
    "nothing", ["f", "否", "\\N", "NaT", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z"]
)
def test_how_databases_say_no(read, notices, nothing):
    assert said(read({"content": "Rows", "deleted_at": nothing, "expires": nothing})) == ["Rows"]
    assert notices == []


def test_the_date_of_an_event_is_not_that_of_its_fact(new):
    (added,) = new.import_facts(b'[{"text": "Rows", "metadata": {"date": "2099-03-01"}}]').added
    assert not added["createdAt"].startswith("2099")

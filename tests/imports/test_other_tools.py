"""Each sample has the shape that its tool writes. The content is invented."""

import json
import shutil
from pathlib import Path

import pytest

from memcli import InvalidError, Memory
from tests.support import FIXTURES, document, fact, load, save, texts, told, with_summary

THREE = ["Drinks oolong", "Sails a dinghy, on Sundays", "养了两只猫"]
UUID = "5d1e0c7a-0000-4000-8000-00000000000"
MEM0 = [
    {
        "id": f"{UUID}{number}",
        "memory": text,
        "hash": "0" * 32,
        "metadata": {"app": "diary"} if number else None,
        "created_at": "2026-02-01T23:30:00.000000-08:00",
        "updated_at": None,
        "user_id": "ann",
        "categories": ["food", "habits"],
    }
    for number, text in enumerate(THREE)
]
OPENMEMORY = [
    {"id": f"{UUID}{n}", "content": text, "created_at": 1750000000, "state": state, "metadata_": {}}
    for n, (text, state) in enumerate(
        [("Moved away", "deleted"), *((text, "active") for text in THREE), ("Old", "archived")]
    )
]
GRAPH = [
    {"type": "entity", "name": "Ann", "entityType": "person", "observations": THREE[:2]},
    {"type": "entity", "name": "Boat", "entityType": "thing", "observations": []},
    {"type": "relation", "from": "Ann", "to": "Boat", "relationType": "owns"},
]
OF_GRAPH = ["Ann: Drinks oolong", "Ann: Sails a dinghy, on Sundays", "Ann owns Boat"]


def json_lines(rows):
    return "\n".join(map(json.dumps, rows))


SAMPLES = {
    "mem0.json": (json.dumps({"results": MEM0}, indent=2), THREE),
    "mem0-list.json": (json.dumps(MEM0), THREE),
    "mem0.jsonl": (json_lines(MEM0), THREE),
    "openmemory.json": (json.dumps(OPENMEMORY), THREE),
    "openmemory-page.json": (json.dumps({"items": OPENMEMORY, "total": 5}), THREE),
    "openmemory.jsonl": (json_lines(OPENMEMORY), THREE),
    "memory.json": (json_lines(GRAPH), OF_GRAPH),
    "one-entity.jsonl": (json_lines(GRAPH[:1]), OF_GRAPH[:2]),
    "graph.json": (json.dumps({"entities": GRAPH[:2], "relations": GRAPH[2:]}), OF_GRAPH),
    "strings.json": (json.dumps(THREE), THREE),
    "lines.txt": ("\n".join(THREE), THREE),
    "dated.txt": ("[2026-02-01] - {}\n[unknown] - {}\n[May 2025] – {}".format(*THREE), THREE),
    "chat.md": ("Here:\n```text\n[2026-02-01] - {}\n{}\n{}\n```\nDone.".format(*THREE), THREE),
    "MEMORY.md": ("# Memory\n## Notes\n- {}\n## Personal\n- {}\n  - {}\n".format(*THREE), THREE),
    "plain.MD": ("\n".join(THREE), THREE),
    "fenced.md": ("```markdown\n# Notes\n- {}\n- {}\n- {}\n```\n".format(*THREE), THREE),
    "front.md": ("---\nname: x\n---\n<!-- a\nnote -->\n{}\n---\n{}\n> {}".format(*THREE), THREE),
    "USER.md": ("One\n§\nTwo.\nAnd more.\n§\nThree", ["One", "Two.\nAnd more.", "Three"]),
    "table.txt": ("Content\tCategory\n" + "".join(f"{text}\tfood\n" for text in THREE), THREE),
    "export.txt": (json.dumps({"facts": [{"content": text} for text in THREE]}), THREE),
}
SAVED_AS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n{text}\n".replace("\n", " \n\n").encode(),
}


@pytest.fixture
def new(tmp_path, notices):
    return Memory(tmp_path / "new.json", on_warning=notices.append)


def read(memory, text, name="the input", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return memory.import_facts(data, name=name, dry_run=True, **options).added


@pytest.mark.parametrize("name", SAMPLES)
def test_each_shape_however_it_is_saved(new, name):
    text, wanted = SAMPLES[name]
    for how, saved in SAVED_AS.items():
        assert [found.content for found in read(new, saved(text), name)] == wanted, how


@pytest.mark.parametrize("name", ["mem0.json", "memory.json", "USER.md", "dated.txt"])
def test_into_the_folder_of_2_1(tmp_path, name):
    home = shutil.copytree(FIXTURES / "home-2.1", tmp_path / "home")
    ann, (text, wanted) = Memory.locate("ann", home=home), SAMPLES[name]
    ann.import_facts(text.encode(), name=name, replace=True)
    assert (sorted(texts(ann)), ann.doctor()) == (sorted(wanted), [])
    assert not ann.import_facts(text.encode(), name=name).changed


@pytest.mark.parametrize("form", ["lines", "markdown"])
def test_any_bullet(new, form):
    for bullet in (
        "- ",
        "* ",
        "+ ",
        "• ",
        "•",
        "– ",
        "1. ",
        "2) ",
        "3、",
        "    - ",
        "-\t",
        "-\xa0",
    ):
        text = "# Memory\n" + "".join(f"{bullet}{text}\n" for text in THREE)
        assert [found.content for found in read(new, text, format=form)] == THREE, bullet


@pytest.mark.parametrize("name", ["in.txt", "in.md"])
def test_a_text_stays_text(new, name):
    own = [
        "[work] - Uses C:\\new\\_tmp and List<int> with **care**",
        "-5 degrees is too cold",
        "3.5 hours of sleep",
        "#1 fan of design, content, and tea",
        "[Room 2026] is the office",
        "See § 12",
    ]
    assert [found.content for found in read(new, "\n".join(own), name)] == own


def test_markdown_structure(new):
    notes = """# Memory
## Preferences
- Likes answers that are
  short
- Pets:
  - a cat
## Project Kiln
The kiln is fired on the first Saturday of every month, unless
Ann is away.

| Who | Role |
| --- | --- |
| Bo | glazer |
"""
    assert [(f.content, f.category, f.metadata) for f in read(new, notes, "a.md")] == [
        ("Likes answers that are short", "preference", {}),
        ("Pets: a cat", "preference", {}),
        (
            "Project Kiln: The kiln is fired on the first Saturday of every month, unless Ann is "
            "away.",
            "context",
            {"heading": "Project Kiln"},
        ),
        ("Project Kiln: Who: Bo; Role: glazer", "context", {"heading": "Project Kiln"}),
    ]


def test_the_markdown_export_reads_back(memory, path, new):
    facts = [
        fact("a_", "- <b>*x*</b> [a](b)\n# title <br> C:\\_x (fact_1, 0.5)", category="R&D | <1>"),
        fact("fact_0a", "1. 喜欢绿茶 (green)", confidence=1e-05),
        fact("fact_0b", "[2026-01-01] - Moved", confidence=1),
    ]
    save(path, with_summary(document(*facts), "1、First.\n\n- Second, *really*"))
    new.import_facts(memory.export("markdown"), format="markdown", replace=True)
    described = [
        [(f.id, f.content, f.category, f.confidence) for f in one.facts()] for one in (new, memory)
    ]
    assert described[0] == described[1]
    assert new.summaries() == memory.summaries()


def test_dates_of_lines(new):
    iso, unknown, loose = read(new, SAMPLES["dated.txt"][0], format="lines")
    assert iso["createdAt"] == "2026-02-01T00:00:00.000000Z"
    assert unknown.metadata == {}
    assert loose.metadata == {"date": "May 2025"}


def test_mem0_keeps_dates_categories_and_metadata(new):
    assert read(new, json.dumps(MEM0))[1] == {
        "id": f"{UUID}1",
        "content": THREE[1],
        "category": "food",
        "otherCategories": ["habits"],
        "confidence": 1.0,
        "createdAt": "2026-02-02T07:30:00.000000Z",
        "source": "manual",
        "metadata": {"app": "diary"},
    }
    assert read(new, json.dumps(OPENMEMORY))[0]["createdAt"] == "2025-06-15T15:06:40.000000Z"


@pytest.mark.parametrize(
    ("name", "text", "code", "said"),
    [
        ("a.json", json.dumps(OPENMEMORY), "left_out", "1 fact: archived (fact 5)"),
        ("a.json", json_lines(GRAPH), "left_out", "no observation: Boat"),
        ("a.txt", SAMPLES["chat.md"][0], "left_out", "2 lines"),
        ("a.json", json.dumps({"count": 250, "results": MEM0}), "one_page", "3 of 250"),
    ],
)
def test_nothing_is_left_out_in_silence(new, notices, name, text, code, said):
    read(new, text, name)
    assert said in told(notices, code)


def test_a_2_1_export_loses_only_its_storage_keys(new):
    stored = {
        "categoryExtension": "hobby",
        "topics": [],
        "schemaVersion": 2,
        "status": "active",
        "scope": {"userId": "bo", "agentName": "__default__"},
        "source": {"type": "conversation", "threadId": "thread-2"},
        "sourceError": None,
    }
    exported = document(fact("a", "Sails", category="other", pinned=True, **stored))
    new.import_facts(json.dumps(exported | {"version": "2.0", "revision": 3}).encode())
    assert load(new.path)["facts"] == [fact("a", "Sails", category="hobby", pinned=True)]


@pytest.mark.parametrize(
    ("name", "text", "form", "cause"),
    [
        ("notes", "Drinks oolong", None, "--format lines"),
        ("notes", "```\n[2026-02-01] - Drinks oolong\n```", None, "--format lines"),
        ("a.json", "Internal Server Error", None, "neither JSON nor CSV"),
        ("a.md", "<!DOCTYPE html><p>Bad gateway", None, "neither JSON nor CSV"),
        ("a.txt", '["Drinks oolong", "Sai', None, "cut short"),
        ("a.txt", '"facts": [{"content": "x"}]}', None, "line 1"),
        ("a.md", "# Memory\n\n---\n", None, "no facts"),
        ("a.txt", "PK\3\4\0\0\0\0", None, "not text"),
        ("a.txt", "fine\n" + "x" * 70_000, None, "line 2: content is over the limit"),
        ("a.json", '[{"txt": "x"}]', "mem0", "fact 1: `content` is missing"),
        ("a.json", json.dumps([MEM0[0], MEM0[1] | {"user_id": "bo"}]), None, "users: ann, bo"),
        ("a.json", "[]", "lancedb", "is a folder"),
        ("a.json", json_lines([GRAPH[0], {"type": "other"}]), None, "line 2: it is neither"),
        ("a.json", json_lines([GRAPH[0] | {"observations": [1]}]), "mcp", "line 1: an observation"),
        ("a.json", json.dumps([OPENMEMORY[0], 7]), None, "fact 2"),
        ("a.json", "[]", "yaml", "lines, mem0, mcp"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused(new, name, text, form, cause):
    with pytest.raises(InvalidError, match=cause) as refused:
        new.import_facts(text.encode(), name=name, format=form, replace=True)
    assert name in str(refused.value)
    assert not Path(new.path).exists()


def test_export_at(cli, memory, path):
    memory.add("Sails")
    before, revision = memory.export("jsonl").decode(), memory.status()["revision"]
    memory.clear()
    assert cli("export", "--at", revision, "--format", "jsonl").out == before
    assert cli("export", "--at", "1y").code == 3


def test_the_command_goes_by_the_name_and_can_be_undone(cli, path, tmp_path):
    (tmp_path / "notes.txt").write_text("\n".join(THREE))
    assert cli("import", "notes.txt").code == 0
    assert texts(path)[6:] == THREE
    assert not cli("import", "notes.txt", "--format", "LINES", "--json").json["changed"]
    assert cli("undo").code == 0
    assert texts(path)[6:] == []

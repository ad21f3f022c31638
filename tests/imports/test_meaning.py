"""Imports that keep what their input meant, and name what they drop."""

import json
from pathlib import Path

import pytest

from memcli import Memory
from tests.support import texts, told

NOTES = """# People
## Ida
### Allergies
- Sesame
## Una
### Favourite snacks
- Sesame
## Never do these
- Sail after dark
## Preferences
- Likes short answers
## Tone
- [x] Friendly
- [ ] Stiff
"""
NOTE = """---
name: Boat rule
description: "Never launch unless Ida has agreed: ask"
---
<!-- private -->
**How to apply:**
- Ask at noon.
"""


@pytest.fixture
def new(tmp_path, notices):
    return Memory(tmp_path / "new.json", on_warning=notices.append)


def test_a_text_carries_the_headings_that_give_it_its_meaning(new, notices):
    new.import_facts(NOTES.encode(), name="a.md")
    assert texts(new) == [
        "Ida: Allergies: Sesame",
        "Una: Favourite snacks: Sesame",
        "Never do these: Sail after dark",
        "Likes short answers",
        "Tone: Friendly",
    ]
    assert "unticked boxes in line 14" in told(notices, "left_out")


def test_a_folder_of_notes(cli, new):
    Path("notes/.git").mkdir(parents=True)
    Path("notes/MEMORY.md").write_text("- [Boat](boat%20rule.md) — ask\n- [Sails](gone.md) — x\n")
    Path("notes/boat rule.md").write_text(NOTE)
    Path("notes/photo.png").write_bytes(b"\0")
    Path("notes/.git/a.md").write_text("Hidden")
    Path("more.txt").write_text("Rows")
    ran = cli("import", "notes", "more.txt", "--pin", "--file", new.path)
    assert [fact.content for fact in new.facts(pinned=True)] == [
        "Never launch unless Ida has agreed: ask; **How to apply:** Ask at noon.",
        "Rows",
    ]
    for dropped in ("gone.md", "photo.png", "2 lines of an index", "`name`", "1 comment"):
        assert dropped in ran.err
    assert "boat%20" not in ran.err
    Path("empty").mkdir()
    assert cli("import", "empty", "--file", new.path).code == 2


ENTITY = {"name": "Ida", "entityType": "person"}
ROW = {"category": "hobby", "timestamp": 1767600000}


@pytest.mark.parametrize(
    ("name", "text", "fact", "dropped"),
    [
        ("a.txt", "# Context\n\n1. [2026-01-05]. Rows.", ("Rows.", "context"), ""),
        (
            "a.jsonl",
            '{"type": "_aim"}\n'
            + json.dumps(ENTITY | {"observations": [{"text": "Rows", **ROW, "by": "x"}]}),
            ("Ida: Rows", "hobby"),
            "`by`",
        ),
        (
            "a.json",
            json.dumps([{"text": "Rows", "vector": [1], **ROW}]),
            ("Rows", "hobby"),
            "`vector`",
        ),
        (
            "a.json",
            json.dumps({"memories": [{"content": "Rows", "confidence": "low", **ROW}]}),
            ("Rows", "hobby"),
            "`confidence`",
        ),
    ],
)
def test_other_shapes(new, notices, name, text, fact, dropped):
    (added,) = new.import_facts(text.encode(), name=name).added
    assert (added.content, added.category) == fact
    assert added["createdAt"][:10] == "2026-01-05"
    assert told(notices, "left_out").rpartition("keys ")[2] == dropped


@pytest.mark.parametrize(
    ("notes", "facts"),
    [
        ("# Ida's memory\n- Rows", ["Ida's memory: Rows"]),
        ("# Long-term memory\n- Rows", ["Rows"]),
        ("##\xa0Never\n- Sail", ["Never: Sail"]),
        ("**Dislikes**\n- Olives\n\n**Likes**\n- Figs", ["Dislikes: Olives", "Likes: Figs"]),
        ("- Ida\n  - Rows\n- Una\n  - Rows", ["Ida: Rows", "Una: Rows"]),
        ("- Rows\n- [ ] Move to Graz\n  - Lives by the river", ["Rows"]),
        ("**Never do this!**\n- Sail", ["Never do this: Sail"]),
        ("- Foods to avoid\n  - Figs", ["Foods to avoid: Figs"]),
        ("- Bo cannot eat\n  - Figs", ["Bo cannot eat", "Bo cannot eat: Figs"]),
        ("- Only in staging\n  - Drop it", ["Only in staging", "Only in staging: Drop it"]),
        ("- Likes boats.\n  - Has a cat", ["Likes boats.", "Has a cat"]),
        ("**Do not:**\n\nSail", ["**Do not:** Sail"]),
        ("- **Ida** (cox)\n  - Rows", ["**Ida** (cox): Rows"]),
        ("**Ida**\nRows\n\n**Una**\nRows", ["Ida: Rows", "Una: Rows"]),
        ("## Ida\n- Rows\n\nUna\n---\n- Sails", ["Ida: Rows", "Una: Sails"]),
        ("**Ida**\n**Likes**\n- Figs", ["Ida: Likes: Figs"]),
        ("Avoid the following.\n\n- Figs", ["Avoid the following: Figs"]),
        ("It is never approved by\nAnn alone.", ["It is never approved by Ann alone."]),
        ("周五不发布，\n除非紧急。", ["周五不发布， 除非紧急。"]),
        ("## Goals\n- [x] Row", ["Done: Row"]),
        ("## Todo\n- [x] Pay the rent", ["Todo: Done: Pay the rent"]),
    ],
)
def test_what_stands_above_a_text(tmp_path, notes, facts):
    memory = Memory(tmp_path / "new.json", on_warning=lambda _: None)
    memory.import_facts(notes.encode(), format="markdown")
    assert texts(memory) == facts


def test_plain_lines_name_the_headings_that_they_lose(memory, notices):
    memory.import_facts(b"# Notes\n# Never do\n- Sail after dark", format="lines")
    assert "the headings in line 2." in told(notices, "left_out")


def test_an_item_that_is_cut_off_from_the_one_above_is_named(memory, notices):
    memory.import_facts(b"- Mia, her sister, is a nurse.\n  - Is vegan", format="markdown")
    assert "line 2 came without the item above" in notices[-1].message


def test_an_item_does_not_repeat_the_one_that_it_is_under(memory):
    memory.import_facts(b"- Her sister Mia is a nurse\n  - Lives in Leeds", format="markdown")
    assert memory.audit() == []


@pytest.mark.parametrize(
    ("notes", "facts"),
    [
        (
            "Ask first.\n\n**Why:** It cracked.\n\n**How to apply:**\n- At noon\n- By mail",
            ["Ask first. **Why:** It cracked. **How to apply:** At noon; By mail"],
        ),
        (
            "Ask first.\n\nIda is the cox.\n\n**Why**: It cracked.\nTwice.\n\nRow.\n\nWhy: Fun.",
            ["Ask first. **Why**: It cracked. Twice.", "Ida is the cox.", "Row. Why: Fun."],
        ),
        ("- Row.\n- Ask first.\n  - **Why:** It sank.", ["Row.", "Ask first. **Why:** It sank."]),
        ("## Ida\nRows.\n## No sails\nWhy: Wind.", ["Ida: Rows.", "No sails: Why: Wind."]),
    ],
)
def test_a_reason_stays_with_its_rule(new, notes, facts):
    new.import_facts(notes.encode(), format="markdown")
    assert texts(new) == facts


OLD, NEW = "<!-- observed: 2026-02-03 | status: superseded -->", "<!-- status: active -->"


@pytest.mark.parametrize(
    "notes",
    [
        f"{OLD}\n\n- Sails\n- Swims\n\n{NEW}\n\n- Rows <!-- importance: 8 -->",
        f"## Notes\n{OLD}\n- Sails\n## Other\n- Rows",
        f"{OLD}\n## Notes\n- Sails\n### Key\n- Swims\n## Other\n- Rows",
        f"## Notes {OLD}\n- Sails\n## Other\n- Rows",
        f"- Sails {OLD}\n- Rows",
        f"- Sails\n  {OLD}\n- Rows",
        f"- {OLD} Sails\n- Rows",
        f"Sails {OLD}\n§\nRows <!-- created=2026-01-05, last=2026-02-01 -->",
        f"- Rows\n## Key\n- Job {OLD}\n  - Sails\n\n  - Swims",
        f"- Job:\n  {OLD}\n  - Sails\n- Rows",
        f"Rows\n\nJob: {OLD}\n- Sails\n- Swims",
        f"- Sails a\n  boat {OLD}\n- Rows",
        "- ~~Sails~~\n- Rows",
    ],
)
def test_what_a_note_marks_as_superseded_stays_out(new, notices, notes):
    new.import_facts(notes.encode(), name="a.md")
    assert texts(new) == ["Rows"]
    assert " fact" in told(notices, "left_out")


def test_comments_and_front_matter_date_their_facts(new):
    files = {
        "a.md": b"<!-- observed: 2026-01-05 | status: active -->\n- Rows",
        "b.md": b"---\ncreated: 2026-01-06\n---\n- Sails\n- [2026-01-07] Swims",
        "c.md": b"---\nstatus: archived\ndescription: Dives\n---\n- Skates",
    }
    added = new.import_facts(files).added
    days = [(it.content, it["createdAt"][5:10]) for it in added]
    assert days == [("Rows", "01-05"), ("Sails", "01-06"), ("Swims", "01-07")]


def test_a_comment_in_code_is_text(new):
    notes = "- Marks it with `<!-- more -->`\n\n```html\n<!-- more -->\n```\n"
    new.import_facts(notes.encode(), name="a.md")
    assert texts(new) == ["Marks it with `<!-- more -->`", "<!-- more -->"]


@pytest.mark.parametrize(
    ("name", "end", "count"),
    [("USER.md", "", 1), ("memories/MEMORY.md", "\n", 1), ("MEMORY.md", "\n", 2), ("a.md", "", 2)],
)
def test_a_hermes_file_with_one_entry(new, notices, name, end, count):
    new.import_facts(f"Has a boat.\nIt is blue.{end}".encode(), name=name)
    assert len(texts(new)) == count
    assert bool(told(notices, "one_entry")) == (count == 1)


def test_what_the_path_of_a_note_says(new, notices):
    files = {
        "archive/notes/2026-03-02.md": b"- Rows",
        "archive/notes/people/ida-berg.md": b"- Sails\n- Ida swims",
        "archive/notes/archive/old.md": b"- Dives",
        "archive/notes/a.md": b"---\nmetadata:\n  status: superseded\n---\n- Skates",
        "archive/notes/b.txt": "[2026-03-03] Naps\n§\nCooks".encode(),
    }
    added = new.import_facts(files).added
    assert texts(new) == ["Rows", "Ida Berg: Sails", "Ida swims", "Naps", "Cooks"]
    assert [added[at]["createdAt"][:10] for at in (0, 3)] == ["2026-03-02", "2026-03-03"]
    assert "1 file: archived" in told(notices, "left_out")

"""A folder of notes: links that lead nowhere, and notes that nothing leads to."""

from pathlib import Path

import pytest


def findings_in(cli, notes, *arguments):
    for name, text in notes.items():
        Path("notes", name).parent.mkdir(parents=True, exist_ok=True)
        Path("notes", name).write_text(text, encoding="utf-8")
    found = cli("audit", *(arguments or ["notes"]), "--json").json["findings"]
    return [(it["code"], Path(it["file"]).name, it.get("line")) for it in found]


INDEX = "- [Boat](boat.md) - the boat\n"
NOTES = {"MEMORY.md": INDEX, "boat.md": "- Is blue\n"}


def test_a_dead_link_and_an_orphan(cli):
    notes = NOTES | {"MEMORY.md": f"{INDEX}- [Sails](sails.md#jib)\n", "pay.md": "- Pays in May"}
    assert findings_in(cli, notes) == [("dead_link", "MEMORY.md", 2), ("orphan", "pay.md", None)]
    assert findings_in(cli, {}, "notes/MEMORY.md") == [("dead_link", "MEMORY.md", 2)]
    assert findings_in(cli, {}, "notes", "--only", "orphan") == [("orphan", "pay.md", None)]
    assert cli("audit", "notes").code == 0
    assert cli("audit", "notes", "--strict").code == 1


@pytest.mark.parametrize(
    "line",
    [
        "[A site](https://example.com/a.md)",
        "[Elsewhere](../../docs/a.md)",
        "[From the project's root](docs/a.md)",
        "Write a line like `[Title](file.md)`",
        "```\n[Title](file.md)\n```",
        "<!-- [Old](old.md) -->",
        "[[not written yet]]",
    ],
)
def test_no_dead_link(cli, line):
    assert findings_in(cli, NOTES | {"MEMORY.md": f"{INDEX}\n{line}\n"}) == []


@pytest.mark.parametrize(
    "more",
    [
        {"boat.md": "- See [[pay]]", "pay.md": "- Pays"},
        {"MEMORY.md": f"{INDEX}- Wages are in `pay.md`.", "pay.md": "- Pays"},
        {"MEMORY.md": f"{INDEX}- [Pay](my%20pay.md)", "my pay.md": "- Pays"},
        {"MEMORY.md": "- Has no index", "pay.md": "- Pays"},
        {"SOUL.md": "- Is kind", "2026-03-01.md": "- Rained", "old/pay.md": "- Pays"},
    ],
)
def test_no_orphan(cli, more):
    assert findings_in(cli, NOTES | more) == []

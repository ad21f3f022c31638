import csv
import io
import json

import pytest

from memcli import InvalidError, Memory
from tests.support import GOAL, TEA, document, fact, load, real, save, texts, with_summary

pytestmark = pytest.mark.both_layouts

AWKWARD = [
    fact("a", '=HYPERLINK("x"), "quoted"\nsecond line;=1+1', metadata={"n": [1, None]}, scope="/a"),
    fact("b", "'=already guarded", pinned=True, revision=3, source={"type": "manual"}),
    fact("-c", "喜欢绿茶\u2028\\", confidence=1, category="@odd"),
    fact("007", "'plain apostrophe", updatedAt="2026-04-01T00:00:00Z"),
]


@pytest.mark.parametrize("form", ["json", "jsonl", "csv"])
def test_round_trip(memory, path, layout, tmp_path, form):
    save(path, document(*AWKWARD))
    memory.snapshot()
    (other := Memory(tmp_path / "other.json")).import_facts(memory.export(form))
    assert other.facts() == memory.facts()
    assert layout == "folder" or other.facts() == AWKWARD  # a folder has its own order and sources
    assert not other.import_facts(memory.export(form)).changed


def test_facts_move_in_one_pipe(path):
    exported = real("export", "--category", "goal").out
    assert real("import", "-", "--user", "bob", stdin=exported).code == 0
    assert real("list", "--ids", "--user", "bob").out == f"{GOAL}\n"


def test_no_cell_is_a_formula(memory, path):
    save(path, document(*AWKWARD))
    rows = csv.reader(io.StringIO(memory.export("csv").decode("utf-8-sig")))
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]


def test_markdown_is_inert(memory):
    memory.add("<img src=x> *bold* [a](b)\n# title")
    assert r"- \<img src=x\> \*bold\* \[a\](b)<br>\# title" in memory.export("markdown").decode()


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffID;Content;Confidence\r\n;;\r\na;Café, strong;0,8\r\n\r\n".encode(),
        'sep=,\nid, CONTENT ,confidence,,\na,"Café, strong",80%,,\n'.encode(),
        "My facts\n\nId\tContent\tConfidence\na\tCafé, strong\t0.8\n".encode("utf-16"),
        'id,content,confidence\ra,"Café, strong",0.8\r'.encode(),
        '```csv\ncontent,id,confidence\n"Café, strong",a,0.8\n```\n'.encode(),
    ],
)
def test_csv_as_spreadsheets_save_it(memory, data):
    (added,) = memory.import_facts(data).added
    assert added.id == "a"
    assert added.content == "Café, strong"
    assert added["confidence"] == 0.8


def test_another_encoding_is_asked_for(memory):
    data = "content\nCafé\n".encode("cp1252")
    with pytest.raises(InvalidError, match="--encoding"):
        memory.import_facts(data)
    assert memory.import_facts(data, encoding="cp1252").added[0].content == "Café"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("{}", "no list of `facts`"),
        ('{"detail": "Not authenticated"}', "no list of `facts`"),
        ("<html>502 Bad Gateway</html>", "neither JSON nor CSV"),
        ("", "empty"),
        ('```json\n{"facts": []}\n```', "no comment or Markdown fence"),
        ('{"id": "x"}\n{"content": "fine"}', "line 1: `content` is missing"),
        ('{"facts": [{"content": "fine"}, {"id": "x"}]}', "fact 2: `content` is missing"),
        ('{"content": "fine"}\n{"content": ""}', "line 2: content is empty"),
        ('{"content": "fine"}\n{"content": ', "line 2, column"),
        ("content,confidence\nfine,1\nbad,high\n", "row 3: confidence is 'high'"),
        ("content\nfine\nan, unquoted comma\n", "row 3: column 2 has no heading"),
        ('content\nfine\n"never closed\n', "row 3"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--replace", "--yes"]])
def test_a_bad_import_names_the_place_and_changes_nothing(cli, path, tmp_path, data, cause, flags):
    (tmp_path / "in.txt").write_text(data)
    before = path.read_bytes()
    ran = cli("import", "in.txt", *flags)
    assert ran.code == 2
    assert "in.txt: " in ran.err
    assert cause in ran.err
    assert path.read_bytes() == before


def test_a_taken_id_loses_no_fact(memory, notices):
    (added,) = memory.import_facts(json.dumps([fact(TEA, "another text")]).encode()).added
    assert added.id != TEA
    assert len(texts(memory)) == 7
    assert notices[0].code == "id_taken"


def test_replace_swaps_facts_and_summaries(cli, memory, path, tmp_path):
    save(tmp_path / "gateway.json", document(fact("a", "only", sourceError=None)))
    assert cli("import", "gateway.json", "--replace").code == 2
    assert cli("import", "gateway.json", "--replace", "--yes").code == 0
    assert load(path)["facts"] == [fact("a", "only", sourceError=None)]
    assert not any(memory.summaries().values())
    assert not cli("import", "gateway.json", "--replace", "--yes", "--json").json["changed"]
    memory.undo()
    assert len(texts(path)) == 6


def test_import_passes_the_hold_of_a_delete(memory):
    backup = memory.export()
    memory.delete(TEA)
    assert [found.id for found in memory.import_facts(backup).added] == [TEA]
    assert memory.status()["holds"] == []


def test_an_unusable_confidence_and_summaries_that_are_left_out(memory, notices):
    exported = with_summary(document(fact("a", "x", confidence=float("nan"))), "Elsewhere")
    assert memory.import_facts(json.dumps(exported).encode()).added[0]["confidence"] == 0.5
    assert [notice.code for notice in notices] == ["summaries_left_out"]

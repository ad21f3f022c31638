"""Fact files and manifests that people have edited, or that are damaged."""

import json
import os
import shlex

import pytest

from tests.folder import stock
from tests.support import TEA, TOWN, files_with, texts, tree


def replacing(old, new):
    return lambda raw: raw.replace(old.encode(), new.encode(), 1)


READABLE = {
    "bom": ("bom", lambda raw: b"\xef\xbb\xbf" + raw),
    "utf-16": ("encoding", lambda raw: raw.decode().encode("utf-16")),
    "crlf": ("line_ends", lambda raw: raw.replace(b"\n", b"\r\n")),
    "blank first line": ("syntax", lambda raw: b"\n" + raw),
    "date": ("unquoted_time", replacing("'2026-03-01T09:00:00Z'", "2026-03-01T09:00:00Z")),
    "percent": ("bad_confidence", replacing("0.9", "90%")),
    "no topics": ("bad_field", replacing("topics: []", "topics:")),
    "id": ("bad_field", replacing(TOWN, "fact_other")),
    "user": ("wrong_owner", replacing("user_id: ann", "user_id: bo")),
    "agent": ("wrong_owner", replacing("agent_name: __default__\n", "")),
}
DAMAGED = {
    "bad yaml": replacing("topics: []", "topics: ["),
    "no opening": replacing("---\n", ""),
    "no closing": replacing("\n---\n", "\n"),
    "title only": lambda raw: raw[: raw.rindex(b"\n\n")],
    "zeros after": lambda raw: raw.replace(b"topics", b"\ttopics") + bytes(99),
}
GONE = {
    "empty": lambda raw: b"",
    "zeros": lambda raw: bytes(len(raw)),
    "cut": lambda raw: raw[:50],
    "deep": lambda raw: b"---\na: " + b"[" * 5000 + b"\n---\n",
    "endless": lambda raw: b"---\na: &a [*a]\n---\n",
}


def spoil(path, how):
    path.write_bytes(how(path.read_bytes()))


def exported(memory, fact_id):
    return {fact["id"]: fact for fact in json.loads(memory.export())["facts"]}[fact_id]


def codes(memory):
    return [problem["code"] for problem in memory.doctor()]


@pytest.mark.parametrize("name", READABLE)
def test_a_hand_edit_reads_like_a_clean_file_and_only_repair_rewrites_it(root, ann, name):
    (code, how), path = READABLE[name], stock.file_of(root, TOWN)
    clean, fact = stock.parsed(path), exported(ann, TOWN)
    spoil(path, how)
    edited = path.read_bytes()
    ann.add("Keeps bees")
    assert ann.get(TOWN) == fact
    assert codes(ann) == [code]
    assert path.read_bytes() == edited
    assert TOWN in ann.doctor()[0]["message"]
    ann.repair()
    assert stock.parsed(path) == clean
    assert codes(ann) == []


@pytest.mark.parametrize("command", ["repair", "update", "delete"])
def test_a_file_in_the_wrong_shard(root, ann, command):
    (wrong := root / f"agents/__default__/facts/{TOWN}.md").write_bytes(b"")
    stock.file_of(root, TOWN).replace(wrong)
    assert codes(ann) == ["misplaced"]
    if command == "repair":
        ann.repair()
    else:
        ann.update(TOWN, confidence=0.5) if command == "update" else ann.delete(TOWN)
    assert not wrong.exists() and stock.file_of(root, TOWN).exists() == (command != "delete")


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("name", [*DAMAGED, *GONE])
def test_a_damaged_fact_file(home, root, ann, cli, name, has_history):
    path, fact = stock.file_of(root, TOWN), exported(ann, TOWN)
    if has_history:
        ann.sync()
    stock.file_of(root, TEA).unlink()  # the host's delete, which history has not seen
    stock.raise_revision(root)
    spoil(path, (DAMAGED | GONE)[name])
    os.utime(root / "memory.json", (0, 0))
    before, ran = tree(home), cli("add", "Keeps bees")
    assert ran.code == 6 and path.name in ran.err and tree(home) == before
    assert cli("list", "--agent", "coder").code == 0 and cli("doctor").code == 1
    result = ann.repair()
    assert codes(ann) == [] and TEA not in stock.stored(root)
    if has_history or name in DAMAGED:
        assert ann.get(TOWN).items() >= fact.items() and result["lost"] == []
    else:
        assert not path.exists() and path.name in result["lost"][0]


def test_stray_files_become_facts_or_go(root, ann):
    path = stock.file_of(root, TOWN)
    path.with_name(f"{TOWN} copy.md").write_bytes(path.read_bytes())
    path.with_name(f"._{TOWN}.md").write_bytes(b"\0\5\26\7 Mac OS X")
    path.with_name(f".#{TOWN}.md").symlink_to("nowhere")
    path.with_name("my note.md").write_text("Keeps bees\n")
    (path.parent.parent / path.name).write_text(path.read_text().replace("Exampleton", "Newtown"))
    ann.repair()
    assert len(stock.stored(root)) == 8 and codes(ann) == []
    assert {"Keeps bees", "Lives in Newtown", "Lives in Exampleton"} < set(texts(ann))


def test_another_encoding_has_to_be_named(root, cli):
    stock.put(root, "cafe", "Meets at the café")
    spoil(stock.file_of(root, "cafe"), lambda raw: raw.decode().encode("cp1252"))
    assert "--encoding" in cli("repair").err
    assert cli("repair", "--encoding", "cp1252").code == 0
    assert "Meets at the café" in stock.stored_texts(root)


@pytest.mark.parametrize(
    "how",
    [
        lambda raw: b"\xef\xbb\xbf" + raw,
        replacing('"2.0"', "2.0"),
        replacing("\n  }\n}", "\n  },\n}"),
        lambda raw: raw[:200],
        lambda raw: b"",
    ],
    ids=["bom", "version", "comma", "cut", "empty"],
)
def test_a_damaged_manifest(root, ann, how):
    ann.sync()
    before, facts = stock.manifest(root), stock.stored(root)
    spoil(root / "memory.json", how)
    os.utime(root / "memory.json", (0, 0))
    assert codes(ann)
    ann.repair()
    after = stock.manifest(root)
    assert after["version"] == "2.0"
    assert after["user"] == before["user"]
    assert codes(ann) == []
    assert after["revision"] > before["revision"] and stock.stored(root) == facts


def test_forget_reaches_the_copy_that_repair_kept(home, root, ann):
    spoil(stock.file_of(root, TOWN), DAMAGED["bad yaml"])
    ann.repair()
    ann.forget(TOWN)
    assert files_with(home, "Lives in Exampleton") == []


@pytest.mark.parametrize(
    ("agent", "fact_id"), [("coder", stock.SPACES), (stock.DEFAULT, "fact_77c2be01")]
)
def test_doctor_on_one_facts_file_leads_to_its_agent(cli, root, agent, fact_id):
    (file := stock.file_of(root, fact_id, agent)).write_text("junk\n")
    [problem] = cli("doctor", file, "--json").json["problems"]
    ran = cli(*shlex.split(problem["fix"])[1:])
    assert ran.code == 1 and file.name in ran.out


def test_a_path_through_the_parent_folder_is_the_same_memory(cli, root, coder, monkeypatch):
    coder.add("Ships to Exampleton")
    monkeypatch.chdir(root / "agents")
    ran = cli("forget", "--word", "Exampleton", "--yes", "--file", "../memory.json")
    assert "still in the bytes" not in ran.err and f"{root}/memory.json: " in ran.err

"""Input that crashed a reader, or made it grow faster than itself. The benchmark has the times."""

import json
import os
import shlex

import pytest

from memcli import InvalidError, Memory
from tests.folder import stock
from tests.support import TEA, files_with, load, save, texts

ALIASES = f"a: &a {'x' * 900}\nb: &b [{'*a, ' * 50}]\nc: [{'*b, ' * 50}]"
MERGES = "m0: &m0 {a: 1}\n" + "\n".join(
    f"m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}" for n in range(22)
)
YAML = {
    "base 60": "x: " + ":".join(["59"] * 200) + ".5",
    "hex": "x: 0x" + "f" * 4000,
    "no bool": "x: !!bool maybe",
    "aliases": ALIASES,
    "merges": MERGES,
    "a list in itself": "x: &x [*x, *x]",
}


@pytest.mark.parametrize("name", YAML)
def test_front_matter_is_damage_that_repair_mends(cli, home, root, ann, name, no_user_named):
    file = stock.file_of(root, TEA)
    file.write_text(file.read_text().replace("\n---\n", f"\n{YAML[name]}\n---\n", 1))
    ran = cli("forget", "--match", "河边", "--all-files", "--yes")
    assert (ran.code, files_with(home, "河边")) == (6, []) and TEA in ran.err
    assert (
        cli("repair", "--user", "ann").code == 0 and ann.get(TEA).content == "Prefers tea to coffee"
    )
    assert file.stat().st_size < 2000


@pytest.mark.parametrize("name", YAML)
def test_a_config_is_refused(cli, home, name):
    (home / "config.yaml").write_text(f"memory:\n  max_facts: 3\n{YAML[name]}\n")
    ran = cli("preview")
    assert ran.code == 2 and "config.yaml" in ran.err
    ran = cli("add", "Keeps bees")
    assert ran.code == 0
    assert ran.err == ""


LONG = "word " * 300
ITEMS = [f"fact {number}" for number in range(11)]
COPIED = {
    "a heading": ("markdown", lambda items: f"## {LONG}\n" + "".join(f"- {i}\n" for i in items)),
    "a lead-in": ("markdown", lambda items: f"- {LONG}:\n" + "".join(f"  - {i}\n" for i in items)),
    "a column": (
        "markdown",
        lambda items: f"| {LONG} |\n| - |\n" + "".join(f"| {i} |\n" for i in items),
    ),
    "an entity": ("mcp", lambda items: json.dumps({"name": LONG, "observations": items})),
    "a CSV heading": (
        "csv",
        lambda items: f"content,{LONG}\n" + "".join(f"{i},x\n" for i in items),
    ),
}


@pytest.mark.parametrize("name", COPIED)
def test_a_long_text_is_copied_into_ten_facts_at_most(memory, name):
    form, written = COPIED[name]
    with pytest.raises(InvalidError, match="1,000 characters"):
        memory.import_facts(written(ITEMS).encode(), format=form)
    assert len(memory.import_facts(written(ITEMS[:10]).encode(), format=form).added) == 10


def test_many_lead_ins_count_together(memory):
    leads = "".join(f"{'  ' * depth}- {'a' * 400}:\n" for depth in range(3))
    with pytest.raises(InvalidError, match="1,000 characters"):
        memory.import_facts((leads + "      - x\n" * 11).encode(), format="markdown")


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("shape", ["by id", "empty", "text"])
def test_facts_that_are_no_list_are_mended_by_doctors_fix(cli, memory, path, shape, has_history):
    document = memory.snapshot() if has_history else load(path)
    shapes = {
        "by id": {fact.pop("id"): fact for fact in document["facts"]},
        "empty": {},
        "text": "x",
    }
    save(path, {**document, "facts": shapes[shape]})
    os.utime(path, (0, 0))
    (problem,) = memory.doctor()
    assert cli(*shlex.split(problem["fix"])[1:]).code == 0 and memory.doctor() == []
    assert len(texts(memory)) == (6 if has_history or shape == "by id" else 0)


def test_a_table_has_a_thousand_columns_at_most(memory):
    def table(columns):
        return ",".join(["content", *(f"c{n}" for n in range(columns - 1))]) + "\nSails\n"

    with pytest.raises(InvalidError, match="1,000 columns"):
        memory.import_facts(table(8500).encode())
    assert memory.import_facts(table(1000).encode()).changed


def test_brackets_and_comments_that_never_close_stay_text(memory):
    item = "a (" * 300 + "b"
    notes = (
        f"## Facts: goal\n- {item} (fact_1, 0.5)\n\n## Notes\n<!-- gone -->\n- Sails\n\n<!-- open\n"
    )
    added = memory.import_facts(notes.encode(), format="markdown").added
    assert [fact.content for fact in added] == [item, "Sails", "<!-- open"]
    assert added[0].id == "fact_1"


def test_a_summary_full_of_uploads_has_one_finding(memory):
    uploads = " ".join(f"Read /mnt/user-data/uploads/f{n}.pdf today." for n in range(80))
    memory.set_summary("topOfMind", f"Keeps bees. {uploads} Sails.")
    (finding,) = memory.audit()
    assert "topOfMind 'Keeps bees. Sails.'" in finding["fix"]


def test_an_export_with_a_nul_comes_back(memory, tmp_path):
    memory.add("Types \0 and &#0; by mistake")
    memory.set_summary("topOfMind", "A \0 here.")
    (other := Memory(tmp_path / "other.json")).import_facts(
        memory.export("markdown"), format="markdown", replace=True
    )
    assert (sorted(texts(other)), other.summaries()) == (sorted(texts(memory)), memory.summaries())


def test_what_get_prints_can_be_imported(cli, memory, tmp_path):
    (tmp_path / "fact.json").write_text(cli("get", TEA, "--json").out)
    assert cli("import", "fact.json", "--file", "other.json").code == 0
    assert Memory("other.json").get(TEA) == memory.get(TEA)

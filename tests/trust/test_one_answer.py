"""Where two commands answer one question, they agree."""

import json
import re
import shlex

import pytest

from memcli import Memory
from tests.support import (
    FIXTURES,
    TEA,
    TOWN,
    codes,
    create,
    document,
    fact,
    load,
    plus,
    save,
    shell,
    texts,
    told,
)


def crowd(count, **fields):
    facts = (fact(f"f{n:03}", f"Thing {n}", confidence=n % 7 / 10, **fields) for n in range(count))
    return document(*facts)


def too_many(memory, **options):
    return [found for found in memory.doctor(**options) if found["code"] == "too_many_facts"]


@pytest.mark.both_layouts
@pytest.mark.parametrize(("limit", "count"), [(500, 150), (30, 35), (30, 30), (None, 104)])
@pytest.mark.parametrize("policy", ["confidence", "hybrid-v1"])
def test_doctor_preview_and_repair_agree_on_eviction(tmp_path, layout, limit, count, policy):
    (folder := tmp_path / ".deer-flow" / ("users/ann" if layout == "json" else "")).mkdir(
        parents=True
    )
    settings = {"fact_eviction_policy": policy} | ({"max_facts": limit} if limit else {})
    (tmp_path / "config.yaml").write_text(json.dumps({"memory": {"backend_config": settings}}))
    facts = crowd(count)
    facts["facts"][0]["category"] = "correction"  # which `hybrid-v1` keeps a place for
    memory = Memory(create(folder, layout, facts))
    going = memory.preview()["evictedNext"] if count > (limit or 100) else []
    problems = too_many(memory)
    assert [fact_id for found in problems for fact_id in found["ids"]] == going
    assert len(going) == max(0, count - (limit or 100))
    for found in problems:
        shell(found["fix"])
    assert {found.id for found in memory.facts()} == {f["id"] for f in facts["facts"]} - set(going)


@pytest.mark.parametrize("fields", [{"source": "mcp"}, {"lastAccessed": "2026-03-01T09:00:00Z"}])
def test_nothing_is_evicted_from_another_hosts_memory(memory, path, fields):
    save(path, crowd(120, **fields))
    assert too_many(memory) == []
    assert memory.preview()["evictedNext"] == []
    assert too_many(memory, max_facts=110)[0]["ids"] == memory.preview(max_facts=110)["evictedNext"]


def test_doctor_says_so_if_the_config_cannot_be_read(cli, tmp_path, notices):
    (tmp_path / "config.yaml").write_text("memory: [")
    (home := tmp_path / ".deer-flow").mkdir()
    memory = Memory(create(home, "json", crowd(120)), on_warning=notices.append)
    assert memory.doctor() == []
    assert codes(notices) == ["limit_unknown"]
    assert "but not everything" in cli("doctor", "--file", memory.path).err
    assert cli("doctor", "--strict", "--file", memory.path).code == 1


def test_private_records_of_two_sources_are_no_duplicates(memory, path):
    private = [fact(name, "Likes tea", source=name, private=True) for name in ("ann", "bo")]
    save(path, document(*private, fact("all", "Likes tea"), {**private[0], "id": "again"}))
    assert [found["ids"] for found in memory.audit()] == [["ann", "again"]]
    assert [found["id"] for found in memory.doctor()] == ["again"]
    assert [found.id for found in memory.dedupe(similar=0.8).deleted] == ["again"]


@pytest.mark.parametrize("twin", ["Keeps bees", "keeps bees", "User keeps bees."])
@pytest.mark.parametrize("confidences", [(0.9, 0.5), (0.5, 0.9), (0.9, 0.9)])
def test_audit_keeps_the_twin_that_dedupe_keeps(memory, path, twin, confidences):
    older, newer = confidences
    second = fact("new", twin, confidence=newer, createdAt="2026-05-01T09:00:00Z")
    save(path, document(fact("old", "Keeps bees", confidence=older), second))
    [finding], [group] = memory.audit(), memory.dedupe(similar=0.7, dry_run=True)["groups"]
    assert finding["ids"] == [group["kept"]["id"], group["deleted"][0]["id"]]


def test_each_commit_says_what_kind_of_writer_made_it(memory, path):
    from memcli._mcp.tools import Tools

    memory.delete(TOWN)
    memory.merge(plus(memory.snapshot(), fact("cat", "Has a cat")))
    save(path, plus(load(path), fact("dog", "Has a dog")))
    Tools(memory._store).add("client", "Is living in Exampleton", "context")
    kinds = [(entry["command"], entry["writer"]) for entry in reversed(memory.log())]
    assert kinds == [
        ("delete", "person"),
        ("merge", "unknown"),
        ("sync", "unknown"),
        ("add", "model"),
    ]
    assert "returned" in memory.log()[0]
    assert [finding["code"] for finding in memory.audit()] == ["returned"]


@pytest.mark.both_layouts
def test_a_gateway_export_is_imported_as_the_adapter_reads_it(memory):
    export = load(FIXTURES / "hosts/gateway-2.1-export.json")
    first = export["facts"][0] | {"content": "Deploys on Fridays", "id": "ci", "category": "other"}
    first |= {"categoryExtension": "knowledge", "scope": {"userId": "bo", "path": "/ci"}}
    memory.import_facts(json.dumps({**export, "facts": [first]}).encode())
    assert memory.get("ci").scope == "/ci"
    assert memory.get("ci").category == "knowledge"


@pytest.mark.parametrize(
    ("summary", "correction", "warning"),
    [
        ("Naps. Prefers tea to coffee.", None, "still says"),
        ("Naps. Prefers tea to coffee.", "Prefers cocoa", "still says the old wording"),
        ("Naps. She prefers green tea over coffee, and pots.", None, "still says"),
        ("Naps. She prefers green tea over coffee.", "Prefers cocoa", "still says the old"),
        ("Naps. She prefers green tea over coffee.", "Prefers green tea over coffee", ""),
        ("Prefers tea to coffee at noon.", "Prefers tea to coffee at noon", ""),
        ("Naps. Sells tea.", None, ""),
    ],
)
def test_delete_update_and_doctor_agree_on_a_summary(
    cli, memory, notices, summary, correction, warning
):
    memory.set_summary("topOfMind", summary)
    if correction:
        memory.update(TEA, content=correction, summaries=False)
    else:
        memory.delete(TEA, summaries=False)
    said = told(notices, "in_summary")
    assert warning in said
    assert ("still says" in said) == bool(memory.doctor()) == bool(warning)
    for command in reversed(re.findall("`memcli (.*?)`", said)):
        assert cli(*shlex.split(command)).code == 0
    for found in memory.doctor():
        shell(found["fix"])
    rest = memory.summaries()["topOfMind"]
    assert ("tea" not in rest and rest.startswith("Naps.")) if warning else rest == summary
    assert correction is None or correction in texts(memory)


@pytest.mark.parametrize(
    ("query", "text"),
    [("dying", "Her dog is dying"), ("die", "Her dog is dying"), ("lying", "Never lies")],
)
def test_search_finds_a_word_whose_stem_starts_otherwise(memory, query, text):
    memory.add(text)
    assert [found.content for found in memory.search(query)] == [text]


@pytest.mark.parametrize(
    "pair",
    [
        ("Studies causal models at work", "Studies casual models at work"),
        ("Her skills are not able here", "Her skills are notable here"),
        ("Makes a dessert every day", "Makes a desert every day"),
        ("Has a friend in town", "Has a fiend in town"),
        ("Won a prize at the fair", "Won a prise at the fair"),
    ],
)
def test_dedupe_takes_no_word_for_another(memory, path, pair):
    save(path, document(*(fact(f"id{n}", text) for n, text in enumerate(pair))))
    assert memory.dedupe(similar=0.9).deleted == []


@pytest.mark.parametrize(("word", "longer"), [("राम", "विराम"), ("राम", "रामू"), ("கல்", "கல்வி")])
def test_a_vowel_sign_does_not_end_a_word(memory, word, longer):
    for text in (f"{word} एक", f"{longer} दो"):
        memory.add(text)
    found = [memory.facts(word=word), memory.search(word), memory.forget(word=word).deleted]
    assert [[f.content for f in facts] for facts in found] == [[f"{word} एक"]] * 3

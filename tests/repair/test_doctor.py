import os
import random
import shlex
import shutil
import subprocess

import pytest

from tests.support import (
    CELLO,
    COMMAND,
    FIXTURES,
    TEA,
    TOWN,
    changed,
    document,
    fact,
    load,
    plus,
    save,
    sidecar,
    texts,
    tree,
)


def copying(name):
    return lambda memory, path: shutil.copyfile(FIXTURES / name, path)


def editing(change):
    return lambda memory, path: save(path, change(load(path)))


def resurrect(memory, path):
    stale = load(path)
    memory.delete(TOWN)
    save(path, stale)


def delete_what_a_summary_repeats(memory, path):
    memory.set_summary("personalContext", "Prefers tea to coffee.")
    memory.delete(TEA)


def ruin_history(memory, path):
    memory.snapshot()
    (sidecar(path) / "history.jsonl").write_text("junk")


def leave_a_staged_file(memory, path):
    memory.snapshot()
    (staged := sidecar(path) / "staged-1.tmp").touch()
    os.utime(staged, (0, 0))


CASES = [
    ("syntax", "error", copying("damaged/trailing-comma.json")),
    ("bom", "error", copying("ordinary/bom.json")),
    ("encoding", "error", copying("ordinary/utf-16.json")),
    (
        "duplicate_key",
        "error",
        lambda _, p: p.write_text(p.read_text().replace("{", '{"version": "1.0",', 1)),
    ),
    ("missing_section", "error", copying("ordinary/missing-user.json")),
    ("missing_section", "error", lambda _, path: path.write_text("{}")),
    ("bad_section", "error", editing(lambda d: d | {"user": d["user"] | {"topOfMind": "bare"}})),
    ("missing_id", "error", copying("content/missing-id.json")),
    ("duplicate_id", "error", copying("content/duplicate-id.json")),
    ("bad_confidence", "error", copying("ordinary/confidence-null.json")),
    ("bad_confidence", "error", copying("ordinary/confidence-text.json")),
    ("bad_confidence", "error", copying("ordinary/confidence-nan.json")),
    ("bad_confidence", "error", editing(lambda d: changed(d, TOWN, confidence=float("nan")))),
    ("bad_confidence", "error", editing(lambda d: changed(d, TOWN, confidence=95))),
    ("bad_field", "error", editing(lambda d: changed(d, TOWN, category=None))),
    ("empty_text", "error", editing(lambda d: changed(d, TOWN, content=" "))),
    ("not_a_fact", "error", editing(lambda d: plus(d, "bare text", None))),
    ("resurrected", "error", resurrect),
    ("history_damaged", "error", ruin_history),
    ("duplicate", "warning", editing(lambda d: plus(d, fact("twin", "lives in exampleton")))),
    (
        "too_many_facts",
        "warning",
        editing(lambda d: plus(d, *(fact(f"n{n}", f"text {n}") for n in range(95)))),
    ),
    ("in_summary", "warning", delete_what_a_summary_repeats),
    ("temporary_file", "warning", lambda _, path: path.with_name("memory.1a2b.tmp").touch()),
    ("temporary_file", "warning", leave_a_staged_file),
    ("not_writable", "warning", lambda _, path: path.chmod(0o444)),
    ("empty_file", "warning", lambda _, path: path.write_text("")),
]


@pytest.mark.parametrize(("code", "severity", "cause"), CASES, ids=[case[0] for case in CASES])
def test_each_problem_is_mended_by_its_own_command(cli, memory, path, code, severity, cause):
    cause(memory, path)
    before = tree(path.parent)
    ran = cli("doctor", "--json")
    assert {(p["code"], p["severity"]) for p in ran.json["problems"]} == {(code, severity)}
    assert (ran.code, tree(path.parent)) == (int(severity == "error"), before)
    fix = ran.json["problems"][0]["fix"]
    fix = shlex.join(COMMAND) + fix.removeprefix("memcli") if fix.startswith("memcli") else fix
    subprocess.run(fix, shell=True, check=True, capture_output=True)
    assert memory.doctor() == []


def test_a_problem_has_its_place(memory, path):
    assert memory.doctor(max_facts=5)[0]["ids"] == [CELLO]
    save(path, changed(load(path), TOWN, confidence=None))
    assert memory.doctor()[0]["id"] == TOWN
    path.write_text('{\n  "facts": [],\n  "facts": [1]\n}')
    assert memory.doctor()[0].items() >= {"code": "duplicate_key", "line": 3, "column": 3}.items()


@pytest.mark.parametrize("name", ["duplicate-id", "missing-id"])
def test_new_ids_lose_no_fact(memory, path, name):
    shutil.copyfile(FIXTURES / f"content/{name}.json", path)
    memory.repair()
    assert texts(path) == ["Throws pots", "Glazes on Fridays"]


def test_dedupe_keeps_the_most_confident_and_shows_the_groups(cli, path):
    shutil.copyfile(FIXTURES / "content/near-duplicates.json", path)
    assert not cli("dedupe", "--json").json["changed"]
    assert cli("dedupe", "--similar", "0.9").out.splitlines() == [
        "keep fact_b0000002  Studio sells mugs, bowls.",
        "  drop fact_b0000001  Studio sells mugs, bowls",
    ]
    assert len(texts(path)) == 4


def test_dedupe_respects_scopes_and_finds_near_twins_among_many(memory, path):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(3000)]
    lines = [" ".join(chance.choices(words, k=8)) for _ in range(2500)]
    twins = [fact(f"twin{n}", f"A {line}!", confidence=0.1) for n, line in enumerate(lines[:50])]
    facts = [fact(f"id{n}", line) for n, line in enumerate(lines)]
    save(path, document(*facts, *twins, fact("scoped", lines[0], scope="/other")))
    assert memory.dedupe(similar=0.9).deleted == twins

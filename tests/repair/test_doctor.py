import os
import random
import shutil
import subprocess

import pytest

from tests.support import (
    CELLO,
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
    memory.delete(TEA, summaries=False)


def ruin_history(memory, path):
    memory.snapshot()
    (sidecar(path) / "history.jsonl").write_text("junk")


def leave_a_staged_file(memory, path):
    memory.snapshot()
    (staged := sidecar(path) / "staged-1.tmp").touch()
    os.utime(staged, (0, 0))


def recoding(text, encoding):
    return lambda _, path: path.write_bytes(
        path.read_text().replace("Lives in Exampleton", text).encode(encoding, "surrogatepass")
    )


def crowding(count):
    facts = [fact(f"-{n}", f"text {n}") for n in range(count)]
    return editing(lambda d: plus(changed(d, CELLO, pinned=True), *facts))


def repeat_what_was_forgotten(memory, path):
    memory.forget(match="Exampleton")
    memory.set_summary("topOfMind", "- It's 100%\\n done.\n- Pots.\n- Leaves Exampleton.")


def delete_an_id_like_an_option(memory, path):
    save(path, changed(load(path), TEA, id="-x"))
    memory.set_summary("personalContext", "Prefers tea to coffee.")
    memory.delete("-x", summaries=False)


def lose_an_add(memory, path):
    stale = memory.snapshot()
    memory.add("Keeps bees")
    save(path, stale)


CASES = [
    ("syntax", "error", lambda _, path: path.write_text("<html>Bad gateway</html>")),
    ("too_many_facts", "warning", crowding(300)),
    ("in_summary", "warning", repeat_what_was_forgotten),
    ("in_summary", "warning", delete_an_id_like_an_option),
    ("out_of_step", "warning", lose_an_add),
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
    assert f"    fix: {ran.json['problems'][0]['fix']}" in cli("doctor").out.splitlines()
    run_fixes(cli)
    assert memory.doctor() == []


def run_fixes(cli, encoding="cp1252"):
    """As printed. The shell reads each line; memcli itself runs in this process, for speed."""
    lines = [line.partition("    fix: ")[2] for line in cli("doctor").out.splitlines()]
    for fix in filter(None, lines):
        script = f"memcli() {{ printf '%s\\0' \"$@\"; }}; {fix.replace('<NAME>', encoding)}"
        words = subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]
        assert not words or cli(*words).code == 0, fix


def test_many_problems_are_mended_by_their_commands_in_order(cli, memory, path):
    memory.set_summary("personalContext", "Prefers tea to coffee.")
    stale = changed(memory.snapshot(), CELLO, pinned=True, confidence=None)
    memory.delete(TEA)
    crowd = (fact(f"n{n}", f"text {n % 120}") for n in range(130))
    save(path, plus(stale, *crowd, {"content": "No id"}))
    path.chmod(0o444)
    assert memory.doctor()[0]["code"] == "not_writable"
    run_fixes(cli)
    assert memory.doctor() == []
    assert len(texts(path)) == 100
    assert memory.get(CELLO).confidence == 0.5


def test_a_summary_keeps_its_other_lines(cli, memory, path):
    repeat_what_was_forgotten(memory, path)
    run_fixes(cli)
    assert memory.summaries()["topOfMind"] == "- It's 100%\\n done.\n- Pots."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("住在上海", "gbk"),
        ("喜歡陶藝", "big5"),
        ("東京に住んでいる", "cp932"),
        ("서울에 살고 있다", "cp949"),
        ("Живёт в Москве", "cp1251"),
        ("Wohnt in Köln, mag Süßes", "cp1252"),
    ],
)
def test_the_fix_for_another_encoding_asks_for_its_name(cli, memory, path, text, encoding):
    save(path, document(fact("a", "Lives in Exampleton")))
    recoding(text, encoding)(memory, path)
    assert "--encoding <NAME>" in memory.doctor()[0]["fix"]
    run_fixes(cli, encoding)
    assert texts(path) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_half_a_character_costs_only_its_own_fact(cli, memory, path, encoding):
    recoding("half \ud83d", encoding)(memory, path)
    assert [problem["code"] for problem in memory.doctor()] == ["encoding"]
    run_fixes(cli, encoding)
    assert memory.doctor() == []
    assert len(texts(path)) == 5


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

"""What memcli does not understand, it does not vouch for."""

import json
import shutil
from pathlib import Path

import pytest

from memcli import Memory
from tests.folder import stock
from tests.support import (
    TEA,
    changed,
    codes,
    fact,
    files_with,
    host_of,
    load,
    of_the_memory,
    plus,
    save,
    sidecar,
    texts,
    told,
    warnings_of,
)

pytestmark = pytest.mark.both_layouts
STYLE = "Has ADHD. Thinks in pictures."


@pytest.fixture(params=[("user", "cognitiveStyle"), ("history", "mood"), ("user", "recentMonths")])
def section(request, path):
    """The name of a summary that is none of the usual six."""
    (group, key), document = request.param, load(path)
    document[group][key] = {"summary": STYLE, "updatedAt": ""}
    save(path, document)
    return key if key == "cognitiveStyle" else f"{group}.{key}"


def test_any_summary_is_traced_and_forgotten(cli, memory, path, section):
    stale = memory.snapshot()
    assert [(t["place"], t["section"]) for t in memory.trace("ADHD")] == [("summary", section)]
    memory.forget(word="ADHD")
    assert memory.summaries()[section] == "Thinks in pictures."
    save(path, stale)
    memory.sync()
    assert files_with(path.parent, "ADHD") == []
    assert cli("trace", "ADHD", "--strict").code == 0


def test_any_summary_is_set_audited_cleared_and_brought_back(cli, memory, section):
    memory.set_summary(section, "The wifi password is hunter22.", allow_secrets=True)
    assert [finding["section"] for finding in memory.audit()] == [section]
    memory.accept(section)
    assert memory.audit() == []
    memory.undo(to=memory.status()["oldestRevision"])
    assert cli("summary", section).out == f"{STYLE}\n"
    export = memory.export("markdown")
    memory.clear()
    assert not any(memory.summaries().values())
    memory.import_facts(export, format="markdown", replace=True)
    assert memory.summaries()[section] == STYLE


@pytest.mark.parametrize("section", [("user", "cognitiveStyle")], indirect=True)
def test_any_summary_survives_a_repair(memory, path, section):
    path.write_text(path.read_text().replace('"version"', '"version" "', 1).replace("},", "},,", 1))
    memory.repair()
    assert memory.summaries()[section] == STYLE


@pytest.mark.parametrize(("stored", "typed"), [("Müller", "Mùller"), ("Lodz", "Łódź")])
def test_other_accents_are_named_and_not_erased(cli, memory, stored, typed):
    added = memory.add(f"Visits Frau {stored}")
    ran = cli("forget", "--word", typed, "--yes")
    assert f'{added.id} "Visits Frau {stored}"' in ran.err and added.content in texts(memory)
    ran = cli("trace", typed, "--strict", "--json")
    assert ran.code == 1
    assert ran.json[0]["text"] == added.content
    assert "other_accents" in warnings_of(ran)
    memory.delete(added.id)
    assert f"{added.id} (deleted)" in cli("forget", "--word", typed, "--yes").err


@pytest.mark.parametrize(
    "fields", [{"source": "Zembla"}, {"Zembla": True}, {"category": "Zembla"}], ids=str
)
def test_a_text_under_any_key_is_found(cli, memory, path, notices, fields):
    save(path, changed(load(path), TEA, **fields))
    memory.forget(word="Zembla")
    assert codes(of_the_memory(notices)) == ["still_mentioned"]
    ran = cli("trace", "--word", "Zembla", "--strict", "--json")
    assert ran.code == 1 and {t["file"] for t in ran.json} == set(files_with(path.parent, "Zembla"))


@pytest.mark.json_only
@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize("where", ["top", "group", "section", "fact"])
def test_an_unknown_key_is_named_and_once_removed_it_is_erased(
    memory, path, notices, where, everything
):
    def holder_in(document):
        places = {"top": document, "group": document["user"], "fact": document["facts"][0]}
        return places.get(where, document["user"]["topOfMind"])

    how = {"everything": True} if everything else {"word": "Zembla"}
    holder_in(document := load(path))["nickname"] = "King of Zembla"
    save(path, document)
    if not (everything and where == "fact"):
        memory.forget(**how, dry_run=True)
        assert "still_mentioned" in codes(notices) and memory.trace("Zembla")
    del holder_in(edit := memory.snapshot())["nickname"]
    memory.merge(edit)
    memory.forget(**how)
    assert files_with(path.parent, "Zembla") == []


@pytest.mark.parametrize(
    "raw",
    [
        b"note: 'St Zo\xc3\xab''s clinic'",
        b'note: "St Zo\\xEB\'s\\\n  \\ clinic"',
        "St Zoë's clinic".encode("utf-16-le"),
        "St Zoë's clinic".encode("cp1252"),
        json.dumps("St Zoë's clinic").encode(),
    ],
)
def test_forget_says_in_which_bytes_the_text_is_left(memory, path, notices, raw):
    (copy := path.with_name("memory.json.mine")).write_bytes(raw)
    memory.forget(match="Zoë's clinic")
    assert str(copy) in told(notices, "still_mentioned") and copy.read_bytes() == raw
    assert [(t["place"], t["file"]) for t in memory.trace("Zoë's clinic")] == [("copy", str(copy))]


@pytest.mark.json_only
@pytest.mark.parametrize("by_id", [False, True])
def test_a_kept_fact_file_in_yamls_spelling(home, root, ann, by_id):
    ann.update(TEA, metadata={"note": "St Mary's clinic: ward 3"})
    file = stock.file_of(root, TEA)
    assert "Mary''s" in file.read_text()
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    ann.repair()
    assert any("kept-" in trace["file"] for trace in ann.trace("Mary's clinic"))
    ann.forget(TEA) if by_id else ann.forget(match="Mary's clinic")
    assert files_with(home, "clinic") == [] == ann.trace("Mary's clinic")


@pytest.mark.json_only
@pytest.mark.parametrize("order", ["as written", "sorted"])
@pytest.mark.parametrize("cut", [3, 30, 80])
@pytest.mark.parametrize(
    "metadata", [{"Oncology": "yes"}, {"id": "7", "note": "Oncology"}, {"tel": 5550123456}], ids=str
)
def test_a_cut_copy_keeps_nothing_of_a_forgotten_fact(memory, path, metadata, cut, order):
    added = memory.add("Has a weekly appointment", metadata=metadata)
    path.write_text(json.dumps(load(path), indent=2, sort_keys=order == "sorted")[:-cut])
    memory.repair()
    memory.forget(added.id)
    for text in ("Oncology", "5550123456", "appointment"):
        assert files_with(path.parent, text) == []
    if order == "as written":
        (kept,) = sidecar(path).glob("kept-*")
        assert "Prefers tea" in kept.read_text()


def test_forgetting_everything_names_the_copies(memory, path, notices):
    copy = shutil.copy(path, path.with_name("memory.json.mine"))
    memory.forget(everything=True)
    assert str(copy) in told(notices, "still_mentioned")


@pytest.mark.json_only
def test_copies_in_the_home_and_beside_the_index(cli, home, root):
    index = home / ".retrieval/memory-fts5.sqlite3"
    copies = {
        shutil.copy(index, f"{index}.bak"),
        shutil.copy(root / "memory.json", f"{home}/memory.json.bak"),
    }
    ran = cli("forget", "--word", "Exampleton", "--all-files", "--yes")
    assert ran.code == 1 and all(copy in ran.err for copy in copies)
    assert {t["file"] for t in cli("trace", "Exampleton", "--all-files", "--json").json} == copies


@pytest.mark.json_only
def test_a_history_that_stayed_behind_is_searched(memory, path):
    memory.delete(memory.add("Left Zembla").id)
    moved = Memory(path.rename(path.with_name("renamed.json")))
    assert [trace["file"] for trace in moved.trace("Zembla")] == [
        str(sidecar(path) / "history.jsonl")
    ]


def test_a_line_break_through_mcp_is_no_conflict(path):
    from memcli._mcp.tools import Tools
    from memcli._store.store import Store

    written = Tools(Store(str(path))).update("desk", TEA, "Prefers tea\r\nwith milk")
    assert written.status == "updated"
    separator = "\n" if host_of(path) else "\r\n"
    assert Memory(path).get(TEA).content == f"Prefers tea{separator}with milk"


@pytest.mark.parametrize(
    ("words", "stop", "longer"),
    [("Lives in Zorbton", ".", " with Tom"), ("用户住在佐布顿", "。", "，有两个孩子")],
)
def test_a_full_stop_also_stands_for_the_end_of_a_fact(cli, memory, words, stop, longer):
    memory.add(words)
    memory.add(words + longer)
    ran = cli("forget", "--match", words + stop, "--yes", "--json")
    assert words not in texts(memory)
    assert words + longer in texts(memory)
    assert "other_forms" in warnings_of(ran)
    assert ran.code == 1
    assert longer in cli("trace", words + stop).out

    memory.forget(match=longer)
    assert files_with(Path(memory.path).parent, words) == []


def test_so_it_does_in_history(memory):
    memory.update(memory.add("Lives in Zorbton").id, content="Lives in Bergen")
    memory.delete(memory.add("Was born in Zorbton").id)
    memory.forget(match="in Zorbton.")
    assert "Lives in Bergen" in texts(memory)
    assert files_with(Path(memory.path).parent, "Zorbton") == []


@pytest.mark.parametrize("ending", ["!", "。", "?"])
def test_and_for_another_mark(memory, ending):
    memory.add(f"Lives in Zorbton{ending}")
    memory.forget(word="Zorbton.")
    assert files_with(Path(memory.path).parent, "Zorbton") == []


def test_but_not_for_the_point_in_a_number(memory):
    memory.add("Uses Zorb v3")
    memory.add("Uses Zorb v3.1")
    memory.set_summary("workContext", "She teaches v3.1 at work. She likes v3.")
    memory.forget(word="v3.")
    assert [it for it in texts(memory) if "Zorb" in it] == ["Uses Zorb v3.1"]
    assert memory.summaries()["workContext"] == "She teaches v3.1 at work."


def test_the_words_in_a_longer_sentence_of_history_are_not_left_in_silence(cli, memory):
    memory.set_summary("workContext", "She left Zorbtons in May.")
    memory.set_summary("workContext", "She swims.")
    assert "other_forms" in warnings_of(cli("forget", "--word", "Zorbton.", "--yes", "--json"))
    assert "in May" in cli("trace", "--word", "Zorbton.").out
    assert "other_forms" not in warnings_of(cli("forget", "--word", "Zorbton", "--yes", "--json"))


@pytest.mark.parametrize("where", ["a fact", "a summary", "its end", "history", "a copy"])
def test_words_that_a_full_stop_has_spared_are_no_success(cli, memory, where):
    longer = "Lives with Tom in Zorbton" if where == "its end" else "Lives in Zorbton with Tom."
    memory.add("Was born in Zorbton.")
    if where == "a fact":
        memory.add(longer)
    elif where == "a copy":
        Path(f"{memory.path}.mine").write_text(longer)
    else:
        memory.set_summary("workContext", longer)
    if where == "history":
        memory.set_summary("workContext", "She swims.")
    assert cli("forget", "--match", "in Zorbton.", "--yes").code == 1
    assert files_with(Path(memory.path).parent, "born in") == []
    assert files_with(Path(memory.path).parent, "with Tom")


@pytest.mark.parametrize("ending", ["", "!"])
def test_its_hold_also_covers_a_fact_that_ends_without_the_stop(memory, ending):
    memory.forget(match="in Zorbton.")
    memory.merge(plus(memory.snapshot(), fact("born", f"Was born in Zorbton{ending}")))
    assert files_with(Path(memory.path).parent, "Zorbton") == []


@pytest.mark.parametrize(("erased", "imported"), [(".", ""), ("", ".")])
@pytest.mark.parametrize("how", ["by its id", "by its words"])
def test_and_it_keeps_that_fact_out_of_an_import(memory, how, erased, imported):
    added = memory.add(f"Lives in Zorbton{erased}")
    if how == "by its id":
        memory.forget(added.id)
    else:
        memory.forget(match=added.content)
    memory.import_facts(f"Lives in Zorbton{imported}".encode(), format="lines")
    assert files_with(Path(memory.path).parent, "Zorbton") == []

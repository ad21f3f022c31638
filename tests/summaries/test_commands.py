"""The summaries follow a person's delete, correction or forget, by whichever way it comes."""

import json
import re
import shutil
from pathlib import Path

import pytest

from memcli import Memory, NotFoundError
from tests.hosts.stand_in_adapter import Adapter, ErasingHost
from tests.support import (
    TOWN,
    Terminal,
    codes,
    fact,
    files_with,
    load,
    plus,
    posix_only,
    shell,
    texts,
    told,
    with_summary,
    without,
)

pytestmark = pytest.mark.both_layouts
SAID = "She is based in Exampleton, sings alto and owns a canoe. She naps."
CUT = "She sings alto and owns a canoe. She naps."
CORRECTED = SAID.replace("Exampleton", "Lisbon")
LISBON = "Lives in Lisbon"
HONEY = "She sells honey in Exampleton, and rows."


def summary(memory):
    return memory.summaries()["topOfMind"]


def run_advice(said):
    advised = re.findall("`(memcli .*?)`", said)
    for line in advised:
        shell(line)
    return len(advised)


def edited(memory, change):
    def editor(path):
        Path(path).write_text(json.dumps(change(json.loads(Path(path).read_bytes()))))

    return memory.edit(editor)


@pytest.fixture(autouse=True)
def _summaries(memory):
    memory.set_summary("personalContext", "")
    memory.set_summary("topOfMind", SAID)


WAYS = {
    "delete": (lambda memory: memory.delete(TOWN), CUT),
    "selector": (lambda memory: memory.delete(match="Lives in"), CUT),
    "update": (lambda memory: memory.update(TOWN, content=LISBON), CORRECTED),
    "apply": (lambda memory: memory.apply([{"op": "delete", "id": TOWN}]), CUT),
    "edit": (lambda memory: edited(memory, lambda it: without(it, TOWN)), CUT),
    "deer-flow's delete": (lambda memory: Adapter(memory).delete(TOWN), CUT),
    "deer-flow's update": (lambda memory: Adapter(memory).correct(TOWN, LISBON), CORRECTED),
    "replace": (lambda memory: memory.replace("Exampleton", "Lisbon"), CORRECTED),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_one_revision_which_undo_takes_back(memory, way):
    write, right = WAYS[way]
    revision = memory.status()["revision"]
    write(memory)
    assert summary(memory) == right
    assert memory.status()["revision"] == revision + 1
    assert "Exampleton" not in memory.preview(counting="char")["text"]
    memory.undo()
    assert summary(memory) == SAID
    assert "Lives in Exampleton" in texts(memory)


def test_the_command_shows_the_sentence_before_and_after(cli):
    before, after = (text.removesuffix(" She naps.") for text in (SAID, CUT))
    assert f'in the summary topOfMind, "{before}" becomes "{after}"' in cli("delete", TOWN).err


@pytest.mark.parametrize("command", ["delete", "forget"])
def test_json_lists_each_section_before_and_after(cli, command):
    found = cli(command, TOWN, "--json").json
    assert found["summaries"] == [{"section": "topOfMind", "before": SAID, "after": CUT}]


def test_a_dry_run_shows_it_and_writes_nothing(cli, memory):
    assert f"→ {CUT}" in cli("delete", TOWN, "--dry-run").out
    assert summary(memory) == SAID


def test_what_is_no_persons_choice_mends_nothing(memory, wait):
    Adapter(memory).extract(lambda document: without(document, TOWN))
    memory.add("Owns a canoe", expires="1h")
    wait(7200)
    memory.sync()
    memory.merge(plus(memory.snapshot(), fact("a", "Sings alto", scope="/a")))
    memory.merge(without(memory.snapshot(), "a"))
    assert summary(memory) == SAID


def test_only_a_change_of_the_text_mends(memory):
    memory.update(TOWN, content=LISBON, summaries=False)
    memory.update(TOWN, pinned=True)
    assert summary(memory) == SAID
    memory.update(TOWN, summaries=True)
    assert summary(memory) == CORRECTED


def test_a_batch_goes_by_how_each_fact_ends(memory):
    steps = [{"op": "update", "id": TOWN, "content": text} for text in ("Lives in Porto", LISBON)]
    memory.apply(steps)
    assert summary(memory) == CORRECTED


def test_a_sentence_typed_in_the_same_edit_stays(memory):
    moved = "Her home is Exampleton."
    edited(memory, lambda it: with_summary(without(it, TOWN), moved, "workContext"))
    assert memory.summaries()["workContext"] == moved
    assert summary(memory) == CUT


@pytest.mark.parametrize(
    ("command", "code", "right"),
    [
        (["delete"], 0, CUT),
        (["update", "--content", LISBON], 0, CORRECTED),
        (["forget"], 1, CUT),
    ],
)
def test_no_summaries_leaves_them_and_advises_a_command(cli, memory, command, code, right):
    ran = cli(command[0], TOWN, *command[1:], "--no-summaries")
    assert ran.code == code
    assert summary(memory) == SAID
    assert "It may still be said by 1 summary sentence" in ran.err
    assert run_advice(ran.err) == 1
    assert summary(memory) == right


def test_a_delete_that_is_run_again_mends_what_was_left(memory):
    memory.delete(TOWN, summaries=False)
    assert memory.delete(TOWN)["summaries"][0]["after"] == CUT
    assert not memory.delete(TOWN).changed


@pytest.mark.parametrize(
    ("command", "right"),
    [
        (["delete"], "She rows."),
        (["forget"], "She rows."),
        (["update", "--content", LISBON], HONEY.replace("Exampleton", "Lisbon")),
    ],
)
def test_a_doubtful_sentence_is_quoted_with_a_command_that_mends_it(cli, memory, command, right):
    memory.set_summary("topOfMind", HONEY)
    ran = cli(command[0], TOWN, *command[1:])
    assert ran.code == 0
    assert summary(memory) == HONEY
    assert f'may still say {"the old wording of " * len(command[2:])}{TOWN}: "{HONEY}"' in ran.err
    assert run_advice(ran.err) == 1
    assert summary(memory) == right


@pytest.mark.parametrize("command", ["delete", "forget"])
@pytest.mark.usefixtures("stored_secrets")
def test_no_quote_gives_a_secret_away(cli, memory, command):
    memory.add("The wifi password is hunter22")
    memory.set_summary("topOfMind", "Based in Exampleton, types hunter22. Exampleton has hunter22.")
    said = cli(command, TOWN).err
    assert "Types" in said and "may still say" in said
    assert "hunter22" not in said


@pytest.mark.parametrize(("command", "right"), [("delete", SAID), ("forget", CUT)])
def test_another_fact_that_says_the_same_is_named(cli, memory, command, right):
    twin = memory.add("Is based in Exampleton").id
    ran = cli(command, TOWN)
    assert summary(memory) == right
    assert f'{twin} "Is based in Exampleton"' in ran.err
    assert run_advice(ran.err) == 1
    assert summary(memory) == CUT


def test_the_sentence_that_another_fact_keeps_is_quoted(cli, memory):
    memory.add("Is based in Exampleton")
    assert 'keeps "She is based in Exampleton' in cli("delete", TOWN).err
    assert [left["of"] for left in memory.delete(TOWN)["left"]] == [TOWN]


def test_a_name_that_opens_several_summaries_is_the_users(memory):
    memory.set_summary("workContext", "Tom is a potter.")
    memory.set_summary("topOfMind", "Tom lives in Exampleton and rows.")
    memory.delete(TOWN)
    assert summary(memory) == "Tom rows."


def test_forget_leaves_what_is_said_of_a_named_other(memory):
    memory.set_summary("topOfMind", said := "Her brother Tom rows. Tom lives in Exampleton.")
    memory.forget(TOWN)
    assert summary(memory) == said


@pytest.mark.parametrize("name", ["Tom", "José"])
def test_forget_knows_another_persons_name_from_a_fact(memory, name):
    memory.add(f"Her brother is called {name}")
    memory.set_summary("topOfMind", f"She lives in Exampleton. {name} lives in Exampleton.")
    memory.forget(TOWN)
    assert summary(memory) == f"{name} lives in Exampleton."
    memory.merge(memory.snapshot() | {"user": {"topOfMind": {"summary": f"{summary(memory)} Hi."}}})
    assert f"{name} lives in Exampleton." in summary(memory)


def test_forget_asks_about_a_name_that_may_not_be_the_users(cli, memory):
    memory.set_summary("topOfMind", said := "She rows. Jonas lives in Exampleton.")
    ran = cli("forget", TOWN)
    assert summary(memory) == said
    assert ran.code == 1
    assert "forget --match" in ran.err


@pytest.mark.json_only
@pytest.mark.parametrize("is_synced", [False, True])
def test_doctor_finds_a_summary_that_a_correction_by_hand_has_outdated(memory, path, is_synced):
    memory.set_summary("topOfMind", "She lives in Exampleton.")
    path.write_text(path.read_text().replace('"Lives in Exampleton', '"Lives in Lisbon'))
    if is_synced:
        memory.sync()
    assert [problem["code"] for problem in memory.doctor()] == ["in_summary"]
    memory.update(TOWN, summaries=True)
    assert summary(memory) == "She lives in Lisbon."
    assert memory.doctor() == []


def test_what_a_cut_leaves_of_the_fact_is_quoted(memory):
    memory.set_summary("topOfMind", "She lives in Exampleton and sells honey in Exampleton.")
    result = memory.delete(TOWN)
    assert [left["text"] for left in result["left"]] == ["She sells honey in Exampleton."]


def test_a_forget_of_a_deleted_fact_is_not_reported_as_a_skip(cli):
    cli("delete", TOWN)
    assert "1 deleted fact forgotten" in cli("forget", TOWN, "--yes").err


def test_an_advised_cut_says_what_it_would_leave(cli, memory):
    memory.set_summary("topOfMind", HONEY)
    assert 'takes more than the fact, and leaves "She rows."' in cli("delete", TOWN).err


def test_a_forgotten_subject_is_not_given_to_what_is_left(memory):
    memory.set_summary("topOfMind", "Zelda is a potter, working on a kiln.")
    memory.forget(word="Zelda")
    assert summary(memory) == "Working on a kiln."


def test_a_sentence_that_has_only_lost_its_brackets_is_still_quoted(memory):
    memory.set_summary("topOfMind", "林小雨 (Lin Xiaoyu) - potter in her thirties.")
    result = memory.delete(memory.add("User's name is 林小雨 (Lin Xiaoyu)").id)
    assert [left["text"] for left in result["left"]] == [summary(memory)]


def test_the_other_items_of_a_list_are_not_advised_away(cli, memory):
    memory.set_summary("topOfMind", "She is allergic to shellfish and penicillin.")
    for command, item in (("forget", "shellfish"), ("delete", "eggs")):
        assert "still" not in cli(command, memory.add(f"Is allergic to {item}").id).err
        memory.set_summary("topOfMind", "She is allergic to eggs and penicillin.")


def test_forget_fails_while_a_summary_has_the_facts_number(cli, memory):
    memory.set_summary("topOfMind", "She is renewing her papers, X1234567 among them.")
    ran = cli("forget", memory.add("Her passport number is X1234567").id)
    assert ran.code == 1
    assert "forget --word" in ran.err and "X1234567" not in ran.err


def test_forget_names_a_deleted_fact_that_says_the_same(memory):
    memory.delete(twin := memory.add("User is based in Exampleton").id)
    assert memory.forget(TOWN)["twins"] == [{"id": twin, "of": TOWN}]


def test_rewordings_of_one_booking_are_all_named(memory):
    first, *others = (
        memory.add(text).id
        for text in (
            "User booked a piano tuner from Example Keys for 7 June 2026 at 09:00.",
            "User's piano tuner from Example Keys is booked for 2026-06-07 09:00.",
            "User booked a piano tuner from Example Keys on 7 June at 09:00",
        )
    )
    memory.add("User booked a piano tuner from Example Keys for 9 June 2026 at 15:00.")
    assert {twin["id"] for twin in memory.delete(first)["twins"]} == set(others)


def test_undo_goes_round_sentences_that_have_changed_since(memory):
    deleted = memory.delete(TOWN).revision
    memory.set_summary("topOfMind", f"She knits. {CUT.replace('naps', 'rows')}")
    memory.undo(deleted)
    assert summary(memory) == f"She knits. {SAID.replace('naps', 'rows')}"


def test_undo_brings_the_fact_back_even_if_the_summary_was_written_anew(memory):
    deleted = memory.delete(TOWN).revision
    memory.set_summary("topOfMind", "She knits.")
    assert [skip["reason"] for skip in memory.undo(deleted).skipped] == ["conflict"]
    assert summary(memory) == "She knits."
    assert memory.get(TOWN).content == "Lives in Exampleton"


@pytest.mark.parametrize(
    ("remove", "right"),
    [
        (lambda memory: memory.delete(TOWN), "She knits."),
        (lambda memory: memory.update(TOWN, content=LISBON), "She resides in Lisbon and knits."),
    ],
)
def test_a_stale_writer_cannot_say_it_in_another_summary(memory, updater, remove, right):
    stale = memory.snapshot()
    remove(memory)
    updater(with_summary(stale, "She resides in Exampleton and knits.", "workContext"))
    assert memory.summaries()["workContext"] == right
    assert "Exampleton" not in summary(memory)


def test_a_copy_with_a_forgotten_fact_cannot_say_it_in_other_words(memory):
    stale = memory.snapshot()
    memory.forget(TOWN)
    memory.merge(with_summary(stale, "She resides in Exampleton and knits.", "workContext"))
    assert memory.summaries()["workContext"] == "She knits."


def test_the_hold_on_a_clause_ends_with_that_on_its_fact(memory, wait):
    memory.delete(TOWN)
    for right in ("She knits.", again := "She resides in Exampleton and knits."):
        Adapter(memory).extract(lambda document: with_summary(document, again, "workContext"))
        assert memory.summaries()["workContext"] == right
        wait(3600)


def test_forget_cuts_the_clause_in_each_earlier_wording_and_keeps_the_rest(cli, memory, path):
    earlier = memory.set_summary("topOfMind", "Her home is Exampleton; she bakes rye.").revision
    memory.set_summary("topOfMind", SAID)
    ran = cli("forget", TOWN)
    assert ran.code == 0
    assert summary(memory) == CUT
    assert files_with(path.parent, "is Exampleton") == files_with(path.parent, "based in") == []
    assert 'she bakes rye." This stays: "She bakes rye."' in ran.err
    assert cli("forget", TOWN).code == 0
    assert memory.doctor() == []
    memory.undo(to=earlier)
    assert summary(memory) == "She bakes rye."


def test_forget_of_a_word_takes_only_its_clause(memory):
    memory.forget(word="alto")
    assert summary(memory) == "She is based in Exampleton and owns a canoe. She naps."


def test_forget_leaves_what_is_said_of_somebody_else_and_says_so(cli, memory):
    memory.set_summary("topOfMind", text := "Her sister lives in Exampleton.")
    ran = cli("forget", TOWN)
    assert ran.code == 1
    assert summary(memory) == text
    assert "also stands in the summary topOfMind" in ran.err


def test_after_a_forget_that_left_the_summaries_it_says_that_it_cannot_compare(cli):
    cli("forget", TOWN, "--no-summaries")
    assert "no longer has the text" in cli("forget", TOWN).err


@posix_only
def test_forget_asks_before_it_cuts(memory):
    terminal = Terminal("forget", TOWN, columns=200)
    assert "but this stays: She sings alto and owns a canoe." in terminal.read_until("[y/N]")
    assert terminal.finish("n\n")[0] == 2
    assert summary(memory) == SAID


def test_a_restore_does_not_bring_a_forgotten_clause_back(memory, tmp_path):
    memory.set_summary("topOfMind", "Her home is Exampleton; she bakes rye.")
    memory.backup(archive := tmp_path / "backup.tar")
    memory.set_summary("topOfMind", SAID)
    memory.prune("0s")  # so that history no longer has that wording
    memory.forget(TOWN)
    memory.restore(archive)
    assert summary(memory) == "She bakes rye."
    assert files_with(Path(memory.path).parent, "Exampleton") == []


@pytest.mark.json_only
def test_an_old_copy_that_is_put_back_loses_the_forgotten_clause(memory, path, tmp_path):
    shutil.copyfile(path, tmp_path / "copy")
    memory.forget(TOWN)
    shutil.copyfile(tmp_path / "copy", path)
    memory.sync()
    assert load(path)["user"]["topOfMind"]["summary"] == CUT


@pytest.mark.parametrize(("text", "right"), [(None, CUT), (LISBON, CORRECTED)])
def test_an_erasing_host_leaves_no_earlier_wording(memory, path, text, right):
    host = ErasingHost(memory)
    host.correct(TOWN, text) if text else host.delete(TOWN)
    assert summary(memory) == right
    assert files_with(path.parent, "based in Exampleton") == []


def test_update_in_python_says_that_a_summary_has_followed(memory, notices):
    memory.update(TOWN, content=LISBON)
    assert "based in Lisbon" in told(notices, "summary_mended")
    assert "in_summary" not in codes(notices)


def test_cut_takes_the_clause_with_those_words(cli, memory):
    assert cli("summary", "topOfMind", "--cut", "based in exampleton").code == 0
    assert summary(memory) == CUT
    with pytest.raises(NotFoundError, match="does not have those words"):
        memory.cut_from_summary("topOfMind", "can")
    assert cli("summary", "--cut", "alto").code == 2


@pytest.mark.parametrize("layout", ["folder"], ids=["an agent"])
@pytest.mark.json_only
@pytest.mark.parametrize("method", ["delete", "forget"])
def test_through_an_agent_it_reaches_the_summaries_that_all_share(memory, layout, method):
    coder = Memory(Path(memory.path).parent / "agents/coder/memory.json", on_warning=lambda _: None)
    getattr(coder, method)(coder.add("Lives in Exampleton").id)
    assert summary(memory) == CUT
    assert len(memory.facts()) == 6


@pytest.mark.parametrize(
    "summary", ["Her dog has asthma.", "One of her sons has asthma.", "Her son, Tom, has asthma."]
)
def test_a_forget_by_id_leaves_the_same_words_about_another(cli, memory, summary):
    fact_id = memory.add("Has asthma").id
    memory.set_summary("topOfMind", summary)
    ran = cli("forget", fact_id)
    assert memory.summaries()["topOfMind"] == summary
    assert ran.code == 1
    assert "forget --match" in ran.err
    assert cli("forget", "--match", "has asthma", "--yes").code == 0

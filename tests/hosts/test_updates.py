"""What the model is sent after a removal, and for how long, in one worker and in two. No host."""

import os
from pathlib import Path

import pytest

from memcli._hosts.refreshing import last_edit
from tests.hosts.stand_in_adapter import Adapter, ErasingHost, chat
from tests.support import TEA, TOWN, fact, files_with, plus, texts, with_summary, without

pytestmark = pytest.mark.both_layouts
LIVES, VEGAN = "Lives in Exampleton", "Is vegan"
SAID, LATER = "My home is a small town.", "I have a dog."
DIET = "She follows a plant-based diet."


@pytest.fixture
def host(memory):
    memory.merge(plus(memory.snapshot(), fact("vegan", VEGAN)))
    memory.set_summary("topOfMind", f"{DIET[:-1]} and swims. She naps.")
    memory.set_summary("topOfMind", f"{DIET} She naps.")
    return ErasingHost(memory)


@pytest.fixture
def other(memory):
    return ErasingHost(memory)


def rewriting(document):
    return with_summary(document, "She naps.")


def having(text, calls):
    return [text in call.note for call in calls]


def is_on_disk(memory, text):
    return bool(files_with(Path(memory.path).parent, text))


def test_one_call_rewrites_the_summaries_for_all_deletes_and_then_none_is_sent(memory, host):
    host.delete("vegan")
    host.correct(TOWN, "Lives at sea")
    (call,) = host.flush(rewriting)
    assert f'"{VEGAN}"' in call.note
    assert f'"{LIVES}", corrected to "Lives at sea"' in call.note
    assert memory.summaries()["topOfMind"] == "She naps."
    assert not any(is_on_disk(memory, text) for text in (VEGAN, LIVES, "plant-based"))
    assert host.flush() == []
    assert host.next_note() == ""
    assert memory.doctor() == []


def test_a_rewrite_changes_no_fact_and_fills_no_empty_summary(memory, host):
    def answer(document):
        document = plus(without(document, TEA), fact("new", "Eats no meat"))
        return with_summary(rewriting(document), "Has edited her memory.", "earlierContext")

    host.delete("vegan")
    facts, summaries = texts(memory), memory.summaries()
    host.flush(answer)
    assert texts(memory) == facts
    assert memory.summaries() == summaries | {"topOfMind": "She naps."}


def test_a_rewrite_makes_open_threads_stale(memory, host):
    host.delete("vegan")
    before = last_edit(memory._store)
    host.flush(rewriting)
    assert last_edit(memory._store).outdates(before)


def test_with_no_summary_the_model_is_not_called(memory, host):
    for section in memory.summaries():
        memory.set_summary(section, "")
    host.delete("vegan")
    assert host.flush() == []
    assert host.next_note() == ""


def test_a_failed_rewrite_goes_with_the_next_conversation(memory, host):
    host.delete("vegan")
    assert having(VEGAN, host.flush(None)) == [True]
    host.enqueue(chat(LATER))
    assert [call.said for call in host.flush(rewriting)] == [[], [LATER]]
    assert is_on_disk(memory, "plant-based") is False
    assert host.next_note() == ""


def test_a_rewrite_that_loses_to_a_newer_summary_is_made_again(memory, host, other):
    def model_writes():
        other.extract(lambda document: with_summary(document, f"She naps. {DIET}"))

    host.delete("vegan")
    host.flush(rewriting, meanwhile=model_writes)
    assert having(VEGAN, host.flush(rewriting)) == [True]
    assert is_on_disk(memory, "plant-based") is False
    assert host.flush() == []


def test_the_commands_delete_is_told_once_and_can_still_be_undone(memory, host, other):
    revision = memory.delete("vegan").revision
    host.enqueue(chat(LATER))
    assert having(VEGAN, host.flush(rewriting)) == [True]
    assert host.next_note() == ""
    assert other.next_note() == ""
    memory.undo(revision)
    assert VEGAN in texts(memory)


def test_each_conversation_that_was_queued_before_gets_the_note(host, other):
    other.enqueue(chat(SAID), "one")
    other.enqueue(chat(LATER), "two")
    host.delete(TOWN)
    assert having(LIVES, host.flush()) == [True]
    assert having(LIVES, other.flush()) == [True, True]
    assert host.next_note() == ""
    assert other.next_note() == ""


def test_so_does_one_that_joins_the_queue_before_the_rewrite_is_done(host):
    host.delete(TOWN)
    host.enqueue(chat(LATER))
    assert having(LIVES, host.flush()) == [True, True]


def test_a_worker_that_never_saw_the_fact_reads_nothing_older(memory, host, other):
    other.enqueue(chat(SAID))
    host.create(fact("late", "Has a small home"))
    host.delete("late")
    other.enqueue(chat(SAID, LATER))
    assert [call.said for call in other.flush()] == [[LATER]]
    assert [skip["reason"] for skip in memory.log()[0]["skipped"]] == ["not_read"]


@pytest.mark.parametrize("who", ["this worker", "another", "the command"])
def test_an_answer_that_a_delete_overtakes_is_asked_for_again(memory, host, other, who):
    delete = {"this worker": host, "another": other, "the command": memory}[who].delete
    answers = ["Her home is a small town", "Has a dog"]
    host.enqueue(chat(SAID))

    def meanwhile():
        delete(TOWN)
        del answers[0]

    calls = host.flush(lambda document: plus(document, fact("new", answers[0])), meanwhile)
    assert having(LIVES, calls)[:2] == [False, True]
    assert memory.get("new").content == "Has a dog"


@pytest.mark.parametrize("when", ["queued", "during the call"])
@pytest.mark.parametrize(
    "removal",
    [
        lambda memory: memory.forget(TOWN),
        lambda memory: memory.forget(word="Exampleton"),
        lambda memory: memory.forget(everything=True),
        lambda memory: (memory.delete(TOWN), memory.forget(TOWN)),
        lambda memory: (ErasingHost(memory).delete(TOWN), memory.forget(word="Exampleton")),
        lambda memory: ErasingHost(memory).clear(summaries=True),
    ],
)
def test_what_was_queued_before_a_forget_or_a_clear_is_never_read(memory, host, removal, when):
    def answer(document):
        return plus(document, fact("back", "Her home is a small town"))

    host.enqueue(chat(SAID))
    if when == "queued":
        removal(memory)
        assert host.flush(answer) == []
    else:
        assert len(host.flush(answer, lambda: removal(memory))) == 1
    assert not memory.facts(match="small town")
    assert [skip["reason"] for skip in memory.log()[0]["skipped"]] == ["not_read"]
    host.enqueue(chat(SAID, LATER))
    assert [(call.said, call.note) for call in host.flush()] == [([LATER], "")]


def test_a_forget_that_finds_nothing_stops_no_conversation(memory, host):
    host.enqueue(chat(SAID))
    memory.forget(word="zeppelin")
    assert [call.said for call in host.flush()] == [[SAID]]


@pytest.mark.parametrize("forget", [{"word": "vegan"}, {"everything": True}], ids=str)
def test_a_forget_ends_a_rewrite_that_waits(memory, host, forget):
    host.delete("vegan")
    memory.forget(**forget)
    assert host.flush() == []
    assert host.next_note() == ""


def test_a_clear_does_not_silence_later_deletes(memory, host):
    host.clear(summaries=True)
    host.create(fact("late", "Rows"))
    host.enqueue(chat(SAID))
    host.delete("late")
    assert having("Rows", host.flush()) == [True]


def test_with_the_note_off_nothing_is_sent_and_conversations_are_still_read(memory):
    (host := ErasingHost(memory, tells_model=False)).enqueue(chat(SAID))
    host.delete(TOWN)
    assert [(call.said, call.note) for call in host.flush()] == [([SAID], "")]


def test_with_keep_the_summaries_are_rewritten_and_history_stays(memory, host):
    (keeping := Adapter(memory)).delete("vegan")
    assert having(VEGAN, keeping.flush(rewriting)) == [True]
    assert is_on_disk(memory, VEGAN) is True
    assert is_on_disk(memory, "plant-based") is True


@pytest.mark.parametrize("removal", ["delete", "forget"])
def test_after_the_note_of_a_delete_a_reminder_with_no_text_stays(memory, host, wait, removal):
    def is_reminded():
        (worker := ErasingHost(memory)).enqueue(chat(os.urandom(4).hex()))
        return worker.flush()[0].is_reminded

    host.delete(TOWN) if removal == "delete" else memory.forget(TOWN)
    host.flush()
    assert is_reminded() == (removal == "delete")
    wait(31 * 86400)
    assert not is_reminded()


def test_a_rewrite_that_drops_too_much_can_be_undone(memory, host):
    memory.set_summary(
        "topOfMind", summary := "She speaks Welsh. She has twins. Vegan food is her job."
    )
    host.delete("vegan")
    since = memory.status()["revision"]
    host.flush(lambda document: with_summary(document, "None."))
    assert "cannot_tell" in [notice.code for notice in host.notices]
    memory.undo(since=since, actor="deer-flow")
    assert memory.summaries()["topOfMind"] == summary.removesuffix(" Vegan food is her job.")


@pytest.mark.parametrize("rewrite_fails", [False, True])
def test_what_a_conversation_replaces_stays_in_history(memory, host, rewrite_fails):
    answers = [None if rewrite_fails else "She naps.", "She is a midwife."]

    def answer(document):
        if (summary := answers.pop(0)) is None:
            raise TimeoutError
        return with_summary(document, summary)

    host.enqueue(chat(LATER))
    host.delete("vegan")
    host.flush(answer)
    assert memory.summaries()["topOfMind"] == "She is a midwife."
    assert is_on_disk(memory, "naps") is True
    assert is_on_disk(memory, "plant-based") == rewrite_fails


def test_a_restore_brings_back_no_sentence_that_the_rewrite_erased(memory, host, tmp_path_factory):
    memory.backup(archive := tmp_path_factory.mktemp("backups") / "memory.tar")
    exported = memory.export()
    host.delete("vegan")
    host.flush(rewriting)
    memory.restore(archive)
    memory.import_facts(exported, replace=True)
    assert is_on_disk(memory, "plant-based") is False
    assert is_on_disk(memory, VEGAN) is False


@pytest.mark.parametrize(
    ("deleted", "dropped"),
    [(TOWN, "Her daughter has epilepsy."), ("vegan", "Her daughter is called Ulrika.")],
    ids=["the delete was cut already", "it has a name"],
)
def test_one_sentence_that_no_delete_explains_can_be_undone(memory, host, deleted, dropped):
    memory.set_summary("topOfMind", f"She lives in Exampleton. {dropped} She naps.")
    host.delete(deleted)
    before = memory.summaries()
    host.flush(lambda document: with_summary(document, before["topOfMind"].replace(dropped, "")))
    memory.undo()
    assert memory.summaries() == before


def test_undo_reverses_a_bad_rewrite_but_for_what_that_erased(memory, host):
    memory.set_summary("topOfMind", "She speaks Welsh. She has twins. Vegan food is her job.")
    host.delete("vegan")
    host.flush(lambda document: with_summary(document, "None."))
    memory.undo()
    assert memory.summaries()["topOfMind"] == "She speaks Welsh. She has twins."


def test_a_conversation_that_is_overtaken_every_time_is_read_at_the_next_update(memory, host):
    def delete_one():
        memory.delete(memory.add(f"Owns box {os.urandom(4).hex()}").id)

    host.enqueue(chat(LATER))
    assert len(host.flush(meanwhile=delete_one, times=9)) == 5
    host.enqueue(chat(LATER, SAID))
    assert host.flush()[-1].said == [LATER, SAID]

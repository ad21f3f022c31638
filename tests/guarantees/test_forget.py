import shutil

import pytest

from memcli import MemcliError, StorageError
from tests.support import (
    TEA,
    TOWN,
    changed,
    fact,
    files_with,
    load,
    of_the_memory,
    plus,
    reasons,
    save,
    texts,
    with_summary,
)

pytestmark = pytest.mark.both_layouts


def test_every_trace_goes(memory, path, layout):
    snapshot = memory.snapshot()
    memory.update(TOWN, content="Lives in Secretville", metadata={"street": "Hidden Lane"})
    memory.merge(changed(snapshot, TOWN, content="Lives in Hushburg"))
    memory.delete(memory.add("Lives in Secretville", scope="/twin").id)
    memory.set_summary("topOfMind", "Lives in Secretville. Repairs a kiln.")
    path.write_bytes(path.read_bytes() + b"junk")
    memory.repair()
    assert len(files_with(path.parent, "Secretville")) == (3 if layout == "json" else 4)
    memory.forget(TOWN)
    for text in ("Secretville", "Hushburg", "Lives in Exampleton", "Hidden Lane"):
        assert files_with(path.parent, text) == []
    assert memory.summaries()["topOfMind"] == "Repairs a kiln."
    assert memory.log(fact=TOWN)[0]["command"] == "forget"


@pytest.mark.parametrize("how", ["merge", "outside", "restore", "replacement", "damaged"])
def test_a_stale_write_leaves_no_trace_either(memory, path, tmp_path, how):
    stale = memory.snapshot()
    shutil.copyfile(path, tmp_path / "backup")
    memory.forget(match="exampleton")
    stale = with_summary(plus(stale, fact("new", "Born in EXAMPLETON")), "Likes Exampleton! Naps.")
    if how == "merge":
        memory.merge(stale)
    elif how == "restore":
        shutil.copyfile(tmp_path / "backup", path)
    else:
        save(path, stale | ({"revisionId": "foreign"} if how == "replacement" else {}))
    if how == "damaged":
        path.write_bytes(path.read_bytes()[:-100])
        memory.repair()
    memory.sync()
    assert files_with(path.parent, "exampleton") == []
    assert len(texts(path)) == 5


@pytest.mark.parametrize(
    ("summary", "left"),
    [
        ("1) Moving within Exampleton\n2) Kiln repairs", "2) Kiln repairs"),
        ("Pots. Moving to Exampleton! Kilns.", "Pots. Kilns."),
        ("住在Exampleton。喜欢爬山。", "喜欢爬山。"),
    ],
)
def test_only_the_sentences_with_the_text_go(memory, summary, left):
    memory.set_summary("topOfMind", summary)
    memory.forget(match="Exampleton")
    assert memory.summaries()["topOfMind"] == left


def test_match_holds_against_paraphrases_until_released(memory, wait):
    revision = memory.forget(match="Exampleton").revision
    wait(365 * 86400)
    paraphrase = fact("new", "Home is exampleton")
    assert reasons(memory.merge(plus(memory.snapshot(), paraphrase))) == ["forgotten"]
    memory.release(revision)
    assert memory.merge(plus(memory.snapshot(), paraphrase)).changed


def test_a_fact_deleted_before_can_be_forgotten(memory, path):
    memory.delete(TEA)
    assert files_with(path.parent, "tea to coffee")
    memory.forget(TEA)
    assert files_with(path.parent, "tea to coffee") == []


def test_what_still_says_the_same_is_named(memory, notices):
    other = memory.add("Says she lives in Exampleton, for now")
    memory.forget(TOWN)
    last = of_the_memory(notices)[-1]
    assert last.code == "still_mentioned" and other.id in last.message


def test_a_later_refusal_does_not_log_the_text(memory, path):
    snapshot = memory.snapshot()
    memory.forget(TEA)
    memory.merge(changed(snapshot, TEA, content="Prefers tea to coffee, strongly"))
    with pytest.raises(MemcliError):
        memory.update(TEA, confidence=1)
    assert files_with(path.parent, "tea to coffee") == []
    assert load(path)["revision"] == 2


def test_a_dry_run_that_cannot_list_the_losses_fails(memory, monkeypatch):
    def fail(*arguments):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("memcli._api.forgetting._doomed_copies", fail)
    with pytest.raises(StorageError):
        memory.forget(TOWN, dry_run=True)

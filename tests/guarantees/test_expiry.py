"""A fact that expires: hidden at once, and deleted by the next write."""

import threading

import pytest

from memcli import InvalidError, Memory
from memcli._hosts.forms import of_2_0
from memcli._hosts.hosted import HostedMemory
from tests.support import TEA, Terminal, changed, codes, fact, plus, reasons, texts, tree

pytestmark = pytest.mark.both_layouts
AWAY = "Is away this week"


@pytest.fixture
def away(memory):
    return memory.add(AWAY, expires="7d")


@pytest.fixture
def over(away, wait):
    wait(7 * 86400)
    return away


def test_no_read_shows_it_and_none_writes(memory, path, away, wait):
    wait(7 * 86400 - 60)
    assert AWAY in texts(memory)
    wait(60)
    files = tree(path.parent)
    shown = texts(memory), memory.search("away"), memory.export(), memory.preview()["text"]
    assert AWAY not in str(shown) and memory.status()["facts"] == 6
    assert tree(path.parent) == files and AWAY in texts(path)
    assert AWAY not in str(memory.snapshot())


def test_the_next_write_deletes_it_with_no_hold(memory, path, over):
    read = memory.status()
    memory.add("Rows", if_revision=read["revision"], if_match=read["etag"])
    _, expiry, _ = memory.log()
    assert expiry["command"] == "expire"
    assert expiry["deleted"][0]["id"] == over.id
    assert AWAY not in texts(path) and memory.status()["holds"] == []
    assert memory.merge(plus(memory.snapshot(), fact("again", AWAY))).added
    assert memory.audit(only="returned") == []


def test_an_older_write_does_not_bring_it_back(memory, path, away, wait, updater):
    stale = memory.snapshot()
    wait(7 * 86400)
    updater(changed(stale, away.id, confidence=0.1))
    assert AWAY not in texts(path)


def test_undo_brings_it_back_for_good_and_other_ways_say_that_they_do_not(memory, over, notices):
    expiry = memory.sync().revision
    assert "expiresAt" not in memory.undo(expiry).added[0] and AWAY in texts(memory)
    memory.undo(to=expiry - 1)
    assert AWAY not in texts(memory) and "expired" in codes(notices)


def test_it_can_be_set_on_a_duplicate_and_taken_off(cli, memory):
    assert "Taking --expires as" in cli("add", memory.get(TEA).content, "--expires", "1h").err
    assert "expiresAt" in memory.get(TEA)
    assert "expiresAt" not in memory.update(TEA, expires="never")
    assert (
        "expiresAt" in memory.apply([{"op": "update", "id": TEA, "expires": "tomorrow"}]).updated[0]
    )


@pytest.mark.json_only
@pytest.mark.parametrize("when", ["yesterday", "7", 7, "soon", ""])
def test_an_unclear_or_past_time_is_refused(memory, when):
    with pytest.raises(InvalidError):
        memory.add(AWAY, expires=when)


def test_no_updater_can_put_one_on_a_pinned_fact(memory, updater):
    memory.update(TEA, pinned=True)
    edit = changed(memory.snapshot(), TEA, expiresAt="2020-01-01T00:00:00Z")
    assert reasons(updater(edit)) == ["pinned"] and memory.get(TEA)


def test_an_adapter_drops_it_from_what_it_has_cached_and_from_open_threads(memory, away, wait):
    hosted = HostedMemory(memory.path, memory._store.layout, of_2_0())
    hosted.store.sources = memory._store.sources
    assert AWAY in str(hosted.load())
    before = hosted.last_edit()
    wait(7 * 86400)
    assert AWAY not in str(hosted.load()) and hosted.last_edit().outdates(before)


def test_watch_deletes_it_on_time(path):
    memory, stop = Memory(path), threading.Event()
    events = memory.watch(stop, on_ready=lambda: memory.add(AWAY, expires="0.5s"))
    assert [fact.content for fact in next(events)[1].deleted] == [AWAY]
    stop.set()


@pytest.mark.json_only
def test_list_shows_when(memory, path):
    memory.add(AWAY, expires="2999-01-02 03:04")
    assert "2999-01-02 03:04" in Terminal("list").finish()[1]


def test_undo_gets_past_the_add_of_a_fact_that_has_expired(memory, wait):
    memory.add("Rows")
    memory.add(AWAY, expires="1h")
    wait(3600)
    memory.undo()
    assert [fact.content for fact in memory.undo().deleted] == ["Rows"]


def test_a_plain_add_of_its_text_says_that_it_will_expire(cli, away):
    assert "--expires never" in cli("add", AWAY).err
    assert cli("add", AWAY, "--expires", "never").code == 0
    assert "expiresAt" not in cli("get", away.id, "--json").json


def test_an_age_is_never_shortened(memory):
    with pytest.raises(InvalidError, match="30 years"):
        memory.add(AWAY, expires="99999999d")


def test_an_add_says_when_it_ends_a_lasting_fact(cli, memory):
    memory.add("Has a dog")
    assert "will now expire" in cli("add", "Has a dog", "--expires", "1h").err
    assert "will now expire" not in cli("add", "Has a dog", "--expires", "2h").err
    cli("add", "Has a dog", "--expires", "never")
    assert all("expiresAt" not in it for it in memory.snapshot()["facts"])

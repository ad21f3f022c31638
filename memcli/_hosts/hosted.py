"""A memory as a host sees it that loads and saves whole documents. Loading never writes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple
from zlib import crc32

from memcli._core import codec
from memcli._core.changes.change import Change, Plan, State
from memcli._core.codec import same
from memcli._core.document import Document, entries_of, stamp_of
from memcli._core.errors import MemcliError, Notice
from memcli._core.facts import RawFact, id_of, source_of
from memcli._core.flaws import servable
from memcli._core.history.delta import ABSENT, keyed
from memcli._core.history.timeline import ACTOR
from memcli._core.host_facts import filed_as_in_2_1, from_api, to_api
from memcli._core.merging.slow_writes import Base, base_named_by
from memcli._core.messages import count_of
from memcli._core.summaries import (
    place_of_section,
    section_of,
    summaries_of,
    with_section,
    without_section,
)
from memcli._disk import fs
from memcli._disk.history import KnownLines
from memcli._disk.layout import Layout, Reading
from memcli._disk.marks_file import add_marks, read_marks
from memcli._hosts.feeding import Feed, Turn, feed_of
from memcli._hosts.host_saves import leaving_no_text
from memcli._hosts.note import Removal, removals_in
from memcli._hosts.refreshing import Edited, last_edit
from memcli._store.disk_state import Sources
from memcli._store.outcome import Outcome
from memcli._store.store import Store

# Marks a summary that an agent is shown but does not own. Its value is a checksum of the text.
_BORROWED = "fromUser"
_MOST_TEMPORARY_BASES, _MOST_REMEMBERED = 1024, 200

_TEXT_FIELDS = ("sourceError", "categoryExtension", "consolidatedAt")


class Form(NamedTuple):
    """How one fact is turned into the host's shape and back, and whether facts go by id.

    deer-flow's gateway answers 500 to every request if one fact has a field of the wrong type.
    """

    to_host: Callable[[RawFact], RawFact]
    from_host: Callable[[RawFact], RawFact]
    is_in_id_order: bool
    sections: tuple[str, ...] = ()  # the summaries that the host has, even if a file lacks them

    def served(self, stored: Document) -> Document:
        """It shares its facts with later calls, so the host must get a copy."""
        mended = servable(stored)
        for section in self._lacking(stored):
            mended = with_section(mended, section, {"summary": "", "updatedAt": ""})
        facts = [self.to_host(e) if type(e) is dict else e for e in entries_of(mended)]
        return {**mended, "facts": sorted(facts, key=id_of) if self.is_in_id_order else facts}

    def taken(self, given: Document) -> Document:
        """A document from the host that is not an edit of anything."""
        facts = [self.from_host(e) if type(e) is dict else e for e in entries_of(given)]
        return {**given, "facts": facts}

    def edit_of(self, stored: Document, given: Document) -> Document:
        """`stored`, with only what the host changed in it: whatever it was not shown stays."""
        unsorted = self._replace(is_in_id_order=False).served(stored)
        shown, edited = keyed(entries_of(unsorted), entries_of(given))
        originals = dict(zip(shown, entries_of(stored), strict=True))
        order = [key for key in shown | edited if key in edited] if self.is_in_id_order else edited
        facts = [self._edited(originals.get(k), shown.get(k, ABSENT), edited[k]) for k in order]
        for section in self._lacking(stored):
            given = given if summaries_of(given)[section] else without_section(given, section)
        return {**given, "facts": facts}

    def _lacking(self, stored: Document) -> list[str]:
        return [section for section in self.sections if section not in summaries_of(stored)]

    def _edited(self, stored: Any, shown: Any, entry: Any) -> Any:
        if same(shown, entry):
            return stored
        if type(entry) is not dict:
            return entry
        new = self.from_host(entry)
        if type(shown) is not dict:
            return new
        changed = {key for key in shown | entry if not same(shown.get(key), entry.get(key))}
        kept = {key: value for key, value in stored.items() if key in new or key not in changed}
        return kept | {key: value for key, value in new.items() if key in changed}


def with_borrowed_summaries(agents: Document, users: Document) -> Document:
    """2.1 shows every agent the user's summaries. In a JSON file, the agent's own come first."""
    own = summaries_of(agents)
    for section, text in summaries_of(users).items():
        if text and not own[section]:
            borrowed = {**section_of(users, section), _BORROWED: _checksum(text)}
            agents = with_section(agents, section, borrowed)
    return agents


def without_borrowed_summaries(given: Document) -> Document:
    """A borrowed summary becomes the agent's own only if it has been changed."""
    for section, text in summaries_of(given).items():
        if isinstance(found := section_of(given, section), dict) and _BORROWED in found:
            own = {key: value for key, value in found.items() if key != _BORROWED}
            if found[_BORROWED] == _checksum(text):
                own = {"summary": "", "updatedAt": ""}
            group, key = place_of_section(section)
            given = {**given, group: {**given[group], key: own}}
    return given


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="surrogatepass"))


def of_2_0() -> Form:
    return Form(_to_2_0, lambda fact: fact, is_in_id_order=False)


def of_2_1(agent: str, user: str | None, keeps_categories: bool, sections: tuple[str, ...]) -> Form:
    """The form in which the own storage of 2.1 or later loads facts, from either layout."""
    owner = {"userId": user, "agentName": agent}

    def to_host(fact: RawFact) -> RawFact:
        shown = _typed(to_api(owner, fact))
        return shown if keeps_categories else filed_as_in_2_1(shown)

    return Form(_remembered(to_host), _from_2_1, True, sections)


def _remembered(convert: Callable[[RawFact], RawFact]) -> Callable[[RawFact], RawFact]:
    """A fact whose file is unchanged is the same object at each of an update's reads."""
    known: dict[int, tuple[RawFact, RawFact]] = {}  # it keeps the fact, so that its id stays taken

    def converted(fact: RawFact) -> RawFact:
        if not (found := known.get(id(fact))):
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            found = known[id(fact)] = fact, convert(fact)
        return found[1]

    return converted


def _to_2_0(fact: RawFact) -> RawFact:
    return _typed({**fact, "source": source_of(fact)} if "source" in fact else fact)


def _from_2_1(fact: RawFact) -> RawFact:
    return from_api(fact) if "id" in fact else fact


def _typed(fact: RawFact) -> RawFact:
    odd = [key for key in _TEXT_FIELDS if not isinstance(fact.get(key), str | None)]
    return {key: value for key, value in fact.items() if key not in odd} if odd else fact


class _TemporaryBase(NamedTuple):
    """A document that history has no stamp for yet. The host gets it with a made-up one."""

    stamp: str
    path: str
    revision: int
    document: bytes


class _Served(NamedTuple):
    """The last document that was loaded, and what it was made from."""

    reading: Reading
    history: object  # its signature
    document: bytes
    temporary: _TemporaryBase | None


_temporary_bases: OrderedDict[str, _TemporaryBase] = OrderedDict()
_guard = threading.Lock()
# One for all memories: deer-flow's queue works on one at a time, and reads its history twice.
_SOURCES = Sources(known_lines=KnownLines())


class HostedMemory:
    """The host has chosen the layout, so none is detected. It sees facts in its own `form`."""

    def __init__(
        self, path: str, layout: Callable[[], Layout], form: Form, erases: bool = False
    ) -> None:
        """With `erases`, a person's delete, correction or clear leaves no text in history."""
        self.path, self.form, self._erases = path, form, erases
        self.store = Store(path, actor=ACTOR, layout=layout)
        self.store.sources = _SOURCES
        self._served: _Served | None = None

    def load(self) -> Document:
        """A copy for the host to keep. Its stamp, if its layout has one, names it for `base_of`."""
        with self.store.explain_errors():
            served = self._served
            if served is None or not self._is_current(served):
                served = self._served = self._read()
        if served.temporary:
            with _guard:
                _temporary_bases[served.temporary.stamp] = served.temporary
                _temporary_bases.move_to_end(served.temporary.stamp)
                if len(_temporary_bases) > _MOST_TEMPORARY_BASES:
                    _temporary_bases.popitem(last=False)
        document: Document = codec.parse_line(served.document)
        return document

    def base_of(self, state: State, given: Document) -> Base:
        temporary = _temporary_bases.get(stamp_of(given) or "")
        if temporary and temporary.path == self.path:
            return Base(temporary.revision, codec.parse_line(temporary.document))
        return base_named_by(state, given)

    def write(self, plan: Plan, timeout: float | None = None) -> Outcome:
        def erasing(state: State) -> Change:
            return leaving_no_text(state, plan(state))

        chosen = erasing if self._erases else plan
        return self.store.write(chosen, {"timeout": timeout}, create=True).outcome

    def to_feed(
        self, turns: list[Turn], thread: str, with_note: bool
    ) -> tuple[Feed, list[Removal]]:
        """Which of a conversation's turns the model is to read, and what to tell it."""

        def question(state: State) -> tuple[Feed, list[Removal]]:
            feed = feed_of(turns, read_marks(self.store.layout()), state.tombstones, thread)
            return feed, removals_in(state) if with_note and feed.turns else []

        feed, removals = self.store.read(question, whole=True)
        if feed.passed_over:
            what = f"{count_of(feed.passed_over, 'earlier turn')} of the thread {thread}"
            message = f"the model is not given {what}, which may be where a deleted fact came from"
            self.store.warn(Notice("not_read", message))
        return feed, removals

    def mark(self, feed: Feed, timeout: float | None) -> None:
        """Note what the model has read. Its answer is saved, so a failure is only a warning."""
        store = self.store
        try:
            with store.explain_errors():
                add_marks(store.layout(), feed.marks, timeout or store.timeout, store.warn)
        except MemcliError as error:
            message = f"the model may read these messages again: {error.cause}"
            store.warn(Notice("not_marked", message))

    def removals(self) -> list[Removal]:
        return self.store.read(removals_in, whole=True)

    def last_edit(self) -> Edited:
        return last_edit(self.store)

    def _is_current(self, served: _Served) -> bool:
        # The same bytes can mean something else after a restore, so history has to be the same too.
        layout = self.store.layout()
        is_same = layout.still_has(served.reading)
        return is_same and fs.signature(layout.sidecar.history) == served.history

    def _read(self) -> _Served:
        history = fs.signature(self.store.layout().sidecar.history)
        disk = self.store.read_disk()
        settled, temporary = disk.settled_document(), None
        document = settled or self.store.view(disk).document
        if disk.reading.shared:
            document = {key: value for key, value in document.items() if key != "revisionId"}
            document["revision"] = disk.reading.shared.revision
        elif settled is None:
            stamp = f"loaded-{os.urandom(12).hex()}"
            temporary = _TemporaryBase(stamp, self.path, disk.revision, codec.dump_line(document))
            document = {**document, "revisionId": stamp}
        raw = codec.dump_line(self.form.served(document))
        return _Served(disk.reading, history, raw, temporary)

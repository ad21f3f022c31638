"""`trace`: finding a text wherever it is kept. It only reads."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from memcli._disk import databases, locate, strays
from memcli._disk.folder.bucket import DEFAULT_AGENT
from memcli._disk.locate import Located
from memcli._model.queries.traces import Trace, excerpt, found_at, in_memory
from memcli._model.values.document import RawFact, text_of
from memcli._model.values.errors import InvalidError, MemcliError, Notice
from memcli._model.values.fields import checked_text
from memcli._model.values.selectors import Selectors
from memcli._model.values.text import Needle, Phrases, count_of, listed, phrase_of
from memcli._model.values.times import format_time, parse_time
from memcli._store.request import missing_file
from memcli._store.store import Store

NOT_SEARCHED = "not_searched"


def needle_from(text: str | None, word: str | None) -> Needle:
    if (text is None) == (word is None):
        raise InvalidError("give either a text or a word to look for.")
    needle = Needle.of(checked_text(word if text is None else text, "the text"), text is None)
    if not needle.folded:
        raise InvalidError("the text has nothing that can be seen. Give a word or a phrase.")
    return needle


def trace(store: Store, text: str | None, word: str | None) -> list[Trace]:
    """In one memory, and if that lies in a home, in the index and its user's conversations."""
    search = Search(needle_from(text, word), store.on_warning)
    if store.must_exist and not locate.has_memory(store.path, or_history=True):
        with store.explained():
            raise missing_file()
    home, place = locate.place_of(store.path)
    found = search.memory(store, is_alone=True, on_error=_raise)
    only = place._replace(agent=place.agent or DEFAULT_AGENT)
    return found + (search.databases(home, only) if home else [])


def in_other_agents(path: str, selectors: Selectors, gone: Sequence[RawFact]) -> Notice | None:
    """Whether another of this user's agents has what a `forget` took from this one."""
    home, place = locate.place_of(path)
    texts: Callable[[str], bool] = Phrases({phrase_of(text_of(fact)) for fact in gone}).any_in
    how = "--word TEXT"
    if literal := selectors.get("word") or selectors.get("match"):
        needle = Needle.of(literal, whole_words=bool(selectors.get("word")))
        texts, how = (
            needle.is_in,
            shlex.join(["--word" if needle.whole_words else "--match", literal]),
        )
    if home is None or not (literal or gone):
        return None
    own, others = os.path.realpath(path), []
    for other in locate.places(home, place.user, None, on_error=lambda error: None):
        if (
            other.user == place.user
            and os.path.realpath(other.path) != own
            and locate.has_memory(other.path)
        ):
            name = other.agent or "the default agent"
            try:
                if _has_any(Store(other.path, on_warning=lambda notice: None), texts):
                    others.append(name)
            except MemcliError:
                others.append(f"perhaps {name} (unreadable)")
    if not others:
        return None
    where = shlex.join(["--home", home, *(["--user", place.user] if place.user else [])])
    whose = "this user's agents" if place.user else "the home's users and agents"
    return Notice(
        "in_other_agent",
        f"{path}: the text is also in the memory of {listed(others)}. To erase it for all of "
        f"{whose}: memcli forget --all-files {where} {how}",
    )


def _in_utc(stored: str | None) -> str | None:
    seconds = parse_time(stored)
    return None if seconds is None else format_time(seconds)


def _raise(error: MemcliError) -> None:
    raise error


def _has_any(store: Store, is_wanted: Callable[[str], bool]) -> bool:
    document, records = store.read(lambda s: (s.document, s.timeline.records), whole=True)
    # Where agents share their summaries, those have been dealt with.
    with store.explained():
        shares_summaries = bool(store.layout().neighbours())
    found = in_memory(store.path, is_wanted, [document], records)
    return any(trace["section"] is None or not shares_summaries for trace in found)


class Search:
    """Looks for one text. Where it cannot look, it says so, and goes on."""

    def __init__(self, needle: Needle, warn: Callable[[Notice], None]) -> None:
        self._needle, self._warn = needle, warn

    def memory(
        self, store: Store, is_alone: bool, on_error: Callable[[MemcliError], None]
    ) -> list[Trace]:
        """A memory and the files around it. One that cannot be read is searched as plain bytes.

        Unless it `is_alone`, what a user's agents share is left to the default agent.
        """
        found: list[Trace] = []
        understood, has_facts_apart = set(), False
        try:
            if locate.has_memory(store.path, or_history=True):
                with store.explained():
                    seen = store.look(whole=True)
                    state = store.view(seen)
                    # After a stale write, the file and memcli's view of it differ.
                    documents = [state.document, seen.document or state.document]
                    found = in_memory(
                        store.path, self._needle.is_in, documents, state.timeline.records
                    )
                understood = {os.path.realpath(store.path)}
                if seen.history and not seen.history.pending:
                    understood.add(os.path.realpath(seen.layout.sidecar.history))
                has_facts_apart = seen.reading.counter is not None
        except MemcliError as error:
            on_error(error)
        if has_facts_apart and not is_alone and locate.place_of(store.path)[1].agent:
            found = [trace for trace in found if trace["place"] != "summary"]
        for path in strays.beside(store.path, is_alone, self._could_not_list):
            name = os.path.relpath(path, os.path.dirname(store.path))
            is_read = has_facts_apart and strays.is_fact_file(path)
            if not is_read and os.path.realpath(path) not in understood:
                with self._looking_in(path):
                    found += self._file(path, strays.thread_of(name))
        return found

    def databases(self, home: str, only: Located) -> list[Trace]:
        """The search index and the conversations, for the user and the agent of `only`."""
        found: list[Trace] = []
        if os.path.lexists(index := locate.index_in(home)):
            with self._looking_in(index):
                found += self._index(index, only)
        if not os.path.lexists(database := databases.database_in(home)):
            message = f"there is no {database}, so deer-flow's conversations were not searched"
            self._warn(Notice("no_conversations", f"{home}: {message}"))
            return found
        with self._looking_in(database):
            found += self._conversations(database, only.user)
        if threads := [t["id"] or "" for t in found if t["place"] == "conversation"]:
            message = (
                f"memcli cannot erase conversations, and {count_of(len(threads), 'thread')} "
                f"still {'has' if len(threads) == 1 else 'have'} the text: {listed(threads)}"
            )
            self._warn(Notice("in_conversation", f"{database}: {message}"))
        return found

    def _file(self, path: str, thread: str | None) -> Iterator[Trace]:
        excerpts = (excerpt(self._needle, raw) for raw in strays.chunks(path))
        if text := next(filter(None, excerpts), None):
            time = format_time(os.path.getmtime(path))
            yield found_at(path, "conversation" if thread else "copy", text, id=thread, time=time)

    def _index(self, path: str, only: Located) -> Iterator[Trace]:
        for row in databases.index_rows(path, only):
            for trace in in_memory(path, self._needle.is_in, [{"facts": [row.fact]}], [])[:1]:
                yield found_at(path, "index", trace["text"], id=trace["id"], time=trace["time"])
        # A deleted row has no owner. While a live one has the text, the two cannot be told apart.
        live, whole = databases.index_contents(path)
        is_explained = excerpt(self._needle._replace(whole_words=False), live)
        if not is_explained and (text := excerpt(self._needle, whole)):
            yield found_at(path, "index", text)

    def _conversations(self, path: str, user: str | None) -> Iterator[Trace]:
        threads: set[str] = set()

        def is_wanted(thread: str, owner: str | None) -> bool:
            # A thread with no owner may be anyone's.
            if user and owner and locate.user_folder(owner) != user:
                return False
            return thread not in threads

        for thread, time, raw in databases.passages(path, is_wanted):
            if thread not in threads and (text := excerpt(self._needle, raw)):
                threads.add(thread)
                yield found_at(path, "conversation", text, id=thread, time=_in_utc(time))

    @contextmanager
    def _looking_in(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:  # a temporary file has gone
            pass
        except OSError as error:
            self._warn(Notice(NOT_SEARCHED, f"{path}: not searched: {error.strerror}"))
        except MemcliError as error:
            self._warn(Notice(NOT_SEARCHED, f"{path}: not searched: {error.cause}"))

    def _could_not_list(self, error: OSError) -> None:
        with self._looking_in(error.filename):
            raise error

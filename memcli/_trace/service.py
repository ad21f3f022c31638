"""`trace`: finding a text wherever it is kept. It only reads."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import filterfalse

from memcli._core import codec
from memcli._core.diagnostics import about
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import NOT_SEARCHED, InvalidError, MemcliError, Notice, Warn, looking_in
from memcli._core.fields import checked_text
from memcli._core.history.texts import is_text
from memcli._core.messages import count_of
from memcli._core.spellings import readings_of_index
from memcli._core.times import format_time
from memcli._disk import databases, index_place, locate, moved_memories
from memcli._disk.database_places import databases_to_search
from memcli._disk.folder.bucket import purge_flags
from memcli._disk.reach import Reach, reach_of_file
from memcli._disk.sidecar import Sidecar
from memcli._disk.states.base import DiskState
from memcli._store import moved_history
from memcli._store.request import missing_file
from memcli._store.store import Store
from memcli._text.folding import Needle
from memcli._trace import Trace, conversations, earlier_ids, everything, related_files, unclaimed
from memcli._trace.matching import excerpt, found_at, in_memory


def needle_from(text: str | None, word: str | None, any_text: bool = False) -> Needle | None:
    """What to look for. None stands for any text."""
    if (text is not None) + (word is not None) + any_text != 1:
        raise InvalidError("give either a text or a word to look for, or ask for everything.")
    if any_text:
        return None
    needle = Needle.of(checked_text(word if text is None else text, "the text"), text is None)
    if not needle.folded:
        raise InvalidError("the text has nothing that can be seen. Give a word or a phrase.")
    return needle.without_its_stop(needle.whole_words)


def trace(store: Store, needle: Needle | None) -> list[Trace]:
    """Search one memory, and if it lies in a home, the index and its user's conversations."""
    tracer = Tracer(needle, store.on_warning)
    if store.must_exist and not locate.has_memory(store.path, or_history=True):
        with store.explain_errors():
            raise missing_file()
    found = tracer.memory(store, is_alone=True, on_error=_raise)
    reach = store.reach or reach_of_file(store.path, store.user)
    return found if reach is None else [*found, *tracer.rest_of_home(reach)]


def left_behind(disk: DiskState) -> list[str]:
    """The files of a sidecar that stayed where the memory used to be."""
    found = moved_history.find(disk)
    return [found.sidecar.path_of(name) for name in found.sidecar.names()] if found else []


def behind_links(disk: DiskState, warn: Warn) -> list[str]:
    """Where a link stands for one of the memory's own files, the text may be behind it."""
    obstacles = [*disk.layout.obstacles(), *disk.reading.obstacles()]
    links = [obstacle.path for obstacle in obstacles if obstacle.code == "link"]
    links += filter(os.path.islink, disk.layout.copies())
    for folder in filter(os.path.isdir, links):
        warn(Notice(NOT_SEARCHED, about(folder, "not searched: it is a link to a folder")))
    return list(filter(os.path.isfile, links))


def unexplained_in_index(path: str, has_it: Callable[[str], bool]) -> bytes:
    """The index's bytes, if they have the text, and no live row has it to explain that."""
    live, whole = databases.index_contents(path)
    is_in_bytes = any(map(has_it, readings_of_index(whole)))
    return whole if is_in_bytes and not any(map(has_it, readings_of_index(live))) else b""


def _may_have_deleted_rows(index: str, user_id: str | None) -> bool:
    """Each row has its user's id. So it shows if the bytes have that, and no live row does."""
    if purge_flags(os.path.dirname(index)):
        return True
    live, whole = databases.index_contents(index) if user_id else (b"", b"")
    name = codec.dump_line(user_id)
    return name in whole and name not in live


def _may_be_theirs(path: str, reach: Reach) -> bool:
    """With no word to look for, a file of the home counts if it is a copy of a user's memory."""
    if not reach.shared_summaries:
        return False  # nothing tells one agent's copy from another's
    first_part = next(related_files.chunks(path), b"")
    return related_files.is_named_after(reach, path) or bool(everything.memory_in(first_part))


def _raise(error: MemcliError) -> None:
    raise error


def _files_accounted_for(
    disk: DiskState, found: list[Trace], is_all: bool
) -> Callable[[str], bool]:
    """Whether what is known of the memory already explains why one of its files has the text.

    If `found` `is_all` of its texts, that goes for each file that could be read.
    """
    live = [trace for trace in found if trace["place"] != "history"]
    has_fact_files, paths = disk.layout.facts_folder is not None, set()
    if is_all or any(trace["id"] is None or not has_fact_files for trace in live):
        paths.add(os.path.realpath(disk.layout.main_file))
    is_whole = disk.history and (not is_all or disk.joined or disk.history.size == disk.history.end)
    if (found or is_all) and disk.history and is_whole and not disk.history.pending:
        paths.update(os.path.realpath(s.history) for s in (disk.layout.sidecar, Sidecar(disk.path)))
    if disk.history:  # which has the text of each embedding
        paths.add(os.path.realpath(disk.layout.sidecar.vectors))
    ids = {trace["id"] for trace in live} - {None} if has_fact_files else set()
    return lambda path: os.path.realpath(path) in paths or related_files.fact_of(path) in ids


def _without_shared(found: list[Trace], disk: DiskState) -> list[Trace]:
    """Drop the summaries, which the default agent reports, but for this agent's old ones."""
    records = disk.timeline().records if disk.history else []
    own = {record.revision for record in records if record.is_this_agents}
    earlier = {id(t) for t in found if t["place"] == "history" and t["revision"] in own}
    return [trace for trace in found if trace["section"] is None or id(trace) in earlier]


def _without_summaries(found: list[Trace], disk: DiskState) -> list[Trace]:
    """Drop those that the user's agents share. A custom agent had its own as a JSON file."""
    is_custom = disk.history and disk.agent != DEFAULT_AGENT
    own = {r.time for r in disk.timeline().records if not r.is_shared} if is_custom else set()
    earlier = {id(t) for t in found if t["place"] == "history" and t["time"] in own}
    return [trace for trace in found if trace["section"] is None or id(trace) in earlier]


class Tracer:
    """Looks for a word as `forget` does, for a text in any accents, or with None for any text."""

    def __init__(self, needle: Needle | None, warn: Warn) -> None:
        self._exact, self._warn = needle, warn
        self._needle = needle.in_any_accents() if needle and not needle.whole_words else needle
        self._is_wanted = self._needle.is_in if self._needle else is_text

    def memory(
        self, store: Store, is_alone: bool, on_error: Callable[[MemcliError], None]
    ) -> list[Trace]:
        """Search a memory as memcli understands it, and then the bytes of the files around it.

        Unless it `is_alone`, what a user's agents share is left to the default agent.
        """
        found: list[Trace] = []
        paths = related_files.beside(store.path, is_alone, self._warn)
        try:
            if locate.has_memory(store.path, or_history=True):
                with store.explain_errors():
                    disk = store.read_disk(whole=True)
                    paths += behind_links(disk, self._warn) + left_behind(disk)
                    found = self._in_memory(store, disk)
                paths = list(
                    filterfalse(_files_accounted_for(disk, found, not self._needle), paths)
                )
                if disk.agent != DEFAULT_AGENT and not is_alone:
                    found = _without_shared(found, disk)
                if not (self._needle or store.reaches_summaries(disk.layout)):
                    found = _without_summaries(found, disk)
        except MemcliError as error:
            on_error(error)
        for path in paths:
            with looking_in(path, self._warn):
                name = os.path.relpath(path, os.path.dirname(store.path))
                found += self._file(path, related_files.thread_of(name), store.path)
        self._warn_of_accents(store.path, found)
        return found

    def _in_memory(self, store: Store, disk: DiskState) -> list[Trace]:
        state = store.view(disk)
        # After a stale write, the file and memcli's view of it differ.
        documents = [state.document, disk.document or state.document]
        return in_memory(store.path, self._is_wanted, documents, state.timeline.records)

    def _warn_of_accents(self, path: str, found: list[Trace]) -> None:
        loose = [trace["text"] for trace in found if self._is_wanted(trace["text"])]
        if self._exact and (others := list(filterfalse(self._exact.is_in, loose))):
            message = (
                f"in {count_of(len(others), 'place')} the text has other accents. "
                "`forget` erases those only if it is given that spelling."
            )
            self._warn(Notice("other_accents", about(path, message)))

    def rest_of_home(self, reach: Reach) -> Iterator[Trace]:
        """All but its memories: the index, other files, where a user was before, conversations."""
        for original in reach.in_the_original_home():
            yield from self.memories(original)
        home, former = reach.home, reach.of_former_ids(self._warn)
        moved = moved_memories.out_of_reach(home, reach.custom_agent)
        for notice in (*moved, *moved_memories.home_unknown(home), *index_place.out_of_reach(home)):
            self._warn(notice)
        index = index_place.index_in(home)
        if os.path.lexists(index):
            with looking_in(index, self._warn):
                yield from self._index(index, reach, former)
        paths = related_files.beside_index(home, self._warn)
        for path in related_files.rest_of_home(reach, self._warn):
            with looking_in(path, self._warn):
                if self._needle or _may_be_theirs(path, reach):
                    paths.append(path)
        for path in paths:
            with looking_in(path, self._warn):
                yield from self._file(path, None)
        for other in former:
            yield from self._under_a_former_id(other)
        earlier_ids.warn_of_unclaimed(
            reach, self._unclaimed_with_it(reach), not self._needle, self._warn
        )
        for database in databases_to_search(home, self._warn):
            yield from self._threads_in(database, [reach, *former])

    def memories(self, reach: Reach) -> Iterator[Trace]:
        """Search each memory within the `reach`. One that cannot be read gives a warning."""
        for there in (reach, *reach.in_the_original_home()):
            for place in there.places_to_search(self._warn):
                store = Store(place.path, on_warning=lambda notice: None)
                store.reach = reach
                with looking_in(place.path, self._warn):
                    yield from self.memory(store, reach.agent is not None, _raise)

    def _unclaimed_with_it(self, reach: Reach) -> list[Reach]:
        """The ids that may have been this user's, and under which it finds the text."""
        ids = reach.of_unclaimed_ids()
        found = unclaimed.with_a_row(ids, self._is_wanted)
        found |= unclaimed.with_a_thread(ids, self._sample_of_a_thread, not self._needle)
        return [it for it in ids if it.user in found or any(self.memories(it))]

    def _sample_of_a_thread(self, raw: bytes) -> str | None:
        return excerpt(self._needle, raw) if self._needle else everything.words_in(raw)

    def _under_a_former_id(self, former: Reach) -> list[Trace]:
        if found := list(self.memories(former)):
            self._warn(earlier_ids.found_under(former))
        return found

    def _file(self, path: str, thread: str | None, memory: str | None = None) -> Iterator[Trace]:
        if self._needle is None and everything.is_bookkeeping(path):
            return
        sample = partial(excerpt, self._needle) if self._needle else everything.sample_of
        if everything.is_of_vectors(path):
            if self._needle is None:
                yield found_at(path, "copy", "(the embeddings of its texts)")
            return
        excerpts = map(sample, related_files.chunks(path, memory))
        if text := next(filter(None, excerpts), None):
            time = format_time(os.path.getmtime(path))
            yield found_at(path, "conversation" if thread else "copy", text, id=thread, time=time)

    def _index(self, path: str, reach: Reach, former: list[Reach]) -> Iterator[Trace]:
        def is_wanted(user: str | None, agent: str | None) -> bool:
            return any(it.includes(user, agent) for it in (reach, *former))

        for row in databases.index_rows(path, is_wanted if former else reach.includes):
            for trace in in_memory(path, self._is_wanted, [{"facts": [row.fact]}], [])[:1]:
                yield found_at(path, "index", trace["text"], id=trace["id"], time=trace["time"])
        if self._needle is None:
            users = [None] if reach.agent else [it.user for it in (reach, *former)]
            if any(_may_have_deleted_rows(path, user) for user in users):
                yield found_at(path, "index", "(what is left of deleted rows)")
            return
        remains = unexplained_in_index(path, self._needle._replace(whole_words=False).is_in)
        if text := excerpt(self._needle, remains):
            yield found_at(path, "index", text)

    def _threads_in(self, database: str, reaches: list[Reach]) -> Iterator[Trace]:
        threads, needle, sample = [], self._needle, self._sample_of_a_thread
        with looking_in(database, self._warn):
            for trace in conversations.threads_with(database, reaches, sample, not needle):
                threads.append(trace["id"] or "")
                yield trace
        conversations.warn_of(threads, database, bool(needle), self._warn)

"""The search that ends a `forget` or a `prune`. It warns of each place that still has the text."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

from memcli._core.diagnostics import Message, about
from memcli._core.document import Document
from memcli._core.errors import NOT_SEARCHED, Notice, Warn, looking_in
from memcli._core.history.mentions import STILL_MENTIONED
from memcli._core.history.texts import Test, is_text
from memcli._core.messages import listed_paths
from memcli._core.spellings import readings_of
from memcli._disk import fs, index_place, locate, moved_memories
from memcli._disk.database_places import databases_to_search
from memcli._disk.reach import Reach
from memcli._disk.states.base import DiskState
from memcli._trace import (
    Trace,
    conversations,
    earlier_ids,
    everything,
    related_files,
    service,
    unclaimed,
)

COPY_LEFT = "copy_left"
# After a warning with one of these codes, the text is left, or memcli cannot tell.
MAY_BE_LEFT = (
    *(STILL_MENTIONED, COPY_LEFT, NOT_SEARCHED, "text_unknown"),
    *("erasing_unfinished", "checking_unfinished"),
)


class Sought(NamedTuple):
    """What an erasure was about."""

    is_in: Test
    code: str = STILL_MENTIONED
    # For a copy of a memory, which may have texts that history never saw: whether it has to go too.
    is_outdated: Callable[[str, Document], bool] | None = None
    # `is_in`, but also inside longer words: the search index has its words run together.
    is_part_of: Test | None = None
    is_everything: bool = False


def beside_memory(disk: DiskState, path: str, sought: Sought, warn: Warn) -> None:
    """Search the bytes of the files that go with a memory, and are no part of what it says."""
    paths = related_files.beside(path, True, warn, with_threads=False)
    paths += service.left_behind(disk) + service.behind_links(disk, warn)
    layout = disk.layout
    own = set(map(os.path.realpath, (disk.path, layout.main_file, layout.sidecar.history)))
    paths = [it for it in paths if os.path.realpath(it) not in own]
    fact_files = set()
    if layout.facts_folder:
        below = os.path.join(layout.facts_folder, "")
        fact_files = {it for it in paths if it.startswith(below) and it.endswith(".md")}
    left = _with_text([it for it in paths if it not in fact_files], partial(_has_it, sought), warn)
    left += _with_text(sorted(fact_files), partial(_has_it_in_a_comment, sought), warn)
    _warn_of_bytes(left, sought, warn)


def in_home(reach: Reach, sought: Sought, warn: Warn) -> None:
    """Search the index, the home's other files, and wherever the user's memory was before."""
    home = reach.home
    for notice in (*moved_memories.home_unknown(home), *index_place.out_of_reach(home)):
        warn(notice)
    is_kept_in = partial(_is_kept_in, sought, warn)
    for former in filter(is_kept_in, reach.of_former_ids(warn)):
        warn(earlier_ids.left_under(former, sought.code, sought.is_everything))
    ids = reach.of_unclaimed_ids()
    in_index = unclaimed.with_a_row(ids, is_text if sought.is_everything else sought.is_in)
    doubts = [it for it in ids if it.user in in_index or is_kept_in(it)]
    earlier_ids.warn_of_unclaimed(reach, doubts, sought.is_everything, warn)
    for original in filter(is_kept_in, reach.in_the_original_home()):
        message = (
            "the text is also in this home, from which the memories have moved. `trace` shows "
            "where. If that is an old memory, run this again with the home as --home."
        )
        warn(Notice(sought.code, about(original.home, message)))
    paths = related_files.beside_index(home, warn) + related_files.rest_of_home(reach, warn)
    for place in reach.places(lambda error: None):  # the visit has reported those
        if not locate.has_memory(place.path, or_history=True):  # but it may have a copy of one
            paths += related_files.beside(place.path, False, warn, with_threads=False)
    _warn_of_bytes(_with_text(paths, partial(_has_it, sought), warn), sought, warn)
    index = index_place.index_in(home)
    if os.path.exists(index):
        with looking_in(index, warn):
            remains = service.unexplained_in_index(index, sought.is_part_of or sought.is_in)
            if any(map(sought.is_in, readings_of(remains))):
                _warn_of_bytes([index], sought, warn)


def in_conversations(reach: Reach, is_in: Test | None, warn: Warn) -> None:
    """Name the threads that have the text, or with None all. Only deer-flow can delete them."""

    def sample(raw: bytes) -> str | None:
        return "" if is_in is None or any(map(is_in, readings_of(raw))) else None

    def unsearched(notice: Notice) -> None:
        warn(notice._replace(code="no_conversations"))

    threads: list[str] = []
    reaches = [reach, *reach.of_former_ids(unsearched)]
    for database in databases_to_search(reach.home, unsearched):
        with looking_in(database, unsearched):
            found = conversations.threads_with(database, reaches, sample)
            threads += (trace["id"] or "" for trace in found)
    reaches += [original for it in reaches for original in it.in_the_original_home()]
    for path, thread in chain(*(related_files.of_threads(it, unsearched) for it in reaches)):
        with looking_in(path, unsearched):
            parts = map(sample, related_files.chunks(path))
            if thread not in threads and any(part is not None for part in parts):
                threads.append(thread)
    ids = reach.of_unclaimed_ids()
    owners = unclaimed.with_a_thread(ids, sample)
    if others := [it.user or "" for it in ids if it.user in owners]:
        warn(earlier_ids.in_unclaimed_threads(reach, others))
    conversations.warn_of(list(dict.fromkeys(threads)), reach.home, bool(is_in), warn)


def _is_kept_in(sought: Sought, warn: Warn, reach: Reach) -> bool:
    """Whether it is in memories that the erasure did not reach, or beside them."""

    def is_left(trace: Trace) -> bool:
        if trace["place"] == "copy":
            return bool(_with_text([trace["file"]], partial(_has_it, sought), warn))
        is_sought = sought.is_everything or sought.is_in(trace["text"])
        return is_sought and trace["place"] != "conversation"  # those do not count

    return any(map(is_left, service.Tracer(None, warn).memories(reach)))


def _with_text(paths: Iterable[str], has_it: Callable[[str], bool], warn: Warn) -> list[str]:
    found = []
    for path in dict.fromkeys(paths):
        with looking_in(path, warn):
            if has_it(path):
                found.append(path)
    return found


def _has_it(sought: Sought, path: str) -> bool:
    if everything.is_bookkeeping(path) or everything.is_of_vectors(path):
        return False
    for raw in related_files.chunks(path):
        copy = everything.memory_in(raw) if sought.is_outdated else None
        if copy and sought.is_outdated and sought.is_outdated(path, copy):
            return True
        if any(map(sought.is_in, readings_of(raw, with_older_encodings=True))):
            return True
    return False


def _has_it_in_a_comment(sought: Sought, path: str) -> bool:
    """What a fact's file says has been searched as a part of the memory."""
    front_matter = (fs.read_small(path) or b"").partition(b"\n---\n")[0]
    comments = re.findall(rb"(?m)^\s*#.*", front_matter)
    return any(sought.is_in(comment.decode(errors="replace")) for comment in comments)


def _warn_of_bytes(paths: list[str], sought: Sought, warn: Warn) -> None:
    if paths:
        message = Message(
            "an erased text is still in the bytes of {}, where memcli does not erase it. "
            "Edit or remove what is yours; `trace` shows the words around it.",
            listed_paths(paths, 20),
        )
        warn(Notice(sought.code, message))

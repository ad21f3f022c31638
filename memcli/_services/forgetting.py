"""`forget`: it commits the erasure, and then looks for the text, and says what is left."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from memcli._disk import locate, strays
from memcli._disk.folder.bucket import Bucket
from memcli._disk.history import History
from memcli._disk.layout import Warn
from memcli._disk.targets import Target
from memcli._model.changes import forgetting
from memcli._model.changes.change import Change, State
from memcli._model.changes.operations import Targets
from memcli._model.queries.traces import in_memory
from memcli._model.values.document import RawFact, text_of
from memcli._model.values.errors import InvalidError, MemcliError, Notice
from memcli._model.values.quoting import is_part_of_one, masked, secrets_of
from memcli._model.values.spellings import readings_of
from memcli._model.values.text import Needle, Phrases, listed, phrase_of
from memcli._services.results import Result, result_of, with_moments
from memcli._services.tracing import could_not_list, looking_in, unexplained_in_index
from memcli._store.commit import after_commit
from memcli._store.outcome import Outcome
from memcli._store.store import Store


class Forgotten(NamedTuple):
    """The texts that a `forget` was about."""

    is_in: Callable[[str], bool]
    needle: Needle | None = None  # of `--match` or `--word`
    options: str = "--word TEXT"  # that name them in another command

    @classmethod
    def by(cls, targets: Targets, erased: Sequence[RawFact]) -> "Forgotten | None":
        if (needle := None if targets.ids else targets.selector.needle) is None:
            phrases = {phrase_of(text_of(fact)) for fact in erased}
            return cls(Phrases(phrases).any_in) if phrases else None
        secrets, text = secrets_of(*erased), needle.folded
        is_secret = is_part_of_one(text, secrets) or masked(text, secrets) != text
        options = ["--word" if needle.whole_words else "--match", "TEXT" if is_secret else text]
        return cls(needle.is_in, needle, shlex.join(options))


EVERYTHING = Forgotten(bool, None, "--everything")


def forget(
    store: Store,
    targets: Targets,
    everything: bool,
    options: Mapping[str, Any],
    whose: Target | None = None,
    with_other_agents: bool = True,
) -> Result:
    """`whose` is the user and the agent that the caller named."""
    if targets.selector.second_needle:
        raise InvalidError("`forget` erases one text at a time: give `match` or `word`.")
    if whose and not locate.has_memory(store.path, or_history=True):
        with store.explained():
            whose.require_unless_first()

    def plan(state: State) -> Change:
        if everything:
            return forgetting.forget_everything(state, targets.shown)
        return forgetting.forget(state, targets)

    outcome = store.write(plan, options, create=True).outcome
    with after_commit(store.warn, "checking"):
        forgotten = EVERYTHING if everything else Forgotten.by(targets, outcome.change.erased)
        if forgotten and not (everything or options.get("dry_run")):
            _check_result(store, forgotten, outcome)
        if forgotten and with_other_agents:
            _warn_of_other_agents(store, forgotten)
    return with_moments(result_of([outcome]), targets.selector)


def _check_result(store: Store, forgotten: Forgotten, outcome: Outcome) -> None:
    """Search the bytes of the memory's files, as `trace` ends by doing."""
    layout, told = store.layout(), {notice.code for notice in outcome.change.notices}
    if (history := History.open(layout.sidecar.history, whole=False)) and history.head["erasing"]:
        return  # the warning that it is unfinished says it all
    paths = strays.beside(store.path, True, could_not_list(store.on_warning), with_threads=False)
    if told & {"still_mentioned", "other_accents"}:  # so it is in whatever holds the memory
        holders = {layout.path, Bucket.at(layout.path).manifest, layout.sidecar.history}
        holders = set(map(os.path.realpath, (*holders, *layout.copies(), *layout.sidecar.copies())))
        paths = [p for p in paths if not (os.path.realpath(p) in holders or strays.fact_of(p))]
    needle = forgotten.needle
    is_in = needle.in_any_accents().is_in if needle else forgotten.is_in
    left = []
    for path in paths:
        with looking_in(path, store.on_warning):
            if any(any(map(is_in, readings_of(raw, True))) for raw in strays.chunks(path)):
                left.append(path)
    if left:
        store.warn(_still_in(left, forgotten))
    home = locate.place_of(store.path)[0]
    if home and not layout.is_purge_owed():
        check_index(home, forgotten, store.on_warning)


def check_index(home: str, forgotten: Forgotten, warn: Warn) -> None:
    if os.path.exists(index := locate.index_in(home)):
        with looking_in(index, warn):
            needle = forgotten.needle
            is_in_a_word = needle._replace(whole_words=False).is_in if needle else forgotten.is_in
            if any(map(forgotten.is_in, readings_of(unexplained_in_index(index, is_in_a_word)))):
                warn(_still_in([index], forgotten))


def _warn_of_other_agents(store: Store, forgotten: Forgotten) -> None:
    home, place = locate.place_of(store.path)
    if home is None or not (others := dict(_other_agents_with(store.path, home, forgotten))):
        return
    if place.user:
        where = shlex.join(["--home", home, "--user", place.user])
        advice = f"for all of this user's agents: memcli forget --all-files {where}"
    else:  # --all-files would reach every user of the home
        advice = f"there: memcli forget --file {shlex.quote(next(iter(others)))}"
    what = "texts are" if forgotten is EVERYTHING else "the text is"
    message = f"{what} also in the memory of {listed(list(others.values()))}"
    store.warn(Notice("in_other_agent", f"{message}. To erase {advice} {forgotten.options}"))


def _still_in(paths: list[str], forgotten: Forgotten) -> Notice:
    how = forgotten.options.replace("--match ", "-- ")
    return Notice(
        "still_mentioned",
        f"the text is still in the bytes of {listed(paths, 20)}, where `forget` does not erase it. "
        f"`memcli trace {how}` on this memory shows the words around it.",
    )


def _other_agents_with(path: str, home: str, forgotten: Forgotten) -> Iterator[tuple[str, str]]:
    """The path and the name of each."""
    user, own = locate.place_of(path)[1].user, os.path.realpath(path)
    for other in locate.places_of(home, user):
        if os.path.realpath(other.path) != own and locate.has_memory(other.path, or_history=True):
            name = other.agent or "the default agent"
            try:
                if _has_any(Store(other.path, on_warning=lambda notice: None), forgotten.is_in):
                    yield other.path, name
            except MemcliError:
                yield other.path, f"perhaps {name} (unreadable)"


def _has_any(store: Store, is_wanted: Callable[[str], bool]) -> bool:
    document, records = store.read(lambda s: (s.document, s.timeline.records), whole=True)
    # Where agents share their summaries, those have been dealt with.
    with store.explained():
        shares_summaries = bool(store.layout().neighbours())
    found = in_memory(store.path, is_wanted, [document], records)
    return any(trace["section"] is None or not shares_summaries for trace in found)

"""`forget`: it commits the erasure, and then looks for the text, and says what is left."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from memcli._core.changes import forgetting
from memcli._core.changes.change import Change, State
from memcli._core.changes.operations import Targets
from memcli._core.errors import InvalidError, MemcliError, Notice, Warn, looking_in
from memcli._core.facts import text_of
from memcli._core.messages import listed, memcli_line, reveals, secrets_of, shell_line
from memcli._core.spellings import readings_of
from memcli._disk import index_place, locate
from memcli._disk.folder.bucket import Bucket
from memcli._disk.targets import Target
from memcli._store.commit import after_commit
from memcli._store.outcome import Outcome
from memcli._store.request import Options, Tidying, unchanged
from memcli._store.results import Result, result_of, with_moments
from memcli._store.store import Store
from memcli._text.folding import Needle, Phrases, phrase_of
from memcli._trace import service
from memcli._trace.matching import in_memory
from memcli._trace.related_files import beside, beside_index, chunks, fact_of


class Forgotten(NamedTuple):
    """The texts that a `forget` was about, as a test to run on any text."""

    is_in: Callable[[str], bool]
    needle: Needle | None  # of `--match` or `--word`

    @classmethod
    def by(cls, targets: Targets, erased: Sequence[Any]) -> "Forgotten | None":
        if needle := None if targets.ids else targets.selector.needle:
            return cls(needle.is_in, needle)
        phrases = {phrase_of(text_of(entry)) for entry in erased} - {""}
        return cls(Phrases(phrases).any_in, None) if phrases else None


@dataclass(frozen=True)
class Forget:
    """One `forget`, which can be run on several memories."""

    targets: Targets
    everything: bool
    options: Options

    def __post_init__(self) -> None:
        if self.targets.selector.second_needle:
            raise InvalidError("`forget` erases one text at a time: give `match` or `word`.")

    def run(self, store: Store, whose: Target | None = None) -> Result:
        """Commit, and check the result. `whose` is the user and agent that the caller named."""
        if whose and not locate.has_memory(store.path, or_history=True):
            with store.explain_errors():
                whose.require_unless_first()
        outcome = self.commit(store, Tidying.USUAL)
        with after_commit(store.warn, "checking"):
            if home := locate.place_of(store.path)[0]:
                warn_of_unreached_index(home, store.on_warning)
        return self.check(store, outcome, with_other_agents=True)

    def commit(self, store: Store, tidying: Tidying) -> Outcome:
        return store.write(self._plan, self.options, create=True, tidying=tidying).outcome

    def check(self, store: Store, outcome: Outcome, with_other_agents: bool) -> Result:
        with after_commit(store.warn, "checking"):
            forgotten = Forgotten.by(self.targets, erased := outcome.change.erased)
            if forgotten and not self.options.get("dry_run"):
                _check_result(store, forgotten, outcome)
            if with_other_agents and (self.everything or forgotten):
                _warn_of_other_agents(store, None if self.everything else forgotten, erased)
        return with_moments(result_of([outcome]), self.targets.selector)

    def _plan(self, state: State) -> Change:
        if self.everything:
            return forgetting.forget_everything(state, self.targets.shown)
        return forgetting.forget(state, self.targets)


def finish_erasing(store: Store, tidying: Tidying, options: Options) -> None:
    """Do the erasure that the forgets of a user's agents have left for later, once."""
    with after_commit(store.warn, "erasing"):
        store.write(unchanged, options, on_outside_write=lambda _: None, tidying=tidying)


def warn_of_unreached_index(home: str, warn: Warn) -> None:
    for notice in index_place.out_of_reach(home):
        warn(notice)


def check_rest_of_home(home: str, bare: Iterable[str], forgotten: Forgotten, warn: Warn) -> None:
    """Search the index, and the `bare` places, which have no memory but may a copy."""
    paths = [path for place in bare for path in beside(place, True, warn, with_threads=False)]
    _check_files(paths + beside_index(home, warn), forgotten, warn)
    _check_index(home, forgotten, warn)


def _check_result(store: Store, forgotten: Forgotten, outcome: Outcome) -> None:
    """Search the bytes of the memory's files, as `trace` ends by doing."""
    disk, warn = store.read_disk(), store.on_warning
    if disk.history and disk.history.head["erasing"]:
        return  # the warning that it is unfinished says it all
    layout = disk.layout
    paths = beside(store.path, True, warn, with_threads=False) + service.left_behind(disk)
    if any(n.code in ("still_mentioned", "other_accents") for n in outcome.change.notices):
        # The memory has it, as has been said, and so has whatever holds the memory.
        own = (layout.path, Bucket.at(layout.path).manifest, layout.sidecar.history)
        holders = set(map(os.path.realpath, (*own, *layout.copies(), *layout.sidecar.copies())))
        paths = [p for p in paths if os.path.realpath(p) not in holders and not fact_of(p)]
    _check_files(paths, forgotten, warn, store.path)
    if (home := locate.place_of(store.path)[0]) and not layout.is_purge_owed():
        check_rest_of_home(home, [], forgotten, warn)


def _check_files(paths: list[str], forgotten: Forgotten, warn: Warn, memory: str = "") -> None:
    is_in = forgotten.needle.in_any_accents().is_in if forgotten.needle else forgotten.is_in
    left = []
    for path in dict.fromkeys(paths):
        with looking_in(path, warn):
            if any(is_in(text) for raw in chunks(path, memory) for text in readings_of(raw, True)):
                left.append(path)
    _warn_of_bytes(left, warn)


def _check_index(home: str, forgotten: Forgotten, warn: Warn) -> None:
    if os.path.exists(index := index_place.index_in(home)):
        needle = forgotten.needle
        is_in_a_word = needle._replace(whole_words=False).is_in if needle else forgotten.is_in
        with looking_in(index, warn):
            remains = service.unexplained_in_index(index, is_in_a_word)
            _warn_of_bytes([index] if any(map(forgotten.is_in, readings_of(remains))) else [], warn)


def _warn_of_bytes(paths: list[str], warn: Warn) -> None:
    if paths:
        message = (
            f"a forgotten text is still in the bytes of {listed(paths, 20)}, where `forget` does "
            "not erase it. Edit or remove what is yours; `trace` shows the words around it."
        )
        warn(Notice("still_mentioned", message))


def _warn_of_other_agents(store: Store, forgotten: Forgotten | None, erased: Sequence[Any]) -> None:
    """Name the user's other agents that have the text; with None, any text."""
    home, place = locate.place_of(store.path)
    names: dict[str, str] = {}  # by path
    texts: list[str] = []
    for other in locate.places_of(home, place.user, or_history=True) if home else ():
        is_another = os.path.realpath(other.path) != os.path.realpath(store.path)
        if is_another and locate.has_memory(other.path, or_history=True):
            name = other.agent or "the default agent"
            try:
                if found := _own_texts(other.path, forgotten.is_in if forgotten else bool):
                    names[other.path], texts = name, texts + found
            except MemcliError:
                names[other.path] = f"perhaps {name} (unreadable)"
    if not (home and names):
        return
    if place.user:
        where = shell_line("--home", home, "--user", place.user)
        advice = f"for all of this user's agents: memcli forget --all-files {where}"
    else:  # --all-files would reach every user of the home
        advice = f"there: {memcli_line('forget', next(iter(names)))}"
    selector = _selector_for(forgotten.needle, [*erased, *texts]) if forgotten else "--everything"
    what = f"{'the text is' if forgotten else 'texts are'} also in the memory of"
    message = f"{what} {listed(list(names.values()))}. To erase {advice} {selector}"
    store.warn(Notice("in_other_agent", message))


def _selector_for(needle: Needle | None, context: Sequence[Any]) -> str:
    """The option that selects the text. A shell refuses <TEXT>, so it cannot be pasted."""
    if needle is None:
        return "--word <TEXT>"
    text = "<TEXT>" if reveals(needle.folded, secrets_of(*context)) else shell_line(needle.folded)
    return f"{'--word' if needle.whole_words else '--match'} {text}"


def _own_texts(path: str, is_wanted: Callable[[str], bool]) -> list[str]:
    store = Store(path, on_warning=lambda notice: None)
    document, records = store.read(lambda s: (s.document, s.timeline.records), whole=True)
    # Where agents share their summaries, those have been dealt with.
    with store.explain_errors():
        shares_summaries = store.layout().agent is not None
    found = in_memory(path, is_wanted, [document], records)
    return [trace["text"] for trace in found if trace["section"] is None or not shares_summaries]

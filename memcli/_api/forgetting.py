"""`forget`'s part in the path of an erasure: in one memory, or in all of a user's agents."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from memcli._api import arguments, other_agents
from memcli._api.erasure import ErasureJob
from memcli._api.owners import owners_of
from memcli._core.changes.change import Change, State
from memcli._core.changes.operations import Targets
from memcli._core.diagnostics import ArgumentName, Command, Message
from memcli._core.document import Document, entries_of, is_blank
from memcli._core.erasure import forgetting
from memcli._core.erasure.building import in_batch
from memcli._core.erasure.finding import Part
from memcli._core.erasure.near_misses import LEFT_BY_THE_STOP
from memcli._core.erasure.scrubbing import Eraser
from memcli._core.errors import InvalidError, MemcliError, Notice, Warn
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.history import record
from memcli._core.history.mentions import STILL_MENTIONED, still_mentioned
from memcli._core.history.record import Record
from memcli._core.history.texts import Loss, Test
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import listed
from memcli._core.selectors import EVERYTHING
from memcli._core.summaries.sections import summaries_of
from memcli._disk import fs, locate
from memcli._disk.reach import Reach
from memcli._disk.states.base import DiskState
from memcli._store.commit import after_commit
from memcli._store.outcome import Outcome
from memcli._store.request import Options, Tidying
from memcli._store.results import Result, result_of, with_moments
from memcli._store.store import Store
from memcli._text.folding import Needle, phrase_of
from memcli._trace import leftovers
from memcli._trace.leftovers import Sought


class ForgetRequest(NamedTuple):
    """What a `forget` is asked to take."""

    targets: Targets
    everything: bool
    only: Mapping[str, arguments.Facts] | None  # by path, the facts that a person was shown

    @property
    def needle(self) -> Needle | None:
        """Beside ids, `match` and `word` only narrow them down."""
        return None if self.targets.ids else self.targets.selector.needle

    @property
    def is_by_label(self) -> bool:
        """Whether it selects by a category, a date or the like, and so names no text."""
        return not (self.everything or self.targets.ids or self.needle)


class ForgetJob(ErasureJob):
    """With `over_all_agents`, its holds count for all of the user's agents, also for later ones."""

    def __init__(
        self,
        wanted: ForgetRequest,
        options: Options,
        batch: str | None = None,
        over_all_agents: bool = False,
    ) -> None:
        if wanted.targets.selector.second_needle:
            raise InvalidError(
                Message(
                    "`forget` erases one text at a time: give {} or {}.",
                    ArgumentName("match"),
                    ArgumentName("word"),
                )
            )
        super().__init__(options, batch)
        self._wanted, self._over_all_agents = wanted, over_all_agents
        self._ids: dict[str, list[str]] | None = None  # by path, if several memories may have them
        self._elsewhere: list[RawFact] = []  # the versions that go from the user's other agents
        self._shared_losses: set[tuple[Any, ...]] = set()

    @property
    def is_conditional(self) -> bool:
        return super().is_conditional or self._wanted.targets.if_fact_revision is not None

    def begin(self, stores: list[Store]) -> list[Store]:
        """Find what each agent has to hold for the others.

        The default agent comes last: by then it knows all that later agents must not learn.
        """
        targets = self._wanted.targets
        if len(stores) == 1:
            return stores
        if self._over_all_agents and self._wanted.is_by_label:
            self._elsewhere = [it for store in stores for it in self._selected_in(store)]
        if targets.ids:
            self._ids, self._elsewhere = owners_of(targets, stores)
            owners = [store for store in stores if store.path in self._ids]
            if self.is_conditional:
                return [*owners, *(store for store in stores if store not in owners)]
        return stores if self.is_conditional else [*stores[1:], stores[0]]

    def commit(self, store: Store, options: Options, tidying: Tidying) -> Result:
        outcome = store.write(
            lambda state: self._plan(store, state), options, create=True, tidying=tidying
        ).outcome
        result = Result(
            with_moments(result_of([outcome]), self._wanted.targets.selector), erased=[]
        )
        # A dry run has saved nothing, and must not show fewer losses than there would be.
        with nullcontext() if self.is_dry else after_commit(store.warn, "checking"):
            self._remember_erased(outcome)
            result["erased"] = self._losses(store, outcome)
            if self.is_dry:
                self._search_memory(store, outcome.state.with_document(outcome.change.document), [])
            if self._wanted.everything and (late := entries_of(outcome.change.document)):
                store.warn(_arrived_late(late))
            if not self._over_all_agents:
                self._name_other_agents(store, outcome.change.erased_texts)
        return result

    def search(self, store: Store, disk: DiskState) -> None:
        state = disk.state()
        self._search_memory(store, state, state.timeline.records)
        takes_copies = state.is_custom_agent or store.reaches_summaries(state)
        leftovers.beside_memory(disk, store.path, self._sought(takes_copies), store.on_warning)

    def search_home(self, reach: Reach, warn: Warn) -> None:
        takes_the_user = self._wanted.everything and reach.agent is None
        leftovers.in_home(reach, self._sought(takes_the_user), warn)
        if takes_the_user or self._wanted.needle or self.texts:
            leftovers.in_conversations(reach, None if takes_the_user else self._is_in(), warn)

    def _selected_in(self, store: Store) -> list[RawFact]:
        """What would go from one memory. An error will be reported when its turn comes."""
        quiet = Store(store.path, on_warning=lambda notice: None, layout=store.layout)
        with suppress(MemcliError):
            change = quiet.read(lambda state: self._plan(store, state), whole=True)
            return [entry for entry in change.erased_texts if isinstance(entry, dict)]
        return []

    def _plan(self, store: Store, state: State) -> Change:
        targets, everything, only = self._wanted
        is_default = locate.place_of(store.path)[1].agent is None
        if only is not None:
            targets = targets._replace(shown=arguments.shown_from(only.get(store.path, ())))
        part = Part(self._elsewhere, is_by_id=bool(targets.ids))
        if self._ids is not None:
            targets = targets._replace(ids=self._ids.get(store.path, []))
        if everything:
            # For each agent to keep all the others' texts would cost the square of their number.
            elsewhere = self._elsewhere if is_default else []
            with_summaries = store.reaches_summaries(state)
            change = forgetting.forget_everything(state, targets.shown, with_summaries, elsewhere)
        else:
            change = forgetting.forget(state, targets, part)
        if self.batch and self._over_all_agents:
            change = in_batch(change, self.batch, for_later_agents=is_default)
        return change._replace(kind=record.BatchForget(self.batch)) if self.batch else change

    def _remember_erased(self, outcome: Outcome) -> None:
        """Keep what the other agents have to hold, and what the search has to look for."""
        erased, state = outcome.change.erased_texts, outcome.state
        if not self._wanted.needle:
            self.texts.phrases.update(filter(None, (phrase_of(text_of(entry)) for entry in erased)))
        if self._over_all_agents and (self._wanted.everything or self._wanted.needle):
            self._elsewhere += (entry for entry in erased if isinstance(entry, dict))
        again = {skip["id"] for skip in outcome.change.skipped}
        earlier = state.tombstones.erasing.where(lambda it: not again.isdisjoint(it.named.ids))
        if earlier.own:
            self.texts.digests.append(Tombstones(earlier.own, earlier.salt))

    def _losses(self, store: Store, outcome: Outcome) -> list[Loss]:
        """In a dry run, all that would go beside the live facts; else what was not named."""
        everything = self._wanted.everything
        was_shown = self._wanted.only is not None or self._wanted.targets.shown is not None
        if everything and not (self.is_dry or was_shown):
            return []
        state, change = outcome.state, outcome.change
        losses = []
        for loss in forgetting.losses_of(state, change):
            # After a question, the caller can tell which of them have come since.
            loss["named"] = self.is_dry if everything else loss["named"]
            if state.is_shared and loss["section"]:  # each of the agents sees the same summaries
                shared = loss["section"], loss["text"]
                if shared in self._shared_losses:
                    continue
                self._shared_losses.add(shared)
            if self.is_dry or not loss["named"]:
                losses.append(loss)
        return losses + _doomed_copies(store, state, change) if self.is_dry else losses

    def _name_other_agents(self, store: Store, erased: Sequence[Any]) -> None:
        targets, everything, _ = self._wanted
        if everything and locate.place_of(store.path)[1].agent is None:  # it may mean the user
            other_agents.warn_of_any_text(store)
        elif self._wanted.needle or self.texts:
            selector = EVERYTHING if targets.ids else targets.selector
            other_agents.warn_of_text(store, self._is_in(), selector, erased)

    def _is_in(self) -> Test:
        needle = self._wanted.needle
        return needle.has_its_words_in if needle else self.texts.test()

    def _sought(self, takes_copies: bool) -> Sought:
        sought = Sought(self._is_in(), is_everything=self._wanted.everything)
        if needle := self._wanted.needle:
            return sought._replace(is_part_of=needle.without_its_stop(whole_words=False).is_in)
        if self._wanted.everything and takes_copies:
            return sought._replace(is_outdated=lambda path, copy: not is_blank(copy))
        return sought

    def _search_memory(self, store: Store, state: State, records: list[Record]) -> None:
        is_in = self._is_in()
        spares_summaries = self._wanted.everything and not store.reaches_summaries(state)
        needle = self._wanted.needle
        for notice in still_mentioned(is_in, state.document, records, not spares_summaries):
            store.warn(notice)
            if needle and needle.has_a_stop:
                store.warn(LEFT_BY_THE_STOP)
        if spares_summaries:
            _warn_of_shared_summaries(store, state.document, is_in)


def _arrived_late(entries: list[Any]) -> Notice:
    ids = listed([id_of(entry) or "a fact with no id" for entry in entries])
    return Notice(STILL_MENTIONED, f"{ids} came after the question, and stays. Run this again.")


def _doomed_copies(store: Store, state: State, change: Change) -> list[Loss]:
    """The copies that cannot be cleaned for certain, and so are removed with all else in them."""
    layout = store.layout()
    eraser = Eraser(Tombstones(list(change.tombstones), state.salt), change.document)
    doomed = []
    for path in (*layout.copies(), *layout.sidecar.copies()):
        with suppress(MemcliError, OSError):  # the erasure will say what is wrong with it
            if (file := fs.read(path)) and eraser.cleaned_copy(file.raw) is None:
                doomed.append(Loss(place="copy", id=None, section=None, text=path, named=False))
    return doomed


def _warn_of_shared_summaries(store: Store, document: Document, is_in: Test) -> None:
    if names := [name for name, text in summaries_of(document).items() if is_in(text)]:
        message = Message(
            "the summary {} repeats an erased fact, and stays: all of this user's agents share "
            "it. See {}.",
            listed(names),
            Command("summary"),
        )
        store.warn(Notice("in_summary", message))

"""Which versions of which facts a `forget` takes, in the memory and in its history."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcli._core.changes.draft import Draft
from memcli._core.changes.operations import (
    Targets,
)
from memcli._core.document import facts_of
from memcli._core.facts import RawFact, text_of
from memcli._core.history.lives import lives_in, name_of
from memcli._core.messages import secrets_of
from memcli._core.side_texts import without_side_texts
from memcli._text.folding import fold


class Part(NamedTuple):
    """One memory's part in a forget, which may go over all of its user's agents."""

    elsewhere: Sequence[RawFact] = ()  # the versions that go from the others
    is_by_id: bool = False  # even if none of the ids is this memory's


class Found:
    """What a `forget` takes. Each fact is judged by its last version, be it live or deleted."""

    def __init__(
        self, rest: Draft, targets: Targets, part: Part, gone: list[RawFact], named: list[str]
    ) -> None:
        timeline, live, self._targets = rest.state.timeline, facts_of(rest.document()), targets
        # Beside ids, `--match` only narrows them down.
        self.needle, self._part = None if part.is_by_id else targets.selector.needle, part
        lives = lives_in(timeline, [*gone, *live])
        alive = set(map(name_of, live))
        self.unknown = [fact_id for fact_id in named if fact_id not in lives]
        chosen = [*gone, *(lives[name][-1] for name in named if name in lives)]
        chosen = list(filter(targets.selector.selects, chosen))
        for fact in chosen[len(gone) :]:
            rest.expect_revision(fact, targets.if_fact_revision)
        last_elsewhere = {name_of(version): version for version in part.elsewhere}.values()
        self._texts = {fold(text_of(fact)) for fact in (*chosen, *last_elsewhere)}
        names = set(map(name_of, chosen))

        self.erased: list[RawFact] = list(gone)  # every version of the facts that go
        self.reached: list[list[RawFact]] = []  # the versions of each fact that only loses a part
        self.deleted: list[RawFact] = []  # other deleted facts, which `undo` can still bring back
        for name, versions in lives.items():
            last = versions[-1]
            if name not in alive and (name in names or self._takes(last)):
                self.erased += versions
                continue
            if targets.selector.admits(last) and any(map(self._touches, versions)):
                self.reached.append(versions)
            if name not in alive:
                self.deleted.append(last)

    @property
    def all_erased(self) -> list[RawFact]:
        """With the versions that go from the user's other agents."""
        return [*self._part.elsewhere, *self.erased]

    def versions(self) -> list[RawFact]:
        """Every version of the facts that go, or lose a part."""
        return [*self.erased, *(version for versions in self.reached for version in versions)]

    def old_wordings(self) -> Iterator[RawFact]:
        """Earlier wordings that match the forgotten text, from facts that are kept."""
        for *earlier, last in self.reached:
            reworded = (old for old in earlier if fold(text_of(old)) != fold(text_of(last)))
            yield from (old for old in reworded if self._hits(text_of(old)))

    def secrets_of_old_wordings(self) -> set[str]:
        """But for those that their facts still have."""
        present = (text_of(versions[-1]) for versions in self.reached)
        old = secrets_of(*map(text_of, self.old_wordings()), by_form=True)
        return old and old - secrets_of(*present, by_form=True)

    def trimmed(self, fact: RawFact) -> RawFact:
        return without_side_texts(fact, self.needle.is_in) if self.needle else fact

    def _takes(self, deleted: RawFact) -> bool:
        selector = self._targets.selector
        if self._part.is_by_id:
            return fold(text_of(deleted)) in self._texts and selector.admits(deleted)
        return selector.selects(deleted)

    def _touches(self, version: RawFact) -> bool:
        return self._hits(text_of(version)) or self.trimmed(version) is not version

    def _hits(self, text: str) -> bool:
        return self.needle.is_in_a_fact(text) if self.needle else fold(text) in self._texts

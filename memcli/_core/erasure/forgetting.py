"""`forget`: deleting facts, and naming everything in history that has to go with them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from memcli._core.changes.change import Change, Doomed, State
from memcli._core.changes.draft import Draft
from memcli._core.changes.operations import (
    Shown,
    Targets,
    already_deleted,
    clear,
    inside_words,
    passed_over,
    take,
)
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, facts_of, secrets_in_memory, unknown_parts
from memcli._core.erasure.building import erasing
from memcli._core.erasure.clauses import ErasedClauses
from memcli._core.erasure.scrubbing import Eraser, unmarked
from memcli._core.errors import Notice
from memcli._core.facts import FACT_KEYS, RawFact, id_of, revised, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in, name_of
from memcli._core.history.mentions import STILL_MENTIONED
from memcli._core.history.record import Skip, start_record
from memcli._core.history.texts import Loss, as_loss, lost_between, prose_of, sentences_in, side_of
from memcli._core.history.tombstone import (
    DEFAULT_HOLD,
    LASTING_HOLD,
    NO_HOLD,
    Cause,
    clears_summaries,
)
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import MASK, listed, quoted, secrets_of
from memcli._core.selectors import Selector, build_selector
from memcli._core.side_texts import side_texts_of, texts_in, without_side_texts
from memcli._core.summaries.sections import summaries_of
from memcli._text.credentials import is_plain
from memcli._text.folding import fold, sentences_of, stem


class Part(NamedTuple):
    """One memory's part in a forget, which may go over all of its user's agents."""

    elsewhere: Sequence[RawFact] = ()  # the versions that go from the others
    is_by_id: bool = False  # even if none of the ids is this memory's


def forget(state: State, targets: Targets, part: Part | None = None) -> Change:
    """Delete and erase. It commits even if nothing matches, to stop writes that are under way."""
    part = part or Part(is_by_id=bool(targets.ids))
    draft = Draft(state)
    skipped: list[Skip] = []
    gone = take(draft, targets, skipped) if targets.ids or not part.is_by_id else []
    found = _Found(draft, targets, part, gone, already_deleted(skipped))
    needle = found.needle
    _trim_reached(draft, found)
    doomed = _doomed(found, targets, part)
    if targets.secrets:
        secrets = secrets_of(*doomed.in_summaries, by_form=True) | found.secrets_of_old_wordings()
        doomed = with_secrets(draft, doomed, secrets)
    change = Change("forget", draft.document(), skipped, stated_facts=draft.stated_facts)
    change = erasing(state, change, doomed)

    document, clauses = change.document, ErasedClauses(state, change.document, found.all_erased)
    remains = clauses.remains(list(change.tombstones), found.deleted)
    notices = [
        *remains.notices(state.path, clauses.advice, "forget", STILL_MENTIONED),
        *inside_words(needle, [*found.versions(), *summaries_of(state.document).values()], _texts),
        *_in_other_accents(document, found),
        *_in_other_forms(document, found),
        *_not_looked_for(state, found.unknown, targets.summaries),
        *(passed_over(draft, targets) if targets.ids or not part.is_by_id else ()),
    ]
    return change._replace(notices=notices, details=remains.details())


def forget_everything(
    state: State, shown: Shown, with_summaries: bool, elsewhere: Sequence[RawFact]
) -> Change:
    """A clear that also erases history. It holds its texts, and those that go `elsewhere`."""
    cleared = clear(state, DEFAULT_HOLD, shown, with_summaries)
    return erasing_clear(state, cleared, Cause.FORGET, elsewhere)._replace(command="forget")


def erase_deleted_agent(state: State) -> Change:
    """Take the texts of an agent that deer-flow has deleted out of history.

    Nothing is held: a new agent of that name may learn them, and a backup may bring them back.
    """
    lives = lives_in(state.timeline, [])
    versions = [version for own in lives.values() for version in own if text_of(version)]
    if not versions:
        return Change("sync", state.document)
    nameless = [version for version in versions if not id_of(version)]
    message = "deer-flow has deleted this agent, so the texts of its facts are erased from history"
    notices = [Notice("agent_deleted", message)]
    change = Change("sync", state.document, notices=notices, writer="unknown")
    return erasing(
        state, change, Doomed(Cause.FORGET, NO_HOLD, versions, nameless, is_released=True)
    )


def versions_named(state: State, ids: list[str], selector: Selector) -> dict[str, list[RawFact]]:
    """By id, every version of those of these facts that the selector lets a forget take."""
    lives = lives_in(state.timeline, facts_of(state.document))
    return {it: lives[it] for it in ids if it in lives and selector.selects(lives[it][-1])}


def losses_of(state: State, change: Change) -> list[Loss]:
    """What a forget takes for good, but for the present texts of the facts that it deletes."""
    delta = deltas.diff(state.document, change.document)
    commit = start_record(state.revision, state.time, state.agent)._replace(delta=delta)
    tombstones = [it._replace(agent=state.timeline.agent) for it in change.tombstones]
    eraser = Eraser(Tombstones(tombstones, state.salt), change.document)
    records = [*state.timeline.records, commit]
    lost = lost_between(records, list(map(eraser.record, records)), change.document)
    live = set(sentences_in([side_of(commit, "before")]))
    named = {*map(id_of, deltas.deleted(delta)), *already_deleted(change.skipped)} - {""}
    reworded = {id_of(new): text_of(new) for _, new in deltas.reworded(delta)}
    losses = [as_loss(text, text in live, text.id in named) for text in lost]
    secrets = secrets_in_memory(state.document) if any(it["section"] for it in losses) else set()
    for loss in losses:
        if loss["section"] and (rest := eraser.summary(loss["text"])) not in ("", loss["text"]):
            loss["rest"] = rest
        if loss["place"] == "fact" and loss["id"] in reworded:
            loss["rest"] = reworded[loss["id"]]
        if found := sorted(it for it in secrets if it.lower() in loss["text"].lower()):
            loss["secrets"] = found
    return [loss for loss in losses if loss["place"] != "fact" or loss["id"] in reworded]


def erasing_clear(
    state: State, change: Change, cause: Cause, elsewhere: Sequence[RawFact] = ()
) -> Change:
    """`change`, which is a clear, made to erase every text in history."""
    spared = list(map(id, entries_of(change.document)))
    gone = [entry for entry in entries_of(state.document) if id(entry) not in spared]
    lives = lives_in(state.timeline, gone)
    erased: list[Any] = [version for versions in lives.values() for version in versions]
    texts = [*gone, *(version for version in (*erased, *elsewhere) if text_of(version))]
    notices = []
    if any(map(clears_summaries, change.tombstones)):
        erased += (s for text in summaries_of(state.document).values() for s in sentences_of(text))
        if keys := [f"`{k}`" for k, it in unknown_parts(change.document).items() if _is_prose(it)]:
            message = f"memcli does not know {listed(keys, 20)}, and left it."
            notices.append(
                Notice(
                    "still_mentioned", Message("{} Remove it with {}.", message, Command("edit"))
                )
            )
    doomed = Doomed(cause, DEFAULT_HOLD, gone, texts, to_search_for=erased)
    return erasing(state, change._replace(notices=notices), doomed)


class _Found:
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
        return self.needle.is_in(text) if self.needle else fold(text) in self._texts


def _texts(entry: Any) -> list[str]:
    return [text_of(entry), *side_texts_of(entry)]


def _is_prose(value: Any) -> bool:
    return any(any(map(str.isalpha, text)) for text in texts_in(value))


def _trim_reached(draft: Draft, found: _Found) -> None:
    """Take the side texts out of the live facts that stay."""
    reached = {id(versions[-1]) for versions in found.reached}
    for position in draft.positions():
        if id(fact := draft.entries[position]) in reached:
            clean = unmarked(found.trimmed(fact))
            if clean != fact:
                draft.put(position, revised(clean, fact, draft.state.time))


def _doomed(found: _Found, targets: Targets, part: Part) -> Doomed:
    versions = [version for version in found.all_erased if text_of(version)]
    return Doomed(
        Cause.FORGET,
        LASTING_HOLD,
        facts=[*found.erased, *({"id": fact_id} for fact_id in found.unknown)],
        texts=[*versions, *found.old_wordings()],
        in_summaries=versions,
        reached=list(filter(None, (id_of(versions[-1]) for versions in found.reached))),
        selectors=[] if part.is_by_id else [targets.selector],
        spares_summaries=not targets.summaries,
        to_search_for=found.erased,
    )


def with_secrets(draft: Draft, doomed: Doomed, secrets: Iterable[str]) -> Doomed:
    """Also erase these secrets of the doomed facts. Another live fact loses only that."""
    for secret in sorted(filter(_can_be_barred, secrets)):
        targets = Targets([], build_selector({"match": secret}, draft.state.now))
        for position in draft.positions():
            if targets.selector.selects(fact := draft.entries[position]):
                rest = re.sub(re.escape(secret), MASK, text_of(fact), flags=re.IGNORECASE)
                draft.put(
                    position, unmarked(revised({**fact, "content": rest}, fact, draft.state.time))
                )
                doomed = doomed._replace(reached=[*doomed.reached, id_of(fact)])
        found = _Found(draft, targets, Part(), [], [])
        _trim_reached(draft, found)
        more = _doomed(found, targets, Part())
        doomed = doomed._replace(
            facts=[*doomed.facts, *more.facts],
            reached=[*doomed.reached, *more.reached],
            selectors=[*doomed.selectors, *more.selectors],
        )
    return doomed


def _can_be_barred(secret: str) -> bool:
    """The password "202412" may as well be a date, and "postgres" is also a product."""
    return len(secret) > 5 and not (secret.isdigit() or is_plain(secret))


def _in_other_accents(document: Document, found: _Found) -> list[Notice]:
    """Name what differs only in accents: Müller may be the Muller who is meant, or not."""
    if (needle := found.needle) is None:
        return []
    loose = needle.in_any_accents()
    summaries = [(f"the summary {name}", text) for name, text in summaries_of(document).items()]
    places = []
    for name, text in (*_holders(document, found), *summaries):
        if loose.is_in(text) and not needle.is_in(text):
            part = next(filter(loose.is_in, text.split("\0")), text)
            word = next(filter(loose.is_in, part.split()), "")
            places.append(f'{name} "{quoted(part, 40, around=word)}"')
    message = (
        f"not erased, since the accents differ: {listed(places, 10)}. "
        "If that is meant too, forget it as it is spelled there."
    )
    return [Notice("other_accents", message)] if places else []


def _in_other_forms(document: Document, found: _Found) -> list[Notice]:
    """Name the other forms of a whole word, such as its singular: the topic goes on in them."""
    needle = found.needle
    if not (needle and needle.whole_words and re.fullmatch("[a-z]{3,}", word := needle.folded)):
        return []
    texts = [text for _, text in _holders(document, found)] + list(summaries_of(document).values())
    alike = set(re.findall(rf"\b{word[:3]}[a-z]*", "\n".join(texts).lower())) - {
        word,
        *needle.plurals,
    }
    forms = sorted(other for other in alike if stem(other) == stem(word))
    forms = [quoted(form, known=secrets_in_memory(document)) for form in forms]
    message = (
        f"not erased, since it is another form of the word: {listed(forms, 10)}. "
        "If that is meant too, forget it as well."
    )
    return [Notice("other_forms", message)] if forms else []


def _holders(document: Document, found: _Found) -> Iterator[tuple[str, str]]:
    """The name of each fact and unknown key that stays, with all its texts joined into one."""
    for fact in facts_of(document):
        yield id_of(fact) or "a fact with no id", prose_of(fact)
    for fact in map(found.trimmed, found.deleted):
        known = {key: it for key, it in fact.items() if key in FACT_KEYS}  # the others are erased
        yield f"{id_of(fact) or 'a fact'} (deleted)", prose_of(known)
    for name, value in unknown_parts(document).items():
        yield f"`{name}`", "\0".join(texts_in(value))


def _not_looked_for(state: State, ids: list[str], in_summaries: bool) -> list[Notice]:
    """An earlier `forget` of the same fact has done that, unless it left the summaries alone."""
    erased = state.tombstones.erased
    done = erased.where(lambda it: not (in_summaries and it.spares_summaries)).by_id
    ids = [fact_id for fact_id in ids if fact_id not in done]
    message = Message(
        "history no longer has the text of {}, so it could not be looked for in the "
        "summaries. Name it with {}.",
        listed(ids),
        Command("forget", options=["--word", "TEXT"]),
    )
    return [Notice("text_unknown", message)] if ids else []

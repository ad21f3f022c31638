"""`forget`: deleting facts, and naming everything in history that has to go with them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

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
from memcli._core.document import entries_of, facts_of, secrets_in_memory, unknown_parts
from memcli._core.erasure.building import erasing
from memcli._core.erasure.clauses import ErasedClauses
from memcli._core.erasure.finding import Found, Part
from memcli._core.erasure.near_misses import (
    in_other_accents,
    in_other_forms,
    not_looked_for,
)
from memcli._core.erasure.scrubbing import Eraser, without_stale_acceptance
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, revised, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in
from memcli._core.history.mentions import STILL_MENTIONED
from memcli._core.history.record import Skip, start_record
from memcli._core.history.texts import Loss, as_loss, lost_between, sentences_in, side_of
from memcli._core.history.tombstone import (
    DEFAULT_HOLD,
    LASTING_HOLD,
    NO_HOLD,
    Cause,
    Hold,
    clears_summaries,
)
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import MASK, listed, secrets_of
from memcli._core.selectors import Selector, build_selector
from memcli._core.side_texts import side_texts_of, texts_in
from memcli._core.summaries.sections import summaries_of
from memcli._text.credentials import is_plain
from memcli._text.folding import sentences_of


def forget(
    state: State, targets: Targets, part: Part | None = None, hold: Hold = LASTING_HOLD
) -> Change:
    """Delete and erase. It commits even if nothing matches, to stop writes that are under way.

    This takes the text out of the live memory, and makes tombstones. History loses it after the
    commit, by those tombstones: see `_store/erasure.py`.
    """
    part = part or Part(is_by_id=bool(targets.ids))
    draft = Draft(state)
    skipped: list[Skip] = []
    # If the ids are all of the user's other agents, no selector may take a fact here.
    has_targets = bool(targets.ids) or not part.is_by_id
    gone = take(draft, targets, skipped) if has_targets else []
    found = Found(draft, targets, part, gone, already_deleted(skipped))
    needle = found.needle
    _trim_reached(draft, found)
    doomed = _doomed(found, targets, part)._replace(hold=hold)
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
        *in_other_accents(document, found),
        *in_other_forms(document, found),
        *not_looked_for(state, found.unknown, targets.summaries),
    ]
    if has_targets:
        notices += passed_over(draft, targets)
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
    So it counts as a forget that is already released, and not as a user's delete of a fact.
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


def _texts(entry: Any) -> list[str]:
    return [text_of(entry), *side_texts_of(entry)]


def _is_prose(value: Any) -> bool:
    return any(any(map(str.isalpha, text)) for text in texts_in(value))


def _trim_reached(draft: Draft, found: Found) -> None:
    """Take the side texts out of the live facts that stay."""
    reached = {id(versions[-1]) for versions in found.reached}
    for position in draft.positions():
        fact = draft.entries[position]
        if id(fact) in reached:
            clean = without_stale_acceptance(found.trimmed(fact))
            if clean != fact:
                draft.put(position, revised(clean, fact, draft.state.time))


def _doomed(found: Found, targets: Targets, part: Part) -> Doomed:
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
            fact = draft.entries[position]
            if targets.selector.selects(fact):
                rest = re.sub(re.escape(secret), MASK, text_of(fact), flags=re.IGNORECASE)
                draft.put(
                    position,
                    without_stale_acceptance(
                        revised({**fact, "content": rest}, fact, draft.state.time)
                    ),
                )
                doomed = doomed._replace(reached=[*doomed.reached, id_of(fact)])
        found = Found(draft, targets, Part(), [], [])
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

"""A person's delete, correction or clear in deer-flow leaves no text in history."""

from memcli._core.changes.change import Change, Doomed, State
from memcli._core.changes.draft import Draft
from memcli._core.document import facts_of
from memcli._core.erasure.building import erasing
from memcli._core.erasure.forgetting import erasing_clear, with_secrets
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.history import delta as deltas
from memcli._core.history.lives import lives_in, name_of
from memcli._core.history.tombstone import DEFAULT_HOLD, Cause, is_clear
from memcli._core.messages import secrets_of
from memcli._core.summaries.mending import mend
from memcli._core.summaries.removals import Removed, removed_by
from memcli._core.summaries.terms import Terms
from memcli._hosts.extraction import sources_of
from memcli._text.folding import mentions, phrase_of


def leaving_no_text(state: State, change: Change) -> Change:
    """The texts are held as the change would hold them, and no longer."""
    if any(map(is_clear, change.tombstones)):
        return erasing_clear(state, change, Cause.USERS_DELETE)
    removed = removed_by(deltas.diff(state.document, change.document))
    if not removed:
        return change
    lives = lives_in(state.timeline, facts_of(state.document))
    forerunners = _forerunners(state, removed, lives)
    versions = [Removed(old, now) for fact, now in removed for old in lives[name_of(fact)]]
    texts = [it.fact for it in versions if text_of(it.fact) and not it.is_still_true]
    if not texts:
        return change
    doomed = Doomed(
        Cause.USERS_DELETE,
        DEFAULT_HOLD,
        facts=[*(it.fact for it in removed if not it.correction), *forerunners],
        texts=texts,
        in_summaries=_said_by_no_fact(texts, facts_of(change.document)),
        reached=[id_of(it.fact) for it in removed if it.correction],
    )
    still_wanted = secrets_of(*(it.correction for it in removed), by_form=True)
    draft = Draft(state, change.document)
    doomed = with_secrets(draft, doomed, secrets_of(*texts, by_form=True) - still_wanted)
    return erasing(state, change._replace(document=draft.document()), doomed)


def _forerunners(
    state: State, removed: list[Removed], lives: dict[str, list[RawFact]]
) -> list[RawFact]:
    """The facts that said the same, and that only history has.

    deer-flow's model rewords or consolidates a fact by removing it, and adding another.
    """
    alive = set(map(name_of, facts_of(state.document)))
    gone = {name: versions[-1] for name, versions in lives.items() if name not in alive}
    made_way_for = {
        name_of(added): record.delta
        for record in state.timeline.records
        for added in deltas.added(record.delta)
    }
    found: dict[str, RawFact] = {}
    waiting = [it for it in removed if not it.is_still_true]
    while waiting:
        wrong = waiting.pop()
        delta = made_way_for.get(name_of(wrong.fact))
        replaced = set(map(name_of, deltas.deleted(delta))) if delta else set()
        names = [] if wrong.correction else list(sources_of(wrong.fact))
        for old in _saying(wrong, list(gone.values())):
            # "Her son has a dog" is not erased for "Has a dog", unless it was replaced by that.
            if name_of(old) in replaced or not _says_more(old, wrong.fact):
                names.append(name_of(old))
        for name in names:
            if name in gone:
                found[name] = gone.pop(name)
                waiting.append(Removed(found[name]))
    return list(found.values())


def _saying(wrong: Removed, facts: list[RawFact]) -> list[RawFact]:
    if not (text := text_of(wrong.fact)):
        return []
    twins = mend({"facts": facts}, [wrong], None).twins_of(wrong)
    return twins + [fact for fact in facts if mentions(text_of(fact), phrase_of(text))]


def _says_more(fact: RawFact, other: RawFact) -> bool:
    own_words = Terms(text_of(fact)).lacking_in(Terms(text_of(other)).keys)
    return not all(term.is_light for term in own_words)


def _said_by_no_fact(versions: list[RawFact], live: list[RawFact]) -> list[RawFact]:
    """To delete "Likes tea" takes nothing from the summaries while "Likes tea with milk" stays."""
    texts = "\n".join(map(text_of, live))
    return [it for it in versions if not mentions(texts, phrase_of(text_of(it)))]

"""The forgets that come with a backup. They erase from the present memory too, for good."""

from memcli._backup.common_past import CommonPast, time_of
from memcli._backup.saved import Saved, tombstones_new_to
from memcli._core.changes.change import Change, State
from memcli._core.document import entries_of, facts_of, secrets_in_memory
from memcli._core.erasure.clauses import ErasedClauses, whole_cuts
from memcli._core.errors import InvalidError, Notice
from memcli._core.facts import id_of, ids_of, text_of
from memcli._core.history.lives import lives_in, name_of
from memcli._core.history.mentions import STILL_MENTIONED
from memcli._core.history.tombstone import NOT_HELD, Erasure, Named, Tombstone, clears_summaries
from memcli._core.history.tombstones import Tombstones
from memcli._core.messages import listed, shown_whole
from memcli._core.summaries.sections import sentences_in_summaries, with_clean_summaries
from memcli._text.folding import Span

# That forget may only have been meant to tidy a server that the user has left.
_ERASURE_NOT_NAMED = (
    "in the backup this user is erased with `forget --everything`, and a restore would erase "
    "those facts here too, and the summaries. It is left as it is. If you want them erased, name "
    "the user with --user."
)


def with_the_backups_erasures(
    state: State, saved: Saved, past: CommonPast, change: Change
) -> Change:
    """Say what goes for good. The forgets themselves are taken over after the commit."""
    sentences = _erased_sentences(saved, past)
    texts = _erased_facts(state, saved, change)
    texts += sorted(sentences & sentences_in_summaries(state.document))
    is_a_loss = texts or len(entries_of(change.document)) < len(entries_of(state.document))
    if is_a_loss and not saved.whose.is_named and past.erasures_of_everything:
        raise InvalidError(_ERASURE_NOT_NAMED)
    if sentences:
        change = _cutting(state, change, whole_cuts(state, sentences))
    change = _without_own_wordings(state, saved, change)
    if not texts:
        return change
    secrets = secrets_in_memory(state.document)
    shown = listed([f'"{shown_whole(text, secrets)}"' for text in texts], 20)
    message = f"a forget that comes with the backup erases these for good: {shown}"
    return change._replace(notices=[*change.notices, Notice("lost", message)])


def _without_own_wordings(state: State, saved: Saved, change: Change) -> Change:
    """Erase what the summaries here say of the forgotten facts.

    The backup's forgets know only the wordings that their own server had.
    """
    forgets = tombstones_new_to(state, saved.tombstones.blocking_content)
    forgets = forgets.where(lambda it: not it.spares_summaries)
    if not forgets.own:
        return change
    kept = set(map(name_of, facts_of(change.document)))
    lives = lives_in(state.timeline, facts_of(state.document))
    erased = (own for name, own in lives.items() if name not in kept and forgets.matching(own[-1]))
    versions = [version for own in erased for version in own]
    if not versions:
        return change
    clauses = ErasedClauses(state, change.document, versions)
    if cuts := clauses.cuts(list(change.tombstones)):
        change = _cutting(state, change, cuts)
    remains = clauses.remains(list(change.tombstones), [])
    remains.left = [it for it in remains.left if forgets.cleaned(it.sentence) == it.sentence]
    notices = remains.notices(state.path, clauses.advice, "forget", STILL_MENTIONED)
    return change._replace(notices=[*change.notices, *notices])


def _cutting(state: State, change: Change, cuts: dict[str, list[Span]]) -> Change:
    """`change`, made to take these parts out of the summaries and their history."""
    tombstone = Tombstone(Named(), NOT_HELD, Erasure(cuts=cuts))
    cleaned = Tombstones([tombstone], state.salt).cleaned
    document = with_clean_summaries(change.document, cleaned, state.time)
    tombstones = [*change.tombstones, tombstone]
    return change._replace(document=document, tombstones=tombstones).recorded_if(True)


def _erased_facts(state: State, saved: Saved, change: Change) -> list[str]:
    forgets = tombstones_new_to(state, saved.tombstones.blocking_content)
    if not forgets.own:
        return []
    kept = set(ids_of(entries_of(change.document)))
    going = (fact for fact in facts_of(state.document) if id_of(fact) not in kept)
    return [text_of(fact) for fact in going if forgets.matching(fact)]


def _erased_sentences(saved: Saved, past: CommonPast) -> set[str]:
    """`forget --everything` keeps no digests of summaries, so the dates here have to tell.

    A sentence that was written here before that erasure goes too: it may reword an erased one.
    """
    revisions = {it.revision for it in past.erasures_of_everything if clears_summaries(it)}
    if not (revisions and saved.has_its_summaries and past.exists):
        return set()
    history = saved.load_timeline()
    if not (history and past.last_taken_from_here(history)):
        return set()  # it never had these summaries, so it did not mean them
    records = [it for it in history.records if it.revision in revisions]
    erased = past.sentences_until(max(map(time_of, records), default=0))
    return erased - sentences_in_summaries(saved.document or {})

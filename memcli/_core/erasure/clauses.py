"""What an erasure cuts from the summaries: today's, and each wording that history has."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of
from memcli._core.facts import RawFact, text_of
from memcli._core.history.texts import summary_sentences_in
from memcli._core.history.tombstone import Tombstone
from memcli._core.history.tombstones import Tombstones
from memcli._core.summaries.left import Left
from memcli._core.summaries.mending import Manner, Mended, mend
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import (
    sentences_in_summaries,
    summaries_of,
    with_clean_summaries,
    with_summaries,
)
from memcli._core.summaries.subjects import others_among
from memcli._core.summaries.telling import IN_HISTORY, Remains
from memcli._core.summaries.terms import Terms
from memcli._text.folding import Span, fold, sentences_of

FEWEST_BYTES_TO_BAR = 18  # fewer may be a part of anything: "Is 42", "Has a son"
_CLOSE_IN_HISTORY = 0.45  # it has so many wordings that the faint ones would hide the rest


class ErasedClauses:
    """The clauses that say the `versions`, which the `document` no longer has as facts."""

    def __init__(self, state: State, document: Document, versions: Sequence[RawFact]) -> None:
        self._state, self._document = state, document
        distinct = {fold(text_of(version)): version for version in versions if text_of(version)}
        self._removed = list(map(Removed, distinct.values()))
        self._terms_of = cache(Terms)

    def other_people(self, in_doubt: bool) -> list[str]:
        """Digests of the names that a summary speaks of, and that are not the user's."""
        summaries = list(summaries_of(self._document).values()) if self._removed else []
        names = others_among(summaries, map(text_of, entries_of(self._document)), in_doubt)
        return list(map(self._state.salt.of_text, names))

    def cuts(self, tombstones: list[Tombstone]) -> dict[str, list[Span]]:
        """What has to go beyond the very texts of these `tombstones`, today and in history."""
        if not self._removed:
            return {}
        clean, earlier = self._today_and_earlier(tombstones)
        # An earlier wording that is also today's is cut as today's is.
        live = sentences_in_summaries(clean)
        found = {it: spans for it, spans in self._mended(earlier).cuts.items() if it not in live}
        return self._digested(found | self._mended(clean).cuts)

    def cuts_in_history(
        self, tombstones: list[Tombstone], is_in_doubt: Callable[[Left], bool] = lambda left: True
    ) -> dict[str, list[Span]]:
        """The same for the wordings that only history has. Those that are in doubt go whole."""
        if not self._removed:
            return {}
        clean, earlier = self._today_and_earlier(tombstones)
        mended, live = self._mended(earlier), sentences_in_summaries(clean)
        doubtful = (it.sentence for it in mended.find_left(self._removed) if is_in_doubt(it))
        found = mended.cuts | {sentence: [(0, len(sentence))] for sentence in doubtful}
        return self._digested({it: spans for it, spans in found.items() if it not in live})

    def remains(self, tombstones: list[Tombstone], deleted: list[RawFact]) -> Remains:
        """What the `tombstones` leave, today and in history.

        `deleted` are the facts that only history has, and that stay there.
        """
        now, then = (self._mended(it, only_look=True) for it in self._today_and_earlier(tombstones))
        remains = Remains(self._state.document, now, self._removed)
        for left in then.find_left(remains.compared):
            if _is_close(left):
                remains.left.append(left._replace(section=IN_HISTORY))
        remains.add_twins(self._mended({"facts": deleted}))
        return remains

    def advice(self, left: Left, has_a_secret: bool) -> str:
        """`forget --match` also bars its words for good, so they must not be too few."""
        if has_a_secret:
            return "forget a word of it, with `forget --word`"
        texts = [fold(text_of(entry)) for entry in entries_of(self._document)]
        words = next(
            (it for it in left.wordings if len(it.encode()) >= FEWEST_BYTES_TO_BAR), left.sentence
        )
        takes_a_fact = any(fold(words) in text for text in texts)
        options = [f"--match={words}", *([] if takes_a_fact else ["--yes"])]
        line = Command("forget", options=options, file=self._state.path)
        if left.says_more or left.is_ambiguous:
            return Message("run {}, which erases more than the fact", line)
        return Message("run {}", line)

    def _digested(self, cuts: dict[str, list[Span]]) -> dict[str, list[Span]]:
        return {self._state.salt.of_text(sentence): spans for sentence, spans in cuts.items()}

    def _today_and_earlier(self, tombstones: list[Tombstone]) -> tuple[Document, Document]:
        cleaned = cache(Tombstones(tombstones, self._state.salt).cleaned)
        clean = with_clean_summaries(self._document, cleaned, None)
        return clean, self._earlier(cleaned, sentences_in_summaries(clean))

    def _mended(self, document: Document, only_look: bool = False) -> Mended:
        manner, terms_of = Manner.ERASING, self._terms_of
        return mend(document, self._removed, None, lambda _: not only_look, manner, terms_of)

    def _earlier(self, cleaned: Callable[[str], str], live: set[str]) -> Document:
        """A document with what is left of each sentence that only history has, a line for each."""
        state, rests = self._state, []
        if self._removed:
            rests = list(map(cleaned, summary_sentences_in(state.document, state.timeline.records)))
        sentences = {sentence.strip() for rest in rests for sentence in sentences_of(rest)} - live
        summary = {"earlierContext": "\n".join(sorted(sentences))}
        return with_summaries({"facts": entries_of(self._document)}, summary, None)


def sentence_cuts(state: State, sentences: Sequence[str]) -> dict[str, list[Span]]:
    """The cuts that take these sentences out of history, and their earlier wordings."""
    gone = sorted(set(sentences) - sentences_in_summaries(state.document))
    clauses = ErasedClauses(state, state.document, [{"content": sentence} for sentence in gone])
    return clauses.cuts_in_history([], _is_close) | whole_cuts(state, gone)


def whole_cuts(state: State, sentences: Iterable[str]) -> dict[str, list[Span]]:
    return {state.salt.of_text(sentence): [(0, len(sentence))] for sentence in sentences}


def _is_close(left: Left) -> bool:
    return left.is_sure or (left.score >= _CLOSE_IN_HISTORY and not left.is_a_neighbour)

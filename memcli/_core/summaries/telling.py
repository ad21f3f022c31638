"""Telling a person what still says a removed fact, and the command that takes it out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, secrets_in_memory
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.messages import count_of, likely_secrets_in, listed, masked, quoted, secrets_of
from memcli._core.summaries.cutting import cut
from memcli._core.summaries.left import Left
from memcli._core.summaries.mending import Mended
from memcli._core.summaries.removals import Removed
from memcli._core.summaries.sections import sentences_in_summaries, summaries_of
from memcli._core.summaries.showing import changed_summaries
from memcli._core.summaries.splitting import BRACKETED
from memcli._core.summaries.terms import Terms
from memcli._text.folding import Needle, fold, phrase_of

IN_SUMMARY, IN_OTHER_FACT = "in_summary", "in_other_fact"
IN_HISTORY = "in history"  # in place of a section's name
_MOST_QUOTED, _LONGEST_QUOTE = 10, 300
# Each look for twins scans the whole memory, so a delete of many facts from a large one stops.
_MOST_COMPARISONS = 1_000_000

Advice = Callable[[Left, bool], str]  # it is told whether the sentence has a secret


class Remains:
    """What is left of the `removed` texts, once a document is `mended`."""

    def __init__(self, before: Document, mended: Mended, removed: Sequence[Removed]) -> None:
        self._before, self._after = before, mended.document
        most = max(1, _MOST_COMPARISONS // (len(entries_of(self._after)) + 1))
        self.compared, self._not_compared = removed[:most], len(removed[most:])
        # Once its own item is cut from a list, the other items do not say the fact.
        untouched = set(map(_without_asides, sentences_in_summaries(before)))
        found = mended.find_left(self.compared)
        self.left = [
            it
            for it in found
            if _without_asides(it.sentence) in untouched or not _is_another_item(it)
        ]
        self.twins: list[tuple[Removed, list[RawFact]]] = []
        self.add_twins(mended)
        told = {(it.section, it.sentence) for it in found}
        kept = mended.find_left_despite_twins([removed for removed, _ in self.twins])
        self._kept_for_twins = [it for it in kept if (it.section, it.sentence) not in told]

    def add_twins(self, mended: Mended) -> None:
        pairs = ((removed, mended.twins_of(removed)) for removed in self.compared)
        self.twins += ((removed, twins) for removed, twins in pairs if twins)

    @cached_property
    def secrets(self) -> set[str]:
        """The words to mask in a message."""
        told = [*(it.removed for it in self.left), *(it for it, _ in self.twins)]
        return secrets_in_memory(self._before) | likely_secrets_in(
            [text_of(it.fact) for it in told]
        )

    def details(self) -> dict[str, Any]:
        """For the result of the write."""
        return {
            **changed_summaries(self._before, self._after),
            "left": [
                {"section": it.section, "text": it.sentence, "of": id_of(it.removed.fact) or None}
                for it in (*self.left, *self._kept_for_twins)
            ],
            "twins": [
                {"id": id_of(twin) or None, "of": id_of(removed.fact) or None}
                for removed, twins in self.twins
                for twin in twins
            ],
        }

    def notices(
        self, path: str, advice: Advice, command: str = "delete", sure_code: str = IN_SUMMARY
    ) -> list[Notice]:
        """`command` removes a twin. `sure_code` is for a sentence that surely says the fact."""
        notices = [*self._of_sentences(advice, sure_code), *self._of_twins(path, command)]
        if self._not_compared:
            message = (
                f"memcli did not look for what is left of {count_of(self._not_compared, 'fact')}, "
                "since they are so many. Other facts and summaries may still say them."
            )
            notices.append(Notice("cannot_tell", message))
        return notices

    def _of_sentences(self, advice: Advice, sure_code: str) -> Iterator[Notice]:
        found = sorted(map(_with_its_secret, self.left), key=lambda left: not left.is_sure)
        for left in found[:_MOST_QUOTED]:
            secrets = self.secrets | secrets_of(left.sentence)
            line = advice(left, masked(left.sentence, secrets) != left.sentence)
            verb, then = ("still says", "To") if left.is_sure else ("may still say", "If so, to")
            which = "a summary" if left.section == IN_HISTORY else "the summary"
            said = f'{which} {left.section} {verb} {_name_of(left.removed)}: "{self._quote(left)}"'
            code = sure_code if left.is_sure else IN_SUMMARY
            yield Notice(code, Message("{} {} mend it, {}.", said, then, line))
        if rest := found[_MOST_QUOTED:]:
            more = count_of(len(rest), "more sentence")
            yield Notice(IN_SUMMARY, f"{more} may still say it. With --json, `left` lists them.")

    def _quote(self, left: Left) -> str:
        secrets = self.secrets | secrets_of(left.sentence)
        return quoted(left.sentence, _LONGEST_QUOTE, secrets, around=left.wordings[0])

    def _of_twins(self, path: str, command: str) -> Iterator[Notice]:
        for removed, twins in self.twins[:_MOST_QUOTED]:
            names = [f'{id_of(it)} "{quoted(text_of(it), known=self.secrets)}"' for it in twins]
            ids = [fact_id for fact_id in map(id_of, twins[:5]) if fact_id]
            line = Command(command, *ids, file=path) if ids else Command("edit", file=path)
            said = f"other facts say the same as {_name_of(removed)}: {listed(names)}"
            yield Notice(IN_OTHER_FACT, Message("{}. If they are to go too, run {}.", said, line))
        for left in self._kept_for_twins[:_MOST_QUOTED]:
            said = f'the summary {left.section} keeps "{self._quote(left)}"'
            yield Notice(IN_OTHER_FACT, f"{said}, because other facts say it too.")
        if rest := self.twins[_MOST_QUOTED:]:
            message = f"so it is with {len(rest):,} more. With --json, `twins` lists them."
            yield Notice(IN_OTHER_FACT, message)


def mending_advice(path: str, document: Document) -> Advice:
    """The command touches that one place: it names the whole sentence, if the words recur."""

    def advice(left: Left, has_a_secret: bool) -> str:
        if has_a_secret or left.is_ambiguous:
            line = Command("edit", file=path)
        elif left.corrected:
            new = left.sentence.replace(left.wordings[0], left.corrected, 1)
            is_a_fact_too = any(left.sentence in text_of(it) for it in entries_of(document))
            options = [] if is_a_fact_too else ["--yes"]
            line = Command("replace", left.sentence, new, options=options, file=path)
        else:
            summary = fold(summaries_of(document)[left.section])
            words = next(
                (it for it in left.wordings if summary.count(fold(it)) == 1), left.sentence
            )
            line = Command("summary", left.section, options=[f"--cut={words}"], file=path)
            rest = cut(left.sentence, Needle(phrase_of(words), whole_words=True).spans)
            result = (
                f'leaves "{quoted(rest, _LONGEST_QUOTE)}"' if rest else "cuts the whole sentence"
            )
            if left.says_more:
                result = f"takes more than the fact, and {result}"
            return Message("run {}, which {}", line, result)
        return Message("run {}", line)

    return advice


def _without_asides(sentence: str) -> str:
    return " ".join(BRACKETED.sub("", sentence).split())


def _is_another_item(left: Left) -> bool:
    """Whether it says the same of something else, and has none of the fact's names."""
    shared = Terms(text_of(left.removed.fact)).found_in(Terms(left.sentence).keys)
    return left.is_a_neighbour and not any(term.is_a_name for term in shared)


def _with_its_secret(left: Left) -> Left:
    """A sentence that has the fact's own key or number surely gives it away."""
    text = text_of(left.removed.fact)
    secrets = {it for it in likely_secrets_in([text]) if it not in left.removed.correction}
    return left._replace(is_sure=True) if masked(left.sentence, secrets) != left.sentence else left


def _name_of(removed: Removed) -> str:
    name = id_of(removed.fact) or "a fact with no id"
    return f"the old wording of {name}" if removed.correction else name

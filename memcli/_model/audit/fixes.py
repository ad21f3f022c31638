"""The command that mends a flaw. None of them spells out a secret."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from memcli._model.audit.flaws import Flaw, flaws_in
from memcli._model.audit.passages import Passage
from memcli._model.changes.change import State
from memcli._model.merging.returns import deleted_facts
from memcli._model.values.document import RawFact, entries_of, id_of, ids_of, metadata_of, text_of
from memcli._model.values.fields import MAX_TEXT_BYTES
from memcli._model.values.garbling import mended
from memcli._model.values.quoting import MASK, masked
from memcli._model.values.shell import memcli_line
from memcli._model.values.text import Needle, drop_sentences, fold, sentences_of

# From this length on, a piece from a secret's middle finds it and gives too little of it away.
_LONG_SECRET = 20
_SHORTEST_PHRASE = 6
_MOST_SPANNING = 20


class Fix(NamedTuple):
    """A memcli command, but for the file."""

    command: str
    arguments: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def line(self, path: str) -> str:
        """A fix may have a whole summary in it, which is easier to check with its own lines."""
        return memcli_line(
            self.command, path, *self.arguments, options=self.options, one_line=False
        )


class Fixer:
    """Chooses the fixes for one memory, so that they can be run one after the other."""

    def __init__(self, state: State, passages: list[Passage]) -> None:
        self._state, self._passages = state, passages
        self.secrets = {f.part for passage in passages for f in passage.flaws if f.code == "secret"}
        self._cleaned: dict[str, str] = {}  # by the summary's name

    def by_id(self, command: str, facts: Sequence[RawFact], *options: str) -> Fix:
        """A fact with no id of its own has to get one first."""
        if all(map(self.has_own_id, facts)):
            return Fix(command, tuple(map(id_of, facts)), options)
        return Fix("repair")

    def has_own_id(self, fact: RawFact) -> bool:
        return bool(id_of(fact)) and self._uses_of_id[id_of(fact)] <= 1

    def accepting(self, facts: Sequence[RawFact]) -> Fix:
        fix = self.by_id("audit", facts)
        options = tuple(word for fact_id in fix.arguments for word in ("--accept", fact_id))
        return fix._replace(arguments=(), options=options)

    def of_flaw(self, passage: Passage, flaw: Flaw, reported: list[Flaw]) -> Fix:
        """A text has one fix, for the gravest of its flaws."""
        secrets = [f.part for f in (flaw, *passage.flaws) if f.code == "secret"]
        if passage.fact is None:
            erasing = self._erasing(passage, flaw.part) if flaw.code == "secret" else None
            return erasing or Fix("summary", (passage.field, self.cleaned(passage, reported)))
        if secrets:
            by_id = self.by_id("forget", [passage.fact])
            if passage.field == "content" and by_id.arguments:
                return by_id
            return self._erasing(passage, secrets[0]) or by_id
        mending = self._mending(passage, passage.fact) if reported[0].code == "garbled" else None
        return mending or self._dropping(passage) or self.by_id("delete", [passage.fact])

    def cleaned(self, summary: Passage, reported: list[Flaw]) -> str:
        """A summary, mended, and without the sentences that have a secret or a reported flaw."""
        if summary.field not in self._cleaned:
            text = self._without_flaws(mended(summary.text), {flaw.code for flaw in reported})
            self._cleaned[summary.field] = text if self._can_be_typed(text) else ""
        return self._cleaned[summary.field]

    def _without_flaws(self, text: str, codes: set[str]) -> str:
        def parts_in(text: str) -> list[str]:
            return [flaw.part for flaw in flaws_in(text) if flaw.part and flaw.code in codes]

        sentences = sentences_of(text)
        kept = [s for s in sentences if not (parts_in(s) or masked(s, self.secrets) != s)]
        text = text if len(kept) == len(sentences) else "".join(kept).strip()
        # What is left spans sentences, or came of joining two.
        for part in (*parts_in(text)[:_MOST_SPANNING], *(s for s in self.secrets if s in text)):
            text = drop_sentences(text, Needle.of(part, False).spans)
        return "" if parts_in(text) else text

    def _mending(self, passage: Passage, fact: RawFact) -> Fix | None:
        if not self._can_be_typed(text := mended(passage.text).strip()):
            return None
        if passage.field == "content":
            return self.by_id("update", [fact], "--content", text)
        for key, value in metadata_of(fact).items():
            if value == passage.text and re.fullmatch(r"[\w.-]+", key) and self._can_be_typed(key):
                return self.by_id("update", [fact], "--meta", f"{key}={text}")
        return None

    def _dropping(self, passage: Passage) -> Fix | None:
        """Only `forget` can take a side text from a fact and leave the rest."""
        phrase = fold(passage.text)
        if passage.field == "content" or not phrase.isprintable():
            return None
        return self._forgetting("--match", phrase, passage)

    def _erasing(self, passage: Passage, secret: str) -> Fix | None:
        handles = self._handles(mended(passage.text), secret)
        fixes = (self._forgetting(option, phrase, passage, secret) for option, phrase in handles)
        return next(filter(None, fixes), None)

    def _handles(self, text: str, secret: str) -> Iterator[tuple[str, str]]:
        """Phrases by which `forget` can find a secret."""
        if len(secret) >= _LONG_SECRET and " " not in secret:
            for start in (len(secret) // 2 - 2, len(secret) - 9):
                yield "--match", secret[start : start + 8]
        before = masked(text.partition(secret)[0], self.secrets)
        lead = re.split(rf"{MASK}|[.!?]\s|[\n。！？；]", before)[-1]
        lead = re.sub(r"^[!-~]*\s", "", lead[-48:]) if len(lead) > 48 else lead
        yield "--word", lead.strip()
        yield "--match", (lead + secret[: len(secret) // 3]).strip()

    def _forgetting(
        self, option: str, phrase: str, passage: Passage, secret: str | None = None
    ) -> Fix | None:
        """A `forget` cannot be undone, so it is only offered if it hits nothing else."""
        needle = Needle.of(phrase, False)
        if len(phrase.encode()) < _SHORTEST_PHRASE or not needle.is_in(passage.text):
            return None
        if not self._can_be_typed(phrase):
            return None
        for text, folded, is_content in self._texts:
            if needle.folded in folded:
                is_meant = secret in mended(text) if secret else text == passage.text
                if not is_meant or (is_content and not secret):
                    return None
        return Fix("forget", (), (option, phrase, "--yes"))

    def _can_be_typed(self, text: str) -> bool:
        fits = len(text.encode(errors="replace")) <= MAX_TEXT_BYTES
        folded = fold(text)
        return fits and text not in ("", "-") and not any(fold(s) in folded for s in self.secrets)

    @cached_property
    def _texts(self) -> list[tuple[str, str, bool]]:
        """Each live or deleted text, its folded form, and whether it is a fact's content."""
        live = [(passage.text, passage.field == "content") for passage in self._passages]
        gone = [(text_of(deleted.fact), True) for deleted in deleted_facts(self._state)]
        return [(text, fold(text), is_content) for text, is_content in (*live, *gone)]

    @cached_property
    def _uses_of_id(self) -> Counter[str]:
        return Counter(ids_of(entries_of(self._state.document)))

"""The command that mends a defect. None of them spells out a secret."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from memcli._audit.defects import AuditedText, Defect, defects_in
from memcli._audit.staleness import Stale, has_several_clauses
from memcli._core.changes.change import State
from memcli._core.diagnostics import Command
from memcli._core.document import entries_of
from memcli._core.facts import RawFact, id_of, ids_of, metadata_of, text_of
from memcli._core.fields import MAX_TEXT_BYTES
from memcli._core.merging.returns import deleted_facts
from memcli._core.messages import MASK, is_long_key, masked
from memcli._core.summaries.cutting import cut, with_sentences
from memcli._core.summaries.terms import Terms, size_of
from memcli._text.folding import Needle, fold
from memcli._text.garbling import ungarble

_SHORTEST_PHRASE = 6
_MOST_SPANNING = 20
_WORDS_AROUND_A_SECRET = 5  # so many only say what it is for
_GRACE = "30d"  # a hint may be wrong, so its fact is not to go at once


class Fix(NamedTuple):
    """A memcli command, but for the file."""

    command: str
    arguments: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def line(self, path: str) -> str:
        """The command for a shell. A summary keeps its line breaks, which is easier to check."""
        command, arguments, options = self
        return Command(command, *arguments, options=options, one_line=False, file=path)


class Fixer:
    """Chooses the fixes for one memory, so that they can be run one after the other."""

    def __init__(self, state: State, texts: list[AuditedText]) -> None:
        self._state, self._audited = state, texts
        self.secrets = {f.part for audited in texts for f in audited.defects if f.code == "secret"}
        self._cleaned: dict[str, str] = {}  # by the summary's name

    def by_id(self, command: str, facts: Sequence[RawFact], *options: str) -> Fix:
        """The `command` on these facts, or `repair` if one of them has no id of its own."""
        if all(map(self.has_own_id, facts)):
            return Fix(command, tuple(map(id_of, facts)), options)
        return Fix("repair")

    def has_own_id(self, fact: RawFact) -> bool:
        return bool(id_of(fact)) and self._uses_of_id[id_of(fact)] <= 1

    def accepting(self, facts: Sequence[RawFact]) -> Fix:
        fix = self.by_id("audit", facts)
        options = tuple(word for fact_id in fix.arguments for word in ("--accept", fact_id))
        return fix._replace(arguments=(), options=options)

    def deciding(self, code: str, facts: Sequence[RawFact]) -> Fix:
        """For facts that may be true. Only a person can tell what is to go."""
        if all(map(self.has_own_id, facts)):
            return Fix("audit", (), ("--interactive", "--only", code))
        return Fix("repair")

    def of_defect(self, audited: AuditedText, defect: Defect, reported: list[Defect]) -> Fix:
        """The one fix for a text, which is for the gravest of its defects."""
        secrets = [f.part for f in (defect, *audited.defects) if f.code == "secret"]
        if audited.fact is None:
            erasing = self._erasing(audited, defect.part) if defect.code == "secret" else None
            return erasing or Fix("summary", (audited.field, self.cleaned(audited, reported)))
        if secrets:
            by_id = self.by_id("forget", [audited.fact])
            if audited.field == "content" and by_id.arguments:
                return self._masking(audited.fact, secrets) or by_id._replace(
                    options=("--secrets",)
                )
            return self._erasing(audited, secrets[0]) or by_id
        mending = self._mending(audited, audited.fact) if reported[0].code == "garbled" else None
        return mending or self._dropping(audited) or self._cutting(audited, audited.fact, reported)

    def of_old_secret(self, audited: AuditedText, secret: str) -> Fix:
        """For one that only history has. A `prune` takes more, but nothing that is live."""
        fact_id = id_of(audited.fact)
        if fact_id and not self._uses_of_id[fact_id] and fact_id in self._state.tombstones.by_id:
            return Fix("forget", (fact_id,), ("--secrets",))
        return self._erasing(audited, secret) or Fix("prune", (), ("--older-than", "0s", "--yes"))

    def of_stale(self, fact: RawFact, stale: Stale) -> Fix:
        """Write the real dates, and let a past appointment expire. If neither, a person decides."""
        options = ["--expires", _GRACE] if stale.is_over else []
        if self._can_be_typed(stale.wording):
            options[:0] = "--content", stale.wording
        return self.by_id("update", [fact], *options) if options else self.accepting([fact])

    def cleaned(self, summary: AuditedText, reported: list[Defect]) -> str:
        """A summary, mended, and without the sentences that have a secret or a reported defect."""
        if summary.field not in self._cleaned:
            text = self._without_defects(ungarble(summary.text), {d.code for d in reported})
            self._cleaned[summary.field] = text if self._can_be_typed(text) else ""
        return self._cleaned[summary.field]

    def _without_defects(self, text: str, codes: set[str]) -> str:
        def parts_in(text: str) -> list[str]:
            return [d.part for d in defects_in(text) if d.part and d.code in codes]

        def is_bad(sentence: str) -> bool:
            return bool(parts_in(sentence)) or masked(sentence, self.secrets) != sentence

        if "junk" in codes:
            for defect in defects_in(text)[:_MOST_SPANNING]:
                if defect.code == "junk" and defect.part.startswith("/"):  # an upload's path
                    text = cut(text, Needle.of(defect.part, False).spans)
        # Else whole sentences go, since an instruction may go on in the next clause.
        text = with_sentences(text, lambda sentence: "" if is_bad(sentence) else sentence)
        # What is left spans sentences, or came of joining two.
        for part in (*parts_in(text)[:_MOST_SPANNING], *(s for s in self.secrets if s in text)):
            text = cut(text, Needle.of(part, False).spans, whole_sentences=True)
        return "" if parts_in(text) else text

    def _masking(self, fact: RawFact, secrets: list[str]) -> Fix | None:
        """A fact that says more than its secret stays. The next audit finds that in history."""
        rest = masked(ungarble(text_of(fact)), secrets)
        says_more = (
            has_several_clauses(rest) or size_of(Terms(rest).distinct) > _WORDS_AROUND_A_SECRET
        )
        is_clean = not defects_in(rest) and "PRIVATE KEY" not in rest  # a line of that may be left
        if says_more and is_clean and self._can_be_typed(rest):
            return self.by_id("update", [fact], "--content", rest)
        return None

    def _cutting(self, audited: AuditedText, fact: RawFact, reported: list[Defect]) -> Fix:
        """Keep what else the fact says. It is deleted only if it starts with the bad part."""
        text, defect = ungarble(audited.text), reported[0]
        if audited.field != "content" or not defect.part:
            return self.deciding(defect.code, [fact])
        before = text.partition(defect.part)[0].strip()
        is_markup = defect.code == "injection" and defect.part.startswith(("<", "["))
        # Markup in the middle of a sentence may be only what that sentence is about.
        is_markup = is_markup and not re.search(rf"\w {re.escape(defect.part)}", text)
        rest = self._without_defects(before if is_markup else text, {it.code for it in reported})
        if self._can_be_typed(rest) and not defect.part.startswith("{"):
            return self.by_id("update", [fact], "--content", rest)
        is_all_bad = re.fullmatch(r"(?i)\W*(the )?(user )?(uploaded|please)?", before)
        return self.by_id("delete", [fact]) if is_all_bad else self.deciding(defect.code, [fact])

    def _mending(self, audited: AuditedText, fact: RawFact) -> Fix | None:
        text = ungarble(audited.text).strip()
        if not self._can_be_typed(text):
            return None
        if audited.field == "content":
            return self.by_id("update", [fact], "--content", text)
        for key, value in metadata_of(fact).items():
            if value == audited.text and re.fullmatch(r"[\w.-]+", key) and self._can_be_typed(key):
                return self.by_id("update", [fact], "--meta", f"{key}={text}")
        return None

    def _dropping(self, audited: AuditedText) -> Fix | None:
        """A `forget` of a side text: no other command takes one and leaves the fact."""
        phrase = fold(audited.text)
        if audited.field == "content" or not phrase.isprintable():
            return None
        return self._forgetting("--match", phrase, audited)

    def _erasing(self, audited: AuditedText, secret: str) -> Fix | None:
        handles = self._handles(ungarble(audited.text), secret)
        fixes = (self._forgetting(option, phrase, audited, secret) for option, phrase in handles)
        return next(filter(None, fixes), None)

    def _handles(self, text: str, secret: str) -> Iterator[tuple[str, str]]:
        """Phrases by which `forget` can find a secret."""
        if is_long_key(secret):
            for start in (len(secret) // 2 - 2, len(secret) - 9):
                yield "--match", secret[start : start + 8]
        before = masked(text.partition(secret)[0], self.secrets)
        lead = re.split(rf"{MASK}|[.!?,;]\s|[\n。！？；，]|\band ", before)[-1]
        lead = re.sub(r"^[!-~]*\s", "", lead[-48:]) if len(lead) > 48 else lead
        yield "--word", lead.strip()
        yield "--match", (lead + secret[: len(secret) // 3]).strip()

    def _forgetting(
        self, option: str, phrase: str, audited: AuditedText, secret: str | None = None
    ) -> Fix | None:
        """A `forget` of the phrase, but only if that hits nothing else: it cannot be undone."""
        needle, word = Needle.of(phrase, False), Needle.of(phrase, True)
        if len(phrase.encode()) < _SHORTEST_PHRASE or not needle.is_in(audited.text):
            return None
        if not self._can_be_typed(phrase):
            return None
        for text, folded, is_content in self._texts:
            if needle.folded in folded or (option == "--word" and word.is_in(text)):
                is_meant = secret in ungarble(text) if secret else text == audited.text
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
        live = [(audited.text, audited.field == "content") for audited in self._audited]
        gone = [(text_of(deleted.fact), True) for deleted in deleted_facts(self._state)]
        return [(text, fold(text), is_content) for text, is_content in (*live, *gone)]

    @cached_property
    def _uses_of_id(self) -> Counter[str]:
        return Counter(ids_of(entries_of(self._state.document)))

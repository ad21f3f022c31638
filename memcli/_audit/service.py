"""`audit`: going through one memory for every kind of finding."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from memcli._audit import CODES, Finding, decisions
from memcli._audit.defects import AuditedText, Defect, audited_texts, secrets_under_unknown_keys
from memcli._audit.fixes import Fix, Fixer
from memcli._audit.old_secrets import old_secrets
from memcli._audit.pairs import Clash, clashes_in
from memcli._audit.staleness import stale_in
from memcli._core.acceptance import accepts_text
from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import facts_of
from memcli._core.errors import InvalidError
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.history.lives import lives_in, name_of
from memcli._core.lines import LineFinder
from memcli._core.merging.returns import returned_in
from memcli._core.messages import masked, quoted, secrets_of, shown_whole
from memcli._disk import fs
from memcli._store.request import Options
from memcli._store.results import Result
from memcli._store.store import Store

# Finding a fix for a secret takes a look at every text. Once these are gone, the next ones show.
_MOST_SECRETS_A_TEXT = 20
_HOW_THEY_DIFFER = {
    "denial": "say the opposite",
    "number": "give different numbers",
    "value": "give two values where there is one",
    "place": "name two places, which disagree unless one lies in the other",
}

Codes = str | Iterable[str] | None


class Case(NamedTuple):
    """A finding, with the things that it is about."""

    code: str
    what: str
    quoted: str
    fix: Fix
    facts: list[RawFact]
    audited: AuditedText | None = None
    level: Literal["error", "hint"] = "error"

    @property
    def subject(self) -> RawFact | None:
        """The fact to look at: of two that clash, the one that is not to be kept."""
        return self.facts[self.code in ("repeat", "conflict")] if self.facts else None

    @property
    def section(self) -> str | None:
        return self.audited.field if self.audited and not self.facts else None

    def finding(self, path: str, lines: LineFinder) -> Finding:
        finding: Finding = {
            "code": self.code,
            "level": self.level,
            "ids": list(filter(None, map(id_of, self.facts))),
            "section": self.section,
            "message": f"{self.what}: {self.quoted}",
            "fix": self.fix.line(path),
            "file": path,
        }
        if line := lines.line_of(id_of(self.subject) or None, self.section):
            finding["line"] = line
        return finding


class Auditor:
    """The findings of one memory. Whatever it quotes has its secrets masked."""

    def __init__(self, state: State, codes: Collection[str], history: bool = False) -> None:
        self._state, self._codes = state, codes
        self.facts = facts_of(state.document)
        self._audited = audited_texts(state.document)
        self._under_unknown_keys = list(secrets_under_unknown_keys(state.document))
        self.fixer = Fixer(state, self._audited)
        self.fixer.secrets |= {defect.part for _, _, defect in self._under_unknown_keys}
        old = old_secrets(state, self.fixer.secrets, history)
        self._old = list(old) if "secret" in codes else []
        self.fixer.secrets |= {old.defect.part for old in self._old}
        # A deleted fact may call a word a password, which the one that came back only repeats.
        self._comebacks = returned_in(state) if "returned" in codes else []
        for comeback in self._comebacks:
            self.fixer.secrets |= secrets_of(comeback.deleted.fact)

    def cases(self) -> list[Case]:
        """All findings, the gravest first."""
        cases = [case for audited in self._audited for case in self._defects(audited)]
        cases += (*self._returns(), *self._stale(), *self._old_secrets())
        if "secret" in self._codes:
            for fact, key, defect in self._under_unknown_keys:
                what = (
                    f"{_name(fact) if fact else 'the file'} has {defect.what} under `{quoted(key)}`"
                )
                advice = "remove it by hand, and then `forget` it, or history keeps it"
                cases.append(Case("secret", what, advice, Fix("edit"), [fact] if fact else []))
        removing = (case.fix for case in cases if case.fix.command in ("delete", "forget"))
        removals = {fix.arguments[0]: fix for fix in removing if fix.arguments}
        cases = [_giving_way(case, removals) for case in cases]
        if "repeat" in self._codes or "conflict" in self._codes:
            clashes = clashes_in(self.facts, removals.keys())
            cases += (self._clash(clash) for clash in clashes if clash.code in self._codes)
        return sorted(cases, key=lambda case: (case.level, CODES.index(case.code)))

    def shown(self, text: str) -> str:
        return shown_whole(text, self.fixer.secrets)

    def _defects(self, audited: AuditedText) -> Iterator[Case]:
        reported = [f for f in audited.defects if f.code in self._codes and not audited.is_accepted]
        told = set()
        for defect in _worth_telling(reported):
            fix = self.fixer.of_defect(audited, defect, reported)
            if (defect.code, fix) not in told:
                told.add((defect.code, fix))
                facts = [] if audited.fact is None else [audited.fact]
                holder = _name(facts[0]) if facts else f"the summary {audited.field}"
                where = f" in its {audited.field}" if facts and audited.field != "content" else ""
                quote = self._quoted(audited.text, defect.part)
                if "…" in quote and fix.command in ("delete", "forget") and fix.arguments:
                    quote += ". The fix also takes the rest of this fact"
                what = f"{holder} has {defect.what}{where}"
                yield Case(defect.code, what, quote, fix, facts, audited)

    def _clash(self, clash: Clash) -> Case:
        kept, first, *more = clash.facts
        quote, accepting = self._both(kept, first), self.fixer.accepting([first, *more])
        if clash.code == "repeat":
            others = f"{len(more) + 1:,} other facts" if more else _name(first)
            what = f"{_name(kept)} and {others} say much the same"
            return Case("repeat", what, quote, accepting, clash.facts, level="hint")
        what = f"{_name(kept)} and {_name(first)} {_HOW_THEY_DIFFER[clash.evidence]}"
        if clash.evidence == "place":
            return Case("conflict", what, quote, accepting, clash.facts, level="hint")
        return Case(
            "conflict", what, quote, self.fixer.deciding("conflict", clash.facts), clash.facts
        )

    def _stale(self) -> Iterator[Case]:
        if "stale" not in self._codes:
            return
        # Only a fact that was updated needs history, to tell when it got its text.
        is_any_updated = any("updatedAt" in fact for fact in self.facts)
        lives = lives_in(self._state.timeline, self.facts) if is_any_updated else {}
        for fact in self.facts:
            stale = stale_in(fact, lives.get(name_of(fact), ()), self._state.now)
            if stale and not accepts_text(fact, text_of(fact)):
                what = masked(f"{_name(fact)} {stale.what}", self.fixer.secrets)
                quote, fix = (
                    self._quoted(text_of(fact), stale.part),
                    self.fixer.of_stale(fact, stale),
                )
                yield Case("stale", what, quote, fix, [fact], level="hint")

    def _old_secrets(self) -> Iterator[Case]:
        for audited, defect, place in self._old:
            holder = _name(audited.fact) if audited.fact else audited.field
            what = f"{place} has {defect.what}, from {holder}"
            fix = self.fixer.of_old_secret(audited, defect.part)
            yield Case("secret", what, self._quoted(audited.text, defect.part), fix, [])

    def _returns(self) -> Iterator[Case]:
        for fact, (revision, deleted) in self._comebacks:
            if not accepts_text(fact, text_of(fact)):
                what = f"{_name(fact)} resembles {_name(deleted)}, deleted in revision {revision}"
                both, fix = self._both(fact, deleted), self.fixer.accepting([fact])
                yield Case("returned", what, both, fix, [fact, deleted], level="hint")

    def _both(self, first: RawFact, second: RawFact) -> str:
        return " and ".join(self._quoted(text_of(fact)) for fact in (first, second))

    def _quoted(self, text: str, part: str = "") -> str:
        return f'"{quoted(text, known=self.fixer.secrets, around=part)}"'


def _worth_telling(defects: list[Defect]) -> list[Defect]:
    """Each secret, which may have a fix of its own, and the first defect of every other kind."""
    firsts: dict[str, Defect] = {}
    for defect in defects:
        if defect.code != "secret":
            firsts.setdefault(defect.code, defect)
    secrets = [defect for defect in defects if defect.code == "secret"]
    return [*secrets[:_MOST_SECRETS_A_TEXT], *firsts.values()]


def _giving_way(case: Case, removals: dict[str, Fix]) -> Case:
    """Use the fix that removes the fact, if there is one: an update would fail after it."""
    if case.fix.command != "update":
        return case
    return case._replace(fix=removals.get(case.fix.arguments[0], case.fix))


def _name(fact: RawFact) -> str:
    return id_of(fact) or "a fact with no id"


def audit(store: Store, only: Codes, ignore: Codes, history: bool) -> list[Finding]:
    _, cases = find_cases(store, wanted_codes(only, ignore), history)
    with store.explain_errors():
        file = fs.read(store.path) if cases else None
    lines = LineFinder(file.raw if file else b"")
    return [case.finding(store.path, lines) for case in cases]


def find_cases(store: Store, codes: set[str], history: bool = False) -> tuple[Auditor, list[Case]]:
    def examine(state: State) -> tuple[Auditor, list[Case]]:
        found = Auditor(state, codes, history)
        return found, found.cases()

    return store.read(examine)


def accept(store: Store, ids: Sequence[str], options: Options) -> Result:
    if not ids:
        raise InvalidError(
            Message("no fact is named. Give an id from {}, or a summary's name.", Command("audit"))
        )
    return store.run(lambda state: decisions.accept(state, ids), options)


def wanted_codes(only: Codes, ignore: Codes) -> set[str]:
    if not (codes := (_checked(only) or set(CODES)) - _checked(ignore)):
        raise InvalidError("every kind of finding is ignored, so nothing would be checked.")
    return codes


def _checked(given: Codes) -> set[str]:
    names = [given] if isinstance(given, str) else given or ()
    codes = {code.strip().lower() for name in names for code in str(name).split(",")}
    if unknown := codes.difference(CODES):
        raise InvalidError(f"there is no kind of finding {min(unknown)!r}. Use {', '.join(CODES)}.")
    return codes

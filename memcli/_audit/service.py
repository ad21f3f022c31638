"""`audit`: finding bad content, and storing what a person decides about it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from memcli._audit import decisions
from memcli._audit.auditor import Auditor, Case
from memcli._audit.decisions import Decision
from memcli._audit.finding import CODES, Finding
from memcli._core.changes.change import State
from memcli._core.errors import InvalidError
from memcli._store.results import Result, result_of
from memcli._store.store import Store

Codes = str | Iterable[str] | None


def audit(store: Store, only: Codes = None, ignore: Codes = None) -> list[Finding]:
    return [case.finding(store.path) for case in find_cases(store, only, ignore)[1]]


def find_cases(store: Store, only: Codes, ignore: Codes) -> tuple[Auditor, list[Case]]:
    codes = wanted_codes(only, ignore)

    def examine(state: State) -> tuple[Auditor, list[Case]]:
        found = Auditor(state, codes)
        return found, found.cases()

    return store.read(examine)


def accept(store: Store, ids: Sequence[str], options: Mapping[str, Any]) -> Result:
    if not ids:
        raise InvalidError("no fact is named. Give an id from `memcli audit`, or a summary's name.")
    return result_of([store.write(lambda state: decisions.accept(state, ids), options).outcome])


def decide(store: Store, decided: Sequence[Decision], options: Mapping[str, Any]) -> Result:
    receipt = store.write(lambda state: decisions.apply_decisions(state, decided), options)
    return result_of([receipt.outcome])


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

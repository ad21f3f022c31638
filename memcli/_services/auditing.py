"""`audit`: finding bad content, and storing what a person decides about it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from memcli._model.audit import decisions
from memcli._model.audit.decisions import Decision
from memcli._model.audit.finding import CODES, Finding
from memcli._model.audit.survey import Case, Survey
from memcli._model.changes.change import State
from memcli._model.values.errors import InvalidError
from memcli._services.results import Result, result_of
from memcli._store.store import Store

Codes = str | Iterable[str] | None


def audit(store: Store, only: Codes = None, ignore: Codes = None) -> list[Finding]:
    return [case.finding(store.path) for case in surveyed(store, only, ignore)[1]]


def surveyed(store: Store, only: Codes, ignore: Codes) -> tuple[Survey, list[Case]]:
    codes = wanted_codes(only, ignore)

    def survey(state: State) -> tuple[Survey, list[Case]]:
        found = Survey(state, codes)
        return found, found.cases()

    return store.read(survey)


def accept(store: Store, ids: Sequence[str], options: Mapping[str, Any]) -> Result:
    if not ids:
        raise InvalidError("no fact is named. Give an id from `memcli audit`, or a summary's name.")
    return result_of([store.write(lambda state: decisions.accept(state, ids), options).outcome])


def decide(store: Store, decided: Sequence[Decision], options: Mapping[str, Any]) -> Result:
    receipt = store.write(lambda state: decisions.decided(state, decided), options)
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

"""`audit` on whatever `import` reads, such as notes in a repository. No memory is involved."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from memcli._audit import Finding
from memcli._audit.service import Auditor, wanted_codes
from memcli._core import codec
from memcli._core.changes.change import State
from memcli._core.changes.importing import Imported, without_expired
from memcli._core.diagnostics import shell_line
from memcli._core.document import DEFAULT_AGENT, Document, as_document, entries_of
from memcli._core.errors import UnreadableError, Warn, at
from memcli._core.facts import id_of, scope_of
from memcli._core.fields import input_text
from memcli._core.history.digests import Salt, Salts
from memcli._core.history.ledger import Ledger
from memcli._core.history.record import start_record
from memcli._core.lines import LineFinder
from memcli._core.messages import reveals
from memcli._exchange.formats import read_import
from memcli._exchange.plain_text import lines_of
from memcli._store.store import log_notice
from memcli._text.credentials import secrets_in
from memcli._text.secret_signs import may_have_a_secret


def audit_data(
    data: bytes,
    name: str = "the input",
    *,
    format: str | None = None,
    encoding: str | None = None,
    only: Iterable[str] = (),
    ignore: Iterable[str] = (),
    on_warning: Warn | None = None,
) -> list[Finding]:
    """`Memory.audit` for `data` that `Memory.import_facts` would read, from the file `name`.

    Each fix opens that file in an editor. `on_warning` is told what was not read.
    """
    codes = wanted_codes(only, ignore)
    with at(name):
        memory = None if format else _as_a_memory(data)
        imported = memory or read_import(data, format, encoding, name)
    imported = memory or without_expired(imported, time.time())
    for notice in imported.notices:
        (on_warning or log_notice)(notice.about(name))
    given = {id_of(fact) for fact in imported.facts} - {""}
    # A fact with no id goes by its place, such as "line 3".
    pairs = zip(imported.facts, imported.places, strict=True)
    facts = [{**fact, "id": id_of(fact) or place} for fact, place in pairs]
    for fact, owner in zip(facts, imported.owners, strict=False):
        if owner:  # two users' facts neither repeat nor contradict each other
            fact["scope"] = f"/{owner}{scope_of(fact)}"
    places = {id(fact): place for fact, place in zip(facts, imported.places, strict=True)}
    lines, findings = LineFinder(data), list[Finding]()
    auditor = Auditor(_state_of({**imported.rest, "facts": facts}), codes)
    for case in auditor.cases():
        finding = case.finding(name, lines)
        if case.subject and (place := places[id(case.subject)]).startswith("line "):
            finding["line"] = int(place.split()[1])
        findings.append({**finding, "ids": [it for it in finding["ids"] if it in given]})
    if "secret" in codes and not memory:
        findings[:0] = _secrets_outside_facts(input_text(data, encoding), name, auditor)
    return [{**it, "fix": editing(name, it.get("line"))} for it in findings]


def _secrets_outside_facts(text: str, name: str, auditor: Auditor) -> Iterator[Finding]:
    """What gives no fact, such as a comment or an open box, is in the file all the same."""
    told = set(auditor.fixer.secrets)
    for number, line in enumerate(lines_of(text), 1):
        if may_have_a_secret(line):
            for secret in secrets_in(line):
                if secret.value not in told and not reveals(secret.value, auditor.fixer.secrets):
                    told.add(secret.value)
                    yield {
                        "code": "secret",
                        "level": "error",
                        "ids": [],
                        "section": None,
                        "message": f"line {number} has {secret.kind}, outside any fact",
                        "fix": "",
                        "file": name,
                        "line": number,
                    }


def editing(name: str, line: int | None) -> str:
    argument = os.path.join(".", name) if name.startswith(("-", "+")) else name
    return f"${{EDITOR:-vi}} {shell_line(*([f'+{line}'] if line else []), argument)}"


def _as_a_memory(data: bytes) -> Imported | None:
    """An import would refuse one for a value such as a confidence of "high"."""
    with suppress(UnreadableError):
        document = as_document(codec.parse(data))
        facts = entries_of(document)
        if all(type(fact) is dict and "content" in fact for fact in facts):
            return Imported(facts, document, places=[f"fact {n + 1}" for n in range(len(facts))])
    return None


def _state_of(document: Document) -> State:
    ledger = Ledger(Salts(""), [start_record(0, "", None)], 1, [], document.copy)
    timeline = ledger.timeline(DEFAULT_AGENT)
    return State(document, 0, Salt(""), lambda: timeline, time.time(), lambda digits: "0" * digits)

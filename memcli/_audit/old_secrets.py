"""Secrets that no read shows: in history, and in expired facts."""

from collections.abc import Iterator
from typing import NamedTuple

from memcli._audit.defects import AuditedText, Defect, defects_in, texts_of_fact
from memcli._core.changes.change import State
from memcli._core.facts import text_of
from memcli._core.history.lives import lives_in
from memcli._core.history.record import is_of_a_summary
from memcli._core.side_texts import side_texts_of, texts_in
from memcli._core.summaries.sections import summaries_of
from memcli._text.secret_signs import may_have_a_secret


class OldSecret(NamedTuple):
    """A secret that no read shows, and a text that has it."""

    audited: AuditedText
    defect: Defect
    place: str


def old_secrets(state: State, live: set[str], history: bool) -> Iterator[OldSecret]:
    """Each once, but for those that are `live`, whose fix erases them from history too."""
    told = set(live)
    expired = (it for fact in state.expired for it in texts_of_fact(fact) if not it.is_accepted)
    places: dict[str, Iterator[AuditedText]] = {"an expired fact that is still on disk": expired}
    if history:
        places["history"] = _old_texts(state)
    for place, texts in places.items():
        for audited in texts:
            for defect in audited.defects:
                if defect.code == "secret" and defect.part not in told:
                    told.add(defect.part)
                    yield OldSecret(audited, defect, place)


def _old_texts(state: State) -> Iterator[AuditedText]:
    records, seen = state.timeline.records, set()
    for versions in lives_in(state.timeline, []).values():
        for version in versions:
            texts = (text_of(version), *side_texts_of(version))
            if texts not in seen and any(map(may_have_a_secret, texts)):
                yield from texts_of_fact(version)
            seen.add(texts)
    others = [it for r in records for it in summaries_of(r.delta["before"]).items()]
    for skip in (skip for record in records for skip in record.skipped):
        name = skip.get("field", "") if is_of_a_summary(skip) else "skipped value"
        others += ((name, text) for text in texts_in(skip.get("value")))
    for name, text in dict.fromkeys(others):
        if may_have_a_secret(text):
            yield AuditedText(name, text, defects_in(text))

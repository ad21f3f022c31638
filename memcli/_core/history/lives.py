"""Every version that history has of each fact."""

from collections.abc import Iterable, Iterator

from memcli._core.facts import RawFact, has_erased_text, id_of, text_of
from memcli._core.history.record import Skip
from memcli._core.history.timeline import Timeline


def name_of(fact: RawFact) -> str:
    return id_of(fact) or f"\n{text_of(fact)}"


def lives_in(timeline: Timeline, latest: list[RawFact]) -> dict[str, list[RawFact]]:
    """By id, the versions of each fact, ending with its last. Skipped ones come first."""
    lives: dict[str, list[RawFact]] = {}
    skips = [skipped for record in timeline.records for skipped in record.skipped]
    steps = [step for record in timeline.records for step in record.delta["facts"]]
    for version in (*_refused(skips), *(step.get("before") for step in steps), *latest):
        if isinstance(version, dict) and (text_of(version) or not has_erased_text(version)):
            lives.setdefault(name_of(version), []).append(version)
    return lives


def _refused(skips: Iterable[Skip]) -> Iterator[RawFact]:
    for skipped in skips:
        known = {"id": skipped["id"], "scope": skipped.get("scope")}
        if "content" in skipped:
            yield {**known, "content": skipped["content"]}
        if skipped.get("field") == "content" and "value" in skipped:
            yield {**known, "content": skipped["value"]}

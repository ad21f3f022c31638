"""Showing what a write did, or would do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memcli import Result
from memcli._cli.deeds import Deed, deeds_in, done, field_name, would
from memcli._cli.output import Line, Output
from memcli._core.facts import as_text, id_of, text_of
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of, listed, shorten
from memcli._core.times import local_time, parse_time
from memcli._store.request import WriteOptions


def report(
    out: Output,
    result: Result,
    writing: WriteOptions,
    deeds: Sequence[Deed] | None = None,
    shown: Sequence[Line] = (),
) -> None:
    """End a write: with its JSON, or else with what is to be `shown` and one line for a person."""
    is_dry = writing["dry_run"]
    out.has_committed = not is_dry
    if out.as_json:
        out.json(with_masked_secrets(result))
        return
    out.lines(with_masked_secrets(shown) or (change_lines(result) if is_dry else ()))
    say_moments(out, result)
    deeds = deeds_in(result) if deeds is None else deeds
    if is_dry and (result.changed or result.get("copies")):
        out.say(f"Dry run, nothing written: it {would(deeds)}.")
    elif is_dry:
        out.say("Dry run, nothing written: there would be no change.")
    elif result.changed:
        out.say(f"Revision {result.revision}: {done(deeds)}.")
    elif result.get("copies"):
        out.say(f"Removed: {listed(result['copies'])}.")
    else:
        out.say(f"Nothing to change: still at revision {result.revision}.")
    if places := places_left(result):
        out.say(f"It may still be said by {places}: see the warnings.")


def places_left(result: Mapping[str, Any]) -> str:
    twins = {twin["id"] for twin in result.get("twins", ())}
    amounts = {"summary sentence": len(result.get("left", ())), "other fact": len(twins)}
    return " and ".join(count_of(number, noun) for noun, number in amounts.items() if number)


def say_moments(out: Output, result: Mapping[str, Any]) -> None:
    for name, time in result.get("moments", {}).items():
        option = f"--{name.replace('_', '-')}"
        out.say(f"Taking {option} as {local_time(parse_time(time) or 0)}.")


def change_lines(change: Mapping[str, Any], indent: str = "") -> Iterator[Line]:
    change = with_masked_secrets({part: change[part] for part in ("added", "deleted", "changes")})
    for style, sign, part in (("green", "+", "added"), ("red", "-", "deleted")):
        for fact in change[part]:
            yield style, f"{indent}{sign} {id_of(fact) or '(no id)'}  {text_of(fact)}"
    yield from field_lines(change["changes"], indent)


def field_lines(fields: Sequence[Mapping[str, Any]], indent: str = "") -> Iterator[Line]:
    for field in with_masked_secrets(fields):
        before, after = (as_text(field.get(side)) or "(nothing)" for side in ("before", "after"))
        if field["field"] == "embedding":
            before, after = shorten(before, 16), shorten(after, 16)
        name = "  ".join(filter(None, (field["id"], field_name(field))))
        yield "yellow", f"{indent}~ {name}: {before} → {after}"

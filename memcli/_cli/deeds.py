"""What a write does, in words: once it is done, in a dry run, and in the log."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memcli._core.messages import count_of

_IRREGULAR = {  # the past, and the participle
    "bring back": ("brought back", "brought back"),
    "forget": ("forgot", "forgotten"),
    "go back to": ("went back to", "gone back to"),
    "skip": ("skipped", "skipped"),
    "take over": ("took over", "taken over"),
    "undo": ("undid", "undone"),
}


class Deed(NamedTuple):
    """One thing that a write does, such as `Deed("add", "2 facts")`."""

    verb: str
    thing: str
    as_done: str = ""  # if "2 facts added" is not how to report it

    @property
    def forms(self) -> tuple[str, str]:
        regular = self.verb.removesuffix("e") + "ed"
        return _IRREGULAR.get(self.verb, (regular, regular))


def done(deeds: Sequence[Deed]) -> str:
    """2 facts added, 1 fact deleted."""
    parts = (deed.as_done or f"{deed.thing} {deed.forms[1]}" for deed in deeds)
    return ", ".join(parts) or "no fact changed"


def would(deeds: Sequence[Deed]) -> str:
    """Would add 2 facts and delete 1 fact."""
    return "would " + (_listed([f"{it.verb} {it.thing}" for it in deeds]) or "change no fact")


def did(deeds: Sequence[Deed]) -> str:
    """Added 2 facts and deleted 1 fact."""
    return _listed([f"{deed.forms[0]} {deed.thing}" for deed in deeds]) or "changed no fact"


def told(deeds: Sequence[Deed], is_dry: bool) -> str:
    return would(deeds) if is_dry else done(deeds)


def deeds_in(change: Mapping[str, Any], removing: str = "delete") -> list[Deed]:
    """What a result, a diff or an entry of the log comes to."""
    verbs = {"added": "add", "updated": "update", "deleted": removing}
    deeds = [
        Deed(verbs[kind], count_of(len(change[kind]), "fact")) for kind in verbs if change.get(kind)
    ]
    fields = [field for field in change["changes"] if field["id"] is None]
    are_summaries = all(field["field"].endswith(".summary") for field in fields)
    if len(fields) > 1:
        deeds.append(Deed("change", count_of(len(fields), "summary" if are_summaries else "field")))
    elif fields:
        name = field_name(fields[0])
        deeds.append(
            Deed("change", f"the summary {name}" if are_summaries else name, f"{name} changed")
        )
    reasons = [skip["reason"] for skip in change.get("skipped", ())]
    in_history = reasons.count("already_deleted") if removing == "forget" else 0
    if in_history:
        deeds.append(Deed("forget", count_of(in_history, "deleted fact")))
    if count := len(reasons) - in_history:
        deeds.append(Deed("skip", count_of(count, "change"), f"{count:,} skipped"))
    return deeds


def field_name(field: Mapping[str, Any]) -> str:
    parts: list[str] = field["field"].split(".")
    return parts[1] if field["id"] is None and parts[2:] == ["summary"] else ".".join(parts)


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

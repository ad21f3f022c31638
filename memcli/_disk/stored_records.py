"""A record as JSON: one flat object, without the keys that it has no use for."""

from typing import Any

from memcli._core.facts import ErasedVersion, has_erased_text
from memcli._core.history.delta import Delta
from memcli._core.history.record import (
    START,
    BatchForget,
    Digests,
    Edit,
    GoBack,
    Kind,
    Outside,
    Prune,
    Record,
    Release,
    Replacing,
    Rollback,
    SharedDigests,
    Start,
    Undo,
)
from memcli._disk import stored_tombstones

Stored = dict[str, Any]


def as_json(record: Record) -> Stored:
    """The keys up to `delta` keep their order: history finds some of them without parsing."""
    digests = record.digests
    stored: Stored = {
        "revision": record.revision,
        "parent": record.parent,
        "id": record.id,
        "time": record.time,
        "command": record.command,
        "actor": record.actor,
        "writer": record.writer,
        "digest": digests.after,
        "replaces": digests.before,
        "delta": _delta_as_json(record.delta),
    }
    optional = {
        "agent": record.owner,
        **_kind_as_json(record.kind),
        "returned": record.returned or None,
        "skipped": record.skipped or None,
        "note": record.only_skips,
        "tombstones": list(map(stored_tombstones.as_json, record.tombstones)) or None,
        "revives": record.revives or None,
        "staged": digests.staged,
    }
    stored |= {key: it for key, it in optional.items() if it is not None and it is not False}
    if digests.shared:
        stored["summaries"] = digests.shared.summaries
        if digests.shared.put_back:
            stored["behind"] = digests.shared.put_back
    return stored


def from_json(stored: Stored) -> Record:
    get, shared = stored.get, None
    if "summaries" in stored:
        shared = SharedDigests(stored["summaries"], get("behind", {}))
    for step in stored["delta"]["facts"]:
        for side in step.pop("erased", ()):
            step[side] = ErasedVersion(step[side])
    return Record(
        stored["revision"],
        stored["parent"],
        stored["id"],
        stored["time"],
        stored["command"],
        stored["actor"],
        stored["writer"],
        _kind_from_json(stored),
        stored["delta"],
        Digests(stored["digest"], get("replaces"), get("staged"), shared),
        get("agent"),
        get("skipped", ()),
        list(map(stored_tombstones.from_json, get("tombstones", ()))),
        get("revives", ()),
        get("returned", ()),
        get("note", False),
    )


def _delta_as_json(delta: Delta) -> Any:
    """JSON has no type for an erased version, so its step names those sides."""
    steps: list[Any] = delta["facts"]
    if not any(has_erased_text(value) for step in steps for value in step.values()):
        return delta
    marked = [(step, [side for side in step if has_erased_text(step[side])]) for step in steps]
    return {**delta, "facts": [{**it, "erased": sides} if sides else it for it, sides in marked]}


def _kind_as_json(kind: Kind) -> Stored:
    match kind:
        case Edit(base, mends, drops_duplicates):
            return {"base": base, "mends": mends, "duplicates": drops_duplicates}
        case Outside(base, is_unstamped, digest):
            return {"outside": True, "base": base, "unstamped": is_unstamped, "arrived": digest}
        case Start(agents, last_updated, is_unstamped, follows_own_history):
            before = {"existing": agents, "lastUpdated": last_updated}
            return {**before, "unstamped": is_unstamped, "migrated": follows_own_history}
        case Replacing(is_unstamped, lacks_its_log, is_move):
            return {"unstamped": is_unstamped, "unlogged": lacks_its_log, "moved": is_move}
        case Undo(revision):
            return {"undoes": revision}
        case GoBack(revision):
            return {"to": revision}
        case Rollback(facts, summaries):
            return {"reverses": {"facts": facts, "summaries": summaries}}
        case BatchForget(batch):
            return {"batch": batch}
        case Prune(until, spares_summaries, prune_batch):
            return {"prunes": until, "factsOnly": spares_summaries, "batch": prune_batch}
        case Release(released, batches, holder):
            return {"releases": released, "releasesBatches": batches or None, "holder": holder}


def _kind_from_json(stored: Stored) -> Kind:
    get = stored.get
    is_unstamped = get("unstamped", False)
    if stored["command"] == START:
        return Start(get("existing"), get("lastUpdated"), is_unstamped, get("migrated", False))
    if get("outside"):
        return Outside(get("base"), is_unstamped, get("arrived"))
    if "undoes" in stored:
        return Undo(stored["undoes"])
    if "to" in stored:
        return GoBack(stored["to"])
    if "reverses" in stored:
        return Rollback(stored["reverses"]["facts"], stored["reverses"]["summaries"])
    if "prunes" in stored:
        return Prune(stored["prunes"], get("factsOnly", False), get("batch"))
    if "releases" in stored or "releasesBatches" in stored:
        return Release(get("releases"), get("releasesBatches", ()), get("holder"))
    if "batch" in stored:
        return BatchForget(stored["batch"])
    if is_unstamped or get("unlogged") or get("moved"):
        return Replacing(is_unstamped, get("unlogged", False), get("moved", False))
    return Edit(get("base"), get("mends", False), get("duplicates", False))

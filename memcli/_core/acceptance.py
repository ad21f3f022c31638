"""The mark by which a fact or a summary says that a person has accepted `audit`'s findings.

It stands in the memory itself, so that it holds in a copy with no history. It names texts by 16
bits of a digest: enough to notice a change, and far too few to tell what a text was.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

KEY = "accepted"


def mark_for(texts: Iterable[str], beside: Iterable[str] = ()) -> dict[str, list[str]]:
    """The mark for these texts, `beside` the facts that they may repeat or contradict."""
    mark = {"texts": sorted(set(map(_check, texts))), "beside": sorted(set(beside))}
    return {name: values for name, values in mark.items() if values}


def accepts_text(holder: Any, text: str) -> bool:
    checks = _listed(holder, "texts")
    return bool(checks) and _check(text) in checks


def accepted_neighbours(holder: Any, text: str) -> list[str]:
    """The ids that a fact was accepted beside, as long as `text` is the one that was accepted."""
    return _listed(holder, "beside") if accepts_text(holder, text) else []


def accepting_only(holder: dict[str, Any], texts: Iterable[str]) -> dict[str, Any]:
    """Drop a mark that names any text but `texts`, so that an erased text leaves no trace."""
    if KEY not in holder or set(map(_check, texts)).issuperset(_listed(holder, "texts")):
        return holder
    return {key: value for key, value in holder.items() if key != KEY}


def _listed(holder: Any, name: str) -> list[str]:
    mark = holder.get(KEY) if isinstance(holder, dict) else None
    values = mark.get(name) if isinstance(mark, dict) else None
    return [value for value in values if type(value) is str] if type(values) is list else []


def _check(text: str) -> str:
    return sha256(text.strip().encode(errors="surrogatepass")).hexdigest()[:4]

"""The one way in which a stored text gets into a message: shortened, and with no secret in it.

Messages end up in logs and in CI's output. What a command prints as data is never masked.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

from memcli._text.folding import shorten

MASK = "••••"
# From this length on, a secret's first characters tell which one it is and give little away.
_LONG_SECRET = 20
_NAMES_A_SECRET = r"(?i)pass|pwd|\bpin\b|token|secret|bearer|key|密|口令|令牌|://\S+@"


def quoted(text: str, width: int = 60, known: Collection[str] = (), around: str = "") -> str:
    """`text` on one line. `known` are secrets that other texts gave away, and this one may repeat.

    If the text is too long, the part that is shown starts a little before `around`.
    """
    shown = shown_whole(text, known)
    start = shown.find(masked(around, known)) - width // 3
    if start > 0 and len(shown) > width:
        shown = f"…{shown[start:]}"
    return shorten(" ".join(shown.split()), width)


def shown_whole(text: str, known: Collection[str] = ()) -> str:
    from memcli._text.garbling import ungarble, visible

    secrets = {*known, *secrets_of(text)}
    plain = ungarble(text)
    hidden = masked(plain, secrets)
    return hidden if hidden != plain else masked(visible(text), secrets)


def secrets_of(*values: Any) -> set[str]:
    """Those in these texts, or anywhere in these facts."""
    if not values:
        return set()
    # Imported here, since compiling the patterns would slow down every command's start.
    from memcli._core.document import texts_in
    from memcli._text.credentials import secrets_by_key, secrets_in
    from memcli._text.garbling import ungarble

    texts = list(filter(None, texts_in(list(values))))
    try:
        found = [secret for text in texts for secret in secrets_in(ungarble(text))]
        found += (
            s for value in values if isinstance(value, dict) for _, s in secrets_by_key(value)
        )
    except ImportError:  # inside a host, memcli may lack the libraries that tell. So hide all.
        return set(texts)
    return {secret.value for secret in found}


def secrets_named_among(texts: Iterable[str]) -> set[str]:
    """Those that only the words before them give away. Quick even on all of a memory's texts."""
    return secrets_of(*filter(re.compile(_NAMES_A_SECRET).search, texts))


def is_part_of_one(text: str, secrets: Collection[str]) -> bool:
    return any(text.lower() in secret.lower() for secret in secrets)


def masked(text: str, secrets: Collection[str]) -> str:
    """In any case, since a password is soon guessed from its lower-case form."""
    lowered = text.lower()
    for secret in sorted((s for s in secrets if s.lower() in lowered), key=len, reverse=True):
        is_long_key = len(secret) >= _LONG_SECRET and " " not in secret
        stand_in = f"{secret[:4] if is_long_key else ''}{MASK}"
        text = stand_in.join(re.split(re.escape(secret), text, flags=re.IGNORECASE))
    return text

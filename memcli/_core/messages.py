"""The one way in which a stored text or a list gets into a message.

Messages end up in logs and in CI's output, so a text is shortened, and its secrets are masked.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from memcli._core.diagnostics import FilePath, Message, joined
from memcli._core.facts import text_of
from memcli._text.secret_signs import may_have_a_secret, may_name_a_secret, names_a_secret

MASK = "••••"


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
    secrets = {*known, *secrets_of(text)}
    if text.isascii() and text.isprintable():
        return masked(text, secrets)
    from memcli._text.garbling import ungarble, visible

    plain = ungarble(text)
    hidden = masked(plain, secrets)
    return hidden if hidden != plain else masked(visible(text), secrets)


def secrets_of(*values: Any, by_form: bool = False) -> set[str]:
    """The secrets in these texts, or anywhere in these facts. `by_form`: only the sure ones."""
    if not values:
        return set()
    from memcli._core.side_texts import texts_in

    texts = set(filter(None, texts_in(list(values))))
    if not (any(map(may_have_a_secret, texts)) or any(isinstance(it, dict) for it in values)):
        return set()
    # Imported here, since most commands need none of this.
    from memcli._text.credentials import secrets_by_key, secrets_in
    from memcli._text.garbling import ungarble

    found = [secret for text in texts for secret in secrets_in(ungarble(text))]
    found += (s for it in values if isinstance(it, dict) for _, s in secrets_by_key(it))
    return {secret.value for secret in found if secret.is_one_by_its_form or not by_form}


def likely_secrets_in(entries: Sequence[Any]) -> set[str]:
    """Also each word that mixes letters and digits: a text is often removed for such a secret."""
    words = (word for entry in entries for word in re.findall("[A-Za-z0-9]{6,}", text_of(entry)))
    return secrets_of(*entries) | {word for word in words if not (word.isalpha() or word.isdigit())}


def secrets_named_among(texts: Collection[str]) -> set[str]:
    """The secrets that the words before them give away. Quick even on a whole memory."""
    return secrets_of(*filter(names_a_secret, texts)) if may_name_a_secret(texts) else set()


def reveals(text: str, secrets: Collection[str]) -> bool:
    """Whether the text is a part of one of the secrets, or has one in it."""
    return any(text.lower() in it.lower() or it.lower() in text.lower() for it in secrets)


def is_long_key(secret: str) -> bool:
    """Whether a few of its characters tell which one it is, and give little away."""
    return len(secret) >= 20 and " " not in secret


def masked(text: str, secrets: Collection[str]) -> str:
    """Hide the secrets in upper and lower case, since one form is soon guessed from the other."""
    lowered = text.lower()
    for secret in sorted((s for s in secrets if s.lower() in lowered), key=len, reverse=True):
        stand_in = f"{secret[:4] if is_long_key(secret) else ''}{MASK}"
        text = stand_in.join(re.split(re.escape(secret), text, flags=re.IGNORECASE))
    return text


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else re.sub('(?<=[pr])y$', 'ie', noun) + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def listed_paths(paths: Sequence[str], most: int = 5) -> str:
    shown = joined(", ", [FilePath(path) for path in paths[:most]])
    return Message("{} and {} more", shown, f"{len(paths) - most:,}") if paths[most:] else shown

"""Quick tests that spare most texts the search for secrets, and most writes the time to load it."""

import re
from collections.abc import Iterable

_NAME = (
    r"(?ai)pass|pwd|\bpin(?![a-z])|token|secret|bearer|key|密|口令|令牌|金[钥鑰]|パス|비밀|contras"
    r"|[Пп]ароль|senha|wachtwoord|hasło|://\S+@"
)
# An ASCII text that `_NAME` fits has one of these, which are much quicker to look for.
_ASCII_PARTS = (
    *("pass", "pwd", "pin", "token", "secret", "bearer", "key"),
    *("contras", "senha", "wachtwoord", "://"),
)
_NAME_OR_LONG_WORD = rf"{_NAME}|\S{{18}}"


def names_a_secret(text: str) -> bool:
    """Whether it has a word, or a URL's user, after which a secret may stand."""
    return _has_part_of_a_name(text) and re.search(_NAME, text) is not None


def may_name_a_secret(texts: Iterable[str]) -> bool:
    """A test of them all at once, which is much quicker than one of each."""
    return _has_part_of_a_name("\n".join(texts))


def _has_part_of_a_name(text: str) -> bool:
    return not text.isascii() or any(map(text.lower().__contains__, _ASCII_PARTS))


def may_have_a_secret(text: str) -> bool:
    return not text.isascii() or re.search(_NAME_OR_LONG_WORD, text) is not None

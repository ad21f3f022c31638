"""Hiding the secrets in what is shown of a memory. A message's are hidden in messages.py."""

import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar, cast

from memcli._core.document import Document, secrets_in_memory
from memcli._core.facts import UUID
from memcli._core.messages import masked, secrets_of
from memcli._text.secret_signs import may_have_a_secret, names_a_secret

T = TypeVar("T")
# memcli's own names and times, and paths, which a script has to get as they are.
_NOT_PROSE = {"id", "of", "file", "time", "createdAt", "updatedAt", "lastAccessed", "embedding"}


def with_masked_secrets(report: T, known: Collection[str] = ()) -> T:
    """A text, or JSON, with each secret hidden that is one by its form, or is `known`."""
    texts = filter(may_have_a_secret, set(_prose_in(report, "")))
    secrets = {*known, *secrets_of(*texts, by_form=True)}
    return cast(T, masked_throughout(report, secrets)) if secrets else report


def known_secrets(document: Document) -> set[str]:
    """Those that one text gives away, and others may repeat. A plain word is only a word there."""
    return {secret for secret in secrets_in_memory(document) if not secret.isalpha()}


def _prose_in(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        field = value.get("field")  # a change of one field names that here
        for name, item in value.items():
            if name not in _NOT_PROSE and field != "embedding":
                is_its_value = isinstance(field, str) and name in ("before", "after", "value")
                yield from _prose_in(item, str(field) if is_its_value else name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _prose_in(item, key)
    elif isinstance(value, str) and not ("-" in value and re.fullmatch(UUID, value)):
        yield value
        if names_a_secret(key):  # {"password": "hunter22"}
            yield f"{key.rpartition('.')[2]}: {value}"


def masked_throughout(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        items = (
            (k, it if k in _NOT_PROSE else masked_throughout(it, secrets))
            for k, it in value.items()
        )
        return type(value)(items)
    if isinstance(value, list | tuple):
        return [masked_throughout(item, secrets) for item in value]
    return masked(value, secrets) if isinstance(value, str) else value

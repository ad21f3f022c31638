"""Getting what is intact out of one damaged fact file."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memcli._core import codec, host_facts
from memcli._core.errors import DamageError
from memcli._core.facts import RawFact, as_text
from memcli._core.host_facts import Stored
from memcli._core.messages import quoted
from memcli._disk.folder.fact_file import (
    FRAME,
    body_of,
    comments_in,
    parse_front_matter,
    with_newlines,
)

_CLOSING = {"[": "]", "{": "}", "'": "'", '"': '"'}
_LONGEST_GUESS = 1000


class SalvagedFact(NamedTuple):
    fact: RawFact | None
    guessed: list[str]  # for people: each field that was damaged, and what it is taken for
    lost: list[str]


def salvage_fact(
    raw: bytes, encoding: str | None, base_for: Callable[[Any], RawFact]
) -> SalvagedFact:
    """What the file still says, laid over `base_for(the id that it states)`."""
    front, rest = _split(with_newlines(_decoded_leniently(raw, encoding)))
    stated, guessed, lost = _fields_of(front or "")
    base, body = base_for(stated.get("id")), body_of(rest)
    if front is None and not any(map(str.isalnum, body["content"])):
        body["content"] = ""
    if not body["content"]:  # the file was cut short, and so may its last field be
        if "content" in base or not body["title"]:
            return SalvagedFact(base if "content" in base else None, [], [])
        body["content"] = body["title"]
    stored = host_facts.accepted({**stated, "id": base["id"], **body})
    return SalvagedFact({**base, **host_facts.to_fact(stored)}, guessed, lost)


def _split(text: str) -> tuple[str | None, str]:
    """The front matter, if it has any, and what follows. Lines pasted above it are left out."""
    if not FRAME.match(text) and (start := re.search(r"(?m)^---\n(?=\w+: )", text)):
        text = text[start.start() :]
    parts = FRAME.match(text)
    if parts is None or "\n\n# " in parts["front"]:
        # With one of the `---` lines gone, the fields are the lines before the title.
        parts = re.match(r"(?P<front>(---|id:).*?)(\n(?=# )|\Z)", text, re.S)
    return (parts["front"], text[parts.end() :]) if parts else (None, text)


def _fields_of(front: str) -> tuple[Stored, list[str], list[str]]:
    """Read each field alone, so that one slip spoils no other."""
    stated: Stored = {}
    guessed: list[str] = []
    lost: list[str] = []
    for part in re.split(r"\n(?=[A-Za-z_])", re.sub(r"(?m)^\s*---\s*$", "", front)):
        if not (field := part.strip()):
            continue
        for reading in (field, *_guesses_at(field)):
            with suppress(DamageError):
                found = parse_front_matter(reading)[0]
                break
        else:
            lost.append(f'the field "{quoted(field, 200)}"')
            continue
        stated |= found
        lost += (f'the comment "{quoted(it, 200)}"' for it in comments_in(field, found))
        if reading != field:
            guessed += (
                f"a `{quoted(key)}` is damaged: it is read as {quoted(as_text(value))}"
                for key, value in found.items()
            )
    return stated, guessed, lost


def _guesses_at(field: str) -> Iterator[str]:
    """With its blanks put right, with a closing sign, or as a text with backslashes as typed."""
    parts = re.fullmatch(r"(\w+):[ \t]*(.*)", field.replace("\n\t", "\n  "), re.S)
    if parts is None:
        return
    key, value = parts.groups()
    yield f"{key}: {value}"
    yield re.sub(r"\n[ \t]+", "\n", field)
    if closing := _CLOSING.get(value[:1]):
        yield f"{key}: {value}{closing}"
    if "\n" not in value and value[:1] not in "[{&*!" and len(value) <= _LONGEST_GUESS:
        text = value.strip(value[0]) if value[0] in "'\"" else value
        yield f"{key}: {json.dumps(text, ensure_ascii=False)}"


def _decoded_leniently(raw: bytes, encoding: str | None) -> str:
    """The text before the first hole. Only the user can name an encoding other than Unicode's."""
    if raw.startswith(b"\0"):
        return ""
    try:
        return codec.decode(raw).partition("\0")[0]
    except DamageError as damage:
        if damage.kind != "encoding":  # it ends within a character, so its text is not whole
            return raw.decode(errors="ignore").rpartition("\n")[0]
        return codec.decode(raw, encoding)

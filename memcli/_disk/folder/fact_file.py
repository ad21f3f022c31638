"""One fact's Markdown file: YAML between `---` lines, a title, and the text."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memcli._core import codec, host_facts
from memcli._core.document import RawFact
from memcli._core.errors import DamageError
from memcli._core.host_facts import Stored
from memcli._disk.folder import front_matter
from memcli._disk.folder.bucket import FACT_ID, Bucket

_FRAME = re.compile(
    r"(?P<opening>\s*---[ \t]*\n)(?P<front>.*?)(?P<closing>\n---[ \t]*(\n|\Z))", re.S
)
_UNQUOTED_IS_REFUSED = ("createdAt", "updatedAt", "lastConfirmedAt")


class FactFile(NamedTuple):
    """A file that memcli can read, whether or not the host can."""

    fact: RawFact
    user: Any  # the `user_id` that it states
    flaws: list[DamageError]


def render(fact: RawFact, user: str | None, agent: str) -> bytes:
    stored = host_facts.to_stored(fact)
    title, text = stored.pop("title"), stored.pop("content")
    front = front_matter.dump({"id": fact["id"], **stored, "user_id": user, "agent_name": agent})
    return f"---\n{front}---\n\n# {title}\n\n{text}\n".encode()


def parse(bucket: Bucket, name: str, raw: bytes) -> FactFile:
    """`name` is the file's path within the user's folder. What cannot be read is damage."""
    text = codec.decode(raw)
    frame = _FRAME.match(unified := _with_newlines(text))
    if frame is None:
        raise DamageError(
            "it has no front matter between two `---` lines" if raw else "it is empty"
        )
    stated, unquoted = front_matter.parse(frame["front"])
    stored: Stored = {**stated, "id": stem_of(name), **_body(unified[frame.end() :])}
    if not stored["content"]:
        raise DamageError("it has no text below its title", "empty_text", unified.count("\n"))
    if not FACT_ID.fullmatch(stored["id"]):
        raise DamageError("its name is not a fact's id", "misplaced")

    def flaw(kind: str, what: str, key: str = "") -> DamageError:
        found = key and re.search(rf"^{key}\s*:", unified, re.M)
        return DamageError(what, kind, unified.count("\n", 0, found.start()) + 1 if found else 1)

    flaws = [
        *codec.encoding_flaws(raw),
        *(flaw(*found) for found in _form_flaws(text, frame)),
        *(flaw(*found) for found in _place_flaws(bucket, name, stated)),
        *(flaw(*found) for found in _value_flaws(stored, unquoted)),
    ]
    return FactFile(host_facts.to_fact(host_facts.accepted(stored)), stated.get("user_id"), flaws)


def salvage(raw: bytes, encoding: str | None, base_for: Callable[[Any], RawFact]) -> RawFact | None:
    """What a damaged file still says, laid over `base_for(the id that it states)`."""
    text = _with_newlines(_decoded_leniently(raw, encoding))
    # With one of the `---` lines gone, the fields are the lines before the title.
    parts = _FRAME.match(text) or re.match(r"(?P<front>(---|id:).*?)(\n(?=# )|\Z)", text, re.S)
    stated: dict[str, Any] = {}
    for field in re.split(r"\n(?=[A-Za-z_])", parts["front"] if parts else ""):
        with suppress(DamageError):
            stated |= front_matter.parse(field.removesuffix("\n---"))[0]
    base, body = base_for(stated.get("id")), _body(text[parts.end() if parts else 0 :])
    if not any(map(str.isalnum, body["content"])) and parts is None:
        body["content"] = ""
    if not body["content"]:  # the file was cut short, and so may its last field be
        if "content" in base or not body["title"]:
            return base if "content" in base else None
        body["content"] = body["title"]
    return {**base, **host_facts.to_fact(host_facts.accepted({**stated, "id": base["id"], **body}))}


def stem_of(name: str) -> str:
    return os.path.basename(name).removesuffix(".md")


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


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


def _body(text: str) -> Stored:
    lines = text.lstrip("\n").splitlines()
    title = lines.pop(0)[2:] if lines and lines[0].startswith("# ") else ""
    content = "\n".join(lines).strip()
    return {
        "content": content,
        "title": host_facts.title_for(title) or host_facts.title_for(content),
    }


def _form_flaws(text: str, frame: re.Match[str]) -> Iterator[tuple[str, str]]:
    if (frame["opening"], frame["closing"]) != ("---\n", "\n---\n"):
        yield "syntax", "there are blanks around a `---` line, which deer-flow cannot read"
    if "\r" in text:
        yield "line_ends", "its lines end in CR or CRLF, where deer-flow writes LF"


def _place_flaws(bucket: Bucket, name: str, stated: Stored) -> Iterator[tuple[str, str, str]]:
    fact_id, agent = stem_of(name), stated.get("agent_name")
    if str(stated.get("id")) != fact_id:
        yield "bad_field", "its `id` is not the name of the file", "id"
    if not isinstance(agent, str) or agent.lower() != bucket.agent:
        yield "wrong_owner", f"its `agent_name` is not {bucket.agent}", "agent_name"
    if name != (right := bucket.name_of(fact_id)):
        yield "misplaced", f"it belongs at {right}, or deer-flow cannot change or delete it", ""


def _value_flaws(stored: Stored, unquoted: list[str]) -> Iterator[tuple[str, str, str]]:
    for key in unquoted:
        if key in _UNQUOTED_IS_REFUSED:
            yield "unquoted_time", f"its `{key}` has no quotes, so deer-flow sees no text", key
    for key, wanted, _ in host_facts.refused_in(stored):
        kind = "bad_confidence" if key == "confidence" else "bad_field"
        yield kind, f"its `{key}` is not {wanted}", key

"""One fact's Markdown file: YAML between `---` lines, a title, and the text."""

import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from memcli._core import codec, host_facts
from memcli._core.codec import MAX_DEPTH, ExactNumber
from memcli._core.errors import DamageError
from memcli._core.facts import RawFact, as_text
from memcli._core.host_facts import Stored, title_for
from memcli._core.messages import quoted
from memcli._core.side_texts import texts_in
from memcli._disk import yaml_text
from memcli._disk.folder.bucket import FACT_ID, Bucket
from memcli._disk.yaml_text import UnquotedTime, YamlError

FRAME = re.compile(
    r"(?P<opening>\s*---[ \t]*\n)(?P<front>.*?)(?P<closing>\n---[ \t]*(\n|\Z))", re.S
)
_UNQUOTED_IS_REFUSED = ("createdAt", "updatedAt", "lastConfirmedAt")

_FIRST_LINE = 2


class FactFile(NamedTuple):
    """A file that memcli can read, whether or not the host can."""

    fact: RawFact
    user: Any  # the `user_id` that it states
    flaws: list[DamageError]


def render(fact: RawFact, user: str | None, agent: str) -> bytes:
    stored = host_facts.to_stored(fact)
    title, text = stored.pop("title"), stored.pop("content")
    front = _dump_front_matter({"id": fact["id"], **stored, "user_id": user, "agent_name": agent})
    return f"---\n{front}---\n\n# {title}\n\n{text}\n".encode()


def parse(bucket: Bucket, name: str, raw: bytes) -> FactFile:
    """`name` is the file's path within the user's folder. What cannot be read is damage."""
    text = codec.decode(raw)
    unified = with_newlines(text)
    frame = FRAME.match(unified)
    if frame is None:
        raise DamageError(
            "it has no front matter between two `---` lines" if raw else "it is empty"
        )
    stated, unquoted = parse_front_matter(frame["front"])
    stored: Stored = {**stated, "id": stem_of(name), **body_of(unified[frame.end() :])}
    if not stored["content"]:
        raise DamageError("it has no text below its title", "empty_text", unified.count("\n"))
    if not FACT_ID.fullmatch(stored["id"]):
        raise DamageError("its name is not a fact's id", "misplaced")

    flaws, of_place = codec.encoding_flaws(raw), _place_flaws(bucket, name, stated)
    right = host_facts.accepted(stored)
    for kind, what, key in (*_form_flaws(text, frame), *of_place, *_value_flaws(stored, unquoted)):
        found = key and re.search(rf"^{key}\s*:", unified, re.M)
        line = unified.count("\n", 0, found.start()) + 1 if found else 1
        flaws.append(DamageError(what, kind, line))
        if key:
            flaws[-1].action = _action_for(key, right, bucket.agent)
    if flaws and (comments := comments_in(frame["front"], stated)):
        flaws[-1].action += f'; the comment "{quoted("; ".join(comments), 200)}" is dropped'
    return FactFile(host_facts.to_fact(right), stated.get("user_id"), flaws)


def comments_in(front_matter: str, stated: Stored) -> list[str]:
    """A file that is written anew does not have them."""
    found = re.findall(r"(?m)(?:^|\s)#+ *(\S.*)$", front_matter)
    values = "\0".join(texts_in(stated))
    return [comment for comment in found if comment.rstrip("'\" ") not in values]


def stem_of(name: str) -> str:
    return os.path.basename(name).removesuffix(".md")


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def body_of(text: str) -> Stored:
    lines = text.lstrip("\n").splitlines()
    title = lines.pop(0)[2:] if lines and lines[0].startswith("# ") else ""
    content = "\n".join(lines).strip()
    return {"content": content, "title": title_for(title) or title_for(content)}


def _action_for(key: str, right: Stored, agent: str) -> str:
    value = agent if key == "agent_name" else host_facts.to_stored(right).get(key)
    if value is None:
        return "it is taken out"
    return f"it is {quoted(codec.dump_line(value).decode())} now"


def _form_flaws(text: str, frame: re.Match[str]) -> Iterator[tuple[str, str, str]]:
    """Like the two below, it gives each flaw's code, its wording, and the key that has it."""
    if (frame["opening"], frame["closing"]) != ("---\n", "\n---\n"):
        yield "syntax", "there are blanks around a `---` line, which deer-flow cannot read", ""
    if "\r" in text:
        yield "line_ends", "its lines end in CR or CRLF, where deer-flow writes LF", ""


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


def _represent_text(dumper: Any, text: str) -> Any:
    # Only double quotes keep YAML from folding these line breaks.
    style = None if set(text).isdisjoint("\x85\u2028\u2029") else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


# A subclass, because the host may be using PyYAML's own classes in this process.
_Dumper: Any = type("_Dumper", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(ExactNumber, lambda dumper, number: dumper.represent_float(float(number)))


def _dump_front_matter(fields: dict[str, Any]) -> str:
    return str(yaml.dump(fields, Dumper=_Dumper, allow_unicode=True, sort_keys=False))


def parse_front_matter(text: str) -> tuple[dict[str, Any], list[str]]:
    """The fields, and the names of those that are unquoted times."""
    try:
        fields = yaml_text.load(text)
        if not isinstance(fields, dict):
            raise DamageError("its front matter is not a list of `key: value`", line=_FIRST_LINE)
        unquoted = [key for key, value in fields.items() if type(value) is UnquotedTime]
        return _as_json(fields, 0), unquoted
    except YamlError as error:
        what = "its front matter is not valid YAML"
        if error.problem:
            what += f" ({error.problem})"
        line, column = (error.line or 0) + _FIRST_LINE, (error.column or 0) + 1
        raise DamageError(what, "syntax", line, column) from None


def _as_json(value: Any, depth: int) -> Any:
    """Turn what only YAML has into JSON."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else ExactNumber(json.dumps(value))
    if depth > yaml_text.DEEPEST:
        raise YamlError(f"it nests over the limit of {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {as_text(_as_json(k, depth + 1)): _as_json(v, depth + 1) for k, v in value.items()}
    if isinstance(value, set | list | tuple):
        items = sorted(value, key=repr) if isinstance(value, set) else value
        return [_as_json(item, depth + 1) for item in items]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

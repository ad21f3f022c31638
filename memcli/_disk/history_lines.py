"""One line of the history file: its checksum, its kind, and its value."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any
from zlib import crc32

import orjson

from memcli._core import codec
from memcli._core.errors import UnreadableError
from memcli._core.history.ledger import AgentPart
from memcli._core.history.record import Record, start_record
from memcli._core.history.tombstone import Tombstone
from memcli._disk import stored_records, stored_tombstones, upgrade

_BODY = len(b'{"crc":"00000000",')
_CHAIN_LINK = re.compile(rb'"commit":\{"revision":(\d+),"parent":(?:(\d+)|null),')
_START_OF_FACTS, _END_OF_FACTS = b'"delta":{"facts":[', b'],"before":{'


def record_in_line(line: bytes, form: int) -> Record:
    return _decoded(value_of(line), form)


def outline_of(revision: float, line: bytes, form: int) -> Record:
    """The record. If it is from before this revision, then without its facts."""
    link, start = _CHAIN_LINK.match(line, _BODY), line.find(_START_OF_FACTS)
    if link and link[2] and int(link[1]) < revision and start > 0:
        rest = line[: start + len(_START_OF_FACTS)] + line[line.rfind(_END_OF_FACTS) :]
        # A value that looks like the end of the facts lies deeper, so this would not be JSON.
        with suppress(UnreadableError, ValueError):
            return record_in_line(rest, form)
    return record_in_line(line, form)


def chain_link_of(line: bytes, form: int) -> Record:
    """Only enough of a record to check history by, which takes a fraction of the time."""
    start = _CHAIN_LINK.match(line, _BODY)
    if start is None:
        return record_in_line(line, form)
    return _link(int(start[1]), int(start[2]) if start[2] else None)


@lru_cache(maxsize=1024)
def _link(revision: int, parent: int | None) -> Record:
    """Every history has the same ones."""
    return start_record(revision, "", None)._replace(parent=parent)


def _decoded(stored: Any, form: int) -> Record:
    upgrade.record(stored, form)
    return stored_records.from_json(stored)


def tombstones_in(line: bytes, form: int) -> list[Tombstone]:
    stored = value_of(line)
    upgrade.tombstones(stored, form)
    return list(map(stored_tombstones.from_json, stored))


def part_in(line: bytes, form: int) -> AgentPart:
    part = value_of(line)
    return AgentPart(part["facts"], [_decoded(record, form) for record in part["records"]])


def agent_named_in(line: bytes) -> str:
    """The name on an agent's line, without parsing all of its facts."""
    name = re.search(rb'"name":("(?:[^"\\]|\\.)*")', line)
    return str(orjson.loads(name[1])) if name else ""


def line_for(kind: str, value: Any) -> bytes:
    body = codec.dump_line({kind: value})[1:]
    return b'{"crc":"%08x",%b\n' % (crc32(body), body)


def kind_of(line: bytes) -> bytes:
    """The name of a line's second key. Nothing, if the line is not intact."""
    if line[:_BODY] != b'{"crc":"%08x",' % crc32(memoryview(line)[_BODY:]):
        return b""
    return line[_BODY + 1 : line.find(b'"', _BODY + 1)]


def value_of(line: bytes) -> Any:
    _, (kind, value) = codec.parse_line(line).items()
    if upgrade.SIGN_OF_EMBEDDINGS in line:
        upgrade.drop_embeddings(kind, value)
    return value

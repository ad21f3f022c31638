"""JSON to values and back, with no number changed and no key lost.

orjson is fast, but it silently rounds long numbers and drops repeated keys. So its result is
trusted only if it writes back the very bytes that were read. Anything else takes the slow path.
"""

import json
import re
from functools import cache
from typing import Any, NamedTuple, Self

import orjson

from memcli._core.errors import DamageError, InvalidError, UnreadableError, bad_argument

MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_DEPTH = 200
STRING_PATTERN = r'"(?:[^"\\\n]++|\\.)*+"'

_DEEPEST_INDENT = b"\n" + b"  " * MAX_DEPTH
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep, which is over the limit. Flatten it."


class ExactNumber(float):
    """A number that a float would change (NaN, 1e999, 30 decimals). It is written as it came."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)

    def __eq__(self, other: object) -> bool:
        return self.text == getattr(other, "text", None) or float(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


class RepeatedKeyError(ValueError):
    """An object gives one key two values."""


class Parsed(NamedTuple):
    """A file's value, and whether deer-flow is sure to read the same."""

    value: Any
    is_plain: bool  # it is UTF-8 with no BOM and no repeated key, in one of the two usual layouts


def parse(raw: bytes) -> Any:
    """Read JSON as people save it: with a BOM, in UTF-16, with NaN."""
    return inspect(raw).value


def inspect(raw: bytes) -> Parsed:
    if raw[1:3] == b"\r\n":
        raw = raw.replace(b"\r\n", b"\n")
    indented = raw[1:2] == b"\n"
    plain = _parse_plain(raw, indented)
    value = parse_text(decode(raw)) if plain is None else plain
    may_be_deep = len(raw) > MAX_DEPTH and (plain is None or not indented or _DEEPEST_INDENT in raw)
    if may_be_deep and is_too_deep(value):
        raise UnreadableError(_TOO_DEEP)
    return Parsed(value, plain is not None)


def parse_line(line: bytes) -> Any:
    """Read back what `dump_line` wrote."""
    return _parse_plain(line, False) or parse_text(line.decode())


def parse_text(text: str) -> Any:
    try:
        return exact_decoder().decode(text)
    except json.JSONDecodeError as error:
        raise DamageError(_describe(error), "syntax", error.lineno, error.colno) from None
    except RepeatedKeyError as error:
        raise repeated_key_in(text) or DamageError(f"{error} appears twice") from None
    except RecursionError:
        raise UnreadableError(_TOO_DEEP) from None


def repeated_key_in(text: str) -> DamageError | None:
    open_objects: list[set[str]] = [set()]
    for token in re.finditer(rf"({STRING_PATTERN})(\s*:)?|[{{}}]", text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := unescaped(token[1][1:-1])) in open_objects[-1]:
                what = f"the key {key!r} appears twice in one object"
                return DamageError(what, "duplicate_key", *_line_and_column(text, token.start()))
            open_objects[-1].add(key)
    return None


@cache
def exact_decoder(strict: bool = True) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=_exact_float,
        parse_int=lambda text: int(text) if len(text) < 4000 else ExactNumber(text),
        parse_constant=ExactNumber,
        object_pairs_hook=_unique_keys,
        strict=strict,
    )


def decode(raw: bytes, encoding: str | None = None) -> str:
    encoding = encoding_of(raw, encoding)
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        where = _line_and_column(before, len(before))
        if error.end == len(error.object) and "data" in error.reason:
            raise DamageError("it ends in the middle of a character", "syntax", *where) from None
        name = encoding.removesuffix("-sig").upper()
        flaw = f"it is not {name}, so it may be in another encoding, such as gbk or cp1252"
        raise DamageError(flaw, "encoding", *where) from None


def encoding_of(raw: bytes, stated: str | None = None) -> str:
    if stated is None:
        # A hole of zeros at the start is damage, not UTF-32.
        return "utf-8" if raw.startswith(b"\0\0\0\0") else json.detect_encoding(raw)
    try:
        b"\0\0\0\0".decode(stated)
    except (LookupError, ValueError):
        raise InvalidError(f"{stated!r} is no encoding. Try gbk, big5 or cp1252.") from None
    return stated


def encoding_flaws(raw: bytes) -> list[DamageError]:
    """Report a BOM or UTF-16, which memcli reads and deer-flow does not."""
    if (encoding := encoding_of(raw)) == "utf-8":
        return []
    if encoding == "utf-8-sig":
        return [DamageError("it starts with a BOM, which deer-flow cannot read before 2.2", "bom")]
    return [DamageError(f"it is in {encoding.upper()}, which deer-flow cannot read", "encoding")]


def dump(value: Any) -> bytes:
    """Write JSON as deer-flow does: indent 2, UTF-8, no ASCII escapes, no final line end."""
    return _dump(value, orjson.OPT_INDENT_2)


def dump_line(value: Any) -> bytes:
    return _dump(value, 0)


def dump_sorted(value: Any) -> bytes:
    """JSON on one line, and the same whatever the order of the keys."""
    return _dump(value, orjson.OPT_SORT_KEYS)


def dump_readable(value: Any, like: bytes) -> bytes:
    """Like `dump`, with the line ends of the file `like`. Refuses what `parse` would refuse."""
    raw = dump(value)
    if _DEEPEST_INDENT in raw and is_too_deep(value):
        raise UnreadableError(_TOO_DEEP)
    if like.endswith(b"\n"):
        raw += b"\n"
    if b"\r" in like[: like.find(b"\n") + 1]:
        raw = raw.replace(b"\n", b"\r\n")
    if len(raw) > MAX_FILE_BYTES:
        raise UnreadableError("it would be over the limit of 256 MiB. Delete facts first.")
    return raw


def adopt(value: Any, name: str) -> Any:
    """A private copy of a caller's value, which must be plain JSON."""
    try:
        copy = orjson.loads(orjson.dumps(value))
        if copy != value:
            raise TypeError
    except TypeError:
        try:
            copy = _adopt_slowly(value)
        except (TypeError, RecursionError) as error:
            raise bad_argument(name, f"is not plain JSON ({error}). Convert it first.") from None
    if is_too_deep(copy):
        raise bad_argument(name, f"is refused: {_TOO_DEEP}")
    return copy


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        contents = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for items in contents for child in items if type(child) in (dict, list)]
        if not level:
            return False
    return True


def same(left: Any, right: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but it is not true."""
    return left is right or (left == right and _same_booleans(left, right))


def _same_booleans(left: Any, right: Any) -> bool:
    if type(left) is dict:
        return all(_same_booleans(v, right[k]) for k, v in left.items() if type(v) is not str)
    if type(left) is list:
        return all(map(_same_booleans, left, right))
    return (type(left) is bool) == (type(right) is bool)


def _parse_plain(raw: bytes, indented: bool) -> Any:
    try:
        value = orjson.loads(raw)
        again = orjson.dumps(value, option=orjson.OPT_INDENT_2 if indented else 0)
    except (ValueError, TypeError):
        return None
    return value if raw.startswith(again) and not raw[len(again) :].strip() else None


def _exact_float(text: str) -> float:
    number = float(text)
    if repr(number) == text:
        return number
    from decimal import Decimal, InvalidOperation

    try:
        return number if Decimal(repr(number)) == Decimal(text) else ExactNumber(text)
    except InvalidOperation:
        return ExactNumber(text)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if not same(result[key], value):
                raise RepeatedKeyError(key)
    return result


def _line_and_column(text: str, position: int) -> tuple[int, int]:
    return text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)


def _describe(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].strip("\0 \t\r\n")
    if error.msg == "Extra data":
        return "more text follows the end of the JSON"
    if not rest or error.msg.startswith("Unterminated"):
        return "it is cut short" if error.doc.strip() else "it is empty"
    if rest.startswith(("```", "//", "/*", "#")):
        return "JSON allows no comment or Markdown fence"
    follows_a_comma = rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")
    if "trailing comma" in error.msg or follows_a_comma:
        return "a trailing comma stands before the closing bracket"
    return f"it is not valid JSON ({error.msg.removesuffix(' at').lower()})"


def _dump(value: Any, option: int) -> bytes:
    try:
        return orjson.dumps(value, _spell_number, option)
    except TypeError:
        return orjson.dumps(_spell_oddities(value), _spell_number, option)


def _spell_number(number: ExactNumber) -> orjson.Fragment:
    return orjson.Fragment(number.text)


def _spell_oddities(value: Any) -> Any:
    """Spell out what orjson refuses: integers beyond 64 bits, and lone surrogates."""
    if isinstance(value, list):
        return [_spell_oddities(item) for item in value]
    if isinstance(value, dict) and not any(map(has_surrogate, value)):
        return {key: _spell_oddities(item) for key, item in value.items()}
    if isinstance(value, dict):
        pairs = (dump_line(key) + b":" + dump_line(item) for key, item in value.items())
        return orjson.Fragment(b"{" + b",".join(pairs) + b"}")
    if type(value) is int or (isinstance(value, str) and has_surrogate(value)):
        spelled = json.dumps(value, ensure_ascii=False)
        return orjson.Fragment(spelled.encode(errors="backslashreplace"))
    return value


def unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    escapes = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+'
    return re.sub(escapes, lambda found: str(json.loads(f'"{found[0]}"')), text)


def has_surrogate(text: str) -> bool:
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None


def _adopt_slowly(value: Any) -> Any:
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _adopt_slowly(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_adopt_slowly(item) for item in value]
    return value if isinstance(value, ExactNumber) else parse_text(json.dumps(value))

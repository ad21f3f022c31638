"""Getting what is intact out of a damaged file.

Given a whole file, json-repair completes a text that was cut off and can run two facts together.
So the text is split at its keys here. What is valid JSON is taken as it stands, and each other
value is guessed at alone, and counts only if it is sure to be whole.
"""

import codecs
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from memcli._core import codec
from memcli._core.document import STAMP_KEYS, Document, as_document, entries_of
from memcli._core.errors import DamageError, InvalidError
from memcli._core.facts import RawFact, as_text, id_of, text_of
from memcli._core.fields import MAX_TEXT_BYTES
from memcli._core.history.delta import ABSENT
from memcli._core.messages import quoted
from memcli._core.misspellings import key_of_text
from memcli._core.summaries.sections import GROUPS, SECTIONS
from memcli._repair.branches import Conflict, Versions, resolved, versions_in

# A string ends with its line at the latest, so that one missing quote spoils one value.
# A whole text such as "Ann: Keeps bees" is taken first, or it would pass for a key that lacks one.
_TOKEN = re.compile(
    r"""(?P<comment> (?<![^\s,{}\[\]"]) (?: (?://|\#|```|<{7}|={7}|>{7}|\|{7}) [^\n\0]*
                                          | /\* (?:(?!/\*)[^\0])*? \*/ ) )
      | "[A-Za-z_]\w*+ [ \t]* : (?:[^"\\\n\0]|\\[^\0])*+ "
        (?= [ \t]* (?:[,;}\]\r\n\0]|\Z) | [ \t]+["/\#] )
      | (?P<key> "(?:[^"\\\n\0]|\\[^\0])*+" | (?<!\w) (?: ['“][\w-]++['”] | "?[A-Za-z_]\w*+"? ) )
        [ \t]* :(?!//) \s*
      | (?P<bare_key> "(?:id|content)" ) [ \t=]+ (?=")
      | "(?:[^"\\\n\0]|\\[^\0])*+ (?: "(?=[ \t]*(?:[,;}\]"/\#\r\n\0]|\Z)) )?
      | (?<!\w) '(?:[^'\\\n\0]|\\[^\0])*+' | “[^“”\n\0]*”
      | (?P<bracket> [{}\[\]] ) | (?P<hole> \0+ )""",
    re.VERBOSE,
)
_FACT_KEYS = ("id", "content", "category", "confidence", "createdAt", "source")
_USUAL_FOLLOWER = dict(pairwise((*_FACT_KEYS, "}"))) | {"summary": "updatedAt", "updatedAt": "}"}
_DOCUMENT_KEYS = ("facts", "lastUpdated", "revisionId", *SECTIONS)
_OPENER = {"}": "{", "]": "["}

_DECODER = codec.exact_decoder(strict=False)  # takes a line end that was typed inside a text
_CLOSING_QUOTE = {'"': '"”', "'": "'", "“": '”"'}
# What may follow a value: punctuation, or the start of a key that was cut off.
_STRAY = r"""[\s,;]*|\s*,[\s,]*["'][\w-]*["']?"""
_ESCAPE = r"""\\(?:u[0-9a-fA-F]{4}|["'\\/bfnrt])"""


class Lost(NamedTuple):
    """Something that was there, and could not be read."""

    what: str  # for people
    part_of: str | None = None  # a summary's name, or a fact's id, which is blank if it is lost too


def _of_a_fact(what: str, fact: RawFact) -> Lost:
    fact_id = "" if fact.get("id") is ABSENT else id_of(fact)
    return Lost(f"{what} of {fact_id or 'a fact'}", fact_id)


class Salvage(NamedTuple):
    """What could be read of a damaged memory."""

    document: Document  # only the keys that were found
    lost: list[Lost]
    is_whole: bool  # the damage was all punctuation, so what is absent was left out on purpose
    is_memory: bool
    conflict: Conflict | None = None  # the two sides that `document` joins, if git left markers
    guessed: Sequence[str] = ()  # for people: each value that was damaged, and what it is taken for
    may_lack_facts: bool = False  # the text ends before the list of facts does


def salvage(raw: bytes, encoding: str | None = None) -> Salvage:
    try:
        text = codec.decode(raw, encoding)
    except DamageError:
        # Bad bytes after the last text are a cut or padding. Elsewhere they are holes only if
        # the caller insists that the file is in Unicode.
        name = codec.encoding_of(raw, encoding)
        text = raw.decode(name, "replace").replace("\ufffd", "\0")
        before, _, after = text.partition("\0")
        insists = encoding is not None and codecs.lookup(encoding).name.startswith("utf")
        if '"' in after and not insists and not _Splitter(before).run().is_whole:
            raise
    versions = versions_in(text)
    return _both_sides(versions) if versions else _Splitter(text).run()


def _both_sides(versions: Versions) -> Salvage:
    ours, theirs = _Splitter(versions.ours).run(), _Splitter(versions.theirs).run()
    is_whole = ours.is_whole and theirs.is_whole
    # Against a base, a fact that damage took from one side would count as deleted there.
    base = _Splitter(versions.base).run().document if versions.base and is_whole else None
    conflict = Conflict(ours.document, theirs.document, base)
    lost = list(dict.fromkeys(ours.lost + theirs.lost))
    is_memory = ours.is_memory or theirs.is_memory
    guessed = list(dict.fromkeys([*ours.guessed, *theirs.guessed]))
    return Salvage(resolved(conflict).document, lost, is_whole, is_memory, conflict, guessed)


class _Splitter:
    """One pass over a damaged text, from key to key."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.top: Document = {}
        self.facts: list[Any] = []
        self.documents: list[Document] = []
        self.lost: list[Lost] = []
        self.guessed: list[str] = []
        self.is_whole, self.facts_state = True, "unseen"  # then "open", then "closed"
        self.has_end = False  # the brace that closes the document is there
        self.has_strangers = False  # objects that are no part of a memory
        self.group: dict[str, Any] | None = None
        self.holder: dict[str, Any] | None = None  # the fact or section that is being filled
        self.section: str | None = None
        # The value that is being passed: its key, its parts between comments, its open brackets.
        self.key: str | None = None
        self.parts: list[str] = []
        self.start = 0
        self.nesting: list[str] = []

    def run(self) -> Salvage:
        position = 0
        while token := _TOKEN.search(self.text, position):
            position = self._take(token) or token.end()
        self._cut_at(len(self.text))
        return self._result()

    def _cut_at(self, position: int) -> None:
        self._end_value(position, None)
        if self.holder and self.holder.get("content", ABSENT) is not ABSENT:
            self.lost.append(_of_a_fact("any last fields, such as a scope,", self.holder))
        self._end_holder(is_closed=False)

    def _take(self, token: re.Match[str]) -> int | None:
        """Returns where to go on, if that is beyond the token."""
        kind, start = token.lastgroup, token.start()
        if kind == "comment":
            self.parts.append(self.text[self.start : start])
            self.start = token.end()
        elif kind == "hole":
            self._cut_at(start)
            self.is_whole &= self.has_end
        elif kind in ("key", "bare_key") and not self.nesting:
            key = codec.unescaped(token[kind].strip("\"'“”"))
            self._end_value(start, key)
            return self._begin_value(key, token.end())
        elif kind is None and self._is_a_bare_text(token[0]):
            self.facts.append(_exact(token[0], is_cut=False))
        elif kind == "bracket" and not self._is_within_value(token[0], start):
            is_cut = token[0] == "{" and not self._source(start).endswith(",")
            self._end_value(start, None if is_cut else token[0])
            if token[0] == "{":
                return self._begin_object(start)
            if token[0] == "}" and self.holder is None:
                self.has_end |= self.group is None and self.facts_state == "closed"
                self.group = None
            self._end_holder(is_closed=token[0] == "}")
            if token[0] == "]" and self.facts_state == "open":
                self.facts_state = "closed"
        return None

    def _is_a_bare_text(self, string: str) -> bool:
        """Whether it is a whole text that stands among the facts with no object around it."""
        if self.facts_state != "open" or self.holder is not None or self.key is not None:
            return False
        return " " in string and isinstance(_exact(string, is_cut=False), str)

    def _is_within_value(self, bracket: str, position: int) -> bool:
        if self.key is None:
            return False
        if bracket in _OPENER:
            while self.nesting:
                if self.nesting.pop() == _OPENER[bracket]:
                    return True
            return False
        before = self.text[max(0, position - 200) : position].rstrip()
        if bracket == "[" or self.nesting[-1:] == ["["] or before.endswith(":"):
            self.nesting.append(bracket)
            return True
        return False

    def _begin_object(self, position: int) -> int | None:
        self._end_holder(is_closed=False)
        value, end = _valid_at(self.text, position)
        if value is ABSENT:
            self.holder = {}
        elif "content" not in value and value.keys() & {"facts", *GROUPS}:
            self.documents.append(as_document(self._with_a_list_of_facts(value)))
            self.facts_state, self.has_end = "closed", True
        elif value.keys() & {"id", "content"} or self._has_a_misplaced_text(value):
            self.facts.append(value)
        else:
            self.has_strangers = True
        return end

    def _has_a_misplaced_text(self, value: dict[str, Any]) -> bool:
        """Whether it is a fact whose text is under another key. Mending renames that."""
        return self.facts_state == "open" and key_of_text(value) is not None

    def _with_a_list_of_facts(self, document: Document) -> Document:
        found = document.get("facts")
        if isinstance(found, list | None):
            return document
        self.is_whole = False  # so that history fills in what is missing
        by_id = {"": found} if not isinstance(found, dict) or "content" in found else found
        facts = [{"id": key, **f} if key else f for key, f in by_id.items() if isinstance(f, dict)]
        if len(facts) < len(by_id):
            self.lost.append(Lost("the value of `facts`"))
        return {**document, "facts": facts}

    def _begin_value(self, key: str, position: int) -> int | None:
        holder, opens_object = self.holder, self.text.startswith("{", position)
        is_in_fact = holder is not None and "content" in holder and ABSENT not in holder.values()
        if key in _DOCUMENT_KEYS or (key in ("version", *GROUPS) and not is_in_fact):
            if holder and not (self.section or self.facts_state == "open" or "content" in holder):
                self.top |= {name: value for name, value in holder.items() if value is not ABSENT}
                holder.clear()  # the object that it opened is the document itself
            self._end_holder(is_closed=False)
            self.group = self.group if key in SECTIONS else None
            if key == "facts":
                self.facts_state, self.top["facts"] = "open", []  # holds its place among the keys
                return None
            if opens_object and (key in GROUPS or key in SECTIONS):
                return self._begin_summaries(key, position)
        elif holder is not None and key in holder:
            self.is_whole = False
            if key in ("id", "content"):  # the braces between two facts are gone
                self._end_holder(is_closed=False)
                self.holder = {}
            else:
                self.lost.append(Lost(f"the first of two values for `{key}`"))
        elif holder is None and key in _FACT_KEYS and (self.facts_state == "open" or not self.top):
            self.holder, self.is_whole = {}, self.is_whole and bool(self.documents)
        self.key, self.parts, self.start = key, [], position
        return None

    def _begin_summaries(self, key: str, position: int) -> int:
        name = SECTIONS.get(key, key)
        group = self.top.get(name)
        self.group = self.top[name] = group if isinstance(group, dict) else {}
        value, end = _valid_at(self.text, position)
        if key in SECTIONS:
            self.section, self.holder = key, {} if value is ABSENT else value
            if end:
                self._end_holder(is_closed=True)
        elif end:
            self.group.update(value)
            self.group = None
        return end or position + 1

    def _source(self, end: int) -> str:
        parts = [] if self.key is None else [*self.parts, self.text[self.start : end]]
        return "".join(parts).strip()

    def _end_value(self, end: int, follower: str | None) -> None:
        """`follower` is the key or bracket that ends it, or None for a cut."""
        if self.key is None:
            return
        source = self._source(end)
        if (value := _exact(source, follower is None)) is ABSENT:
            self.is_whole &= bool(self.documents)
            if follower is not None:
                value = _guessed(source, follower == _USUAL_FOLLOWER.get(self.key))
            if value is not ABSENT:
                taken = f'"{quoted(value)}"' if isinstance(value, str) else quoted(as_text(value))
                self.guessed.append(f"a `{quoted(self.key)}` is damaged: it is read as {taken}")
        if self.holder is not None:
            self.holder[self.key] = value
        elif value is not ABSENT:
            (self.top if self.group is None else self.group)[self.key] = value
        elif self.key not in STAMP_KEYS and not self.documents:
            self.lost.append(Lost(f"`{quoted(self.key)}`"))
        self.key, self.nesting = None, []

    def _end_holder(self, is_closed: bool) -> None:
        holder, section = self.holder, self.section
        self.holder = self.section = None
        if not holder and not section:
            return
        read = {key: value for key, value in (holder or {}).items() if value is not ABSENT}
        self.is_whole &= (is_closed and read == holder) or bool(self.documents)
        if section and "summary" in read:
            self.top[SECTIONS[section]][section] = read
        elif section:
            self.lost.append(Lost(f"the summary {section}", section))
        elif "content" in read or (
            "content" not in (holder or ()) and self._has_a_misplaced_text(read)
        ):
            self.facts.append(read)
            unread = [key for key in holder or () if key not in read]
            self.lost += [_of_a_fact(f"`{quoted(key)}`", read) for key in unread]
        elif holder and holder.keys() & {"id", "content"}:
            self.lost.append(_of_a_fact("the text", read))
            self.is_whole &= bool(self.documents)
        else:
            self.has_strangers |= not read.keys() <= set(_FACT_KEYS)
            if self.facts_state == "open":
                values = (f"`{quoted(key)}` {quoted(as_text(it))}" for key, it in read.items())
                self.lost += (Lost(f"{value}, which is in no fact") for value in values)

    def _result(self) -> Salvage:
        document: Document = {} if self.documents else self.top
        for whole in self.documents:
            document |= whole
        entries = [entry for whole in self.documents[:1] for entry in entries_of(whole)]
        seen = {(id_of(entry), text_of(entry)): place for place, entry in enumerate(entries)}
        for entry in [e for whole in self.documents[1:] for e in entries_of(whole)] + self.facts:
            place = seen.setdefault((id_of(entry), text_of(entry)), len(entries))
            if place == len(entries):
                entries.append(entry)
            elif isinstance(entry, dict) and isinstance(entries[place], dict):
                entries[place] = {**entries[place], **entry, **entries[place]}
        is_memory = bool(entries or self.facts_state != "unseen" or document.keys() & set(GROUPS))
        if self.text.lstrip()[:1] == "{" and not self.has_strangers:  # cut within its first lines
            is_memory |= document.keys() <= {"version", *STAMP_KEYS}
        is_whole = self.is_whole and self.has_end
        document = as_document({**document, "facts": entries})
        is_cut = not (self.has_end or self.documents or self.facts_state == "closed")
        return Salvage(document, self.lost, is_whole, is_memory, None, self.guessed, is_cut)


def _valid_at(text: str, position: int) -> tuple[Any, int | None]:
    """The valid JSON value that starts there, and its end."""
    # In growing slices, because reporting an error costs as much as the text before it.
    for size in (4_000, 200_000, len(text)):
        piece = text[position : position + size]
        try:
            value, length = _DECODER.raw_decode(piece)
        except json.JSONDecodeError as error:
            if error.pos >= size - 100 or error.msg.startswith("Unterminated"):
                continue
        except (ValueError, RecursionError):
            pass
        else:
            if "\0" not in piece[:length] and not codec.is_too_deep(value):
                return value, position + length
        break
    return ABSENT, None


def _exact(source: str, is_cut: bool) -> Any:
    value, end = _valid_at(source, 0)
    may_be_half = is_cut and end == len(source) and isinstance(value, int | float)
    return value if re.fullmatch(_STRAY, source[end:]) and not may_be_half else ABSENT


def _guessed(source: str, may_lack_quote: bool) -> Any:
    """The value that a damaged piece of JSON stands for, or ABSENT.

    With `may_lack_quote`, the expected key follows, so no piece of the file is gone.
    """
    source = source.rstrip(",; \t\r\n")
    if not source or len(source) > 2 * MAX_TEXT_BYTES:
        return ABSENT
    if source[0] not in _CLOSING_QUOTE and source[-1] == '"' and may_lack_quote:
        source = f'"{source}'
    if source[0] not in _CLOSING_QUOTE:
        return float(source) if re.fullmatch(r"\.\d+", source) else _by_json_repair(source)
    if len(source) > 1 and source[-1] in _CLOSING_QUOTE[source[0]]:
        text = source[1:-1]
    elif may_lack_quote and "\n" not in source:
        text = source[1:]
    else:
        return ABSENT
    is_spliced = source[0] == '"' and len(re.findall(r'(?<![\\\d])"', text)) % 2
    if is_spliced and not may_lack_quote:
        return ABSENT
    if "\\" in re.sub(_ESCAPE, "", text):
        # Its backslashes were typed as they are, as in a Windows path, where \n is no line end.
        text = re.sub(r"\\(.)", lambda m: f"\\{m[0]}" if m[1] in "bfnrt/" else m[0], text)
        text = re.sub(r"(?<!\S)\\\\(?=\w)", lambda m: m[0] * 2, text)  # as in \\server\share
    return codec.unescaped(re.sub(r"\\(.)", lambda m: "'" if m[1] == "'" else m[0], text))


def _by_json_repair(source: str) -> Any:
    from json_repair import loads

    try:
        answer = loads(f'{{"value": {source}}}')
        value = codec.adopt(answer["value"], "") if isinstance(answer, dict) else ABSENT
    except (ValueError, LookupError, RecursionError, AssertionError, InvalidError):
        return ABSENT
    is_faithful = value is not ABSENT and _letters(as_text(value)) == _letters(source)
    return value if is_faithful else ABSENT


def _letters(text: str) -> str:
    return re.sub(r"\W|null|none", "", codec.unescaped(text).lower())

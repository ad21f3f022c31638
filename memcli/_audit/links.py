"""The links between notes. An agent finds a note only through the index of its folder."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from memcli._audit import Finding
from memcli._audit.files import editing
from memcli._core.errors import InvalidError
from memcli._core.fields import input_text
from memcli._core.messages import quoted
from memcli._exchange.comments import without_comments
from memcli._exchange.plain_text import FENCE, lines_of

_INDEXES = ("memory.md", "index.md")
_LINK = r"\]\(<?((?![\w+]+:|[/~#])[^()<>\[\]#]{1,300}\.md)(?:#[^()]{0,200})?>?(?: \"[^\"]*\")?\)"
_NAME = r"[^\s/\\()\[\]<>`*\"'|#,:;（）：，]+"
# An agent reads these by their names, with no index: SOUL.md, or the log of a day.
_KNOWN_BY_NAME = r"[A-Z_-]+|\d{4}-\d\d.*"


def link_findings(paths: Collection[str], folders: Collection[str]) -> list[Finding]:
    """Of the Markdown files among `paths`. Orphans are looked for only in whole `folders`."""
    notes = {}
    for path in paths:
        if path.lower().endswith((".md", ".markdown")) and os.path.isfile(path):
            with suppress(OSError, InvalidError):  # the file's own audit reports that
                notes[path] = input_text(Path(path).read_bytes())
    findings = [finding for path, text in notes.items() for finding in _dead_links(path, text)]
    for folder in folders:
        below = {path: text for path, text in notes.items() if Path(path).is_relative_to(folder)}
        findings += _orphans(below)
    return findings


def _dead_links(path: str, text: str) -> Iterator[Finding]:
    folder = Path(path).absolute().parent
    for number, link in _links_in(text):
        targets = [Path(link), Path(unquote(link))]
        # A link to another folder may be meant from the project's root, or on another machine.
        is_near = ".." not in targets[1].parts and os.path.isdir(folder / targets[1].parent)
        places = (start / target for start in (folder, *folder.parents) for target in targets)
        if is_near and not any(map(os.path.exists, places)):
            message = f"line {number} links to {quoted(link, 100)}, which does not exist"
            yield {**_hint("dead_link", message, path, editing(path, number)), "line": number}


def _orphans(notes: Mapping[str, str]) -> Iterator[Finding]:
    """The notes that no index leads to, also not through another note."""
    by_name: dict[str, list[str]] = {}
    for path in notes:
        by_name.setdefault(Path(path).stem.lower(), []).append(path)
    indexes = [path for path in notes if Path(path).name.lower() in _INDEXES]
    index_of: dict[Path, str] = {}  # by folder, an index that links to its notes
    for index in indexes:
        for _, link in _links_in(notes[index]):
            index_of.setdefault(Path(os.path.normpath(Path(index).parent / link)).parent, index)
    reached, waiting = set(indexes), list(indexes)
    while waiting:
        named = (path for name in _names_in(notes[waiting.pop()]) for path in by_name.get(name, ()))
        new = set(named) - reached
        waiting += new
        reached |= new
    for path in notes:
        own_index = index_of.get(Path(os.path.normpath(path)).parent)
        if own_index and path not in reached and not re.fullmatch(_KNOWN_BY_NAME, Path(path).stem):
            message = f"no index names it, so an agent will not find it. Add it to {own_index}"
            yield _hint("orphan", message, path, editing(own_index, None))


def _links_in(text: str) -> Iterator[tuple[int, str]]:
    """Each relative link to a note, with its line. One in code or in a comment is an example."""
    is_code = False
    for number, line in enumerate(without_comments(lines_of(text))[0], 1):
        is_code ^= bool(re.fullmatch(FENCE, line.strip()))
        if not is_code:
            yield from ((number, it) for it in re.findall(_LINK, re.sub("`[^`]*`", "``", line)))


def _names_in(text: str) -> set[str]:
    """The notes that it names: by a link, by a file's name, or in double brackets."""
    files = [it.rstrip(".。") for it in re.findall(_NAME, text)]
    files += (unquote(link) for _, link in _links_in(text))
    files += (f"{it.removesuffix('.md')}.md" for it in re.findall(r"\[\[([^\[\]|#]+)", text))
    return {Path(it).stem.lower() for it in files if it.endswith((".md", ".markdown"))}


def _hint(code: str, message: str, path: str, fix: str) -> Finding:
    return {
        "code": code,
        "level": "hint",
        "ids": [],
        "section": None,
        "message": message,
        "fix": fix,
        "file": path,
    }

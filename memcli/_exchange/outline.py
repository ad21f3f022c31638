"""Markdown notes as a flat list of entries. A text keeps its own markup."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from memcli._core.errors import at
from memcli._core.fields import Repeats
from memcli._exchange.headings import is_title
from memcli._exchange.plain_text import BULLET, FENCE

_FRONT_MATTER = r"\A\s*---[ \t]*\n\s*[\w-]+:(?s:.*?)\n---[ \t]*$"
_RULE = r"---|([-*] ){2,}[-*]|[-*+•]"  # or an item with no text
_BOLD = r"(\*\*|__)[^*_]{1,60}\1"
_BAN = r"(?i)^(never|do not|don['’]t|avoid|不要|禁止)|\b(to avoid|not to do)$"
_DENIES_OR_POINTS = r"(?i)\b(no|(can)?not|never|avoids?|these|following)\b|n['’]t\b|不|以下"
# Only above a list. Elsewhere people put such a rule between two facts.
_UNDERLINED = r"(?<![^\n]\n)^([^\W\d][^\n.!。:：]{0,40})\n-{3,}[ \t]*(?=\n\n?[-*+] )"
_WRAPPING_FENCE = r"(?s)(\s*)```+(?:md|markdown|text)?[ \t]*(\n.*\n)```+\s*"
_GOES_ON = r"([,，、]| (by|of|to|for|with|from|at|than|and|or|the|an?))$"
_POINTS_TO_A_LIST = r"(?i)\b(the following|as follows)\b|以下|如下"
# A shorter line was ended on purpose, and not because the paragraph is wrapped.
_WRAPPED_WIDTH = 60


class Entry(NamedTuple):
    """A list item, a paragraph or a table's row, with the headings that it stands under."""

    line: int
    headings: list[str]  # the outermost first
    lead: str  # from the items and lines that introduce it
    text: str
    is_cut_off: bool  # from the item above it, which it may need

    @property
    def heading(self) -> str:
        return self.headings[-1] if self.headings else ""


class _Text(NamedTuple):
    """An entry's text, and what the items above it put in front of it."""

    line: int
    lead: str
    text: str
    own_length: int  # without a table's headings
    is_cut_off: bool = False


def entries_in(lines: list[str]) -> Iterator[Entry]:
    parser = MarkdownIt("commonmark", {"maxNesting": 200}).enable("table")
    # In notes, an indent is not code, and "[tea]: green" defines no link.
    parser.disable(["inline", "code", "reference", "html_block"])
    above: dict[str, str] = {}  # the headings, by their tags
    repeats, introduction = Repeats(), ""
    blocks = SyntaxTreeNode(parser.parse(_tidied(lines))).children
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.type == "heading":
            above = {tag: text for tag, text in above.items() if tag < block.tag}
            if not (block.tag == "h1" and is_title(_text_of(block))):
                above[block.tag] = _text_of(block)
            continue
        headings = list(above.values())
        texts, introduction = list(_texts_in(block, introduction)), ""
        if following and _is_a_lead_in(block, following):
            last = texts.pop()
            introduction = last.lead + _as_a_lead(last.text)
        for line, lead, text, own_length, is_cut_off in texts:
            if text:
                with at(f"line {line}"):
                    copied = sum(map(len, headings)) + len(lead) + len(text) - own_length
                    repeats.count(copied, own_length, "the headings and lead-ins above it")
                yield Entry(line, headings, lead, text, is_cut_off)


def front_matter_of(lines: list[str]) -> dict[str, tuple[int, str]]:
    """By top-level key, its line and its text. People write it loosely, so it is not parsed."""
    found, fields = re.match(f"(?m){_FRONT_MATTER}", "\n".join(lines)), {}
    if found:
        for entry in re.finditer(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", found[0]):
            text = " ".join(re.sub(r"^\s*[>|][+-]?\s", "", entry[2]).split())
            is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
            fields[entry[1]] = entry.start(), text[1:-1] if is_quoted else text
    starts = [line.start() for line in re.finditer("(?m)^", found[0])] if found else []
    return {key: (bisect_right(starts, start), text) for key, (start, text) in fields.items()}


def _is_a_lead_in(block: SyntaxTreeNode, following: SyntaxTreeNode) -> bool:
    if following.type.endswith("_list"):
        return _signs_of_a_lead_in(block) > 0 or _points_to_a_list(block)
    is_plain = following.type == "paragraph" and not _signs_of_a_lead_in(following)
    return is_plain and _signs_of_a_lead_in(block) == 2


def _points_to_a_list(block: SyntaxTreeNode) -> bool:
    """As "Avoid the following." does, whose items would else read as things to do."""
    if block.type != "paragraph":
        return False
    *_, (_, last) = _statements(block)
    return len(last) <= _WRAPPED_WIDTH and bool(re.search(_POINTS_TO_A_LIST, last))


def _signs_of_a_lead_in(block: SyntaxTreeNode) -> int:
    """A paragraph's last line may end in a colon, and may be bold."""
    if block.type != "paragraph":
        return 0
    *_, (_, last) = _statements(block)
    return _ends_in_a_colon(last) + bool(re.fullmatch(_BOLD, last))


def _is_a_label(text: str) -> bool:
    return bool(re.fullmatch(_BOLD, text)) and not text.rstrip("*_").endswith((".", "。"))


def _ends_in_a_colon(text: str) -> bool:
    return text.rstrip("*_").endswith((":", "："))


def _as_a_lead(text: str) -> str:
    return f"{text} " if _ends_in_a_colon(text) else f"{_unbolded(text).rstrip('.!。！')}: "


def _unbolded(text: str) -> str:
    return text[2:-2] if re.fullmatch(_BOLD, text) else text


def _only_introduces(item: str) -> bool:
    """Whether the items under it need it: it is a name, a label, a ban, or an open box."""
    is_a_name = item.istitle() and len(item.split()) <= 3 and item[-1].isalpha()
    is_a_label = len(item) <= _WRAPPED_WIDTH and (re.match(_BOLD, item) or re.search(_BAN, item))
    is_marked = is_a_label or re.fullmatch(_BOLD, item) or item.startswith("[ ] ")
    return bool(_ends_in_a_colon(item) or is_a_name or is_marked)


def _may_introduce(item: str) -> bool:
    """Whether it is a phrase or a denial, which the items under it may need. It is a fact too."""
    is_a_phrase = not re.search(r"[,;.!?，；。！？](\s|$)|[，；]", item)
    return len(item) <= _WRAPPED_WIDTH and (is_a_phrase or bool(re.search(_DENIES_OR_POINTS, item)))


def _tidied(lines: list[str]) -> str:
    """Plain CommonMark, with every line still at its number."""
    text = "\n".join(lines)
    if wrapped := re.fullmatch(_WRAPPING_FENCE, text):
        text = text if "\n```" in wrapped[2] else wrapped[1] + wrapped[2]
    text = re.sub(f"(?m){_FRONT_MATTER}", _blanked, text)
    text = re.sub(f"(?m){_UNDERLINED}", r"## \1\n", text)
    return "\n".join(_with_plain_lists(text.split("\n")))


def _blanked(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _with_plain_lists(lines: list[str]) -> Iterator[str]:
    """Give every item a hyphen, and an indent that follows from its depth."""
    indents: list[int] = []  # of the items that are open
    is_code = False
    for line in lines:
        text = line.strip()
        is_code ^= bool(re.fullmatch(FENCE, text))
        if is_code or not text:
            yield line
            continue
        indent = len(line[: line.index(text)].expandtabs(4))
        indents = [outer for outer in indents if outer + 1 < indent]
        if re.fullmatch(_RULE, text):
            yield "***"  # right under a fact, "---" would make a heading of it
        elif bullet := re.match(BULLET, text):
            yield f"{'  ' * len(indents)}- {text[bullet.end() :]}"
            indents.append(indent)
        else:
            yield re.sub(r"^(#+)[\xa0\u3000]", r"\1 ", line)


def _texts_in(block: SyntaxTreeNode, lead: str) -> Iterator[_Text]:
    if block.type == "list_item":
        yield from _item_texts(block, lead)
    elif block.type == "paragraph":
        statements = list(_statements(block))
        if statements[1:] and _is_a_label(statements[0][1]):
            lead += _as_a_lead(statements.pop(0)[1])
        yield from (_Text(line, lead, text, len(text)) for line, text in statements)
    elif block.type == "table":
        first, *rows = (row for part in block.children for row in part.children)
        names = list(map(_text_of, first.children))
        for row in rows:
            cells = list(map(_text_of, row.children))
            named = (f"{name}: {cell}" for name, cell in zip(names, cells, strict=False) if cell)
            yield _Text(_line_of(row), lead, "; ".join(named), len("|".join(cells)))
    elif block.type in ("fence", "heading"):
        yield _Text(_line_of(block), lead, text := _text_of(block), len(text))
    else:
        for child in block.children:
            yield from _texts_in(child, lead)


def _item_texts(item: SyntaxTreeNode, lead: str) -> Iterator[_Text]:
    """An item that only introduces those under it goes in front of each."""
    own = ("paragraph", "fence")
    text = " ".join(_text_of(block) for block in item.children if block.type in own)
    nested = [block for block in item.children if block.type not in own]
    is_lead = bool(nested and text) and _only_introduces(text)
    if not is_lead:
        yield _Text(_line_of(item), lead, text, len(text))
    is_lead = is_lead or (bool(nested and text) and _may_introduce(text))
    for block in nested:
        for below in _texts_in(block, lead + _as_a_lead(text) if is_lead else lead):
            yield below._replace(is_cut_off=True) if text and not is_lead else below


def _statements(paragraph: SyntaxTreeNode) -> Iterator[tuple[int, str]]:
    """Notes often have one statement on each line, which Markdown takes for one paragraph."""
    first, *lines = map(str.strip, paragraph.children[0].content.split("\n"))
    start, parts = _line_of(paragraph), [first]
    for number, line in enumerate(lines, start + 1):
        is_unfinished = len(parts[-1]) >= _WRAPPED_WIDTH and parts[-1][-1] not in ".!?。！？"
        if not (line[:1].islower() or is_unfinished or re.search(_GOES_ON, parts[-1][-10:])):
            yield start, " ".join(parts)
            start, parts = number, []
        parts.append(line)
    yield start, " ".join(parts)


def _text_of(block: SyntaxTreeNode) -> str:
    if block.type == "fence":
        return block.content.strip()
    return " ".join(map(str.strip, block.children[0].content.split("\n")))


def _line_of(block: SyntaxTreeNode) -> int:
    return block.map[0] + 1 if block.map else 0

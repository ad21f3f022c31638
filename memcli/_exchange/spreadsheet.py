"""Facts as CSV: safe to open in a spreadsheet, and read back as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from memcli._core import codec
from memcli._core.errors import InvalidError, UnreadableError, at
from memcli._core.facts import RawFact, as_text, number_in
from memcli._core.fields import Repeats
from memcli._exchange.field_names import Field, field_named
from memcli._exchange.plain_text import FENCE

# A value of another type than its column's, and every other key, goes into `extra` as JSON.
_COLUMNS: dict[str, tuple[type, ...]] = {
    "id": (str,),
    "content": (str,),
    "category": (str,),
    "confidence": (float, int),
    "source": (str,),
    "scope": (str,),
    "createdAt": (str,),
    "updatedAt": (str,),
    "revision": (int,),
    "metadata": (dict,),
    "extra": (),
}
_BY_HEADING = {name.lower(): name for name in _COLUMNS}
_MOST_COLUMNS = 1000
# A leading apostrophe makes a formula text. Apostrophes already there get one more, so that
# reading back can always take exactly one off.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def written(facts: list[RawFact]) -> str:
    out = io.StringIO()
    # With every cell quoted, a spreadsheet that splits at semicolons finds no formula either.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    csv.writer(out).writerow(_COLUMNS)
    for fact in facts:
        row = {k: v for k, v in fact.items() if type(v) in _COLUMNS.get(k, ()) and v != ""}
        row["extra"] = {key: value for key, value in fact.items() if key not in row} or None
        cells = (as_text(row.get(name)) for name in _COLUMNS)
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)
    text = out.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # Excel needs the BOM to see UTF-8


def rows_in(text: str, is_surely_csv: bool) -> Iterator[tuple[str, RawFact]]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    delimiter, heading_row, names = _heading_in(text, is_surely_csv)
    number, repeats = heading_row, Repeats()
    is_fenced = any(_is_fence(cells) for _, cells in islice(_rows(text, delimiter), heading_row))
    try:
        for number, cells in islice(_rows(text, delimiter, strict=True), heading_row, None):
            is_heading_again = list(map(_name_of, cells)) == names
            is_filler = is_heading_again or (is_fenced and _is_fence(cells))
            if any(map(str.strip, cells)) and not is_filler:
                place = f"row {number}"
                with at(place):
                    fact = _fact_in(names, cells)
                    copied, own = sum(map(len, fact)), len(",".join(cells))
                    repeats.count(copied, own, "the columns' headings")
                yield place, fact
    except csv.Error as error:
        raise InvalidError(f"row {number + 1}: {error}. Check its quotation marks.") from None


def has_heading(text: str) -> bool:
    """Whether a text file is a table. Prose with the word "content" between commas is not."""
    try:
        _, row, names = _heading_in(text)
    except (InvalidError, csv.Error):
        return False
    if len(_COLUMNS.keys() & set(names)) > 1:
        return True
    is_first = not "".join(text.splitlines()[: row - 1]).strip()
    return is_first and not any(" " in name for name in names)


def _rows(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)
    return enumerate(rows, 1)


def _is_fence(cells: list[str]) -> bool:
    """A table that is copied from a chat comes between two Markdown fences."""
    return len(cells) == 1 and bool(re.fullmatch(FENCE, cells[0].strip()))


def _name_of(heading: str) -> str:
    return _BY_HEADING.get(re.sub(r"[\s_\ufeff-]", "", heading).lower(), heading.strip())


def _is_a_heading(names: list[str], is_surely_csv: bool) -> bool:
    """A lone "Memory" or "Text" may as well be the title of plain lines."""
    fields = set(filter(None, map(field_named, names)))
    return "content" in names or (Field.TEXT in fields and (len(fields) > 1 or is_surely_csv))


def _heading_in(text: str, is_surely_csv: bool = False) -> tuple[str, int, list[str]]:
    """The delimiter, and the first row with a column of texts. A title may stand above it."""
    found = [
        (delimiter, number, names)
        for delimiter in ",;\t|"
        for number, cells in islice(_rows(text[:65536], delimiter), 20)
        if _is_a_heading(names := list(map(_name_of, cells)), is_surely_csv)
    ]
    if not found:
        raise InvalidError(
            "it is neither JSON nor CSV with a `content` column. Give the texts that heading; "
            "for plain text, give --format lines or --format markdown."
        )
    found = [it for it in found if "content" in it[2]] or found  # "Memory" may be a title above it
    heading = min(found, key=lambda found: (found[1], -len(found[2])))
    uses = Counter(filter(None, heading[2]))
    if uses.total() > _MOST_COLUMNS:
        limit = f"the limit of {_MOST_COLUMNS:,} columns"
        raise InvalidError(
            f"row {heading[1]}: it is over {limit}. Remove those that you can spare."
        )
    if twice := [name for name, times in uses.items() if times > 1]:
        raise InvalidError(f"row {heading[1]}: two columns are headed {twice[0]!r}. Rename one.")
    return heading


def _fact_in(names: list[str], cells: list[str]) -> RawFact:
    fact: RawFact = {}
    for column, cell in enumerate(cells):
        if not cell.strip():
            continue
        if column >= len(names) or not names[column]:
            raise InvalidError(
                f"column {column + 1} has no heading. Give it one, or quote a text with commas."
            )
        name = names[column]
        cell = cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell
        if name == "extra":
            fact |= _object_in(cell, name)
        elif name == "metadata":
            fact[name] = _object_in(cell, name)
        elif name == "revision":
            fact[name] = int(number_in(cell) or 1)
        else:
            fact[name] = cell if field_named(name) is Field.TEXT else cell.strip()
    return fact


def _object_in(cell: str, name: str) -> Any:
    try:
        value = codec.parse(cell.encode())
        if isinstance(value, dict):
            return value
    except UnreadableError:
        pass
    raise InvalidError(f'`{name}` is not a JSON object. Write it like {{"key": "value"}}.')

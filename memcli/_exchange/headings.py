"""Which headings a fact's text has to carry. The prompt shows a text and nothing around it."""

import re
from collections.abc import Sequence

from memcli._core.host_facts import HOST_CATEGORIES, USUAL_CATEGORIES

_CATEGORIES = "|".join(sorted({*USUAL_CATEGORIES, *HOST_CATEGORIES} - {"other"}))
# A heading of only these words files its facts, and adds nothing to what they say.
_PLAIN = re.compile(
    rf"(?:(?:{_CATEGORIES}|note|fact|memory|memorie|user|profile|about|me|my|the|and|other|general"
    r"|misc|miscellaneous|important|key|core|basic|info|information|detail|overview|summary"
    r"|background|work|personal|people|project|learning|lesson|learned|long|term|saved|agent"
    r"|model|set|md|index|reference)s?\b|记忆|长期|用户|偏好|笔记|信息|基本|其他|重要|工作|项目|[\W\d_])*"
)


def category_of(heading: str) -> str | None:
    named = re.fullmatch(f"(?:user )?({_CATEGORIES})s?:?", heading.lower())
    return named[1] if named else None


def lead_of(headings: Sequence[str]) -> str:
    """What goes in front of a text that stands under these, the outermost first."""
    telling = (it.strip("*_ ").rstrip(":： ") for it in headings if not _is_plain(it))
    return "".join(f"{heading}: " for heading in telling)


def is_title(heading: str) -> bool:
    """Whether a top heading only names its file. "Ann's memory" says more than that."""
    is_a_name = re.search(r"(?i)\w\.md\b", heading)
    return bool(is_a_name or (re.search("(?i)memory|记忆", heading) and _is_plain(heading)))


def _is_plain(heading: str) -> bool:
    has_a_year = re.search(r"\b(19|20)\d\d\b", heading)
    return len(heading) < 100 and not has_a_year and bool(_PLAIN.fullmatch(heading.lower()))

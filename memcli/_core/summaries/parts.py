"""A sentence as a tree of parts, and what is left of it when some are cut.

In "She lives in Exampleton and is allergic to peanuts and eggs", "She" leads two parts, and the
second, "is allergic to", leads two of its own.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from memcli._core.summaries import forms, grammar
from memcli._text.folding import Span


class Role(Enum):
    """How a part hangs on its parent."""

    MEMBER = auto()  # one of several alike: a clause, a predicate, or an item of a list
    TAIL = auto()  # it means nothing without its parent: "which is in Lisbon"
    LOOSE = auto()  # it can become a sentence of its own: "focusing on robots"
    ASIDE = auto()  # in brackets, within its parent's words
    OPENING = auto()  # before its clause's subject: "In April, "
    ENDING = auto()  # after a list, and shared by its items: "对花生和海鲜过敏"

    @property
    def is_inset(self) -> bool:
        return self in (Role.ASIDE, Role.OPENING)


@dataclass(eq=False)
class Part:
    """Its own words are from `start` to `end`. The `joint` comes before them."""

    role: Role
    joint: str
    start: int
    end: int
    is_lead: bool = False  # it says nothing without one of its members
    is_item: bool = False
    children: list["Part"] = field(default_factory=list)

    def members(self) -> list["Part"]:
        return [child for child in self.children if child.role is Role.MEMBER]

    def openings(self) -> list["Part"]:
        return [child for child in self.children if child.role is Role.OPENING]

    def endings(self) -> list["Part"]:
        return [child for child in self.children if child.role is Role.ENDING]

    def own_spans(self) -> Iterator[Span]:
        """Its words, without the asides among them. An aside has only its members."""
        if self.role is Role.ASIDE:
            return
        start = self.start
        for aside in (child for child in self.children if child.role.is_inset):
            yield start, aside.start
            start = aside.end
        yield start, self.end

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def with_dependents(self) -> Iterator["Part"]:
        """It, and all that goes if it is cut."""
        yield self
        for child in self.children:
            if child.role is not Role.LOOSE:
                yield from child.with_dependents()


class Sentence(NamedTuple):
    """`text` has the space after it. The `root` begins it, and has a list's bullet if any."""

    text: str
    root: Part
    ending: str  # the full stop, and the space

    def words_of(self, part: Part) -> str:
        return " ".join(self.text[start:end] for start, end in part.own_spans())

    def parts_at(self, spans: Iterable[Span], offset_of: Callable[[int], int]) -> set[Part]:
        """The parts that the spans touch. `offset_of` turns a place in the text into one of theirs.

        A lead stays if the same span also touches one of its members, since others may need it.
        """
        own = [
            (part, offset_of(start), offset_of(end))
            for part in self.root.walk()
            for start, end in part.own_spans()
        ]
        found: set[Part] = set()
        for first, last in spans:
            touched = {part for part, start, end in own if max(start, first) < min(end, last)}
            spared = {
                it for it in touched if it.is_lead and len(touched.intersection(it.walk())) > 1
            }
            found |= touched - spared
        return found

    def without(self, cut: Collection[Part]) -> str:
        """The rest, as one sentence or more. It gains no word, but a conjunction may move."""
        if not cut:
            return self.text
        writer = _Writer(self.text, cut)
        rest = [writer.written(self.root)]
        for orphan in writer.orphans:  # the list grows meanwhile
            if text := writer.written(orphan):
                rest.append(text if any(rest) else self._subject_for(orphan, cut) + text)
        if not any(rest):
            return self._heading_for_the_next(cut)
        if rest[0] and writer.has_lost_the_first(self.root):
            rest[0] = _without_a_look_back(rest[0])
        is_capitalised = not self.text.lstrip("-*• ")[:1].islower()
        if not re.search(grammar.LONE_NOT_ONLY, self.text):  # so its other half has gone
            rest = [re.sub(grammar.LONE_NOT_ONLY, "", it or "") for it in rest]
        kept = [_capitalised(it) if is_capitalised else it for it in rest if it]
        return ". ".join(kept) + self.ending

    def _subject_for(self, orphan: Part, cut: Collection[Part]) -> str:
        """The "She is " of "She is building a kiln, aiming to fire in May", if it has such."""
        clause = self.root.children[0]
        is_a_subject = clause.end > clause.start and not clause.openings()
        copula = re.match("(?:is|are) ", self.text[clause.end :]) if is_a_subject else None
        is_a_participle = forms.is_participle(self.text[orphan.start :].partition(" ")[0])
        if copula and is_a_participle and orphan in clause.walk() and clause not in cut:
            return self.text[: clause.end] + copula[0]
        return ""

    def _heading_for_the_next(self, cut: Collection[Part]) -> str:
        """A Chinese list goes on after a semicolon, and its later items need the heading."""
        for part in self.root.walk():
            if part in cut:
                break
            has_a_colon = any(child.joint == "：" for child in part.children[:1])
            if has_a_colon and self.ending.strip() == "；":
                return f"{self.text[: part.end]}："
        return ""


class _Writer:
    """Writes a tree out again, without the parts that are cut."""

    def __init__(self, text: str, cut: Collection[Part]) -> None:
        self._text, self._cut = text, cut
        self.orphans: list[Part] = []

    def written(self, part: Part) -> str | None:
        if self._is_gone(part):
            for dependent in part.with_dependents():
                self.orphans += (it for it in dependent.children if it.role is Role.LOOSE)
            return None
        members = part.members()
        kept = [member for member in members if not self._is_gone(member)]
        text = self._own_words(part)
        joints = self._member_joints(members, kept) | self._tail_joints(part)
        if len(kept) < len(members):
            text = re.sub(r"\b(both|either) $", "", text)
        for child in part.children:
            if not child.role.is_inset and (own := self.written(child)) is not None:
                joint = joints.get(child, child.joint)
                text += joint + own if text or part.is_lead else own
        return text

    def has_lost_the_first(self, root: Part) -> bool:
        """Whether the sentence's first statement is cut."""
        clause = root.children[0]
        return any(map(self._is_gone, (clause, *clause.members()[:1])))

    def _member_joints(self, members: list[Part], kept: list[Part]) -> dict[Part, str]:
        """`_joints`, but the one after the first member depends on what is left of that."""
        joints = _joints(members, kept)
        if len(kept) < 2:
            return joints
        first, second = kept[:2]
        if first is members[0] and self._is_a_subject(first, members[1]):
            details = sum(not self._is_gone(child) for child in first.children) - first.is_lead
            joints[second] = ", " if details > 0 else " "
        elif len(kept) == 2 and re.match(grammar.SUBORDINATE, self._text[first.start :]):
            joints[second] = second.joint  # "Because A, B, and C" has no list of three
        elif len(kept) == 2 and self._has_lost_its_commas(first):
            joints[second] = re.sub("^, (?=and )", " ", joints.get(second, second.joint))
        return joints

    def _tail_joints(self, part: Part) -> dict[Part, str]:
        """In ", reading A and testing B", the second tail takes the comma if the first is cut.

        After "is writing C", they are a list, which keeps its conjunction.
        """
        tails = [child for child in part.children if child.role in (Role.TAIL, Role.LOOSE)]
        joints: dict[Part, str] = {}
        is_a_list = any(map(forms.is_participle, self._text[part.start : part.end].split()[:2]))
        for first, second in pairwise(tails):
            if self._is_gone(first) and _is_conjunction(second.joint):
                joint = joints.get(first, first.joint)
                joints[second] = second.joint.removeprefix(",") if is_a_list else joint
        return joints

    def _has_lost_its_commas(self, part: Part) -> bool:
        """Whether all that was set off after it is cut: "has a son(, who rows,) and swims"."""
        tails = [child for child in part.children if child.role is Role.TAIL]
        return bool(tails) and all(it.joint == ", " and self._is_gone(it) for it in tails)

    def _is_a_subject(self, part: Part, following: Part) -> bool:
        """Whether it is like "Her son, who rows," before a verb."""
        head = part.members()[0] if part.is_lead and part.start == part.end else part
        words = self._text[head.start : head.end].lower().split()
        if not (words and part.children) or part.is_item or following.joint != ", ":
            return False
        return words[0] in grammar.OPENING_A_SUBJECT and not any(map(forms.is_known_verb, words))

    def _is_gone(self, part: Part) -> bool:
        return part in self._cut or (part.is_lead and all(map(self._is_gone, part.members())))

    def _own_words(self, part: Part) -> str:
        if part.role is Role.ASIDE:
            return ""
        text, start = "", part.start
        for inset in (child for child in part.children if child.role.is_inset):
            before, inner = self._text[start : inset.start], self.written(inset)
            if inset.role is Role.OPENING:
                text += before + (inner or "")
            elif inner is None:
                text += before.rstrip()
            else:
                text += before + self._text[inset.start] + inner + self._text[inset.end - 1]
            start = inset.end
        return text + self._text[start : part.end]


def _joints(members: list[Part], kept: list[Part]) -> dict[Part, str]:
    """What comes before each member that is kept, so that "A, B, and C" can become "A and B"."""
    if not kept or len(kept) == len(members):
        return {}
    joints = {member: member.joint for member in kept}
    last, closing = kept[-1], members[-1].joint
    if last is not members[-1] and _is_conjunction(closing) and last.joint.strip() in (",", "、"):
        joints[last] = closing
    if len(kept) == 2 and len(members) > 2 and _is_conjunction(joints[last]):
        joints[last] = re.sub("^, ", " ", joints[last])
    return joints | {kept[0]: members[0].joint}


def _without_a_look_back(text: str) -> str:
    """Once nothing comes before it, "She has since moved" becomes "She has moved"."""
    text = re.sub(f"^({grammar.CHINESE_SUBJECT})?(?:之后|随后|后来)", r"\1", text)
    found = re.match(rf"(?i)((?:\w+ ){{0,5}}?)({grammar.AFTER_THAT})(\w+)", text)
    if not found or not (forms.is_any_verb_form(found[3]) or found[2].endswith(", ")):
        return text
    needing_it = grammar.DETERMINERS | grammar.PREPOSITIONS | {"since", "until"}  # "since then"
    is_needed = not needing_it.isdisjoint(found[1].lower().split()[-1:])
    return text if is_needed else found[1] + text[found.end(2) :]


def _is_conjunction(joint: str) -> bool:
    word = joint.strip(", ").lower()
    return word in grammar.CONJUNCTIONS or word in ("和", "与", "及", "以及", "as well as")


def _capitalised(text: str) -> str:
    """A word with capitals or signs of its own, such as "iOS" or "main.py", stays as it is."""
    first = re.match(r"([-*•] +)?([^\W\d_][^\W\d_A-Z]*)(?![\w/]|[.]\w)", text)
    if not first:
        return text
    return text[: first.start(2)] + first[2][0].upper() + text[first.start(2) + 1 :]

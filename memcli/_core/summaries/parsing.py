"""Taking a sentence apart: each of its pieces is hung on the part that it belongs to."""

import re
from collections.abc import Iterator
from itertools import islice

from memcli._core.summaries import forms, grammar, phrases
from memcli._core.summaries.parts import Part, Role, Sentence
from memcli._core.summaries.phrases import Words, without_adverbs
from memcli._core.summaries.splitting import BRACKETED, MARKER, Piece, Splitter, hidden

# These bound the work on a sentence, and the depth of its tree. A longer one is a single part.
_LONGEST, _DEEPEST, _MOST_PIECES = 4000, 30, 100
_LONGEST_HEADING = 7  # words, or twice as many Chinese characters


def parse(text: str) -> Sentence:
    body = text.rstrip().rstrip(".!?。！？；;").rstrip()
    bullet = re.match(r"\s*(?:[-*•] +|\d\d?[.)] +)?", body)
    root = Part(Role.MEMBER, "", 0, bullet.end() if bullet else 0, is_lead=True)
    if len(body) > _LONGEST or root.end == len(body):
        root.children.append(Part(Role.MEMBER, "", root.end, len(body)))
    else:
        _Parser(body, root).read()
    return Sentence(text, root, text[len(body) :])


class _Parser:
    """Builds the tree from left to right."""

    def __init__(self, text: str, root: Part) -> None:
        self._text, self._root, self._split = text, root, Splitter(text)
        self._clauses = root  # where the next clause goes
        self._path: list[Part] = []  # the present clause, its predicate, down to the latest part

    def read(self) -> None:
        pieces = list(islice(self._split.pieces(self._root.end), _MOST_PIECES))
        pieces[-1] = pieces[-1]._replace(end=len(self._text))
        for piece, following in zip(pieces, [*pieces[1:], None], strict=True):
            self._place(piece, following)
        if self._split.is_chinese:
            for part in list(self._root.walk()):
                self._share_the_ending(part)
        for part in list(self._root.walk()):
            openings = len(part.openings())
            part.children[openings:openings] = self._asides_in(part)

    def _place(self, piece: Piece, following: Piece | None) -> None:
        if not self._path or len(self._path) > _DEEPEST:
            self._begin_clause(piece)
        elif piece.sign == ":":
            self._begin_list(piece)
        elif piece.sign == ";" or self._split.is_marked(piece):
            if following and following.sign == ":" and not self._split.is_marked(piece):
                self._clauses = self._root  # the next heading: "Diet: vegan; Hobbies: chess"
            self._begin_clause(piece)
        elif self._split.is_chinese:
            self._place_chinese(piece)
        elif piece.joint == " ":
            self._place_without_a_comma(piece)
        else:
            self._place_after_a_link(piece, following)

    def _place_chinese(self, piece: Piece) -> None:
        text, latest = self._text[piece.start : piece.end], self._path[-1]
        said = self._text[self._path[1].start : self._path[1].end]
        if piece.sign == "、" and text.startswith("不") and said.startswith("不"):
            self._add_predicate(piece)
        elif piece.sign != "," or piece.link == "以及":
            verbs = re.compile(grammar.CHINESE_VERB).finditer(
                self._split.bare, latest.start, latest.end - 1
            )
            start = max((verb.end() for verb in verbs), default=latest.start)
            # After a colon, each item may have a verb of its own: "学习日语、跑马拉松".
            is_whole = self._is_in_a_bare_list() and re.fullmatch(
                grammar.CHINESE_VERB, self._text[latest.start : start]
            )
            if self._text.startswith("了", start):  # it goes with the verb
                start += 1
            self._add_item(piece, latest.start if is_whole else start)
        elif re.match(f"{grammar.CHINESE_SUBJECT}|{grammar.CHINESE_OTHER_SUBJECT}", text):
            self._begin_clause(piece)
        elif re.match(grammar.CHINESE_TAIL, text) or said.endswith(tuple(grammar.BEINGS)):
            self._add_tail(piece, Role.TAIL, self._path[1])
        else:
            self._add_predicate(piece)

    def _share_the_ending(self, lead: Part) -> None:
        """In "在甲、乙等任务中", what follows the last item belongs to the whole list."""
        items = [member for member in lead.members() if member.is_item]
        ending = re.compile(grammar.CHINESE_ENDING)
        found = [ending.search(self._split.bare, item.start + 1, item.end) for item in items]
        if items and found[-1] and not any(found[:-1]) and not items[-1].children:
            last, start = items[-1], found[-1].start()
            shared = Part(Role.ENDING, "", start, last.end)
            lead.children.insert(lead.children.index(last) + 1, shared)
            last.end = start

    def _place_without_a_comma(self, piece: Piece) -> None:
        """Some tails can stay without their head: "She is (a nurse) based in Lisbon"."""
        first, latest = self._words_of(piece)[0].text, self._path[-1]
        own = self._words_of(latest)
        after_the_word = Piece(f" {first} ", piece.start + len(first) + 1, piece.end)
        circumstances = phrases.circumstances_in(own)
        if circumstances and first in ("at", "in", "for", "as", "with"):
            self._add_item(piece, own[circumstances].start, is_nested=True)
        elif not (own and self._is_in_a_description(piece)):
            self._add_tail(piece, Role.TAIL, latest)
        elif first == "who":
            self._add_predicate(after_the_word)
        elif first == "with":
            self._add_tail(after_the_word, Role.LOOSE, self._path[1])
        elif first == "at" or first in grammar.DESCRIBING:
            after_the_copula = own[1:] if phrases.has_a_copula(own) and own[1:] else own
            self._add_item(piece, after_the_copula[0].start)
        else:
            self._add_tail(piece, Role.TAIL, latest)

    def _place_after_a_link(self, piece: Piece, following: Piece | None) -> None:
        words, latest = self._words_of(piece), self._path[-1]
        has_a_subject = self._split.subject_length(words)
        if piece.link in grammar.BEFORE_A_CLAUSE and not has_a_subject:
            self._place_without_a_subject(piece, words)
        elif piece.joint == ", " and phrases.leads_a_fragment(words):
            fragment = Piece(f", {words[0].text} ", words[1].start, piece.end)
            self._add_tail(fragment, Role.LOOSE, self._path[1])
        elif self._is_tail(piece, words):
            # "relies on her sister, who lives nearby, for advice"
            is_set_off = latest.joint == ", " and self._is_a_relative_clause(latest)
            is_resumed = words[0].is_preposition and is_set_off
            self._add_tail(piece, Role.TAIL, self._path[-2] if is_resumed else latest)
        elif has_a_subject or (piece.link == "so" and not phrases.starts_with_a_verb(words)):
            self._begin_clause(piece)
        elif self._is_an_apposition(piece, words, following) or _is_passive(
            piece, words, following
        ):
            self._add_tail(piece, Role.TAIL, latest)
        elif self._is_predicate(piece, words) or self._is_between_denied_verbs(piece, following):
            self._place_verb(piece, words)
        elif self._is_a_participle_tail(piece, words, is_last=following is None):
            can_stand = without_adverbs(words)[0].text in grammar.STANDING_ALONE
            self._add_tail(piece, Role.LOOSE if can_stand else Role.TAIL, self._path[1])
        else:
            self._leave_tail(piece, words)
            latest = self._path[-1]
            is_nested = latest.joint == " " and words[0].text not in grammar.ARTICLES
            is_whole = piece.sign == "," and self._is_in_a_bare_list() and self._is_a_gerund(latest)
            start = latest.start if is_whole else self._first_item_start(latest, words)
            self._add_item(piece, start, is_nested)

    def _place_without_a_subject(self, piece: Piece, words: Words) -> None:
        """In "is packing while also working", both verbs share the "is"."""
        predicate = self._path[1]
        so_far = self._split.words(predicate.start, piece.start)
        start = phrases.progressive_in(so_far)
        if piece.link != "while" or start is None or not without_adverbs(words)[0].is_participle:
            self._add_tail(piece, Role.TAIL, predicate)
        elif predicate.is_lead and predicate.end <= start:
            del self._path[3:]
            self._add_item(piece, start)
        else:
            del self._path[2:]
            self._add_item(piece, start, is_nested=True)

    def _place_verb(self, piece: Piece, words: Words) -> None:
        """It may share more than the subject: "does not smoke or drink", "who sings and rows"."""
        latest, predicate = self._path[-1], self._path[1]
        so_far = self._split.words(predicate.start, piece.start - len(piece.joint))
        subject = self._words_of(self._path[0])
        start = phrases.after_shared_auxiliary(subject, so_far, piece.link, words)
        tails = (self._words_of(part) for part in self._path[2:] if part.role is Role.TAIL)
        if any(map(phrases.has_its_own_subject, tails)) and piece.sign != ",":
            self._add_tail(piece, Role.TAIL, latest)
        elif start is None:
            self._add_predicate(piece)
        elif predicate.is_lead and predicate.end == start:  # a third one
            del self._path[3:]
            self._add_item(piece, start)
        elif start < predicate.end or (start == predicate.end and not predicate.is_lead):
            del self._path[2:]
            self._add_item(piece, start, is_nested=True)
        else:
            self._add_tail(piece, Role.TAIL, latest)

    def _begin_clause(self, piece: Piece) -> None:
        """A clause's own words are its subject, and whatever comes before that."""
        verb = self._verb_start(piece)
        predicate = Part(Role.MEMBER, "", verb, piece.end)
        clause = Part(Role.MEMBER, piece.joint, piece.start, verb, is_lead=True)
        comma = self._split.bare.find(", ", piece.start, verb)
        if comma > 0 and not self._split.is_marked(piece):
            clause.children.append(Part(Role.OPENING, "", piece.start, comma + 2))
        clause.children.append(predicate)
        self._clauses.children.append(clause)
        self._path = [clause, predicate]

    def _begin_list(self, piece: Piece) -> None:
        """After a colon. What stands before it is a heading, unless it is a statement itself."""
        heading = self._path[-1]
        if self._clauses is not self._root:
            self._add_tail(piece, Role.TAIL, heading)
            return
        words = self._words_of(heading)
        length = (heading.end - heading.start) // 2 if self._split.is_chinese else len(words)
        is_open = any(word.is_verb or word.is_preposition for word in words[-1:])
        heading.is_lead = length <= _LONGEST_HEADING or is_open or self._split.is_marked(piece)
        self._clauses = heading
        self._begin_clause(piece)

    def _add_predicate(self, piece: Piece) -> None:
        predicate = Part(Role.MEMBER, *piece)
        self._path[0].children.append(predicate)
        self._path[1:] = [predicate]

    def _add_tail(self, piece: Piece, role: Role, parent: Part) -> None:
        tail = Part(role, *piece)
        parent.children.append(tail)
        self._path[self._path.index(parent) + 1 :] = [tail]

    def _add_item(self, piece: Piece, first_start: int, is_nested: bool = False) -> None:
        """The latest part becomes a lead and the first item, unless it is an item of this list."""
        latest = self._path[-1]
        if latest.is_item and not is_nested:
            self._path.pop()
        else:
            first = Part(Role.MEMBER, "", first_start, latest.end, latest.is_lead, is_item=True)
            first.children, latest.children = latest.children, [first]
            latest.end, latest.is_lead = first_start, True
        item = Part(Role.MEMBER, *piece, is_item=True)
        self._path[-1].children.append(item)
        self._path.append(item)

    def _leave_tail(self, piece: Piece, words: Words) -> None:
        """In "A, which is B, and C", C goes with A. So it does in "Z, A with B, and C"."""
        is_a_participle = without_adverbs(words)[0].is_participle
        while self._path[-1].role is Role.TAIL:
            tail, parent = self._path[-1], self._path[-2]
            if phrases.may_go_on_with_a_list(self._words_of(tail)):
                return
            is_after_one = any(word.is_participle for word in self._words_of(parent))
            is_parallel = is_a_participle and is_after_one and tail.joint == " "
            if self._is_a_relative_clause(tail) and not piece.link:
                return  # it may be its own list that goes on: "which eases knees, hips and back"
            is_parallel |= tail.joint == " " and phrases.is_more_like(
                words, self._words_of(parent), than=self._words_of(tail)
            )
            is_set_off = bool(piece.link) and "," in tail.joint
            if not (is_parallel or (piece.sign == "," and (parent.is_item or is_set_off))):
                return
            self._path.pop()

    def _first_item_start(self, part: Part, second: Words) -> int:
        if not (words := self._words_of(part)):
            return part.start
        has_a_subject = self._path[0].end > self._path[0].start
        is_a_predicate = part is self._path[1] and (has_a_subject or self._split.is_foreign)
        return words[phrases.first_item_of(words, second, is_a_predicate)].start

    def _is_in_a_bare_list(self) -> bool:
        """After a colon, and with no verb: "Plans: selling the car, a new roof"."""
        clause, predicate = self._path[:2]
        has_a_subject = clause.end > clause.start
        has_a_verb = has_a_subject or phrases.starts_with_a_verb(self._words_of(predicate))
        is_at_the_top = all(part.is_item for part in self._path[2:])
        return self._clauses is not self._root and is_at_the_top and not has_a_verb

    def _is_a_relative_clause(self, part: Part) -> bool:
        first_words = self._words_of(part)[:1]
        return part.role is Role.TAIL and any(it.text in grammar.RELATIVES for it in first_words)

    def _is_a_gerund(self, part: Part) -> bool:
        return any(word.is_participle for word in self._words_of(part)[:1])

    def _is_in_a_description(self, piece: Piece) -> bool:
        latest = self._path[-1]
        is_a_further_one = len(self._path) == 3 and latest.joint == " " and latest.is_item
        so_far = self._split.words(self._path[0].start, piece.start)
        return (len(self._path) == 2 or is_a_further_one) and self._split.describes_the_subject(
            so_far
        )

    def _is_tail(self, piece: Piece, words: Words) -> bool:
        if piece.joint.strip() in grammar.DASHES:
            return True
        if piece.joint == ", " and phrases.is_a_description(words):
            return True
        first = without_adverbs(words)[0]
        if first is not words[0] and phrases.may_be_a_predicate(words):
            return False
        if piece.link:  # "peanuts but not walnuts"
            return words[0].text == "not"
        prepositions = {grammar.plain_preposition(it.text) for it in self._words_of(self._path[-1])}
        is_parallel = grammar.plain_preposition(first.text) in prepositions
        return words[0].text in grammar.BEFORE_A_TAIL or (
            words[0].is_preposition and not is_parallel
        )

    def _is_an_apposition(self, piece: Piece, words: Words, following: Piece | None) -> bool:
        """As in "works at Stripe, a payments company" and "lives in Seattle, Washington"."""
        latest = self._path[-1]
        before = self._words_of(latest)
        if piece.joint != ", " or not before or latest.joint == ", ":
            return False
        if before[-1].text in grammar.BEINGS:
            return words[0].is_capitalised
        if not before[-1].is_capitalised or len(before) < 2:
            return False
        goes_on = following is not None and (following.sign != "," or not following.link)
        is_in_a_list = (
            following is not None and goes_on and self._words_of(following)[0].is_capitalised
        )
        is_a_place = words[0].is_capitalised and "in" in (word.text for word in before[-4:])
        return not is_in_a_list and (is_a_place or words[0].text in ("a", "an", "the"))

    def _is_predicate(self, piece: Piece, words: Words) -> bool:
        """Whether it says something else of the same subject, and is no item of a list."""
        clause, predicate = self._path[:2]
        before = without_adverbs(self._split.words(predicate.start, piece.start - len(piece.joint)))
        if piece.link in grammar.CONTRASTS and not phrases.has_a_copula(before):
            return True
        if self._follows_a_whole_list(piece, words):
            return True
        setting = phrases.Setting(
            before,
            has_a_subject=clause.end > clause.start,
            is_in_a_list=self._path[-1].is_item,
            is_foreign=self._split.is_foreign,
            is_plural=self._has_a_plural_subject(),
        )
        return phrases.is_a_predicate(words, piece.joint, setting)

    def _follows_a_whole_list(self, piece: Piece, words: Words) -> bool:
        """As the verb with no ending does in "They use A and B, and deploy on C"."""
        is_closed = self._path[-1].is_item and self._path[-1].joint == " and "
        goes_on = any(word.is_preposition or word.begins_an_object for word in words[1:2])
        is_set_off = piece.joint == ", and " and not words[0].begins_an_object
        return self._has_a_plural_subject() and is_closed and is_set_off and goes_on

    def _has_a_plural_subject(self) -> bool:
        return any(word.text == "they" for word in self._words_of(self._path[0]))

    def _is_between_denied_verbs(self, piece: Piece, following: Piece | None) -> bool:
        """As "smoke" is in "does not drink wine, smoke, or eat meat"."""
        if following is None or following.link != "or" or piece.link or self._path[-1].is_item:
            return False
        is_denied = any(word.text in grammar.DENIALS for word in self._words_of(self._path[1]))
        return is_denied and phrases.starts_with_a_verb(self._words_of(following))

    def _is_a_participle_tail(self, piece: Piece, words: Words, is_last: bool) -> bool:
        first, *rest = without_adverbs(words)
        if rest and first.text in ("first", "further"):
            first, *rest = rest
        latest = self._path[-1]
        if not (rest and first.is_participle) or first.is_capitalised:
            return False
        if self._is_in_a_bare_list() and not is_last:
            return False
        if piece.link:  # "and" continues a list, or else a tail of this kind
            tails = (
                self._words_of(it) for it in self._path[2:3] if not it.is_item and "," in it.joint
            )
            return any(word.is_participle for it in tails for word in without_adverbs(it)[:1])
        return is_last or not (latest.is_item and latest.joint.strip() == ",")

    def _verb_start(self, piece: Piece) -> int:
        bare = self._split.bare
        marker = MARKER.match(bare, piece.start, piece.end - 1)
        start = marker.end() if marker else piece.start
        if self._split.is_chinese:
            subject = f"(?:{grammar.CHINESE_WHEN})?(?:{grammar.CHINESE_SUBJECT})"
            opening = f"(?:(?:{grammar.CHINESE_INTRODUCTION})，)?(?:{subject})?"
            found = re.compile(opening).match(bare, start, piece.end - 1)
            return found.end() if found else start
        comma = bare.find(", ", start, piece.end)
        if comma >= 0 and phrases.is_an_introduction(self._split.words(start, comma)):
            start = comma + 2
        words = self._split.words(start, piece.end)
        length = self._split.subject_length(words)
        return words[length].start if length else start

    def _asides_in(self, part: Part) -> Iterator[Part]:
        for found in BRACKETED.finditer(self._text, *list(part.own_spans())[-1]):
            start, end = found.span()
            is_spaced = self._text[start - 1] == " " or self._split.is_chinese  # unlike "print(x)"
            if start > part.start and is_spaced and not MARKER.match(self._text, start):
                aside = Part(Role.ASIDE, "", start, end, is_lead=True)
                inner = BRACKETED.sub(hidden, found[0][1:-1])
                for item in re.finditer(r"(, |[，、] ?|)((?:(?!, |[，、]).)+)", inner, re.DOTALL):
                    first, last = (start + 1 + place for place in item.span(2))
                    aside.children.append(Part(Role.MEMBER, item[1], first, last, is_item=True))
                if aside.children:
                    yield aside

    def _words_of(self, part: Piece | Part) -> Words:
        return self._split.words(part.start, part.end)


def _is_passive(piece: Piece, words: Words, following: Piece | None) -> bool:
    """Whether it ends a sentence like "He bought a van, financed by a loan"."""
    is_the_last = piece.joint == ", " and (following is None or following.joint == " ")
    is_a_participle = forms.is_past(words[0].text) and words[0].text not in grammar.DESCRIBING
    return is_the_last and is_a_participle and any(it.is_preposition for it in words[1:2])

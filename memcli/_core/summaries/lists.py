"""Whether what the parser took for a list can be trusted to be one.

If the first item is cut, the lead meets the second. That gives nonsense if the second is really
a verb: "They play bass in (a band and) like jazz".
"""

import re

from memcli._core.summaries import forms, grammar
from memcli._core.summaries.reading import Branch

_LONGEST_PLAIN_ITEM = 3  # words


def is_in_a_doubtful_list(branch: Branch, lead: Branch) -> bool:
    if not branch.part.is_item or branch.explained is not None or not lead.own.tokens:
        return False
    items = [item for item in lead.members() if item.part.joint != " "]
    leading = [word.lower() for it in branch.leads for word in it.own.tokens]
    if re.match(grammar.FOREIGN_PERFECT, f"{leading[-1]} {branch.own.text}"):
        return True
    if branch is not items[0]:
        return branch is items[-1] and _ends_in_a_shared_word(branch, leading)
    later = [item.own.tokens for item in items[1:]]
    if _hides_its_verbs(branch, leading):
        return not all(_is_alike(branch.own.tokens, words) for words in later[:1])
    has_a_subject = not grammar.PERSONAL_PRONOUNS.union(grammar.USERS).isdisjoint(leading)
    return has_a_subject and any(map(_may_be_a_verb, later))


def is_last_of_bare_items(branch: Branch) -> bool:
    """Whether it ends a list whose other items have no preposition."""
    if not (branch.parent and branch.part.is_item and branch.part.joint.strip()):
        return False
    *others, last = branch.parent.members()
    return last is branch and all(grammar.PREPOSITIONS.isdisjoint(it.own.tokens) for it in others)


def _hides_its_verbs(branch: Branch, leading: list[str]) -> bool:
    """After "they", a verb has no ending. In most languages, memcli knows no verbs at all."""
    words = [token.lower() for token in branch.whole_sentence.tokens]
    return "they" in leading or grammar.is_foreign(words)


def _is_alike(first: list[str], second: list[str]) -> bool:
    """Whether both begin in the same way, or are both a few plain words."""
    if not (first and second) or not second[0].islower():
        return True
    kind = _kind_of(first[0])
    if kind and kind == _kind_of(second[0]):
        return True
    return _is_plain(first) and _is_plain(second)


def _kind_of(word: str) -> str | None:
    if word in grammar.DETERMINERS:
        return "determiner"
    if word in grammar.PREPOSITIONS:
        return grammar.plain_preposition(word)
    return "participle" if forms.is_participle(word) else None


def _is_plain(words: list[str]) -> bool:
    small_words = grammar.DETERMINERS | grammar.PREPOSITIONS | grammar.AUXILIARIES
    return len(words) <= _LONGEST_PLAIN_ITEM and small_words.isdisjoint(words)


def _may_be_a_verb(words: list[str]) -> bool:
    """As in "coaches tennis, fishes for eel"."""
    if words[1:2] != ["for"] or not words[0].islower():
        return False
    return forms.may_be_a_verb(words[0])


def _ends_in_a_shared_word(branch: Branch, leading: list[str]) -> bool:
    """As in "finds lists and timers helpful"."""
    has_such_a_verb = not grammar.BEFORE_A_JUDGEMENT.isdisjoint(leading)
    return has_such_a_verb and any(map(forms.is_adjective, branch.own.tokens[1:][-1:]))

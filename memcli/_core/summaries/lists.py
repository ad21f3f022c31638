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
        shares_a_word = _ends_in_a_shared_word(branch, leading) or _ends_in_a_shared_noun(items)
        return branch is items[-1] and (shares_a_word or _may_be_one_phrase(items))
    later = [item.own.tokens for item in items[1:]]
    unlike = (_is_unlike(branch, it, leading) for it in items[1:2] if it.terms.tokens)
    if _may_be_no_list(items, leading) or any(unlike):
        return True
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


def _may_be_no_list(items: list[Branch], leading: list[str]) -> bool:
    """A list of two has a conjunction and no comma, unlike "a rabbit, Clover"."""
    if len(items) != 2 or items[0].children or items[1].part.joint not in (", ", ", and "):
        return False
    is_one_state = leading[-1] in grammar.COPULAS and len(items[1].terms.tokens) == 1
    return not is_one_state  # "is 47, married and has a son"


def _may_be_one_phrase(items: list[Branch]) -> bool:
    """As "smaller, stacked changes" is."""
    if len(items) != 2 or items[1].part.joint != ", ":
        return False
    return any(forms.is_adjective(it) or it.endswith("er") for it in items[0].own.tokens[-1:])


def _is_unlike(first: Branch, second: Branch, leading: list[str]) -> bool:
    """Whether only one is like "learning the basics", so that they cannot share their lead."""
    ours, theirs = first.terms.tokens, second.terms.tokens
    if not grammar.COPULAS.isdisjoint(leading[-2:]):  # "is pregnant and planning her leave"
        may_follow = forms.is_adjective(theirs[0]) or theirs[0] in grammar.DETERMINERS
        return _is_a_deed(ours) and not (may_follow or any(map(forms.may_be_a_detail, theirs[:1])))
    has_a_participle = all(any(map(forms.is_participle, words[:2])) for words in (ours, theirs))
    return _is_a_deed(ours) != _is_a_deed(theirs) and not has_a_participle


def _is_a_deed(words: list[str]) -> bool:
    words = [word for word in words if not forms.is_adverb(word)]
    return len(words) > 1 and words[0].islower() and forms.is_participle(words[0])


def _ends_in_a_shared_noun(items: list[Branch]) -> bool:
    """As in "Canadian and French citizenship"."""
    if len(items) < 2:
        return False
    before, last = (item.own.tokens for item in items[-2:])
    is_a_name = len(before) == 1 and before[0].istitle()
    return is_a_name and len(last) == 2 and last[0].istitle() and last[1].islower()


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

"""Whether the rest of a sentence needs a part, and would be wrong or garbled without it."""

import re

from memcli._core.summaries import forms, grammar
from memcli._core.summaries.lists import is_in_a_doubtful_list
from memcli._core.summaries.parts import Role
from memcli._core.summaries.reading import Branch
from memcli._text.folding import UNSPACED

_LONGEST_SUBJECT = 6  # words
_INTERRUPTED = r" (?:and|but), (?:[^,]+, |(?:although|though|while) \w+ )$"


def is_needed(branch: Branch) -> bool:
    return any(map(_is_needed, branch.equivalents()))


def _is_needed(branch: Branch) -> bool:
    lead = branch.parent
    if _would_strand_a_tail(branch) or _would_strand_an_opening(branch):
        return True
    if is_in_a_joint_statement(branch) or _completes_a_pair(branch):
        return True
    if lead is None or branch.part.role is not Role.MEMBER:
        return branch.part.role is Role.ENDING
    return (
        _is_counted(branch)
        or _is_one_of_a_pair(branch, lead)
        or _has_the_auxiliary(branch)
        or is_in_a_doubtful_list(branch, lead)
        or _is_referred_to(branch)
        or _is_continued(branch)
        or _is_an_alternative(branch, lead)
        or _has_the_subject(branch, lead)
        or _may_share_its_words(branch, lead)
        or re.match(grammar.CHINESE_PAIRED, branch.own.text) is not None
    )


def ends_a_shared_statement(branch: Branch) -> bool:
    """Whether its end may go with the items before it: "German and French at B1 level"."""
    if branch.parent is None:
        return False
    if branch.part.role is Role.TAIL:
        return branch.part.joint == " " and _is_last_after_a_bare_item(branch.parent)
    has_a_verb = re.search(f".(?:{grammar.CHINESE_VERB})", branch.own.text) is not None
    return has_a_verb and _is_in_a_leadless_list(branch) and _is_last_after_a_bare_item(branch)


def is_in_a_joint_statement(branch: Branch) -> bool:
    """Whether two subjects share one verb there: "her son and her niece are both 7"."""
    for it in (branch, *branch.ancestors()):
        siblings = it.parent.members() if it.parent else []
        if it in siblings[:2] and len(siblings) > 1 and _are_two_subjects(*siblings[:2]):
            return True
        if it.part.role is not Role.MEMBER:
            break
    return False


def _are_two_subjects(first: Branch, second: Branch) -> bool:
    if second.part.joint not in (" and ", "和", "与") or any(it.own.tokens for it in first.leads):
        return False
    if not second.text.isascii():
        return re.match(f".{{2,8}}(?:{grammar.CHINESE_VERB}|都)", second.text) is not None
    words = [[token.lower() for token in it.terms.tokens] for it in (first, second)]
    has_a_verb = first.has_a_verb or any(map(forms.is_known_verb, words[0]))
    if has_a_verb or len(words[0]) > _LONGEST_SUBJECT:
        return False
    verbs = [word for word in words[1][:_LONGEST_SUBJECT] if forms.is_known_verb(word)]
    return bool(verbs) and verbs[0] != words[1][0] and forms.is_plural_verb(verbs[0])


def _is_counted(branch: Branch) -> bool:
    """Whether it is one of the three in "knows three languages:", and in no brackets."""
    lead = branch.parent
    if lead is None or branch.part.role is not Role.MEMBER:
        return False
    has_a_colon = lead.children[0].part.joint.strip() in (":", "：")
    counts = has_a_colon and re.search(grammar.COUNT, lead.own.text) is not None
    says_both = re.search(grammar.CHINESE_BOTH, lead.members()[-1].own.text) is not None
    first = lead.members()[0]  # as in "two pets, a dog and a cat"
    follows_a_count = branch.part.is_item and re.fullmatch(grammar.BARE_COUNT, first.text)
    if follows_a_count and len(lead.members()) > 2 and _have_articles(lead.members()[1:]):
        return True
    return counts or (says_both and branch.part.is_item) or _is_counted(lead)


def _have_articles(items: list[Branch]) -> bool:
    return all(item.own.first_token in grammar.ARTICLES for item in items)


def _is_one_of_a_pair(branch: Branch, lead: Branch) -> bool:
    """Whether later words speak of the pair: "likes A and B, and combines the two"."""
    if not branch.part.is_item or len(lead.members()) != 2:
        return False
    return re.search(grammar.THE_PAIR, branch.text_after) is not None


def _has_the_auxiliary(branch: Branch) -> bool:
    """Whether later verbs need its first word: "a confirmé ceci, fourni cela"."""
    later = branch.later_members()
    if re.match(grammar.CHINESE_WISH, branch.text):
        return not all(re.match(grammar.CHINESE_OWN_VERB, it.text) for it in later[:1])
    is_plural = any(lead.own.tokens[-1:] in (["they"], ["They"]) for lead in branch.leads)
    if is_plural and re.match(grammar.BEFORE_AN_INFINITIVE, branch.text):
        bare = (it.own.first_token for it in later[:1] if not it.part.is_item)
        return any(not (forms.is_past(it) or it in grammar.AUXILIARIES) for it in bare)
    if not re.match(grammar.FOREIGN_PERFECT, branch.own.text):
        return False
    return any(re.match(grammar.FOREIGN_PARTICIPLE, it.own.text) for it in later[:1])


def _is_referred_to(branch: Branch) -> bool:
    """Whether the rest of the sentence points back to it: "has an exam, and studies for it"."""
    later = set(re.findall(r"\w+", branch.text_after))
    if "they" in later and not grammar.BEINGS.isdisjoint(branch.terms.tokens):
        return True
    if re.search(r"\bboth [a-z]+s\b(?! and)|\bthe rest\b(?! of)", branch.text_after):
        return True
    return branch.may_be_it and "it" in later


def _completes_a_pair(branch: Branch) -> bool:
    """Whether it is one half of "although A, B", of which the other cannot stand alone."""
    sentence = branch.whole_sentence.text
    if re.search(_INTERRUPTED, sentence[: branch.part.start]):
        return True  # "waits and, meanwhile, studies"
    return (
        branch.part.role is not Role.ASIDE and re.match(grammar.BEFORE_A_HALF, sentence) is not None
    )


def _is_continued(branch: Branch) -> bool:
    """Whether the next part is only more of this one: "likes answers short and with links"."""
    prepositions = grammar.PREPOSITIONS - {"like"}
    if branch.part.is_item and not prepositions.isdisjoint(branch.own.tokens):
        return False
    later = branch.later_members()
    following = (it for it in later[:1] if it.part.joint != " " and not it.part.is_lead)
    return any(word in prepositions for it in following for word in it.own.tokens[:1])


def _would_strand_an_opening(branch: Branch) -> bool:
    """Whether it is all that follows a long opening: "After a year with Tom in Leeds, she left"."""
    follows_a_comma = branch.part.is_lead and branch.part.joint == ", "
    before = branch.preceding if follows_a_comma else None
    if before is None:
        return False
    first = before.terms.first_token.lower()
    return first in (grammar.SUBORDINATORS if before.own.tokens else grammar.INTRODUCTIONS)


def _would_strand_a_tail(branch: Branch) -> bool:
    """Alone, the tail of "asked twice, seeking help" would say that the user still seeks it."""
    heads = (it.parent for it in branch.orphans() if it.has_a_verb and it.parent)
    return any(forms.is_past(word.lower()) for head in heads for word in head.own.tokens[:1])


def _is_an_alternative(branch: Branch, lead: Branch) -> bool:
    """Whether it is one side of an "or", so that the other would be certain without it."""
    words = (word.lower() for it in branch.leads for word in it.own.tokens)
    return lead.members()[-1].part.joint.strip(", ") == "or" and grammar.DENIALS.isdisjoint(words)


def _has_the_subject(branch: Branch, clause: Branch) -> bool:
    """Whether later verbs need its first words: "The tool runs fast and is free"."""
    if clause.parent is None:
        return False
    if clause.own.tokens:  # in German, the verb may come first: "Nun sucht er Hilfe und wartet"
        is_inverted = len(clause.own.tokens) > 2 and clause.own.tokens[-1] in ("er", "sie")
        is_inverted |= not {"er", "sie"}.isdisjoint(branch.own.tokens[:2])
        return is_inverted and clause.members()[0] is branch and len(clause.members()) > 1
    later = branch.later_members()
    first = branch.terms.first_token.lower()
    nouns = grammar.DETERMINERS | grammar.PERSONAL_PRONOUNS | grammar.USERS | {"l"}
    begins_with_a_noun = first in nouns or branch.text.startswith(tuple(grammar.CHINESE_BEINGS))
    begins_with_a_noun |= re.match(grammar.CHINESE_NAME, branch.text) is not None
    return begins_with_a_noun and any(not it.part.is_item for it in later)


def _may_share_its_words(branch: Branch, lead: Branch) -> bool:
    """Whether the other items may need them: "窑的温度与湿度", "稳定、均匀的釉面"."""
    if not branch.part.is_item:
        return False
    items = lead.members()
    ends_in_a_verb = re.match(grammar.CHINESE_BEFORE_A_VERB, lead.text) is not None
    if _is_in_a_leadless_list(branch) and (branch is items[0] or ends_in_a_verb):
        return True
    if ends_a_shared_statement(branch):
        return True
    if [it for it in items if "的" in it.own.text] != [branch]:
        return False
    return branch is items[-1] or items[items.index(branch) + 1].part.joint != "、"


def _is_last_after_a_bare_item(branch: Branch) -> bool:
    if branch.parent is None or not branch.part.is_item:
        return False
    *others, last = branch.parent.members()
    return last is branch and bool(others) and not others[-1].children


def _is_in_a_leadless_list(branch: Branch) -> bool:
    """In Chinese, a verb that memcli does not know stays within one of the items."""
    lead = branch.parent
    if lead is None or lead.own.tokens or lead.part.role is Role.ASIDE:
        return False
    is_after_a_colon = any(it.part.joint.strip() == "：" for it in branch.leads)
    return not is_after_a_colon and re.search(f"[{UNSPACED}]", branch.own.text) is not None

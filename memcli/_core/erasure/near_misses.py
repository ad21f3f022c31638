"""Warnings of what a `forget` has left, and may have been meant to take."""

import re
from collections.abc import Iterator

from memcli._core.changes.change import State
from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, facts_of, secrets_in_memory, unknown_parts
from memcli._core.erasure.finding import Found
from memcli._core.errors import Notice
from memcli._core.facts import FACT_KEYS, id_of
from memcli._core.history.texts import prose_of
from memcli._core.messages import listed, quoted
from memcli._core.side_texts import texts_in
from memcli._core.summaries.sections import summaries_of
from memcli._text.folding import Needle, stem

# The stop may only have been pasted with a sentence, or be meant to spare a longer one.
LEFT_BY_THE_STOP = Notice(
    "other_forms",
    "your text ends with a full stop, so it matches only where a sentence ends. "
    "To erase and hold its words wherever they stand, forget it without the stop.",
)


def in_other_accents(document: Document, found: Found) -> list[Notice]:
    """Name what differs only in accents: Müller may be the Muller who is meant, or not."""
    if (needle := found.needle) is None:
        return []
    places = _places_with(needle.in_any_accents(), needle, document, found)
    message = (
        f"not erased, since the accents differ: {listed(places, 10)}. "
        "If that is meant too, forget it as it is spelled there."
    )
    return [Notice("other_accents", message)] if places else []


def _places_with(loose: Needle, needle: Needle, document: Document, found: Found) -> list[str]:
    """Each one that only the `loose` form of the `needle` is in, with a quote."""
    summaries = [(f"the summary {name}", text) for name, text in summaries_of(document).items()]
    places = []
    for name, text in (*_holders(document, found), *summaries):
        if loose.is_in(text) and not needle.is_in(text):
            part = next(filter(loose.is_in, text.split("\0")), text)
            word = next(filter(loose.is_in, part.split()), "")
            places.append(f'{name} "{quoted(part, 40, around=word)}"')
    return places


def in_other_forms(document: Document, found: Found) -> list[Notice]:
    """Name the other forms of a whole word, such as its singular: the topic goes on in them."""
    needle = found.needle
    if not (needle and needle.whole_words and re.fullmatch("[a-z]{3,}", word := needle.folded)):
        return []
    texts = [text for _, text in _holders(document, found)] + list(summaries_of(document).values())
    alike = set(re.findall(rf"\b{word[:3]}[a-z]*", "\n".join(texts).lower())) - {
        word,
        *needle.plurals,
    }
    forms = sorted(other for other in alike if stem(other) == stem(word))
    forms = [quoted(form, known=secrets_in_memory(document)) for form in forms]
    message = (
        f"not erased, since it is another form of the word: {listed(forms, 10)}. "
        "If that is meant too, forget it as well."
    )
    return [Notice("other_forms", message)] if forms else []


def _holders(document: Document, found: Found) -> Iterator[tuple[str, str]]:
    """The name of each fact and unknown key that stays, with all its texts joined into one."""
    for fact in facts_of(document):
        yield id_of(fact) or "a fact with no id", prose_of(fact)
    for fact in map(found.trimmed, found.deleted):
        known = {key: it for key, it in fact.items() if key in FACT_KEYS}  # the others are erased
        yield f"{id_of(fact) or 'a fact'} (deleted)", prose_of(known)
    for name, value in unknown_parts(document).items():
        yield f"`{name}`", "\0".join(texts_in(value))


def not_looked_for(state: State, ids: list[str], in_summaries: bool) -> list[Notice]:
    """An earlier `forget` of the same fact has done that, unless it left the summaries alone."""
    erased = state.tombstones.erasing
    done = erased.where(lambda it: not (in_summaries and it.spares_summaries)).by_id
    ids = [fact_id for fact_id in ids if fact_id not in done]
    message = Message(
        "history no longer has the text of {}, so it could not be looked for in the "
        "summaries. Name it with {}.",
        listed(ids),
        Command("forget", options=["--word", "TEXT"]),
    )
    return [Notice("text_unknown", message)] if ids else []

"""A `forget` whose text ends with a full stop. That may only have been pasted with a sentence.

It may also be meant to spare a longer sentence. If there is one, memcli cannot tell, and says so.
"""

from memcli._core.changes.change import State
from memcli._core.errors import Notice
from memcli._core.history.texts import Test, sentences_in
from memcli._core.selectors import Selector
from memcli._text.folding import Needle

LEFT_BY_THE_STOP = Notice(
    "other_forms",
    "your text ends with a full stop, so it does not match its words inside a longer sentence. "
    "To erase and hold those too, forget it without the stop.",
)


def without_a_needless_stop(state: State, selector: Selector) -> Selector:
    """If it takes the same texts without it, drop the stop. Its hold then covers later ones."""
    needle = selector.needle
    if not (needle and needle.has_a_stop):
        return selector
    words = needle.without_its_stop(whole_words=True)
    texts = (it.text for it in sentences_in([state.document], state.timeline.records))
    if all(words.is_in(text) == needle.is_in_a_fact(text) for text in texts):
        return selector._replace(needle=words)
    return selector


def words_in(needle: Needle) -> Test:
    """For the search after a forget, which has to find the words with or without the stop."""
    if not needle.has_a_stop:
        return needle.is_in
    words = needle.without_its_stop(whole_words=True)
    return lambda text: needle.is_in(text) or words.is_in(text)

"""Whether a summary, which the model reads too, still says what a removed fact said."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcli._core.document import Document
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, id_of, text_of
from memcli._core.messages import quoted, secrets_of
from memcli._core.summaries import summaries_of
from memcli._text.folding import fold, mentions, phrase_of, sentences_of


class Removed(NamedTuple):
    """A text that has left the memory."""

    fact: RawFact
    correction: str = ""  # what the fact says now, if it stays


class Echo(NamedTuple):
    """A summary that has a removed text."""

    section: str
    removed: Removed
    rewording: str = ""  # the sentence, if it only seems to say the same


def echoes_in(
    document: Document, texts: Sequence[Removed], with_rewordings: bool = False
) -> Iterator[Echo]:
    for section, summary in summaries_of(document).items() if texts else ():
        folded = fold(summary)
        others = []
        for removed in texts if summary else ():
            old, new = phrase_of(text_of(removed.fact)), phrase_of(removed.correction)
            if not old or mentions(new, old):  # a correction that only adds leaves the old true
                continue
            if old in folded and mentions(folded, old):
                yield Echo(section, removed)
            elif with_rewordings:
                others.append(removed)
        yield from _rewordings(section, summary, others) if others else ()


def echo_notices(document: Document, texts: Sequence[Removed]) -> list[Notice]:
    echoes = echoes_in(document, texts, with_rewordings=True)
    return [Notice("in_summary", _warning(echo)) for echo in echoes]


def _rewordings(section: str, summary: str, texts: Sequence[Removed]) -> Iterator[Echo]:
    from memcli._text.likeness import Wording, share_said_by

    sentences = list(map(Wording, sentences_of(summary)))
    for removed in texts:
        old, new = Wording(text_of(removed.fact)), Wording(removed.correction)
        for sentence in sentences:
            if share_said_by(old, sentence) > share_said_by(new, sentence):
                yield Echo(section, removed, sentence.text.strip())
                break


def _warning(echo: Echo) -> str:
    section, (fact, correction), rewording = echo
    what = f"the old wording of {id_of(fact)}" if correction else id_of(fact)
    rewrite = f"rewrite it with `memcli summary {section}`"
    if rewording:
        sentence = quoted(rewording, 120, secrets_of(fact))
        return f'the summary {section} seems to repeat {what}: "{sentence}" If so, {rewrite}.'
    if correction:  # to forget the fact would take its correction too
        return f"the summary {section} still repeats {what}. To remove that, {rewrite}."
    advice = f"Remove that with `memcli forget {what}`, or {rewrite}."
    return f"the summary {section} still repeats {what}. {advice}"

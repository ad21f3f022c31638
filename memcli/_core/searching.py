"""What `search` finds: facts, and sentences of the summaries."""

from typing import NamedTuple

from memcli._core.diagnostics import Command, Message
from memcli._core.document import Document, entries_of, secrets_in_memory
from memcli._core.errors import Notice
from memcli._core.facts import RawFact, text_of
from memcli._core.messages import count_of, quoted
from memcli._core.side_texts import side_texts_of
from memcli._core.summaries.sections import summaries_of
from memcli._text.folding import sentences_of
from memcli._text.search import Query

SUMMARY_MATCHES = "summary_matches"
_MOST_SENTENCES, _LONGEST = 20, 1000


class Sentence(NamedTuple):
    """A sentence of a summary."""

    section: str
    text: str


class Found(NamedTuple):
    """Each list has the best first."""

    facts: list[RawFact]
    sentences: list[Sentence]


def search(document: Document, facts: list[RawFact], words: str) -> Found:
    """Search the `facts`, which are some or all of the document's, and its summaries."""
    sides = {n: text for n, fact in enumerate(facts) if (text := "\n".join(side_texts_of(fact)))}
    sentences = [
        Sentence(section, sentence.strip())
        for section, summary in summaries_of(document).items()
        for sentence in sentences_of(summary)
        if sentence.strip()
    ]
    said = [sentence.text for sentence in sentences]
    query = Query(words, [*map(text_of, entries_of(document)), *sides.values(), *said])
    return Found(
        [facts[position] for position in query.ranked(list(map(text_of, facts)), sides)],
        [sentences[position] for position in query.ranked_by_telling_words(said)],
    )


def sentence_notices(sentences: list[Sentence], document: Document) -> list[Notice]:
    secrets = secrets_in_memory(document) if sentences else set()
    messages = [
        f'the summary {section} says: "{quoted(text, _LONGEST, secrets)}"'
        for section, text in sentences[:_MOST_SENTENCES]
    ]
    if rest := sentences[_MOST_SENTENCES:]:
        messages.append(
            Message(
                "{} of the summaries match. See {}.",
                count_of(len(rest), "more sentence"),
                Command("summary"),
            )
        )
    return [Notice(SUMMARY_MATCHES, message) for message in messages]

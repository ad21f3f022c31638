"""Cutting out of a summary the clauses that have some given words."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import count

from memcli._text.folding import Finder, Span, fold_untrimmed, sentences_of

# What is left of a sentence may have the words anew, where two of its parts now meet.
_ROUNDS_BY_CLAUSE = 3


def cut(
    text: str,
    find: Finder,
    folding: Callable[[str], str] = fold_untrimmed,
    spared: Container[str] = (),
    whole_sentences: bool = False,
) -> str:
    """Cut each clause that overlaps what `find` reports in the folded text, until nothing does.

    The sentences that are `spared` stay as they are.
    """
    for round_ in count():
        sentences = sentences_of(text)
        rest = list(sentences)
        for place, spans in _spans_by_sentence(sentences, find, folding):
            if sentences[place].strip() not in spared:
                is_whole = whole_sentences or round_ >= _ROUNDS_BY_CLAUSE
                rest[place] = "" if is_whole else without_spans(sentences[place], spans, folding)
        if rest == sentences:
            break
        text = _rejoined(sentences, rest)
    return text


def without_known_parts(
    text: str, spans_in: Callable[[str], Sequence[Span]], spared: Container[str] = ()
) -> str:
    """Cut from each sentence the parts that `spans_in` knows of, and again from what is left."""

    def rest_of(sentence: str) -> str:
        spans = () if sentence in spared else spans_in(sentence)
        return without_spans(sentence, spans) if spans else sentence

    while (rest := with_sentences(text, rest_of)) != text:
        text = rest
    return text


def with_sentences(text: str, change: Callable[[str], str]) -> str:
    """`change` gets each sentence without the space around it, and gives "" to drop it."""
    sentences, rest = sentences_of(text), []
    for sentence in sentences:
        bare = sentence.strip()
        own = change(bare) if bare else sentence
        rest.append(own and sentence.replace(bare, own, 1) if bare else sentence)
    return text if rest == sentences else _rejoined(sentences, rest)


def without_spans(sentence: str, spans: Iterable[Span], folding: Callable[[str], str] = str) -> str:
    """A sentence without the parts that these spans of its folded text touch."""
    from memcli._core.summaries.parsing import parse  # seldom needed, and slow to load

    parsed = parse(sentence)
    touched = parsed.parts_at(spans, lambda position: len(folding(sentence[:position])))
    return parsed.without(touched) if touched else ""


def _rejoined(sentences: Sequence[str], rest: Sequence[str]) -> str:
    """A summary from the `rest` of each of its `sentences`. Its paragraphs stay apart."""
    kept: list[str] = []
    for before, after in zip(sentences, rest, strict=True):
        if after:
            if kept and kept[-1].endswith("：") and re.match(r"\w{1,14}：", after):
                kept.pop()  # a heading has lost its only item, and the next one follows
            kept.append(after)
        elif kept and before.count("\n") > kept[-1].count("\n"):
            kept[-1] = kept[-1].rstrip() + before[len(before.rstrip()) :]
        if not after and kept and before.rstrip().endswith("。"):
            _end_the_list(kept)
    return "".join(kept).strip()


def _end_the_list(kept: list[str]) -> None:
    """A Chinese list has lost its last item. If that was its only one, the heading goes too."""
    if kept[-1].endswith("："):
        kept.pop()
    if kept and kept[-1].endswith("；"):
        kept[-1] = f"{kept[-1][:-1]}。"


def _spans_by_sentence(
    sentences: list[str], find: Finder, folding: Callable[[str], str]
) -> Iterator[tuple[int, list[Span]]]:
    """What is found may reach over several sentences."""
    folded = [folding(sentence) for sentence in sentences]
    waiting, position = sorted(find("".join(folded)), reverse=True), 0
    begun: list[Span] = []
    for place, form in enumerate(folded):
        end = position + len(form)
        while waiting and waiting[-1][0] < end:
            begun.append(waiting.pop())
        if begun and form:
            yield place, [(start - position, stop - position) for start, stop in begun]
        begun, position = [span for span in begun if span[1] > end], end

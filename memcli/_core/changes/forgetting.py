"""`forget`: deleting facts, and naming everything in history that has to go with them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memcli._core.changes.change import Change, State
from memcli._core.changes.draft import Draft
from memcli._core.changes.echoes import (
    Echo,
    Removed,
    dropped_notices,
    echo_notices,
    echoes_in,
    secrets_near,
)
from memcli._core.changes.operations import (
    Shown,
    Targets,
    already_deleted,
    clear,
    inside_words,
    passed_over,
    take,
)
from memcli._core.document import Document, entries_of, facts_of, secrets_in_memory, unknown_parts
from memcli._core.errors import Notice
from memcli._core.facts import FACT_KEYS, RawFact, id_of, revised, text_of
from memcli._core.history.erasure import unmarked
from memcli._core.history.lives import lives_in, name_of
from memcli._core.history.timeline import Skip
from memcli._core.history.tombstones import (
    DEFAULT_HOLD,
    NOT_HELD,
    UNTIL_RELEASED,
    HoldEnd,
    Tombstone,
    Tombstones,
    digested,
)
from memcli._core.messages import listed, masked, memcli_line, quoted, secrets_of
from memcli._core.selectors import build_selector
from memcli._core.side_texts import side_texts_of, texts_in, without_side_texts
from memcli._core.summaries import summaries_of, with_clean_summaries, with_summaries
from memcli._text.folding import Phrases, fold, phrase_of, sentences_of, stem

# Keys whose values are no prose, so that a forgotten text in one is a coincidence.
_NOT_PROSE = {"id", "createdAt", "updatedAt", "embedding"}


def forget(state: State, targets: Targets) -> Change:
    """Delete and erase. It commits even if nothing matches, to stop writes that are under way."""
    draft = Draft(state)
    skipped: list[Skip] = []
    gone = take(draft, targets, skipped)
    reach = _Reach(draft, targets, gone, already_deleted(skipped))
    needle = reach.needle
    _trim_reached(draft, reach)

    echoes = _rewordings(state.document, reach) if targets.ids or targets.summaries else []
    earlier = _rewordings(_earlier_summaries(state), reach) if targets.summaries else []
    sentences = [it for echo in echoes + earlier if targets.summaries for it in echo.sentences]
    tombstones = [_erasing_tombstone(state, reach, sentences)]
    tombstones += _against_secrets(state, reach.erased) if targets.secrets else []
    if not targets.ids:
        selection = digested(targets.selector, state.salt)
        until: HoldEnd = UNTIL_RELEASED if needle else NOT_HELD
        tombstones.append({"revision": 0, "until": until, "erased": True, "selection": selection})
    cleaned = Tombstones(tombstones, state.salt).cleaned
    document = with_clean_summaries(draft.document(), cleaned, state.time)

    notices = [
        *(
            dropped_notices(state, echoes)
            if targets.summaries
            else _still_in_summaries(state, echoes)
        ),
        *inside_words(needle, [*reach.versions(), *summaries_of(state.document).values()], _texts),
        *_still_mentioned(document, reach),
        *_in_other_accents(document, reach),
        *_in_other_forms(document, reach),
        *_not_looked_for(state, reach.unknown, targets.summaries),
        *passed_over(draft, targets),
    ]
    change = Change("forget", document, skipped, notices, tombstones=tombstones).recorded_if(True)
    return change._replace(stated_facts=draft.stated_facts, erased=[*reach.erased, *sentences])


def forget_everything(state: State, shown: Shown = None) -> Change:
    """A clear that also erases history. Its texts are held as a clear's are, and no longer."""
    return erasing_clear(state, clear(state, DEFAULT_HOLD, shown))._replace(command="forget")


def erasing_clear(state: State, change: Change) -> Change:
    """`change`, which is a clear, made to erase every text in history."""
    spared = list(map(id, entries_of(change.document)))
    gone = [entry for entry in entries_of(state.document) if id(entry) not in spared]
    tombstones = [*change.tombstones, state.tombstone_for(gone, gone, DEFAULT_HOLD)]
    # Only an old copy has one of these ids, so they can stay out for good.
    if ids := list(filter(None, {*map(id_of, gone), *state.tombstones.by_id})):
        live = set(map(id_of, entries_of(change.document)))
        tombstones.append({"revision": 0, "until": UNTIL_RELEASED, "ids": sorted(set(ids) - live)})
    erasing: list[Tombstone] = [{**tombstone, "erased": True} for tombstone in tombstones]
    keys = [f"`{key}`" for key, it in unknown_parts(change.document).items() if _is_prose(it)]
    message = f"memcli does not know {listed(keys, 20)}, and left it. Remove it with `memcli edit`."
    notices = [Notice("still_mentioned", message)] if keys else []
    lives = lives_in(state.timeline, gone)
    erased: list[Any] = [version for versions in lives.values() for version in versions]
    erased += (s for text in summaries_of(state.document).values() for s in sentences_of(text))
    return change._replace(tombstones=erasing, notices=notices, erased=erased)


class _Reach:
    """What a `forget` takes. Each fact is judged by its last version, be it live or deleted."""

    def __init__(self, rest: Draft, targets: Targets, gone: list[RawFact], named: list[str]):
        timeline, live, self._targets = rest.state.timeline, facts_of(rest.document()), targets
        # Beside ids, `--match` only narrows them down.
        self.needle = None if targets.ids else targets.selector.needle
        lives = lives_in(timeline, [*gone, *live])
        alive = set(map(name_of, live))
        self.unknown = [fact_id for fact_id in named if fact_id not in lives]
        chosen = [*gone, *(lives[name][-1] for name in named if name in lives)]
        chosen = list(filter(targets.selector.selects, chosen))
        self._texts = {fold(text_of(fact)) for fact in chosen}
        names = set(map(name_of, chosen))

        self.erased: list[RawFact] = list(gone)  # every version of the facts that go
        self.reached: list[list[RawFact]] = []  # the versions of each fact that only loses a part
        self.deleted: list[RawFact] = []  # other deleted facts, which `undo` can still bring back
        for name, versions in lives.items():
            last = versions[-1]
            if name not in alive and (name in names or self._takes(last)):
                self.erased += versions
                continue
            if targets.selector.admits(last) and any(map(self._touches, versions)):
                self.reached.append(versions)
            if name not in alive:
                self.deleted.append(last)

    def versions(self) -> list[RawFact]:
        """Every version of the facts that go, or lose a part."""
        return [*self.erased, *(version for versions in self.reached for version in versions)]

    def old_wordings(self) -> Iterator[RawFact]:
        """Earlier wordings that match the forgotten text, from facts that are kept."""
        for *earlier, last in self.reached:
            reworded = (old for old in earlier if fold(text_of(old)) != fold(text_of(last)))
            yield from (old for old in reworded if self._hits(text_of(old)))

    def trimmed(self, fact: RawFact) -> RawFact:
        return without_side_texts(fact, self.needle.is_in) if self.needle else fact

    def _takes(self, deleted: RawFact) -> bool:
        selector = self._targets.selector
        if self._targets.ids:
            return fold(text_of(deleted)) in self._texts and selector.admits(deleted)
        return selector.selects(deleted)

    def _touches(self, version: RawFact) -> bool:
        return self._hits(text_of(version)) or self.trimmed(version) is not version

    def _hits(self, text: str) -> bool:
        return self.needle.is_in(text) if self.needle else fold(text) in self._texts


def _texts(entry: Any) -> list[str]:
    return [text_of(entry), *side_texts_of(entry)]


def _is_prose(value: Any) -> bool:
    return any(any(map(str.isalpha, text)) for text in texts_in(value))


def _trim_reached(draft: Draft, reach: _Reach) -> None:
    """Take the side texts out of the live facts that stay."""
    reached = {id(versions[-1]) for versions in reach.reached}
    for position in draft.positions():
        if id(fact := draft.entries[position]) in reached:
            clean = unmarked(reach.trimmed(fact))
            if clean != fact:
                draft.put(position, revised(clean, fact, draft.state.time))


def _rewordings(document: Document, reach: _Reach) -> list[Echo]:
    """The summary sentences that seem to say what is forgotten, in words that will not match."""
    last = {name_of(version): version for version in reach.erased}
    echoes = echoes_in(document, list(map(Removed, last.values())), with_rewordings=True)
    return [echo for echo in echoes if not echo.is_exact]


def _earlier_summaries(state: State) -> Document:
    """A document with each sentence that history has of the summaries, a line for each."""
    earlier = (summaries_of(record["delta"]["before"]) for record in state.timeline.records)
    texts = {text for summaries in earlier for text in summaries.values()}
    sentences = {sentence.strip() for text in texts for sentence in sentences_of(text)}
    return with_summaries({}, {"earlierContext": "\n".join(sorted(sentences))}, None)


def _still_in_summaries(state: State, echoes: list[Echo]) -> list[Notice]:
    """Warn of each sentence. History no longer has the fact, so the advice has to quote it."""

    secrets = secrets_near(state, echoes)

    def advice(echo: Echo) -> str:
        (sentence,) = echo.sentences
        if masked(sentence, secrets) != sentence:
            return "erase it by a word of it, with `forget --word`"
        options = [f"--match={sentence}", "--yes"]
        return f"erase it with `{memcli_line('forget', state.path, options=options)}`"

    singly = [echo._replace(sentences=[it]) for echo in echoes for it in echo.sentences]
    return echo_notices(state, singly, advice)


def _erasing_tombstone(state: State, reach: _Reach, sentences: list[str]) -> Tombstone:
    versions = [version for version in reach.erased if text_of(version)]
    named = [*reach.erased, *({"id": fact_id} for fact_id in reach.unknown)]
    return {
        "conversations": {},  # also if there is none: see `Tombstones.may_have_one_from_any`
        **state.tombstone_for(named, [*versions, *reach.old_wordings()], DEFAULT_HOLD),
        "until": UNTIL_RELEASED,
        "erased": True,
        "phrases": state.phrases_of([*versions, *sentences]),
        "reached": list(filter(None, (id_of(versions[-1]) for versions in reach.reached))),
    }


def _against_secrets(state: State, versions: list[RawFact]) -> list[Tombstone]:
    """A password such as "swordfish" or "2024" is also a plain word, and cannot be barred."""
    secrets = secrets_of(*(text for version in versions for text in _texts(version)))
    telling = sorted(it for it in secrets if len(it) > 5 and not (it.isalpha() or it.isdigit()))
    selections = (digested(build_selector({"match": it}, state.now), state.salt) for it in telling)
    return [
        {"revision": 0, "until": UNTIL_RELEASED, "erased": True, "selection": selection}
        for selection in selections
    ]


def _still_mentioned(document: Document, reach: _Reach) -> list[Notice]:
    """Name the facts that have the text and were not chosen. A person has to decide on those."""
    phrases, needle = Phrases({phrase_of(text_of(fact)) for fact in reach.erased}), reach.needle

    def has_it(text: str) -> bool:
        return bool(needle and needle.is_in(text)) or phrases.any_in(text)

    holders = [name for name, text in _holders(document, reach) if has_it(text)]
    message = (
        f"the forgotten text also stands in {listed(holders, 20)}. "
        "Forget or edit those too, if it has to go entirely."
    )
    return [Notice("still_mentioned", message)] if holders else []


def _in_other_accents(document: Document, reach: _Reach) -> list[Notice]:
    """Name what differs only in accents: Müller may be the Muller who is meant, or not."""
    if (needle := reach.needle) is None:
        return []
    loose = needle.in_any_accents()
    summaries = [(f"the summary {name}", text) for name, text in summaries_of(document).items()]
    found = []
    for name, text in (*_holders(document, reach), *summaries):
        if loose.is_in(text) and not needle.is_in(text):
            part = next(filter(loose.is_in, text.split("\0")), text)
            word = next(filter(loose.is_in, part.split()), "")
            found.append(f'{name} "{quoted(part, 40, around=word)}"')
    message = (
        f"not erased, since the accents differ: {listed(found, 10)}. "
        "If that is meant too, forget it as it is spelled there."
    )
    return [Notice("other_accents", message)] if found else []


def _in_other_forms(document: Document, reach: _Reach) -> list[Notice]:
    """Name the plurals and the like of a whole word: the topic goes on in them."""
    needle = reach.needle
    if not (needle and needle.whole_words and re.fullmatch("[a-z]{3,}", word := needle.folded)):
        return []
    texts = [text for _, text in _holders(document, reach)] + list(summaries_of(document).values())
    alike = set(re.findall(rf"\b{word[:3]}[a-z]*", "\n".join(texts).lower())) - {word}
    forms = sorted(other for other in alike if stem(other) == stem(word))
    forms = [quoted(form, known=secrets_in_memory(document)) for form in forms]
    message = (
        f"not erased, since it is another form of the word: {listed(forms, 10)}. "
        "If that is meant too, forget it as well."
    )
    return [Notice("other_forms", message)] if forms else []


def _holders(document: Document, reach: _Reach) -> Iterator[tuple[str, str]]:
    """The name of each fact and unknown key that stays, with all its texts joined into one."""

    def joined(values: Iterable[Any]) -> str:
        return "\0".join(text for value in values for text in texts_in(value))

    for fact in facts_of(document):
        prose = (value for key, value in fact.items() if key not in _NOT_PROSE)
        yield id_of(fact) or "a fact with no id", joined(prose)
    for fact in map(reach.trimmed, reach.deleted):
        known = FACT_KEYS if reach.needle else fact.keys()  # a needle erases any other from history
        values = (v for k, v in fact.items() if k in known and k not in _NOT_PROSE)
        yield f"{id_of(fact) or 'a fact'} (deleted)", joined(values)
    for name, value in unknown_parts(document).items():
        yield f"`{name}`", joined([value])


def _not_looked_for(state: State, ids: list[str], for_rewordings: bool) -> list[Notice]:
    """An earlier `forget` has looked for the very text, but not for its rewordings."""
    ids = [it for it in ids if for_rewordings or it not in state.tombstones.erased.by_id]
    message = (
        f"history no longer has the text of {listed(ids)}, so it could not be looked for in the "
        "summaries. Name it with `memcli forget --word TEXT`."
    )
    return [Notice("text_unknown", message)] if ids else []

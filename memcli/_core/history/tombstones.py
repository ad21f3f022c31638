"""Looking up what a memory's tombstones match."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from memcli._core.facts import RawFact, conversation_of, id_of, text_of
from memcli._core.history.digests import PhraseBook, Salt, Sought
from memcli._core.history.standing import for_later_agents
from memcli._core.history.tombstone import NOT_HELD, Erasure, Selection, Tombstone
from memcli._core.selectors import terms_of, within
from memcli._core.side_texts import side_texts_of, without_side_texts
from memcli._core.summaries.cutting import without_known_parts
from memcli._text.folding import Span, phrase_of, sentences_of

_Selecting = tuple[Selection, Tombstone]


class Tombstones:
    """One agent's tombstones, indexed for looking things up.

    `others` are those of the user's other agents. They bear only on the summaries, which all share.
    """

    def __init__(self, own: list[Tombstone], salt: Salt, others: Sequence[Tombstone] = ()) -> None:
        self.own, self.salt, self.others = own, salt, others

    @classmethod
    def of(cls, agent: str, tombstones: list[Tombstone], salt: Salt) -> "Tombstones":
        own = [tombstone for tombstone in tombstones if tombstone.agent == agent]
        others = [other for other in tombstones if other.agent != agent]
        return cls([*for_later_agents(others, known=own), *own], salt, others)

    def __add__(self, other: "Tombstones") -> "Tombstones":
        return Tombstones(self.own + other.own, self.salt, [*self.others, *other.others])

    def where(self, wanted: Callable[[Tombstone], Any]) -> "Tombstones":
        own, others = (list(filter(wanted, tombstones)) for tombstones in (self.own, self.others))
        return Tombstones(own, self.salt, others)

    def after(self, revision: int) -> "Tombstones":
        return self.where(lambda tombstone: tombstone.revision > revision)

    def without(self, revisions: Container[int]) -> "Tombstones":
        return self.where(lambda tombstone: tombstone.revision not in revisions)

    @property
    def revisions(self) -> set[int]:
        return {tombstone.revision for tombstone in self.own}

    @cached_property
    def of_user(self) -> "Tombstones":
        """The tombstones of all the user's agents, for asking about the summaries."""
        return Tombstones([*self.others, *self.own], self.salt) if self.others else self

    @cached_property
    def by_id(self) -> dict[str, Tombstone]:
        """Each id with its newest tombstone. So it is with the next four."""
        return {key: it for it in self.own for key in it.named.ids}

    @cached_property
    def by_text(self) -> dict[str, Tombstone]:
        return {key: it for it in self.own for key in it.named.texts}

    @cached_property
    def by_conversation(self) -> dict[str, Tombstone]:
        return {key: it for it in self.own for key in it.named.conversations}

    @cached_property
    def by_outer_scope(self) -> dict[str, Tombstone]:
        return {key: it for it in self.own for key in it.named.outer_scopes}

    @cached_property
    def by_reached(self) -> dict[str, Tombstone]:
        return {key: it for it in self.own for key in it.reached}

    @cached_property
    def erasing(self) -> "Tombstones":
        """Those that erase: of a `forget`, or of a user's delete in deer-flow."""
        return self.where(lambda tombstone: tombstone.erasure)

    @cached_property
    def not_erasing(self) -> "Tombstones":
        return self.where(lambda tombstone: not tombstone.erasure)

    @cached_property
    def unreleased(self) -> "Tombstones":
        """The forgets that no `release` has ended."""
        return self.erasing.where(lambda tombstone: not tombstone.is_released)

    @cached_property
    def blocking_content(self) -> "Tombstones":
        """The unreleased forgets that keep some text out, even of an import or a restore.

        The others, such as that of a category, only stop the writes that were under way.
        """
        return self.unreleased.where(_blocks_content)

    @property
    def blocking_imports(self) -> "Tombstones":
        """Those that keep a fact out of an import. A crew's `reset` stops only a restore."""
        return self.blocking_content.where(lambda tombstone: tombstone.until != NOT_HELD)

    def applicable_since(self, base: int) -> "Tombstones":
        """The forgets that bear on what a writer brings from revision `base`."""
        return self.erasing.where(lambda it: it.revision > base or it.until != NOT_HELD)

    def for_a_program(self, base: int) -> "Tombstones":
        """Those that stop its own save: what came after `base`, and a forget of given words."""
        return self.where(lambda it: it.revision > base or (it.selection and it.selection.literal))

    def matching(self, entry: Any, by_id: bool = True) -> Tombstone | None:
        """A tombstone for this fact: by its id, by its text in its scope, or by a selection."""
        if not self.own:
            return None
        return self.naming(entry, by_id) or self.selecting(entry)

    def naming(self, entry: Any, by_id: bool) -> Tombstone | None:
        """A tombstone that has this fact's id or its text."""
        if by_id and (tombstone := self.by_id.get(id_of(entry))):
            return tombstone
        for key in self.salt.keys_of(entry):
            if tombstone := self.by_text.get(key):
                return tombstone
        return None

    def selecting(self, entry: Any) -> Tombstone | None:
        """A tombstone whose selection takes this fact."""
        fact = entry if isinstance(entry, dict) else {"content": entry}
        candidates = [*self._with_literal_in(text_of(fact)), *self._by_literal[None]]
        return self._first_met(fact, candidates)

    def bear_on(self, fact: RawFact) -> bool:
        """Whether they would take the fact, or one of its side texts."""
        return bool(self.matching(fact)) or self.trimmed(fact) is not fact

    def matching_below(self, entry: Any, scope: str) -> Tombstone | None:
        """A tombstone for this text in any scope below that one."""
        keys = (salt.key_within(entry, scope) for salt in self.salt.all)
        return next(filter(None, map(self.by_outer_scope.get, keys)), None)

    def matching_conversation(self, entry: Any) -> Tombstone | None:
        """A tombstone for this text as it came from this conversation."""
        if not (self.by_conversation and (conversation := conversation_of(entry, True))):
            return None
        digests = (salt.of_text(salt.key_of(entry) + conversation) for salt in self.salt.all)
        return next(filter(None, map(self.by_conversation.get, digests)), None)

    def has_one_from(self, thread: str) -> bool:
        """Whether this conversation gave a text that is held against it."""
        name = conversation_of({"source": thread}, any_name=True) or ""
        held = ((by, key) for it in self.own for by, key in it.named.conversations.items())
        return any(salt.of_text(key + name) == by for by, key in held for salt in self.salt.all)

    @cached_property
    def may_lack_ids(self) -> bool:
        """Whether a `forget` has not named the facts that it reaches in this history.

        Format 1 did not, and one that was made in another history could not.
        """
        return self._everything.has_old or any(tombstone.salt for tombstone in self.own)

    def has_literal_in(self, text: str) -> bool:
        return any(self._with_literal_in(text))

    def is_erased_text(self, text: str) -> bool:
        return any(salt.of_text(phrase_of(text)) in self._digests for salt in self.salt.all)

    def is_mentioned_in(self, text: str) -> bool:
        """Whether the text contains an erased text, or the literal of a `forget`."""
        if self._everything.found_in(text):
            return True
        sentences = sentences_of(text) if self._cuts else ()
        return any(self._cuts_in(sentence.strip()) for sentence in sentences)

    def cleaned(self, summary: str, spared: Container[str] = ()) -> str:
        """The summary without the clauses that say an erased text, but for `spared` sentences."""
        literals, texts = self._in_summaries
        while True:
            clean = literals.cut_from(summary, spared)
            clean = texts.cut_from(clean, spared, stays=self._is_said_of_another)
            if self._cuts:  # they are of the sentences as those two leave them
                clean = without_known_parts(clean, self._cuts_in, spared)
            if clean == summary:
                return clean
            summary = clean

    def trimmed(self, entry: Any, accepted: Sequence[Any] = ()) -> Any:
        """The fact without forgotten side texts, but for those of an `accepted` version."""
        if not self._literals:
            return entry
        spared = {text for version in accepted for text in side_texts_of(version)}

        def is_unwanted(text: str) -> object:
            return text not in spared and self._first_met(entry, self._with_literal_in(text))

        return without_side_texts(entry, is_unwanted)

    @cached_property
    def _by_literal(self) -> dict[tuple[str, bool] | None, list[_Selecting]]:
        """Index the selections by how their literal is found, or else by None. Newest first."""
        found: dict[tuple[str, bool] | None, list[_Selecting]] = {None: []}
        for tombstone in reversed(self.own):
            if selection := tombstone.selection:
                if not selection.literal:
                    found[None].append((selection, tombstone))
                for sought in self._literals_of([tombstone]):
                    key = sought.phrase[0], sought.any_accents
                    found.setdefault(key, []).append((selection, tombstone))
        return found

    @cached_property
    def _literals(self) -> PhraseBook:
        return PhraseBook(self._literals_of(self.own))

    @cached_property
    def _everything(self) -> PhraseBook:
        tombstones = self.of_user.own
        return PhraseBook([*self._texts_of(tombstones), *self._literals_of(tombstones)])

    @cached_property
    def _in_summaries(self) -> tuple[PhraseBook, PhraseBook]:
        tombstones = [it for it in self.of_user.own if not it.spares_summaries]
        return PhraseBook(self._literals_of(tombstones)), PhraseBook(self._texts_of(tombstones))

    @cached_property
    def _cuts(self) -> dict[str, dict[str, list[Span]]]:
        """By salt, and then by a sentence's digest."""
        found: dict[str, dict[str, list[Span]]] = {}
        for salt, erasure in self._erasures_of(self.of_user.own):
            for digest, spans in erasure.cuts.items():
                found.setdefault(salt, {}).setdefault(digest, []).extend(spans)
        return found

    def _cuts_in(self, sentence: str) -> list[Span]:
        digests = ((own, Salt(salt).of_text(sentence)) for salt, own in self._cuts.items())
        return [span for own, digest in digests for span in own.get(digest, ())]

    def _is_said_of_another(self, folded: str, start: int) -> bool:
        from memcli._core.summaries.subjects import is_said_of_another  # seldom needed

        return is_said_of_another(folded, start, self._is_anothers_name)

    def _is_anothers_name(self, word: str) -> bool:
        erasures = self._erasures_of(self.of_user.own)
        return any(Salt(salt).of_text(word) in it.others for salt, it in erasures if it.others)

    def _erasures_of(self, tombstones: list[Tombstone]) -> Iterator[tuple[str, Erasure]]:
        """Each with the salt of its digests."""
        return ((it.salt or self.salt.value, it.erasure) for it in tombstones if it.erasure)

    def _texts_of(self, tombstones: list[Tombstone]) -> Iterator[Sought]:
        for salt, erasure in self._erasures_of(tombstones):
            yield from (Sought(salt, it, whole_words=True) for it in erasure.phrases.values())

    @cached_property
    def _digests(self) -> set[str]:
        return {sought.phrase[0] for sought in self._texts_of(self.own)}

    def _literals_of(self, tombstones: list[Tombstone]) -> Iterator[Sought]:
        for tombstone in tombstones:
            if (selection := tombstone.selection) and selection.literal:
                salt = tombstone.salt or self.salt.value
                for phrase in (selection.literal, *selection.plurals):
                    yield Sought(salt, phrase, selection.whole_words, selection.any_accents)

    def _with_literal_in(self, text: str) -> Iterator[_Selecting]:
        if not self._literals:
            return
        for digest, any_accents, is_whole in sorted(self._literals.found_in(text)):
            for selection, tombstone in self._by_literal[digest, any_accents]:
                if is_whole or not selection.whole_words:
                    yield selection, tombstone

    def _first_met(self, fact: RawFact, candidates: Iterable[_Selecting]) -> Tombstone | None:
        """The first of these whose conditions, other than its literal, the fact meets."""
        terms = None
        for selection, tombstone in candidates:
            terms = terms or {s.of_text(term) for term in terms_of(fact) for s in self.salt.all}
            has_terms = terms.issuperset(selection.terms) and terms.isdisjoint(selection.without)
            if has_terms and within(selection.bounds, fact):
                return tombstone
        return None


def _blocks_content(forget: Tombstone) -> bool:
    if forget.selection:
        return forget.until != NOT_HELD
    if forget.is_a_users_delete:  # after a rewrite, it names only sentences
        return forget.names_something
    return bool(forget.named.ids or forget.named.texts or forget.reached)

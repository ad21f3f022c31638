"""The ids that one person has had, as `restore` has noted them in the home.

After a lost database, people sign up again and get new ids. What is kept under the old ones stays,
and is still theirs. Ids go by the names of their folders.
"""

import os
import re
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

from memcli._core.document import Document, facts_of, is_blank
from memcli._core.errors import MemcliError, UnreadableError
from memcli._core.facts import duplicate_key
from memcli._core.messages import count_of
from memcli._core.summaries.sections import sentences_in_summaries
from memcli._disk import fs, locate, ownership
from memcli._disk.detect import layout_at
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import is_uuid
from memcli._disk.stored_users import users_in_databases

NOTE = ".memcli-former-ids"  # on each line a former id, and the one that took its place


class FormerIds:
    """Reads one home's note, once."""

    def __init__(self, known: KnownAccounts) -> None:
        self._known, self.path = known, os.path.join(known.home, NOTE)

    def of(self, folder: str) -> list[str]:
        """The user's other ids. Only the id that they log in with has any."""
        in_use = self._in_use(folder)
        return [it for it in self._people[folder] if it not in in_use] if folder in in_use else []

    def present_id_of(self, folder: str) -> str | None:
        """None unless this is a former id."""
        in_use = self._in_use(folder)
        return in_use[-1] if in_use and folder not in in_use else None

    def has_taken_in_another(self, folder: str) -> bool:
        """Whether a restore has already given this id the memory of some other one."""
        return folder in self._people

    def unclaimed(self) -> list[str]:
        """The ids whose accounts are gone, and that may have been anyone's."""
        if not (self._with_an_account and self._known.are_all_within_reach()):
            return []
        home = self._known.home
        everyone = sorted({*locate.user_folders(home), *users_in_databases(home)})
        return [it for it in everyone if is_uuid(it) and not self._is_claimed(it)]

    def may_have_been(self, folder: str) -> list[str]:
        """The user's other ids, and each id that has a folder but no account."""
        return [it for it in dict.fromkeys([*self._left_behind, *self.of(folder)]) if it != folder]

    def note(self, moves: list[tuple[str, str]]) -> None:
        """Each of the `moves` is a former id, and the present one."""
        lines = [f"{old} {new}\n" for old, new in moves if self._people.get(old, [""])[-1] != new]
        if not lines:
            return
        ownership.make_folder(self._known.home)
        is_new = not os.path.exists(self.path)
        # It is appended to, so that no other process's line is lost. The last line may be torn.
        with open(self.path, "ab", opener=fs.opener) as file:
            file.write(os.fsencode("".join(lines if is_new else ["\n", *lines])))
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            ownership.give(self.path, fs.Access.of(os.stat(self._known.home)).for_companion())

    def _is_claimed(self, folder: str) -> bool:
        return any(it in self._with_an_account for it in self._people.get(folder, [folder]))

    def _in_use(self, folder: str) -> list[str]:
        """Which of this person's ids have an account. If that is none, the newest counts."""
        ids = self._people.get(folder, [])
        return [it for it in ids if it in self._with_an_account] or ids[-1:]

    @cached_property
    def _people(self) -> dict[str, list[str]]:
        with fs.errors_about(self.path):
            note = fs.read(self.path)
        return _people_in(note.raw) if note else {}

    @cached_property
    def _left_behind(self) -> list[str]:
        known, folders = self._known, list(filter(is_uuid, locate.user_folders(self._known.home)))
        with suppress(UnreadableError):
            if folders and known.has_a_database() and known.are_all_within_reach():
                return [it for it in folders if it not in known.present.users]
        return []

    @cached_property
    def _with_an_account(self) -> Collection[str]:
        with suppress(UnreadableError):
            return self._known.present.users
        return ()


def has_contents(home: str, folder: str) -> bool:
    """Whether a user has a fact or a summary, or a memory that cannot be read."""
    try:
        return not all(is_blank(document) for _, document in _memories_of(home, folder))
    except (MemcliError, OSError):
        return True


def only_under(home: str, former: str, present: str) -> str | None:
    """In words, what erasing the `former` id would lose. None if the `present` one has it all."""
    try:
        facts, sentences = _texts_of(home, former)
        kept_facts, kept_sentences = _texts_of(home, present)
    except (MemcliError, OSError):
        return "an unknown number of facts"
    counts = {"fact": len(facts - kept_facts), "summary sentence": len(sentences - kept_sentences)}
    return " and ".join(count_of(count, noun) for noun, count in counts.items() if count) or None


def _texts_of(home: str, folder: str) -> tuple[set[Hashable], set[str]]:
    """A user's facts, each with its agent, and the sentences of their summaries."""
    facts, sentences = set[Hashable](), set[str]()
    for agent, document in _memories_of(home, folder):
        facts.update(((agent or "").lower(), duplicate_key(it)) for it in facts_of(document))
        sentences |= sentences_in_summaries(document)
    return facts, sentences - {""}


def _memories_of(home: str, folder: str) -> Iterator[tuple[str | None, Document]]:
    for path, _, agent in locate.places_of(home, folder):
        if locate.has_memory(path) and (document := layout_at(path).read().document):
            yield agent, document


@lru_cache(maxsize=1)
def _people_in(note: bytes) -> dict[str, list[str]]:
    """For each id, all of that person's, with the newest last."""
    people: dict[str, list[str]] = {}
    for line in note.decode(errors="replace").splitlines():
        named = re.findall("[A-Za-z0-9_-]+", line)
        earlier = (it for one in named for it in people.get(one, ()) if it not in named)
        ids = list(dict.fromkeys([*earlier, *named]))
        people |= dict.fromkeys(ids, ids)
    return people

"""An `import` may be a user's move back. Then what their deleted account has erased stays out."""

from math import inf

from memcli._backup.deleted_accounts import DeletedAccounts
from memcli._backup.later_forgets import passing_an_accounts
from memcli._backup.saved import NO_TOMBSTONES, Saved
from memcli._core.changes.change import Change, State
from memcli._core.changes.importing import Imported
from memcli._core.document import facts_of
from memcli._core.errors import NOT_RESTORED, Notice, Warn
from memcli._core.history.record import Skip
from memcli._core.summaries.sections import section_of, summaries_of, with_section
from memcli._disk.locate import Located


class MoveBack:
    """An import into the memory at `place`, which is a user's."""

    def __init__(
        self, place: Located, imported: Imported, of_the_home: DeletedAccounts, warn: Warn
    ) -> None:
        assert place.user
        coming = _as_saved(imported)
        earlier = of_the_home.for_an_import(place.user, coming, lambda it: warn(_for_an_import(it)))
        self._accounts = earlier.forgets_for(place.agent, coming)

    def passing(
        self, state: State, imported: Imported, with_summaries: bool
    ) -> tuple[Imported, list[Skip]]:
        """What may come of the input, by the rules of a restore."""
        if not self._accounts:
            return imported, []
        taken = imported.rest if with_summaries else {}
        coming = _as_saved(imported._replace(rest=taken))
        change = Change("import", coming.document or {})
        for account in self._accounts:
            change = passing_an_accounts(state, coming, change, account)

        rest, passed = imported.rest, change.document
        for name, text in summaries_of(taken).items():
            if text and text != summaries_of(passed)[name]:
                rest = with_section(rest, name, section_of(passed, name) or {"summary": ""})
        notices = [*imported.notices, *map(_for_an_import, change.notices)]
        imported = imported._replace(facts=facts_of(passed), rest=rest, notices=notices)
        return imported, list(change.skipped)


def _as_saved(imported: Imported) -> Saved:
    """An export has no history, and need not say when it was made."""
    return Saved({**imported.rest, "facts": imported.facts}, NO_TOMBSTONES, changed_at=inf)


def _for_an_import(notice: Notice) -> Notice:
    return notice._replace(code="left_out") if notice.code == NOT_RESTORED else notice

"""An `import` may be a user's move back. Then what their deleted account has erased stays out."""

from collections.abc import Sequence
from math import inf

from memcli._backup.deleted_accounts import DeletedAccounts
from memcli._backup.later_forgets import AccountsForgets, passing_an_accounts
from memcli._backup.saved import NO_TOMBSTONES, Saved
from memcli._core.changes.change import Change, State
from memcli._core.changes.importing import Imported
from memcli._core.document import facts_of
from memcli._core.errors import NOT_RESTORED, Notice, Warn
from memcli._core.history.record import Skip
from memcli._core.summaries.sections import section_of, summaries_of, with_section
from memcli._disk.locate import Located


def forgets_for(
    place: Located, imported: Imported, of_the_home: DeletedAccounts, warn: Warn
) -> list[AccountsForgets]:
    assert place.user
    coming = _as_saved(imported)
    earlier = of_the_home.for_an_import(place.user, coming, lambda it: warn(_for_an_import(it)))
    return earlier.forgets_for(place.agent, coming)


def passing(
    state: State, imported: Imported, accounts: Sequence[AccountsForgets]
) -> tuple[Imported, list[Skip]]:
    """What may come of the input, by the rules of a restore."""
    coming = _as_saved(imported)
    change = Change("import", coming.document or {})
    for account in accounts:
        change = passing_an_accounts(state, coming, change, account)
    rest, passed = imported.rest, summaries_of(change.document)
    for name, text in summaries_of(imported.rest).items():
        if text and text != passed[name]:
            rest = with_section(rest, name, section_of(change.document, name) or {"summary": ""})
    notices = [*imported.notices, *map(_for_an_import, change.notices)]
    imported = imported._replace(facts=facts_of(change.document), rest=rest, notices=notices)
    return imported, list(change.skipped)


def _as_saved(imported: Imported) -> Saved:
    """An export has no history, and need not say when it was made."""
    return Saved({**imported.rest, "facts": imported.facts}, NO_TOMBSTONES, changed_at=inf)


def _for_an_import(notice: Notice) -> Notice:
    return notice._replace(code="left_out") if notice.code == NOT_RESTORED else notice

"""What a restore makes of a memory, given the one in the archive."""

from collections.abc import Callable

from memcli._backup.coming_erasures import with_the_backups_erasures
from memcli._backup.common_past import CommonPast
from memcli._backup.corrections import renaming_those_made_there
from memcli._backup.later_forgets import OtherForgets, without_later_forgets
from memcli._backup.learned_here import with_what_was_learned_here
from memcli._backup.saved import (
    Saved,
    forgets_since,
    missing_holds,
    origin_of,
    without_the_backups_forgets,
)
from memcli._core.changes.change import Change, State
from memcli._core.document import ABOUT_THE_FILE, Document, entries_of
from memcli._core.errors import Notice
from memcli._core.history.record import Replacing
from memcli._core.merging.merge import with_present_versions
from memcli._core.summaries.sections import section_of, summaries_of, with_section


def put_back(
    state: State,
    saved: Saved,
    normalize: Callable[[Document, Document], Document],
    others: OtherForgets,
) -> Change:
    past = CommonPast(state, saved)
    if saved.document is None:
        clean = without_the_backups_forgets(state, saved)
        change = Change("restore", _wanted(state, clean, saved.has_its_summaries))
    else:
        change = _what_may_come(state, saved, past, saved.document, others)
        if past.is_of_another_memory:
            change = with_what_was_learned_here(state, saved, past, change)
        document = normalize(state.document, _with_present_times(state, change.document))
        change = change._replace(document=with_present_versions(state, document))
    change = with_the_backups_erasures(state, saved, past, change)
    holds = missing_holds(state, saved)
    if saved.tombstones.salt.value != state.salt.value:
        change = change._replace(kind=Replacing(lacks_its_log=True))
    if saved.tombstones.salt.value not in ("", *(salt.value for salt in state.salt.all)):
        message = "it cannot take the backup's log, so only the backup's holds come along"
        change = change._replace(notices=[*change.notices, Notice("log_not_restored", message)])
    details = {"holds": len({origin_of(it, saved.tombstones.salt) for it in holds})}
    return change._replace(details=details).recorded_if(holds)


def _what_may_come(
    state: State, saved: Saved, past: CommonPast, in_backup: Document, others: OtherForgets
) -> Change:
    if past.is_of_another_memory:
        earlier = (account.tombstones for account in others.of_deleted_accounts)
        for forgets in (forgets_since(state.tombstones, saved), *earlier):
            in_backup = renaming_those_made_there(in_backup, forgets)
    wanted = _wanted(state, in_backup, saved.has_its_summaries)
    change = without_later_forgets(state, saved, past, wanted, others)
    # The forgets have also cut the present summaries, which may not be this memory's to change.
    return change._replace(document=_wanted(state, change.document, saved.has_its_summaries))


def _wanted(state: State, coming: Document, with_summaries: bool) -> Document:
    present = state.document
    if not with_summaries:
        return {**present, "facts": entries_of(coming)}
    rest = {key: value for key, value in coming.items() if key not in ABOUT_THE_FILE}
    kept = {key: value for key, value in present.items() if key in rest or key in ABOUT_THE_FILE}
    return {**kept, **rest, "facts": entries_of(coming)}


def _with_present_times(state: State, document: Document) -> Document:
    """A summary that says what it says now is no change."""
    present = summaries_of(state.document)
    for name, text in summaries_of(document).items():
        section = section_of(state.document, name)
        if text == present[name] and isinstance(section, dict) and section_of(document, name):
            document = with_section(document, name, section)
    return document

"""Which users of an archive a restore is about, and where in the home each one goes."""

from typing import NamedTuple

from memcli._backup import id_warnings, refusals
from memcli._backup.archive import Contents
from memcli._backup.matching import Matching
from memcli._backup.placement import Placement, is_named_by_id
from memcli._core.diagnostics import about
from memcli._core.errors import NotFoundError, Notice, UnreadableError, Warn
from memcli._core.messages import listed
from memcli._disk import locate
from memcli._disk.accounts import by_prefix, emails_by_folder
from memcli._disk.known_accounts import Accounts, KnownAccounts
from memcli._disk.locate import Located
from memcli._disk.reach import Reach


class Restorable(NamedTuple):
    """The wanted users who can be restored."""

    placements: dict[Located, Placement]  # each by the place of their default agent
    moves: list[tuple[str, str]]  # each former id of theirs, with the present one


def find_restorable(
    contents: Contents, wanted: Reach, known: KnownAccounts, warn: Warn
) -> Restorable:
    accounts, name = _present_accounts(contents, known, warn), wanted.user_as_named
    refusals.refuse_the_old_servers_accounts(known, contents.origin)
    matching = Matching(contents, known, accounts)
    placements = _within(wanted, matching, contents)
    if contents.missing and name is None:
        message = f"the backup could not read {listed(contents.missing)}, and so does not have it"
        warn(Notice("not_in_backup", about(contents.path, message)))
    placements = [it for it in placements if not refusals.is_anothers_id(it, name, warn)]
    restorable, without_place = {}, []
    for placement in placements:
        if matching.has_account(placement.present_folder) and refusals.has_no_place(placement):
            without_place.append(placement)
        elif refusal := _refusal_of(placement, name, matching, contents):
            warn(refusal.about(contents.path))
        else:
            id_warnings.before_restoring(placement, matching.lacks_an_account(placement), warn)
            restorable[Located(placement.path_of(None), placement.folder, None)] = placement
    going = {it.listed.folder for it in restorable.values() if it.old_folder}
    former_ids = matching.former_ids_of([*restorable.values(), *without_place])
    left = [it for it in former_ids if it.stays_behind and it.listed.folder not in going]
    for notice in id_warnings.of_former_ids(left, without_place, matching, name, contents):
        warn(notice)
    if placements and not restorable:
        raise NotFoundError("none of its users can be restored here.", contents.path)
    return Restorable(restorable, _moves_of(former_ids, going))


def _refusal_of(
    placement: Placement, name: str | None, matching: Matching, contents: Contents
) -> Notice | None:
    """The first reason to leave this user out. `name` is what the operator gave as the user."""
    refusal = None
    if matching.lacks_an_account(placement):
        refusal = refusals.lack_of_an_account(
            placement, name, contents.path, matching.has_a_database
        )
    lost = matching.lost_ids.get(placement.address)
    other_id = matching.other_id_of(placement) if matching.has_account(placement.folder) else None
    if other_id and not is_named_by_id(name, placement.folder):
        refusal = refusal or refusals.two_accounts(placement, other_id, contents.path)
    if lost and not is_named_by_id(name, placement.folder):
        refusal = refusal or refusals.two_memories(placement, lost, contents.path)
    return refusal or refusals.erasure_under_an_old_id(placement, contents.time)


def _moves_of(former_ids: list[Placement], going: set[str]) -> list[tuple[str, str]]:
    """Those that are sure. `going` has the archive's folders that are restored to another id."""
    sure = (it for it in former_ids if it.listed.folder in going or not it.may_be_anothers)
    return [(it.listed.user or "", it.present_folder or "") for it in sure]


def _present_accounts(contents: Contents, known: KnownAccounts, warn: Warn) -> Accounts:
    """A database that cannot be read stops a restore only if the backup has addresses."""
    has_addresses = any(user.identity.email for user in contents.users)
    if not (has_addresses or emails_by_folder(known, warn)):
        return Accounts({}, {}, frozenset())
    try:
        return known.present
    except UnreadableError as error:
        error.cause += " Restore it first: it says to which id each user of the backup goes."
        raise


def _within(wanted: Reach, matching: Matching, contents: Contents) -> list[Placement]:
    name, agent = wanted.user_as_named, wanted.custom_agent
    placements = matching.everyone
    if name is not None:
        named = _named(matching.everyone, name, contents)
        # Only naming a former id adds its memory to the present one's.
        is_moved = named.stays_behind and matching.has_account(named.present_folder)
        if is_moved and named.may_be_anothers and not is_named_by_id(name, named.listed.user):
            raise NotFoundError(id_warnings.how_to_add(named, contents), contents.path)
        placements = [matching.in_folder(named, named.present_folder) if is_moved else named]
    if agent is not None:
        placements = [it for it in placements if agent in it.listed.agents]
        if not placements:
            raise NotFoundError(f"it has no agent {agent}. `tar -tf` lists them.", contents.path)
    return placements


def _named(everyone: list[Placement], name: str, contents: Contents) -> Placement:
    def folders_of(placement: Placement) -> list[str]:
        return [placement.listed.user or "", placement.present_folder or placement.folder or ""]

    def is_meant(placement: Placement) -> bool:
        addresses = (placement.listed.identity.email, placement.email)
        is_address = name.casefold() in (it.casefold() for it in addresses if it)
        return is_address or bool(by_prefix(folders_of(placement), name))

    found = [it for it in everyone if locate.user_folder(name) in folders_of(it)]
    found = found or list(filter(is_meant, everyone))
    found = [it for it in found if not it.stays_behind] or found
    if len(found) != 1:
        names = [it.listed.user or "" for it in found]
        names = names or [
            it.listed.identity.email or it.listed.user or "no user" for it in everyone
        ]
        what = "more than one" if found else "no"
        cause = f"it has {what} user {name}. Name one of {listed(names)}."
        raise NotFoundError(cause, contents.path)
    return found[0]

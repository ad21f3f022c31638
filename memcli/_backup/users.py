"""Which users of an archive a restore is about, and where in the home each one goes."""

from collections import Counter, defaultdict
from typing import NamedTuple

from memcli._backup import refusals
from memcli._backup.archive import Contents, Listed
from memcli._backup.identities import Account, Identity, is_one_of_many, is_same_database
from memcli._backup.placement import Placement
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NotFoundError, Notice, UnreadableError, Warn
from memcli._core.messages import listed
from memcli._disk import locate
from memcli._disk.accounts import by_prefix, emails_by_folder, has_folder
from memcli._disk.former_ids import FormerIds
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
    everyone = _everyone(contents, known, accounts)
    placements = _within(wanted, everyone, accounts, contents)
    if contents.missing and name is None:
        message = f"the backup could not read {listed(contents.missing)}, and so does not have it"
        warn(Notice("not_in_backup", about(contents.path, message)))
    placements = [it for it in placements if not refusals.is_anothers_id(it, name, warn)]
    needs_accounts = accounts.emails or (known.has_deer_flow_run and not known.are_in_postgres())
    restorable, kept_apart = {}, []
    for placement in placements:
        if _has_no_place(placement, accounts):
            kept_apart.append(placement)  # `_moves_of` warns of it
            continue
        lack = None
        if needs_accounts and (placement.present_folder or placement.folder) not in accounts.users:
            lack = refusals.lack_of_an_account(placement, name, contents.path)
        if refusal := lack or refusals.erasure_under_the_old_id(placement, contents.time):
            warn(refusal.about(contents.path))
        else:
            _warn_of_id(placement, bool(accounts.emails), warn)
            restorable[Located(placement.path_of(None), placement.folder, None)] = placement
    moves = _moves_of([*restorable.values(), *kept_apart], everyone, contents, warn)
    if placements and not restorable:
        raise NotFoundError("none of its users can be restored here.", contents.path)
    return Restorable(restorable, moves)


def _has_no_place(placement: Placement, accounts: Accounts) -> bool:
    """A deleted account gets no folder here, unless it is named. It may have been erased."""
    is_taken = placement.stays_behind and placement.present_folder in accounts.users
    return (
        placement.may_be_anothers
        and is_taken
        and not has_folder(placement.home, placement.folder or "")
    )


def _moves_of(
    placements: list[Placement], everyone: list[Placement], contents: Contents, warn: Warn
) -> list[tuple[str, str]]:
    """It warns of each of their former ids whose memory does not go to the present one."""
    addresses = {it.address for it in placements}
    going = {it.listed.folder for it in placements if it.old_folder}
    moves = []
    for user in everyone:
        if user.address in addresses and user.listed.user and user.present_folder:
            is_going = user.listed.folder in going
            if is_going or not user.may_be_anothers:
                moves.append((user.listed.user, user.present_folder))
            if user.stays_behind and not is_going:
                warn(Notice("other_id", about(contents.path, _how_to_add(user, contents))))
    return moves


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


def _everyone(contents: Contents, known: KnownAccounts, accounts: Accounts) -> list[Placement]:
    former_ids = FormerIds(known)
    identities = {it.user: it.identity for it in contents.users if it.user}
    may_be_deleted = is_same_database(identities, accounts.users)
    if is_one_of_many(identities, accounts.emails):  # a move, unless it is from this very home
        may_be_deleted |= any(has_folder(known.home, folder) for folder in identities)
    by_address, saved = _by_unique_address(accounts.emails), {it.user for it in contents.users}
    namesakes: dict[str, list[Listed]] = defaultdict(list)
    for user in contents.users:
        namesakes[(user.identity.email or "").casefold()].append(user)
    everyone = []
    for user in contents.users:
        placement = Placement(user, known.home, user.user, None, None, None)
        folder, present = user.user, None
        # On another server, the same person has another id.
        if placement.address and folder not in accounts.users:
            latest = _latest_of(namesakes[placement.address])
            if user is latest or user.identity.is_former:
                present = by_address.get(placement.address) or (latest and latest.user)
            if present and _counts_as_deleted(user.identity, may_be_deleted):
                is_noted = former_ids.present_id_of(user.user or "") == present
                placement = placement._replace(may_be_anothers=not is_noted)
            if user is latest and present not in saved and not placement.may_be_anothers:
                folder = present
        placement = placement._replace(present_folder=None if present == user.user else present)
        everyone.append(_in_folder(placement, folder, accounts))
    return everyone


def _counts_as_deleted(identity: Identity, may_be_deleted: bool) -> bool:
    """For an id that has no account here."""
    if identity.account is Account.PRESENT:
        return may_be_deleted
    return identity.account is Account.DELETED


def _latest_of(namesakes: list[Listed]) -> Listed | None:
    """Of the archive's users who have one address, the one that it stands for."""
    latest = [it for it in namesakes if not it.identity.is_former] or namesakes
    return latest[0] if len(latest) == 1 else None


def _in_folder(placement: Placement, folder: str | None, accounts: Accounts) -> Placement:
    user_id, email = accounts.users.get(folder or ""), accounts.emails.get(folder or "")
    return placement._replace(folder=folder, user_id=user_id, email=email)


def _by_unique_address(emails: dict[str, str]) -> dict[str, str]:
    """An old database may give an address to a second folder. It then stands for neither."""
    uses = Counter(email.casefold() for email in emails.values())
    return {it.casefold(): folder for folder, it in emails.items() if uses[it.casefold()] == 1}


def _within(
    wanted: Reach, everyone: list[Placement], accounts: Accounts, contents: Contents
) -> list[Placement]:
    name, agent = wanted.user_as_named, wanted.custom_agent
    placements = everyone
    if name is not None:
        named = _named(everyone, name, contents)
        # Only naming a former id adds its memory to the present one's.
        is_moved = named.stays_behind and named.present_folder in accounts.users
        old = named.listed.user or ""
        is_by_id = locate.user_folder(name) == old or by_prefix([old], name)
        if is_moved and named.may_be_anothers and not is_by_id:
            raise NotFoundError(_how_to_add(named, contents), contents.path)
        placements = [_in_folder(named, named.present_folder, accounts) if is_moved else named]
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


def _how_to_add(placement: Placement, contents: Contents) -> Message:
    """For a former id, whose memory does not go to the present one."""
    old = placement.listed.user or ""
    if placement.may_be_anothers:
        text = (
            "{} was the address of {}, whose account is gone. Somebody else may have it now, so "
            "that memory does not go to the new account. If that is the same person, run {}."
        )
    else:
        text = (
            "it also has the memory of {}'s former id {}. To add that to their present one, "
            "run {}. Add --agent to take only one agent's."
        )
    restore = Command("restore", contents.path, options=["--user", old], home=placement.home)
    return Message(text, placement.listed.identity.email, old, restore)


def _warn_of_id(placement: Placement, has_accounts: bool, warn: Warn) -> None:
    path, then, now = placement.path_of(None), placement.listed.identity.email, placement.email
    is_known = placement.user_id or placement.stays_behind
    if old := placement.old_folder:
        message = f"by their email address, this is the backup's user {old}"
        if has_folder(placement.home, old):
            message = Message(
                "{}. That id keeps its memory here. Once all of their agents are restored too, "
                "erase it with {}.",
                message,
                Command("forget", options=["--everything", "--user", old], home=placement.home),
            )
        warn(Notice("other_id", about(path, message)))
    elif then and now and then.casefold() != now.casefold():
        warn(Notice("other_id", about(path, f"in the backup, this id belongs to {then}")))
    elif placement.folder and has_accounts and not is_known and not locate.has_memory(path):
        message = "deer-flow's database does not know this user, so nobody can log in as them"
        warn(Notice("no_account", about(path, message)))

"""Which users of an archive a restore is about, and where in the home each one goes."""

from collections import Counter

from memcli._backup import refusals
from memcli._backup.archive import Contents
from memcli._backup.arrival import Arrival
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NotFoundError, Notice, UnreadableError, Warn
from memcli._core.messages import listed
from memcli._disk import locate
from memcli._disk.accounts import by_prefix, emails_by_folder, has_folder
from memcli._disk.known_accounts import Accounts, KnownAccounts
from memcli._disk.locate import Located
from memcli._disk.reach import Reach


def arrivals_from(
    contents: Contents, wanted: Reach, known: KnownAccounts, warn: Warn
) -> dict[Located, Arrival]:
    """The `wanted` users who can be restored, each by the place of their default agent."""
    accounts, name = _present_accounts(contents, known, warn), wanted.user_as_named
    arrivals = _within(wanted, _everyone(contents, wanted.home, accounts), contents)
    if contents.missing and name is None:
        message = f"the backup could not read {listed(contents.missing)}, and so does not have it"
        warn(Notice("not_in_backup", about(contents.path, message)))
    arrivals = [it for it in arrivals if not refusals.is_anothers_id(it, name, warn)]
    needs_accounts = accounts.emails or (known.has_deer_flow_run() and not known.are_in_postgres())
    restorable = {}
    for arrival in arrivals:
        lack = refusals.lack_of_an_account(arrival, name) if needs_accounts else None
        if refusal := lack or refusals.erasure_under_the_old_id(arrival, contents.time):
            warn(refusal.about(contents.path))
        else:
            _warn_of_id(arrival, bool(accounts.emails), warn)
            restorable[Located(arrival.path_of(None), arrival.folder, None)] = arrival
    if arrivals and not restorable:
        raise NotFoundError("none of its users can be restored here.", contents.path)
    return restorable


def _present_accounts(contents: Contents, known: KnownAccounts, warn: Warn) -> Accounts:
    """A database that cannot be read stops a restore only if the backup has addresses."""
    has_addresses = any(user.identity.email for user in contents.users)
    if not (has_addresses or emails_by_folder(known, warn)):
        return Accounts({}, {}, frozenset())
    try:
        return known.present()
    except UnreadableError as error:
        error.cause += " Restore it first: it says to which id each user of the backup goes."
        raise


def _everyone(contents: Contents, home: str, accounts: Accounts) -> list[Arrival]:
    ids, emails, _ = accounts
    saved = {it.folder: it.identity.email for it in contents.users if it.identity.email}
    by_address, saved_by_address = _by_unique_address(emails), _by_unique_address(saved)
    everyone = []
    for user in contents.users:
        folder, address = user.user, (user.identity.email or "").casefold()
        # On another server, the same person has another id.
        if folder not in ids and address in saved_by_address:
            folder = by_address.get(address, folder)
        everyone.append(
            Arrival(user, home, folder, ids.get(folder or ""), emails.get(folder or ""))
        )
    return everyone


def _by_unique_address(emails: dict[str, str]) -> dict[str, str]:
    """An old database may give an address to a second folder. It then stands for neither."""
    uses = Counter(email.casefold() for email in emails.values())
    return {it.casefold(): folder for folder, it in emails.items() if uses[it.casefold()] == 1}


def _within(wanted: Reach, everyone: list[Arrival], contents: Contents) -> list[Arrival]:
    name, agent = wanted.user_as_named, wanted.custom_agent
    arrivals = everyone if name is None else _named(everyone, name, contents)
    if agent is not None:
        arrivals = [it for it in arrivals if agent in it.listed.agents]
        if not arrivals:
            raise NotFoundError(f"it has no agent {agent}. `tar -tf` lists them.", contents.path)
    return arrivals


def _named(everyone: list[Arrival], name: str, contents: Contents) -> list[Arrival]:
    def folders_of(arrival: Arrival) -> list[str]:
        return [arrival.listed.user or "", arrival.folder or ""]

    def is_meant(arrival: Arrival) -> bool:
        addresses = (arrival.listed.identity.email, arrival.email)
        is_address = name.casefold() in (it.casefold() for it in addresses if it)
        return is_address or bool(by_prefix(folders_of(arrival), name))

    found = [it for it in everyone if locate.user_folder(name) in folders_of(it)]
    found = found or list(filter(is_meant, everyone))
    if len(found) != 1:
        names = [it.listed.user or "" for it in found]
        names = names or [
            it.listed.identity.email or it.listed.user or "no user" for it in everyone
        ]
        what = "more than one" if found else "no"
        cause = f"it has {what} user {name}. Name one of {listed(names)}."
        raise NotFoundError(cause, contents.path)
    return found


def _warn_of_id(arrival: Arrival, has_accounts: bool, warn: Warn) -> None:
    path, then, now = arrival.path_of(None), arrival.listed.identity.email, arrival.email
    if old := arrival.old_folder:
        message = f"by their email address, this is the backup's user {old}"
        if has_folder(arrival.home, old):
            message = Message(
                "{}. That id keeps its memory here. Once all of their agents are restored too, "
                "erase it with {}.",
                message,
                Command("forget", options=["--everything", "--user", old], home=arrival.home),
            )
        warn(Notice("other_id", about(path, message)))
    elif then and now and then.casefold() != now.casefold():
        warn(Notice("other_id", about(path, f"in the backup, this id belongs to {then}")))
    elif arrival.folder and has_accounts and not arrival.user_id and not locate.has_memory(path):
        message = "deer-flow's database does not know this user, so nobody can log in as them"
        warn(Notice("no_account", about(path, message)))

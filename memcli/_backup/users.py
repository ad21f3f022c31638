"""Which users of an archive a restore is about, and where in the home each one goes."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from memcli._backup import archive
from memcli._backup.archive import Contents, Listed
from memcli._core.diagnostics import Command, Message, about
from memcli._core.errors import NotFoundError, Notice, UnreadableError, Warn
from memcli._core.messages import listed
from memcli._core.times import parse_time
from memcli._disk import locate
from memcli._disk.accounts import by_prefix, emails_by_folder, has_folder
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located
from memcli._disk.reach import Reach
from memcli._store.store import Store


class Arrival(NamedTuple):
    """One user of the archive, and the folder that they have in this home."""

    listed: Listed
    home: str
    folder: str | None
    user_id: str | None  # if the home's database knows it

    @property
    def folder_left_behind(self) -> str | None:
        """Their folder in the backup, if they go to another one and this home has it too."""
        old = self.listed.folder.removeprefix("users/")
        return old if old and old != self.folder and has_folder(self.home, old) else None

    def path_of(self, agent: str | None) -> str:
        root = os.path.join(self.home, "users", self.folder) if self.folder else self.home
        return os.path.join(root, *(("agents", agent) if agent else ()), locate.FILE_NAME)

    def lacking(self, saved: list[Located], reach: Reach) -> list[str]:
        """The paths of the user's memories within `reach` that are not among the `saved`."""
        names = {place.agent for place in saved}
        places = (it for it in locate.places_of(self.home, self.folder) if it.agent not in names)
        wanted = (place.path for place in places if reach.includes_agent(place.agent))
        return list(filter(locate.has_memory, wanted))

    def pairs(
        self, saved: list[Located], reach: Reach, warn: Warn
    ) -> Iterator[tuple[Located, str]]:
        """Each of the `saved` memories that is within `reach`, with the path that it goes to."""
        for path in self.lacking(saved, reach):
            message = "the backup does not have this memory, so its facts stay as they are"
            warn(Notice("not_in_backup", about(path, message)))
        wanted = (place for place in saved if reach.includes_agent(place.agent))
        return ((place, self.path_of(place.agent)) for place in wanted)


def arrivals_from(path: str, wanted: Reach, warn: Warn) -> tuple[Contents, dict[Located, Arrival]]:
    """Check the archive, and find each `wanted` user's place."""
    contents, home = archive.check(path), wanted.home
    ids, emails = _present_accounts(contents, home, warn)
    by_email = _by_unique_address(emails)
    saved_by_email = _by_unique_address({it.folder: it.email for it in contents.users if it.email})
    everyone = []
    for user in contents.users:
        folder = user.folder.removeprefix("users/") or None
        address = (user.email or "").casefold()
        # On another server, the same person has another id.
        if folder not in ids and address in saved_by_email:
            folder = by_email.get(address, folder)
        everyone.append(Arrival(user, home, folder, ids.get(folder or "")))
    name, agent = wanted.user_as_named, wanted.custom_agent
    arrivals = everyone if name is None else _named(everyone, name, emails, contents)
    if agent is not None:
        arrivals = [it for it in arrivals if agent in it.listed.agents]
        if not arrivals:
            raise NotFoundError(f"it has no agent {agent}. `tar -tf` lists them.", path)
    if contents.missing and name is None:
        message = f"the backup could not read {listed(contents.missing)}, and so does not have it"
        warn(Notice("not_in_backup", about(path, message)))
    arrivals = [it for it in arrivals if not _is_anothers_id(it, name, emails, warn)]
    needs_accounts = emails or (
        locate.has_been_served(home) and not KnownAccounts(home).are_in_postgres()
    )
    restorable = {}
    for arrival in arrivals:
        lack = _lack_of_an_account(arrival, name) if needs_accounts else None
        if obstacle := lack or _erasure_under_the_old_id(arrival, contents):
            warn(obstacle.about(path))
        else:
            _warn_of_id(arrival, emails, warn)
            restorable[Located(arrival.path_of(None), arrival.folder, None)] = arrival
    if arrivals and not restorable:
        raise NotFoundError("none of its users can be restored here.", path)
    return contents, restorable


def _present_accounts(
    contents: Contents, home: str, warn: Warn
) -> tuple[dict[str, str], dict[str, str]]:
    """The id and the address of each folder's account, if one can log in with it."""
    if not any(user.email for user in contents.users) and not emails_by_folder(home, warn):
        return {}, {}
    known = KnownAccounts(home)
    try:
        accounts = known.in_all_databases()
    except UnreadableError as error:
        error.cause += " Restore it first: it says to which id each user of the backup goes."
        raise
    present = accounts.emails.keys() - known.former_users()
    return {it: accounts.users[it] for it in present}, {it: accounts.emails[it] for it in present}


def _lack_of_an_account(arrival: Arrival, name: str | None) -> Notice | None:
    """Under its old id, a memory would be out of reach of a `forget` by address."""
    address, root = arrival.listed.email, os.path.dirname(arrival.path_of(None))
    is_named_by_id = name is not None and name.casefold() != (address or "").casefold()
    if not address or arrival.user_id or is_named_by_id or locate.may_exist(root):
        return None
    return Notice(
        "no_account",
        f"{address} is not restored, since memcli cannot match them to an account here. "
        f"Create one and restore again, or give --user {arrival.folder} to keep their old id.",
    )


def _erasure_under_the_old_id(arrival: Arrival, contents: Contents) -> Notice | None:
    """The new id's memory knows nothing of it, so the erased texts would come back there."""
    old = arrival.folder_left_behind
    places = locate.places_of(arrival.home, old, or_history=True) if old else ()
    if not any(_may_have_erased_since(place.path, contents.time) for place in places):
        return None
    return Notice(
        "other_id",
        f"{arrival.listed.email} is not restored, since texts were erased under their old id "
        f"{old} after this backup. Make a new backup, and restore that.",
    )


def _may_have_erased_since(path: str, time: str) -> bool:
    store, moment = Store(path, on_warning=lambda notice: None), parse_time(time) or 0
    with store.explain_errors():
        disk = store.read_disk(whole=True)
        if disk.history is None:
            return disk.history_error is not None
        timeline = disk.timeline()
    saved = timeline.newest(lambda record: (parse_time(record.time) or 0) <= moment)
    return bool(timeline.tombstones.unreleased.after(saved.revision if saved else -1).own)


def _by_unique_address(emails: dict[str, str]) -> dict[str, str]:
    """An old database may give an address to a second folder. It then stands for neither."""
    uses = Counter(email.casefold() for email in emails.values())
    return {it.casefold(): folder for folder, it in emails.items() if uses[it.casefold()] == 1}


def _named(
    everyone: list[Arrival], name: str, emails: dict[str, str], contents: Contents
) -> list[Arrival]:
    def folders_of(arrival: Arrival) -> list[str]:
        return [arrival.listed.folder.removeprefix("users/"), arrival.folder or ""]

    def is_meant(arrival: Arrival) -> bool:
        addresses = (arrival.listed.email, emails.get(arrival.folder or ""))
        is_address = name.casefold() in (it.casefold() for it in addresses if it)
        return is_address or bool(by_prefix(folders_of(arrival), name))

    found = [it for it in everyone if locate.user_folder(name) in folders_of(it)]
    found = found or list(filter(is_meant, everyone))
    if len(found) != 1:
        names = [folders_of(it)[0] for it in found]
        names = names or [it.listed.email or folders_of(it)[0] or "no user" for it in everyone]
        what = "more than one" if found else "no"
        cause = f"it has {what} user {name}. Name one of {listed(names)}."
        raise NotFoundError(cause, contents.path)
    return found


def _is_anothers_id(arrival: Arrival, name: str | None, emails: dict[str, str], warn: Warn) -> bool:
    """Whether the id has another address now. Only naming it can say that it is the same person."""
    then, now = arrival.listed.email, emails.get(arrival.folder or "")
    if not (then and now) or then.casefold() == now.casefold():
        return False
    path, advice = arrival.path_of(None), f"If that is the same person, give --user {now}."
    cause = f"in the backup this id is {then}, and here it is {now}, so it is not restored."
    if name is None:
        warn(Notice("other_id", about(path, Message("{} {}", cause, advice))))
    elif name.casefold() == then.casefold():
        raise NotFoundError(f"{cause} {advice}", path)
    return name is None


def _warn_of_id(arrival: Arrival, emails: dict[str, str], warn: Warn) -> None:
    saved, path = arrival.listed.folder.removeprefix("users/"), arrival.path_of(None)
    if saved and saved != arrival.folder:
        message = f"by their email address, this is the backup's user {saved}"
        if arrival.folder_left_behind:
            erasing = Command(
                "forget", options=["--everything", "--user", saved], home=arrival.home
            )
            message = Message(
                "{}. That id still has its memory here, which a command by address does not "
                "reach. Once all of their agents are restored too, erase it with {}.",
                message,
                erasing,
            )
        warn(Notice("other_id", about(path, message)))
    elif (then := arrival.listed.email) and emails.get(saved, then).casefold() != then.casefold():
        warn(Notice("other_id", about(path, f"in the backup, this id belongs to {then}")))
    elif saved and emails and not arrival.user_id and not locate.has_memory(path):
        message = "deer-flow's database does not know this user, so nobody can log in as them"
        warn(Notice("no_account", about(path, message)))

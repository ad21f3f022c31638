"""`backup`: reading each user's files as they stood together, and writing the archive."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from memcli._backup import Backup, archive
from memcli._backup.archive import HISTORY, SIDECAR, Member, Packed
from memcli._backup.birthmarks import birthmark_of
from memcli._backup.damage import NOT_RESTORABLE, damage_in
from memcli._backup.identities import Identities, Identity
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import BusyError, NotFoundError, UnreadableError, Warn
from memcli._disk import fs, locate, ownership
from memcli._disk.detect import is_folder, layout_at
from memcli._disk.folder.bucket import Bucket
from memcli._disk.lock import locked
from memcli._disk.sidecar import KEPT, STAGED, Sidecar

if TYPE_CHECKING:
    from memcli._disk.folder.reading import Files

Add = Callable[[Packed], Packed]


class UserFiles(NamedTuple):
    """Where one user's memories lie, and what the archive calls that folder."""

    folder: str  # blank for a memory that belongs to no user
    path: str  # of the default agent's memory
    has_agents: bool = True

    @classmethod
    def in_home(cls, home: str, user: str | None) -> "UserFiles":
        root = home if user is None else os.path.join(home, "users", user)
        return cls("" if user is None else f"users/{user}", os.path.join(root, locate.FILE_NAME))

    @classmethod
    def around(cls, path: str) -> "UserFiles":
        """Those of the user whose memory this is. A lone JSON file has no others."""
        home, place = locate.place_of(path)
        if home:
            return cls.in_home(home, place.user)
        layout = layout_at(path)
        if layout.is_shared:
            return cls("", Bucket.at(layout.path).manifest)
        return cls("", path, has_agents=False)

    @property
    def origin(self) -> str:
        """What an archive is a backup of: their home, or a lone file."""
        return os.path.realpath(Bucket(self.path).home if self.has_agents else self.path)

    def memories(self) -> dict[str, str]:
        """Each place that may have one, by its folder within the user's."""
        agents = Bucket(self.path).path_of("agents")
        names = locate.subfolders(agents) if self.has_agents else []
        paths = {f"agents/{name}/": os.path.join(agents, name, locate.FILE_NAME) for name in names}
        return {"": self.path, **paths}


def pack(user: UserFiles, timeout: float, warn: Warn) -> Packed:
    """Take no lock unless a write gets in the way, so that a read-only home can be saved too."""
    with fs.errors_about(user.path):
        members, deadline = _read_together(user, is_locked=False), time.monotonic() + timeout
        while members is None:
            with ExitStack() as locks:
                _lock_all(user, locks, timeout, warn)
                members = _read_together(user, is_locked=True)
            if members is None and time.monotonic() >= deadline:
                raise BusyError("a writer that ignores the lock kept changing it. Try again.")
        notices = list(damage_in(members, user.path))
        for notice in notices:
            warn(notice)
        packed = archive.pack(user.folder, members, _count_memories(members))
        is_lost = any(notice.code == NOT_RESTORABLE for notice in notices)
        return packed._replace(is_restorable=not is_lost, birthmarks=_birthmarks(user, members))


def save(
    path: str,
    wanted: list[UserFiles],
    packing: Callable[[Add], Generator[Packed, None, None]],
    who: Identities,
) -> Backup:
    """Write the archive, all at once or not at all. It says which `wanted` users it lacks.

    `packing` adds each user's part, in any process, and yields what that returns.
    An archive that lacks a user, or cannot restore one, does not replace an earlier backup.
    """
    path, origin, folders = os.path.realpath(path), wanted[0].origin, [it.folder for it in wanted]
    check_replaceable = partial(archive.check_replaceable, origin, folders, who.is_given_up)
    earlier = check_replaceable(path)
    identities = who.of([it.removeprefix("users/") for it in folders if it], earlier)
    fs.NewFile.remove_abandoned(path)
    now, users, read, memories, is_restorable = time.time(), {}, set(), 0, True
    try:
        with fs.NewFile(path) as file, closing(packing(partial(_add, file))) as parts:
            for part in parts:
                file.catch_up()
                read.add(part.folder)
                is_restorable &= part.is_restorable
                if part.digest.files:
                    identity = identities.get(part.folder.removeprefix("users/"), Identity())
                    users[part.folder] = archive.entry_for(identity, part)
                    memories += part.memories
            missing = [user.folder or "." for user in wanted if user.folder not in read]
            if not users:
                what = "nothing could be read" if missing else "there is no memory to back up"
                raise NotFoundError(f"{what}, so it was not written. Check the home.", path)
            file.write(archive.ending(origin, users, missing, now))
            if (missing or not is_restorable) and os.path.exists(path) and os.path.getsize(path):
                path = f"{path}.partial"
                check_replaceable(path)
            size = file.publish(path)
    except OSError as trouble:
        error = fs.explain(trouble)
        error.path = path
        raise error from trouble
    return Backup(archive=path, users=len(users), memories=memories, bytes=size, missing=missing)


def _add(file: fs.NewFile, part: Packed) -> Packed:
    """What it returns has no blocks: to pipe them from a worker takes as long as to read them."""
    file.write(part.blocks)
    return part._replace(blocks=b"")


def _read_together(user: UserFiles, is_locked: bool) -> list[Member] | None:
    """None if a write came in between. Under the locks, a staged file is from a crash."""
    sidecars: dict[str, Sidecar] = {}
    listing = _list(user, sidecars)
    if not is_locked and (listing.journal or any(STAGED in name for name in listing.paths)):
        return None
    read = {name: fs.read(path) for name, path in listing.paths.items()}
    saved = dict(read)
    if (
        listing.journal
    ):  # of a crash: the facts are read as of the last whole commit, and so is this
        saved[locate.FILE_NAME] = _read_folder(Bucket(user.path)).manifest
    members = [
        Member(name, file.raw, fs.Access.of(file.stat), file.stat.st_mtime)
        for name, file in saved.items()
        if file
    ]
    members += (member for agent in listing.agents for member in _facts_of(user, agent))
    # In this order, all files were as they were read at the moment of the second listing.
    is_same = _list(user, sidecars) == listing and all(
        _is_unchanged(listing.paths[name], file) for name, file in read.items()
    )
    own = read[locate.FILE_NAME]
    # Its bytes too, since times can be coarse, and a new file can get the inode of an old one.
    return members if is_same and fs.has_bytes(user.path, own and own.raw) else None


def _is_unchanged(path: str, file: fs.File | None) -> bool:
    return fs.signature(path) == (file and fs.signature_of(file.stat))


class _Listing(NamedTuple):
    """Every commit, by memcli or by deer-flow, changes this or one of its files."""

    paths: dict[str, str]  # by name in the archive
    agents: list[str]
    journal: object


def _list(user: UserFiles, sidecars: dict[str, Sidecar]) -> _Listing:
    """`sidecars` keeps those that were found, by their memories' paths, for the next time."""
    paths, memories = {}, user.memories()
    for prefix, path in memories.items():
        paths[prefix + locate.FILE_NAME] = path
        if sidecar := sidecars.get(path) or _sidecar_of(path):
            sidecars[path] = sidecar
            for name in sidecar.names():
                if not name.startswith(KEPT):  # no memory, and a restore could not use it
                    paths[f"{prefix}{SIDECAR}/{name}"] = sidecar.path_of(name)
    agents = [prefix.split("/")[1] for prefix in memories if prefix]
    return _Listing(paths, agents, fs.signature(Bucket(user.path).journal))


def _sidecar_of(path: str) -> Sidecar | None:
    places = [Sidecar(os.path.realpath(path))] if os.path.islink(path) else []
    sidecar = next((it for it in (*places, Sidecar(path)) if os.path.lexists(it.folder)), None)
    ownership.refuse(sidecar.obstacles() if sidecar else ())
    return sidecar


def _facts_of(user: UserFiles, agent: str) -> Iterator[Member]:
    bucket = Bucket(user.path, agent)
    # An agent that has never had a fact is saved as empty, so that a restore takes its later ones.
    if os.path.isdir(bucket.path_of(bucket.facts)) or _is_idle_on_folder(bucket):
        found = fs.status(bucket.manifest) or os.stat(bucket.agent_folder)
        access, written = fs.Access.of(found).for_companion(), found.st_mtime
        yield Member(bucket.facts, None, access, written)  # it tells an empty agent from none
        for name, raw in _read_folder(bucket).facts.items():
            yield Member(name, raw, access, written)


def _is_idle_on_folder(bucket: Bucket) -> bool:
    if bucket.has_legacy_file() or not os.path.exists(bucket.manifest):
        return False
    with suppress(UnreadableError):
        return is_folder(bucket)
    return False


def _read_folder(bucket: Bucket) -> "Files":
    from memcli._disk.folder.reading import read_files

    return read_files(bucket)


def _lock_all(user: UserFiles, locks: ExitStack, timeout: float, warn: Warn) -> None:
    """In the order in which a write takes them. Where there is no lock file, nobody takes one."""
    real = dict.fromkeys(map(os.path.realpath, user.memories().values()))
    wanted = [*((path, f"{path}.lock") for path in real), (user.path, Bucket(user.path).lock)]
    for path, lock in wanted:
        if os.path.exists(lock):
            with suppress(OSError):  # a read-only copy. The second look still notices a write
                locks.enter_context(locked(path, timeout, warn, lock))


def _birthmarks(user: UserFiles, members: list[Member]) -> dict[str, str]:
    """By agent, those of the memories that these files have no history for."""
    names = {it.name for it in members}
    paths = {} if HISTORY in names else {DEFAULT_AGENT: user.path}
    for agent in sorted(
        {it.split("/")[1] for it in names if it.startswith("agents/")} - {DEFAULT_AGENT}
    ):
        file = f"agents/{agent}/{locate.FILE_NAME}"
        history = f"agents/{agent}/{HISTORY}" if file in names else HISTORY  # on 2.1 they share it
        if history not in names:
            paths[agent] = Bucket(user.path).path_of(file)
    return {agent: mark for agent, path in paths.items() if (mark := birthmark_of(path))}


def _count_memories(members: list[Member]) -> int:
    names = (it.name for it in members if it.raw is None or it.name.endswith(locate.FILE_NAME))
    return len({name.split("/")[1] if "/" in name else DEFAULT_AGENT for name in names})

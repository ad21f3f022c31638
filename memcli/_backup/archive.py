"""The archive: a plain tar of files as they lie in a home, and last a list with their digests.

A tar has no checksum of its contents, and one that is cut between two files looks whole. The list
shows both.
"""

import mmap
import os
import re
import sys
import tarfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from typing import IO, Any, NamedTuple

from memcli._backup.identities import Account, Identity
from memcli._core import codec
from memcli._core.errors import InvalidError, NotFoundError, UnreadableError
from memcli._core.messages import listed, quoted
from memcli._core.times import format_time
from memcli._disk import fs, locate
from memcli._disk.sidecar import Sidecar

FORMAT, CONTENTS = 1, "memcli-backup.json"
SIDECAR = os.path.basename(Sidecar(locate.FILE_NAME).folder)
HISTORY = f"{SIDECAR}/history.jsonl"
MOST_BYTES_A_USER, MOST_FILES_A_USER = 1 << 30, 1_000_000
# Every name that a backup writes. Its first group is the user's folder, and blank for the home's.
_NAME = re.compile(
    r"(users/[^/.][^/]*|)(?:(?<=.)/|^)"
    r"(?:(?:agents/[^/]+/)?(?:memory\.json|\.memory\.json\.memcli/[^/]+)"
    r"|agents/[^/]+/facts(?:/.+)?)",
    re.DOTALL,
)
_LONGEST_HEADER, _MOST_LEVELS = 1 << 16, 100


class Member(NamedTuple):
    """A file for the archive, or with no bytes a folder."""

    name: str  # within the user's folder
    raw: bytes | None
    access: fs.Access
    written: float


class Packed(NamedTuple):
    """One user's part of the tar."""

    folder: str  # such as users/ann
    blocks: bytes
    digest: "Digest"
    memories: int
    is_restorable: bool = True
    birthmarks: Mapping[str, str] = {}  # by agent, of the memories that have no history


class Listed(NamedTuple):
    """One user of an archive that has been checked."""

    folder: str
    identity: Identity
    digest: str
    birthmarks: dict[str, str]  # as in `Packed`. Older archives have none
    starts: list[int]  # where each unbroken run of their files begins
    agents: set[str]

    @property
    def user(self) -> str | None:
        """The name of their folder. None stands for the home's own memory."""
        return self.folder.removeprefix("users/") or None


class _Entry(NamedTuple):
    """What the list at the end says of one user."""

    identity: Identity
    digest: str
    birthmarks: dict[str, str]


class Contents(NamedTuple):
    """What a sound archive has."""

    path: str
    time: str
    users: list[Listed]
    missing: list[str]
    origin: str  # the home or the lone file that it is a backup of. Blank in older archives


class Digest:
    """Of one user's files in any order, so that another tool may pack them again."""

    def __init__(self) -> None:
        self._sum = self._bytes = self.files = 0

    def add(self, name: str, raw: bytes) -> None:
        digest = sha256(os.fsencode(name) + b"\0")
        digest.update(raw)
        self._sum += int.from_bytes(digest.digest())
        self._bytes, self.files = self._bytes + len(raw), self.files + 1
        if self._bytes > MOST_BYTES_A_USER or self.files > MOST_FILES_A_USER:
            raise UnreadableError(
                "one user has over 1 GiB or a million files, which is the limit of a backup. "
                "Copy that user's folder with tar."
            )

    def with_identity(self, identity: Identity) -> str:
        text = f"{self._sum} {identity.email}{identity.account if identity.is_former else ''}"
        return sha256(text.encode(errors="replace")).hexdigest()[:32]


def pack(folder: str, members: list[Member], memories: int) -> Packed:
    blocks, digest = [], Digest()
    for member in members:
        name = f"{folder}/{member.name}" if folder else member.name
        if name.count("/") >= _MOST_LEVELS:
            raise UnreadableError(f"a file lies over {_MOST_LEVELS} folders deep. Move it up.")
        blocks += _blocks(name, member)
        if member.raw is not None:
            digest.add(name, member.raw)
    return Packed(folder, b"".join(blocks), digest, memories)


def entry_for(identity: Identity, part: Packed) -> dict[str, Any]:
    former = {"account": identity.account.value} if identity.is_former else {}
    digest = part.digest.with_identity(identity)
    return {"email": identity.email, **former, "digest": digest, "birthmarks": part.birthmarks}


def ending(origin: str, users: dict[str, Any], missing: list[str], written: float) -> bytes:
    """The list of the `users`, and the end of the tar."""
    about = {"format": FORMAT, "time": format_time(written), "origin": origin}
    raw = codec.dump({**about, "users": users, "missing": missing})
    member = Member(CONTENTS, raw, fs.Access(0, 0, 0o600), written)
    return b"".join(_blocks(CONTENTS, member)) + bytes(2 * tarfile.BLOCKSIZE)


def check(path: str) -> Contents:
    """Read all of it, and raise unless it is a whole backup with nothing else in it."""
    digests: dict[str, Digest] = {}
    starts: dict[str, list[int]] = {}
    agents: dict[str, set[str]] = defaultdict(set)
    listing, last = None, None
    with _opened(path) as file:
        for info, raw in _members(file, 0):
            if info.name == CONTENTS:
                listing, last = raw, None
            elif (folder := _folder_of(info)) is not None:
                if raw is not None:
                    digests.setdefault(folder, Digest()).add(info.name, raw)
                within = info.name.removeprefix(f"{folder}/").split("/")
                agents[folder].update(within[1:2] if within[0] == "agents" else ())
                if folder != last:
                    last = folder
                    starts.setdefault(last, []).append(info.offset)
        time, users, missing, origin = _parsed(listing)
        for folder in {*users, *starts}:
            entry, digest = users.get(folder), digests.get(folder)
            if not (entry and digest) or digest.with_identity(entry.identity) != entry.digest:
                raise _damaged(f"the files of {folder or 'the home'} are not those that were saved")
    found = [Listed(name, *users[name], starts[name], agents[name]) for name in sorted(users)]
    return Contents(path, time, found, missing, origin)


def unpack(path: str, user: Listed, into: str) -> None:
    """Write one user's files below a folder of the caller's own, checking them again."""
    digest = Digest()
    with _opened(path) as file:
        for start in user.starts:
            for info, raw in _members(file, start):
                if info.name == CONTENTS or (folder := _folder_of(info)) not in (user.folder, None):
                    break
                if folder is not None:
                    _write(os.path.join(into, *info.name.split("/")), info, raw)
                if raw is not None:
                    digest.add(info.name, raw)
        if digest.with_identity(user.identity) != user.digest:
            raise UnreadableError("it was changed while it was read. Run this again.")


def check_replaceable(
    origin: str, folders: Collection[str], is_given_up: Callable[[str], bool], path: str
) -> dict[str, Identity]:
    """Raise unless the file at `path` is an earlier backup of the same users of the same `origin`.

    That is the path of their home, or of a lone file. A user's former id that `is_given_up`
    is no loss. Returns who that backup's users are, by the names of their folders.
    """
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
        raise InvalidError("name a file in a folder that exists, such as memory.tar.", path)
    if (found := fs.status(path)) is None or (os.path.isfile(path) and not found.st_size):
        return {}
    if (listing := _listing_of(path)) is None:
        raise InvalidError("it exists, and is no backup of memcli's. Name another file.", path)
    if listing.get("origin", origin) != origin:
        cause = f"it is a backup of {listing['origin']}, and this is of {origin}."
        raise InvalidError(f"{cause} Name another file, or remove it.", path)
    users = {name.removeprefix("users/"): _identity_in(it) for name, it in listing["users"].items()}
    users = {user: identity for user, identity in users.items() if not is_given_up(user)}
    # Users leave, so a whole home's backup may lack a few. But not half: that looks like a loss.
    others = sorted(users.keys() - {folder.removeprefix("users/") for folder in folders})
    is_same_home = "origin" in listing and len(folders) > 1
    if others and not (is_same_home and 2 * len(others) < len(users)):
        names = listed([_name_of(it, users[it]) for it in others])
        cause = f"it is a backup of {names}, whom this one would lack."
        raise InvalidError(f"{cause} Name another file, or remove it.", path)
    return users


def _name_of(folder: str, identity: Identity) -> str:
    """With the id, since the same address may have another one by now."""
    return f"{identity.email} (id {folder})" if identity.email else folder or "no user"


def _listing_of(path: str) -> dict[str, Any] | None:
    """The list at the end of an archive. Reading all that comes before it would take too long."""
    with suppress(UnreadableError), _opened(path) as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            start = whole.rfind(CONTENTS.encode() + b"\0")
            start += tarfile.BLOCKSIZE - start % tarfile.BLOCKSIZE
            raw = whole[start : whole.find(b"\0", start)]
        _parsed(raw)  # raises unless it is one
        listing: dict[str, Any] = codec.parse(raw)
        return listing
    return None


def _blocks(name: str, member: Member) -> list[bytes]:
    _, raw, access, written = member
    if raw is None:
        return [_header(name, 0, access.for_folder(), int(written), tarfile.DIRTYPE)]
    padding = bytes(-len(raw) % tarfile.BLOCKSIZE)
    encoded = os.fsencode(name)
    if len(encoded) > 100:
        return [_header(name, len(raw), access, int(written)), raw, padding]
    # `tarfile` takes longer for a header than the system for a fact's file. So fill in a blank one.
    blank, checksum = _blank_header(access, int(written))
    size = b"%011o\0" % len(raw)
    checksum += sum(encoded) + sum(size)
    parts = encoded.ljust(100, b"\0"), blank[100:124], size, blank[136:148], b"%06o" % checksum
    return [*parts, blank[154:], raw, padding]


def _header(name: str, size: int, access: fs.Access, time: int, kind: bytes = b"0") -> bytes:
    info = tarfile.TarInfo(name)
    info.uid, info.gid, info.mode = access
    info.type, info.size, info.mtime = kind, size, time
    return info.tobuf(tarfile.GNU_FORMAT)


@lru_cache(maxsize=256)
def _blank_header(access: fs.Access, time: int) -> tuple[bytes, int]:
    """A file's header, and its checksum without the name and the size."""
    blank = _header("", 0, access, time)
    return blank, int(blank[148:154], 8) - sum(blank[124:136])


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    try:
        if not os.path.exists(path):
            raise NotFoundError("there is no such file. Check the path.")
        if not os.path.isfile(path):
            raise UnreadableError("it is not a regular file. Name the archive itself.")
        with open(path, "rb") as file:
            yield file
    except (NotFoundError, UnreadableError) as error:
        error.path = path
        raise
    except OSError as trouble:
        explained = fs.explain(trouble)
        explained.path = path
        raise explained from trouble


class _Header(tarfile.TarInfo):
    """Refuses a size before `tarfile` reads that much, as it does for a long name."""

    @classmethod
    def fromtarfile(cls, tarfile: tarfile.TarFile) -> "_Header":
        assert tarfile.fileobj
        position = tarfile.fileobj.tell()
        info = cls.frombuf(tarfile.fileobj.read(512), tarfile.encoding or "", tarfile.errors)
        if info.issparse() or not 0 <= info.size <= _most_bytes(info):
            raise _too_large(info)
        tarfile.fileobj.seek(position)
        return super().fromtarfile(tarfile)


def _members(file: IO[bytes], start: int) -> Iterator[tuple[tarfile.TarInfo, bytes | None]]:
    file.seek(start)
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_Header) as tar:
            while info := tar.next():
                vars(tar)["members"].clear()  # or it keeps the header of every file
                info.name = info.name.removeprefix("./")
                if info.issparse() or not 0 <= info.size <= fs.most_bytes_of(info.name):
                    raise _too_large(info)
                if not (info.isreg() or info.isdir()):
                    raise _foreign(info, "a link or a special file")
                file.seek(info.offset_data)
                yield info, file.read(info.size) if info.isreg() else None
    except (tarfile.TarError, ValueError, RecursionError) as error:
        if file.tell() <= tarfile.BLOCKSIZE:
            raise UnreadableError(
                "it is no plain tar file. Check the path; if it is compressed, decompress it."
            ) from None
        raise _damaged(str(error)) from None


def _most_bytes(info: tarfile.TarInfo) -> int:
    return fs.MAX_HISTORY_BYTES if info.isreg() else _LONGEST_HEADER  # its name may be cut short


def _folder_of(info: tarfile.TarInfo) -> str | None:
    """Whose file it is. None for a folder that only holds others."""
    parts = info.name.split("/")
    is_odd = "\0" in info.name or (sys.platform == "win32" and re.search(r"[\\:]", info.name))
    if info.name != "." and (is_odd or not {"", ".", ".."}.isdisjoint(parts)):
        raise _foreign(info, "a path that may leave the home")
    if len(parts) > _MOST_LEVELS:
        raise _foreign(info, f"over the limit of {_MOST_LEVELS} folders deep")
    if found := _NAME.fullmatch(info.name):
        return found[1]
    if info.isdir():
        return None
    raise _foreign(info, "no file of a memory")


def _parsed(raw: bytes | None) -> tuple[str, dict[str, _Entry], list[str], str]:
    if raw is None:
        raise _damaged(f"it has no {CONTENTS}, so it is cut short, or not from `memcli backup`")
    try:
        listing = codec.parse(raw)
        if listing["format"] <= FORMAT:
            users = {
                name: _Entry(_identity_in(it), it["digest"], dict(it.get("birthmarks", {})))
                for name, it in listing["users"].items()
            }
            missing = list(map(str, listing["missing"]))
            return str(listing["time"]), users, missing, str(listing.get("origin", ""))
    except (UnreadableError, KeyError, TypeError, AttributeError, ValueError):
        raise _damaged(f"its {CONTENTS} cannot be read") from None
    raise UnreadableError("it is from a newer memcli. Upgrade memcli.")


def _identity_in(entry: dict[str, Any]) -> Identity:
    return Identity(entry["email"], Account(entry.get("account", Account.PRESENT)))


def _write(path: str, info: tarfile.TarInfo, raw: bytes | None) -> None:
    os.makedirs(path if raw is None else os.path.dirname(path), exist_ok=True)
    if raw is not None:
        with open(path, "wb") as file:
            file.write(raw)
        os.chmod(path, info.mode & 0o666 | 0o600)
        with suppress(OverflowError):
            os.utime(path, (info.mtime, info.mtime))


def _damaged(what: str) -> UnreadableError:
    return UnreadableError(f"it is damaged: {what}. Nothing was restored. Use another backup.")


def _foreign(info: tarfile.TarInfo, what: str) -> UnreadableError:
    return UnreadableError(
        f'"{quoted(info.name, 100)}" in it is {what}. Nothing was restored. '
        "Give an archive as `memcli backup` wrote it."
    )


def _too_large(info: tarfile.TarInfo) -> UnreadableError:
    return _foreign(info, f"sparse, or over the limit of {fs.most_bytes_of(info.name) >> 20:,} MiB")

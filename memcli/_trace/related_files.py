"""The other files in which a memory's texts may lie: copies, orphans, and a thread's files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import Warn, looking_in
from memcli._disk import index_place, locate
from memcli._disk.database_places import databases_to_search
from memcli._disk.folder.bucket import Bucket
from memcli._disk.history import agents_in, lines_about
from memcli._disk.reach import Reach
from memcli._disk.sidecar import Sidecar

# Other agents have their own memories. The rest are copies of skills, and credentials.
_NOT_SEARCHED = frozenset({"agents", "skills_view", "integrations"})
_OF_A_HOME = ("USER.md", "threads", ".recovery")
# In a home: what is searched in another way, and deer-flow's settings.
_NO_OTHER_FILE = re.compile(
    r"users|agents|threads|\.recovery|\.retrieval|(data/deerflow|checkpoints)\.db(-\w+)?"
    r"|\.memcli-(databases|former-ids)"
    r"|skills|skills_view|integrations|config\.yaml|extensions_config\.json|\.env|\.jwt_secret"
)
_SQLITE_LOG = "-(wal|shm|journal)$"
_CHUNK, _OVERLAP = 1 << 22, 1 << 17


def beside(path: str, with_shared: bool, warn: Warn, with_threads: bool = True) -> list[str]:
    """Every regular file that goes with the memory at `path`, its own files included.

    `with_shared` adds, for an agent, the orphans that all of its user's agents share.
    """
    folder, real = os.path.dirname(path), os.path.realpath(path)
    home, place = locate.place_of(path)
    roots = []
    for own in dict.fromkeys((path, real)):
        parent, name = os.path.split(own)
        stem = re.escape(name.partition(".")[0])
        copy = re.compile(rf"\.?({re.escape(name)}\b.*|{stem}\..*\.tmp)")
        roots += [own, *(e.path for e in _entries(parent, warn) if copy.fullmatch(e.name))]
    roots.append(Sidecar(real).folder)
    if home and (place.user or place.agent):
        roots += [e.path for e in _entries(folder, warn) if e.name not in _NOT_SEARCHED]
    elif home:
        roots += [os.path.join(folder, name) for name in _OF_A_HOME]
    if place.agent is None:
        roots.append(os.path.join(folder, "agents", DEFAULT_AGENT))
        if home is not None:
            for group in ["agents", *([] if place.user else ["users"])]:
                roots += _set_aside_in(os.path.join(folder, group), warn)
    elif with_shared:
        bucket = Bucket.at(path)
        roots.append(bucket.recovery)
        if not os.path.exists(path):
            roots.append(os.path.realpath(bucket.manifest))
    roots = [root for root in roots if with_threads or root != os.path.join(folder, "threads")]
    found = [file for root in dict.fromkeys(roots) for file in _files(root, warn)]
    bucket = Bucket.at(path)
    shared = Sidecar(bucket.manifest, bucket.agent)
    known = agents_in(shared.history)
    if bucket.manifest != path and (bucket.agent in known or bucket.has_fact_files()):
        found += [*filter(os.path.isfile, [shared.history]), *shared.copies()]
    others = set(known) - {bucket.agent}
    theirs = {copy for agent, copy in shared.copies_by_agent() if agent in others}
    return locate.distinct(file for file in found if file not in theirs)


def beside_index(home: str, warn: Warn) -> list[str]:
    """Whatever else lies in the usual folder of the search index, and copies beside the index."""
    index = index_place.index_in(home)
    own = {index + ending for ending in ("", "-wal", "-shm")}
    near = _entries(os.path.dirname(index), warn)  # the config may name any folder
    entries = [entry for entry in near if entry.name.startswith(index_place.INDEX_NAME)]
    entries += _entries(os.path.join(home, index_place.INDEX_FOLDER), warn)
    own = set(map(os.path.realpath, own))
    roots = {os.path.realpath(entry.path): entry.path for entry in entries}
    return [file for real, root in roots.items() if real not in own for file in _files(root, warn)]


def rest_of_home(reach: Reach, warn: Warn) -> list[str]:
    """The home's other files, such as a script's backups, unless named after another user."""
    home, data = reach.home, os.path.dirname(locate.database_in(reach.home))
    index = os.path.realpath(index_place.index_in(home))
    entries = [entry for entry in _entries(home, warn) if entry.path != data]
    entries += _entries(data, warn)
    roots = (it.path for it in entries if not _NO_OTHER_FILE.fullmatch(_within(home, it.path)))
    if reach.includes_user(None):  # these are searched with the home's own memory
        roots = (root for root in roots if os.path.basename(root) not in _OF_A_HOME)
    if reach.includes_user(None) or locate.has_memory(locate.path_in(home, None, None), True):
        roots = (root for root in roots if not re.match(r"\.?memory\.", _within(home, root)))
    # A user's folder that was set aside may be anyone's. It also goes with the home's own memory.
    aside = [] if reach.includes_user(None) else _set_aside_in(os.path.join(home, "users"), warn)
    found = [file for root in (*roots, *aside) for file in _files(root, warn)]
    found = [file for file in found if not os.path.realpath(file).startswith(index)]
    databases = set(map(os.path.realpath, databases_to_search(home, lambda notice: None)))
    found = [it for it in found if re.sub(_SQLITE_LOG, "", os.path.realpath(it)) not in databases]
    if reach.every_user or not found:
        return found
    users = {entry.name for entry in _entries(os.path.join(home, "users"), warn)}
    return [
        it for it in found if is_named_after(reach, it) or users.isdisjoint(_names_in(home, it))
    ]


def of_threads(reach: Reach, warn: Warn) -> Iterator[tuple[str, str]]:
    """Each file that a thread has uploaded or written, with the id of that thread."""
    for user in reach.user_folders():
        folder = os.path.dirname(locate.path_in(reach.home, user, None))
        for entry in _entries(os.path.join(folder, "threads"), warn):
            yield from ((file, entry.name) for file in _files(entry.path, warn))


def is_named_after(reach: Reach, path: str) -> bool:
    """Whether a file of the home has the name of this one user in its path."""
    return reach.user_folder in _names_in(reach.home, path)


def fact_of(path: str) -> str | None:
    """The id of the fact whose file this is."""
    return _part(r"agents/[^/]+/facts/(?:.+/)?([^/]+)\.md$", path)


def thread_of(path: str) -> str | None:
    return _part("threads/([^/]+)/", path)


def chunks(path: str, memory: str | None = None) -> Iterator[bytes]:
    """The file in pieces that overlap by more than any text is long.

    Of the history that the `memory` shares with other agents, their facts are left out.
    """
    bucket = Bucket.at(memory or path)
    is_history = memory and path == Sidecar(bucket.manifest).history
    if is_history and (bucket.manifest != memory or agents_in(path)):
        yield b"".join(lines_about(path, bucket.agent))
        return
    with open(path, "rb") as file:
        last = b""
        while part := file.read(_CHUNK):
            last = last[-_OVERLAP:] + part
            yield last


def _set_aside_in(folder: str, warn: Warn) -> list[str]:
    """Whatever lies among the users or the agents, and is none of them."""
    return [it.path for it in _entries(folder, warn) if it.name.startswith(".") or not it.is_dir()]


def _within(home: str, path: str) -> str:
    return os.path.relpath(path, home).replace(os.sep, "/")


def _names_in(home: str, path: str) -> list[str]:
    return re.split("[/.]", _within(home, path))


def _part(pattern: str, path: str) -> str | None:
    found = re.search(f"(?:^|/){pattern}", path.replace(os.sep, "/"))
    return found[1] if found else None


def _files(root: str, warn: Warn) -> Iterator[str]:
    """Links are not followed: an agent can make one to anywhere."""
    pending = [root]
    while pending:
        path = pending.pop()
        if os.path.islink(path):
            continue
        if os.path.isfile(path):
            yield path
        else:
            pending += (entry.path for entry in reversed(_entries(path, warn)))


def _entries(folder: str, warn: Warn) -> list[os.DirEntry[str]]:
    with looking_in(folder, warn), suppress(NotADirectoryError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []

"""deer-flow's layout: which file belongs to which user and agent."""

import os
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import InvalidError
from memcli._disk import env_file
from memcli._disk.folder.bucket import Bucket
from memcli._disk.history import agents_in
from memcli._disk.index_place import INDEX_FOLDER
from memcli._disk.sidecar import Sidecar

FILE_NAME = "memory.json"
DEFAULT_USER = "default"
_SIGNS_OF_A_GATEWAY = (
    *(".jwt_secret", "channels", "skills_view"),
    *("threads", "users/*/threads", "data/deerflow.db"),
)
UUID = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
StrPath = str | os.PathLike[str]


class Located(NamedTuple):
    """Where a memory is, or may appear. `user` and `agent` are the names of folders."""

    path: str
    user: str | None  # None: from before deer-flow had users
    agent: str | None


def find_home(home: StrPath | None = None) -> str:
    if home is not None and not os.fspath(home):
        raise InvalidError("the home is empty. Name deer-flow's data folder, or leave it out.")
    if home := home or os.environ.get("DEER_FLOW_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    return home_of_the_project()


def home_of_the_project() -> str:
    """The home if neither an option nor DEER_FLOW_HOME names one."""
    if root := os.environ.get("DEER_FLOW_PROJECT_ROOT"):
        root = os.path.realpath(root)
        if not os.path.isdir(root):
            raise InvalidError("DEER_FLOW_PROJECT_ROOT names no folder. Correct or unset it.", root)
        return home_in(root) or os.path.join(root, ".deer-flow")
    return nearest_home()


def nearest_home() -> str:
    """The home if no option and no variable names one."""
    folder = os.getcwd()
    while not (home := home_in(folder)):
        if folder == (folder := os.path.dirname(folder)):
            return os.path.abspath(".deer-flow")
    return home


def home_in(root: str) -> str | None:
    """The home in a project's folder, or in `backend`, where deer-flow's start scripts put it.

    The project's `.env` may name another. Those scripts make theirs even then.
    """
    homes = (os.path.join(root, ".deer-flow"), os.path.join(root, "backend", ".deer-flow"))
    usual = list(filter(os.path.isdir, homes))
    if not (usual or os.path.isfile(os.path.join(root, "config.yaml"))):
        return None
    named = list(_homes_named_in_env(root))
    found = distinct([*named, *usual])
    if len(found) < 2:
        return next(iter(found), None)
    # A script makes one home, while the gateway uses another. So an empty one counts only if named.
    in_use = list(filter(is_in_use, found))
    if named and not any(map(is_in_use, named)):
        in_use.insert(0, named[0])
    if len(in_use) > 1:
        raise InvalidError(
            f"there are two homes here, {in_use[0]} and {in_use[1]}. Name one with --home."
        )
    return (in_use or found)[0]


def distinct(paths: Iterable[str]) -> list[str]:
    """One path for each file or folder, however many links lead to it."""
    return list({os.path.realpath(path): path for path in paths}.values())


def is_in_use(home: str) -> bool:
    return any(may_exist(os.path.join(home, name)) for name in ("users", FILE_NAME))


def _homes_named_in_env(root: str) -> Iterator[str]:
    backend = env_file.gateway_folder(root)
    for path in env_file.beside([os.path.dirname(backend), backend]):
        homes = env_file.paths_named("DEER_FLOW_HOME", path)
        if homes and not any(map(os.path.isdir, homes)):
            cause = "memcli finds no folder where it sets DEER_FLOW_HOME. Name it with --home."
            raise InvalidError(cause, path)
        projects = env_file.paths_named("DEER_FLOW_PROJECT_ROOT", path)
        homes = homes or [os.path.join(project, ".deer-flow") for project in projects]
        yield from filter(os.path.isdir, homes)


def memory_path(home: str, user: str | None, agent: str | None) -> str:
    """Where deer-flow looks. With no user, the home's own memory counts if only that exists."""
    path = path_in(home, user_folder(DEFAULT_USER if user is None else user), agent)
    older = path_in(home, None, agent)
    return older if user is None and not has_memory(path) and has_memory(older) else path


def path_in(home: str, folder: str | None, agent: str | None) -> str:
    """With no user's `folder`, the layout from before users, which each user's folder repeats."""
    root = home if folder is None else os.path.join(home, "users", folder)
    if agent is None:
        return os.path.join(root, FILE_NAME)
    return os.path.join(root, "agents", agent_folder(agent), FILE_NAME)


def places_of(home: str, folder: str | None, or_history: bool = False) -> Iterator[Located]:
    """The places of one user, or with None of the home. History also knows deleted agents."""
    root = home if folder is None else f"{home}{os.sep}users{os.sep}{folder}"
    yield Located(f"{root}{os.sep}{FILE_NAME}", folder, None)
    agents = subfolders(f"{root}{os.sep}agents")
    if or_history:
        agents = sorted({*agents, *agents_in(Sidecar(f"{root}{os.sep}{FILE_NAME}").history)})
    for agent in agents:
        if agent != DEFAULT_AGENT:  # its memory is the user's
            yield Located(os.path.join(root, "agents", agent, FILE_NAME), folder, agent)


def place_of(path: str) -> tuple[str | None, Located]:
    """The home in which a path lies, if it does, and whose memory it is."""
    bucket = Bucket.at(os.path.abspath(path))
    if os.path.basename(path) != FILE_NAME or not is_home(home := bucket.home, bucket.user_folder):
        return None, Located(path, None, None)
    agent = None if bucket.agent == DEFAULT_AGENT else bucket.agent
    return home, Located(path, bucket.user_folder, agent)


def is_home(folder: str, user: str | None = None) -> bool:
    """Whether it is deer-flow's: many projects have a `users` folder. `user` is tried first."""
    signs = (f"{folder}{os.sep}{INDEX_FOLDER}", database_in(folder))
    if folder.endswith(f"{os.sep}.deer-flow") or any(os.access(sign, os.F_OK) for sign in signs):
        return True

    def has_any(name: str) -> bool:
        return any(has_memory(place.path, or_history=True) for place in places_of(folder, name))

    try:
        # A command may ask once for each memory, so it stops at the first user who has one.
        others = _each_subfolder(os.path.join(folder, "users"))
        return bool(user and has_any(user)) or any(map(has_any, others))
    except OSError:
        return False


def is_uuid(folder: str) -> bool:
    """deer-flow gives one to each account. A user of a chat app has another kind of id."""
    return bool(re.fullmatch(UUID, folder))


def has_been_served(home: str) -> bool:
    """Whether deer-flow has run on this home. It then has accounts and conversations somewhere."""
    from glob import iglob

    return any(any(iglob(sign, root_dir=home)) for sign in _SIGNS_OF_A_GATEWAY)


def has_memory(path: str, or_history: bool = False) -> bool:
    """Whether a memory is there. On 2.1 an agent has no file, and once emptied only history."""
    if may_exist(path) or (bucket := Bucket.at(path)).has_fact_files() or is_misspelled(path):
        return True
    if not (or_history or (bucket.manifest != path and may_exist(bucket.path_of(bucket.facts)))):
        return False
    if may_exist(Sidecar(path).folder):
        return True
    return bucket.manifest != path and bucket.agent in agents_in(Sidecar(bucket.manifest).history)


def is_misspelled(path: str) -> bool:
    """Whether these are an agent's facts, in a folder whose capitals hide it from deer-flow 2.1."""
    folder, bucket = os.path.dirname(path), Bucket.at(path)
    if bucket.manifest == path or folder == bucket.agent_folder:
        return False
    if not os.path.isdir(os.path.join(folder, "facts")):
        return False
    # Where names have no case, they are one folder.
    return not (may_exist(bucket.agent_folder) and os.path.samefile(folder, bucket.agent_folder))


def database_in(home: str) -> str:
    return os.path.join(home, "data", "deerflow.db")


def user_folders(home: str) -> list[str]:
    return subfolders(os.path.join(home, "users"))


def is_agent_folder(folder: str) -> bool:
    return os.path.basename(os.path.dirname(folder)) == "agents"


def may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        # A file that cannot be reached is to be reported, not passed over.
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def subfolders(folder: str) -> list[str]:
    return sorted(_each_subfolder(folder))


def _each_subfolder(folder: str) -> Iterator[str]:
    if os.access(folder, os.F_OK) and os.path.isdir(folder):
        with os.scandir(folder) as entries:
            yield from (it.name for it in entries if not it.name.startswith(".") and it.is_dir())


def agent_folder(agent: str) -> str:
    if agent != DEFAULT_AGENT and not re.fullmatch("[A-Za-z0-9-]+", agent):
        raise InvalidError(f"{agent!r} is no agent name. Use letters, digits and hyphens.")
    return agent.lower()


def hides_its_id(user_folder: str) -> bool:
    """Whether `user_folder` may have made this name from an id that is no valid folder name."""
    return bool(re.search(r"-[0-9a-f]{16}\Z", user_folder))


def user_folder(user: str) -> str:
    if not user:
        raise InvalidError("the user id is empty. Name a user, or leave it out.")
    safe = re.sub("[^A-Za-z0-9_-]", "-", user)
    digest = sha256(user.encode(errors="surrogateescape")).hexdigest()[:16]
    return user if safe == user else f"{safe}-{digest}"

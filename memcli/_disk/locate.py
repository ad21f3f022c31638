"""deer-flow's layout: which file belongs to which user and agent."""

import os
import re
from hashlib import sha256
from typing import NamedTuple

from memcli._model.values.errors import InvalidError

FILE_NAME = "memory.json"
DEFAULT_USER = "default"
StrPath = str | os.PathLike[str]


class Located(NamedTuple):
    path: str
    user: str | None  # None: from before deer-flow had users
    agent: str | None


def find_home(home: StrPath | None = None) -> str:
    if home is not None and not os.fspath(home):
        raise InvalidError("the home is empty. Name deer-flow's data folder, or leave it out.")
    if home := home or os.environ.get("DEER_FLOW_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    folder = os.getcwd()
    while True:
        for name in (".deer-flow", os.path.join("backend", ".deer-flow")):
            if os.path.isdir(candidate := os.path.join(folder, name)):
                return candidate
        if folder == (folder := os.path.dirname(folder)):
            return os.path.abspath(".deer-flow")


def memory_path(home: str, user: str | None, agent: str | None) -> str:
    folder = os.path.join(home, "users", _user_folder(DEFAULT_USER if user is None else user))
    path, older = older_path(folder, agent), older_path(home, agent)
    return older if user is None and not os.path.exists(path) and os.path.exists(older) else path


def older_path(home: str, agent: str | None) -> str:
    """The layout from before users, which each user's folder now repeats."""
    return os.path.join(
        home, *([] if agent is None else ["agents", _agent_folder(agent)]), FILE_NAME
    )


def places(home: str, user: str | None, agent: str | None, existing: bool) -> list[Located]:
    """The memory files under the home; without `existing`, also those that have only a folder."""
    return [
        place
        for place in _candidates(home)
        if (user is None or place.user == _user_folder(user))
        and (agent is None or place.agent == _agent_folder(agent))
        and (not existing or _may_exist(place.path))
    ]


def _candidates(home: str) -> list[Located]:
    found = []
    for user in (None, *_subfolders(os.path.join(home, "users"))):
        root = home if user is None else os.path.join(home, "users", user)
        found.append(Located(f"{root}{os.sep}{FILE_NAME}", user, None))
        for agent in _subfolders(f"{root}{os.sep}agents"):
            found.append(Located(os.path.join(root, "agents", agent, FILE_NAME), user, agent))
    return found


def is_agent_folder(folder: str) -> bool:
    return os.path.basename(os.path.dirname(folder)) == "agents"


def _may_exist(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        # A file that cannot be reached is to be reported, not passed over.
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _subfolders(folder: str) -> list[str]:
    if not os.access(folder, os.F_OK) or not os.path.isdir(folder):
        return []
    with os.scandir(folder) as entries:
        return sorted(e.name for e in entries if not e.name.startswith(".") and e.is_dir())


def _agent_folder(agent: str) -> str:
    if not re.fullmatch("[A-Za-z0-9-]+", agent):
        raise InvalidError(f"{agent!r} is no agent name. Use letters, digits and hyphens.")
    return agent.lower()


def _user_folder(user: str) -> str:
    if not user:
        raise InvalidError("the user id is empty. Name a user, or leave it out.")
    safe = re.sub("[^A-Za-z0-9_-]", "-", user)
    digest = sha256(user.encode(errors="surrogateescape")).hexdigest()[:16]
    return user if safe == user else f"{safe}-{digest}"

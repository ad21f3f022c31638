"""Where deer-flow keeps its search index. From 2.2 on, `retrieval_index_path` can move it."""

import os
from contextlib import suppress

from memcli._core.errors import NOT_SEARCHED, InvalidError, MemcliError, Notice
from memcli._disk import fs, host_config, ownership

INDEX_FOLDER, INDEX_NAME = ".retrieval", "memory-fts5.sqlite3"
WATERMARKS = os.path.join(".metadata", "watermarks.json")  # in an agent's folder
_SETTING, _USERS_TO_ASK = "retrieval_index_path", 20
# An adapter leaves the setting here, for a command that cannot see deer-flow's config.
_NOTE = os.path.join(INDEX_FOLDER, "memcli-index-path")


def index_in(home: str) -> str:
    """The index's file. If the setting cannot be read, the usual place: see `out_of_reach`."""
    try:
        return os.path.join(home, _setting(home) or INDEX_FOLDER, INDEX_NAME)
    except (MemcliError, OSError):
        return os.path.join(home, INDEX_FOLDER, INDEX_NAME)


def out_of_reach(home: str) -> list[Notice]:
    """A warning if there may be an index that memcli cannot find."""
    try:
        setting = _setting(home)
    except (MemcliError, OSError) as error:
        message = f"memcli cannot tell where the search index is: {error}"
        return [Notice(NOT_SEARCHED, f"{home}: not searched: {message}")]
    index = os.path.normpath(index_in(home))
    if os.path.exists(index):
        return []
    if not setting and not host_config.find_config(home) and _is_from_2_2(home):
        message = (
            "deer-flow 2.2 has no search index in the usual place, and its config was not found. "
            "Name that in DEER_FLOW_CONFIG_PATH."
        )
        return [Notice(NOT_SEARCHED, f"{home}: not searched: {message}")]
    if index.startswith(os.path.join(home, "")):
        return []
    message = (
        f"deer-flow's `{_SETTING}` puts its search index there, but this machine has none. "
        "Run this command on each machine of the gateway, or delete the index there."
    )
    return [Notice(NOT_SEARCHED, f"{index}: not searched: {message}")]


def note_setting(home: str, setting: str) -> None:
    """Leave word of an adapter's setting, or take it back if that is empty."""
    path = os.path.join(home, _NOTE)
    if not setting:
        fs.remove(path)
    elif not fs.has_bytes(path, raw := os.fsencode(setting)):
        ownership.make_folder(folder := os.path.dirname(path))
        with suppress(FileExistsError, FileNotFoundError):  # another worker is at it too
            fs.rewrite(path, raw, fs.Access.of(os.stat(folder))._replace(mode=0o644))


def _is_from_2_2(home: str) -> bool:
    """Only that version keeps watermarks. Some of the users will tell."""
    users = ownership.entries_in(os.path.join(home, "users"))[:_USERS_TO_ASK]
    agents = (it for user in users for it in ownership.entries_in(os.path.join(user, "agents")))
    return any(os.path.exists(os.path.join(agent, WATERMARKS)) for agent in agents)


def _setting(home: str) -> str:
    """An adapter's word comes first: it is what runs, and has its variables filled in."""
    if note := fs.read(os.path.join(home, _NOTE)):
        return os.fsdecode(note.raw).strip().replace("\0", "")
    config = host_config.find_config(home)
    if not (config and host_config.mentions(config, _SETTING)):
        return ""
    setting = str(host_config.memory_section(config).get(_SETTING) or "").replace("\0", "")
    if setting.startswith("$") and setting[1:] not in os.environ:
        raise InvalidError(f"{_SETTING} is {setting}, which is not set. Set that variable.", config)
    return os.environ[setting[1:]] if setting.startswith("$") else setting

"""Where deer-flow keeps its search index. From 2.2 on, `retrieval_index_path` can move it."""

import os
from contextlib import suppress
from enum import Enum, auto

from memcli._core.diagnostics import about, shell_line
from memcli._core.errors import NOT_SEARCHED, InvalidError, MemcliError, Notice
from memcli._disk import config_places, fs, host_config, ownership, systems

INDEX_FOLDER, INDEX_NAME = ".retrieval", "memory-fts5.sqlite3"
WATERMARKS = os.path.join(".metadata", "watermarks.json")  # in an agent's folder
_SETTING, _USERS_TO_ASK = "retrieval_index_path", 20
# An adapter leaves the setting here, for a command that cannot see deer-flow's config.
_NOTE = os.path.join(INDEX_FOLDER, "memcli-index-path")
# Beside an index that lies outside its home: the path of that home.
HOME_NOTE = "memcli-home"


class _Owner(Enum):
    """Whose the index is that a home's settings lead to. A copy of a home has the same settings."""

    THIS_HOME = auto()
    ANOTHER_HOME = auto()
    UNKNOWN = auto()


def index_in(home: str) -> str:
    """The index's file. If memcli cannot tell, one that is not there: see `out_of_reach`."""
    try:
        index = _index_by_setting(home)
        if _owner_of(index, home) is _Owner.THIS_HOME:
            return index
    except (MemcliError, OSError):
        return os.path.join(home, INDEX_FOLDER, INDEX_NAME)
    return os.path.join(home, INDEX_FOLDER, "none-of-this-home", INDEX_NAME)


def is_open(index: str) -> bool:
    """The index has a write-ahead log only while some program has it open."""
    return os.path.exists(f"{index}-wal")


def of_unknown_home(home: str) -> list[Notice]:
    """A warning if the settings lead to an index that may be another home's."""
    with suppress(MemcliError, OSError):
        index = _index_by_setting(home)
        if _owner_of(index, home) is _Owner.UNKNOWN:
            note = os.path.join(os.path.dirname(index), HOME_NOTE)
            claim = f"echo {shell_line(os.path.realpath(home))} > {shell_line(note)}"
            message = (
                f"the search index {index} is left alone, since this home may be a copy of the one "
                f"that it belongs to. If deer-flow runs on this home, say so with `{claim}`."
            )
            return [Notice(NOT_SEARCHED, message)]
    return []


def out_of_reach(home: str) -> list[Notice]:
    """A warning if there may be an index that memcli cannot find."""
    try:
        setting = _setting(home)
    except (MemcliError, OSError) as error:
        message = f"memcli cannot tell where the search index is: {error}"
        return [Notice(NOT_SEARCHED, about(home, f"not searched: {message}"))]
    index = os.path.normpath(_index_by_setting(home))
    if os.path.exists(index):
        return of_unknown_home(home)
    if not setting and not config_places.find_config(home) and _is_from_2_2(home):
        message = (
            "deer-flow 2.2 has no search index in the usual place, and its config was not found. "
            "Name that in DEER_FLOW_CONFIG_PATH."
        )
        return [Notice(NOT_SEARCHED, about(home, f"not searched: {message}"))]
    if index.startswith(os.path.join(home, "")):
        return []
    message = (
        f"deer-flow's `{_SETTING}` puts its search index there, but this machine has none. "
        "Run this command on each machine of the gateway, or delete the index there."
    )
    return [Notice(NOT_SEARCHED, about(index, f"not searched: {message}"))]


def note_setting(home: str, setting: str) -> None:
    """Leave word of an adapter's setting, or take it back if that is empty."""
    path = os.path.join(home, _NOTE)
    if not setting:
        fs.remove(path)
        return
    _write_note(path, setting)
    index = _index_by_setting(home)
    if _lies_outside(index, home):
        _write_note(os.path.join(os.path.dirname(index), HOME_NOTE), os.path.realpath(home))


def _write_note(path: str, text: str) -> None:
    raw = os.fsencode(text)
    if not fs.has_bytes(path, raw):
        folder = os.path.dirname(path)
        ownership.make_folder(folder)
        with suppress(FileExistsError, FileNotFoundError):  # another worker is at it too
            fs.rewrite(path, raw, fs.Access.of(os.stat(folder))._replace(mode=0o644))


def _index_by_setting(home: str) -> str:
    return os.path.join(home, _setting(home) or INDEX_FOLDER, INDEX_NAME)


def _lies_outside(index: str, home: str) -> bool:
    folder = os.path.dirname(index)
    if folder == os.path.join(home, INDEX_FOLDER) and not os.path.islink(folder):
        return False
    return not os.path.realpath(index).startswith(os.path.join(os.path.realpath(home), ""))


def _owner_of(index: str, home: str) -> _Owner:
    if not (_lies_outside(index, home) and os.path.exists(index)):
        return _Owner.THIS_HOME
    note = fs.read(os.path.join(os.path.dirname(index), HOME_NOTE))
    if note and os.path.isdir(named := os.fsdecode(note.raw).strip().replace("\0", "")):
        return _Owner.THIS_HOME if os.path.samefile(named, home) else _Owner.ANOTHER_HOME
    # deer-flow makes the index for a home that is there already. A copy is made later.
    home_born, index_born = systems.birth_time(home), systems.birth_time(index)
    is_older = home_born and index_born and home_born <= index_born
    return _Owner.THIS_HOME if is_older else _Owner.UNKNOWN


def _is_from_2_2(home: str) -> bool:
    """Only that version keeps watermarks. Some of the users will tell."""
    users = ownership.entries_in(os.path.join(home, "users"))[:_USERS_TO_ASK]
    agents = (it for user in users for it in ownership.entries_in(os.path.join(user, "agents")))
    return any(os.path.exists(os.path.join(agent, WATERMARKS)) for agent in agents)


def _setting(home: str) -> str:
    """An adapter's word comes first: it is what runs, and has its variables filled in."""
    if note := fs.read(os.path.join(home, _NOTE)):
        return os.fsdecode(note.raw).strip().replace("\0", "")
    config = config_places.find_config(home)
    if not (config and host_config.mentions(config, _SETTING)):
        return ""
    setting = str(host_config.memory_section(config).get(_SETTING) or "").replace("\0", "")
    if setting.startswith("$") and setting[1:] not in os.environ:
        raise InvalidError(f"{_SETTING} is {setting}, which is not set. Set that variable.", config)
    return os.environ[setting[1:]] if setting.startswith("$") else setting

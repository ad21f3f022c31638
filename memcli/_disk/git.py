"""Asking git what it has for a file. Only a blob is read, which runs no hook and no filter."""

import os


def blob(path: str, revision: str) -> bytes | None:
    """The file as it is in a commit, such as "HEAD", or at a stage of the index, such as ":1"."""
    folder, name = os.path.split(path)
    if not _is_in_a_repository(folder):
        return None
    import subprocess

    # A partial clone would fetch a missing blob, and memcli never uses the network.
    # And reading the index would run the program that `core.fsmonitor` names.
    settings = ["-c", "protocol.allow=never", "-c", "core.fsmonitor=false"]
    command = ["git", *settings, "cat-file", "blob", f"{revision}:./{name}"]
    # Inside a hook these name a repository by a path that is relative to another folder.
    unwanted = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {key: value for key, value in os.environ.items() if key not in unwanted}
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=env | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):  # no git, no commit, or an untracked file
        return None


def _is_in_a_repository(folder: str) -> bool:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return False
    return True

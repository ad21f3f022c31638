"""`doctor`'s look at whose memory it is: a mistyped name makes a folder that nobody uses."""

import os
from collections.abc import Iterator

from memcli._core.document import entries_of
from memcli._core.errors import UnreadableError
from memcli._core.history import delta as deltas
from memcli._core.history.timeline import ACTOR, START
from memcli._disk import locate, targets
from memcli._repair.problems import Problem, problem
from memcli._store.disk_state import DiskState
from memcli._text.shell import shell_line


def unknown_owners(disk: DiskState, path: str) -> Iterator[Problem]:
    home, (_, user, agent) = locate.place_of(path)
    if home is None or not disk.exists:
        return
    try:
        known = targets.accounts_in(home).users
    except UnreadableError:  # then there is no telling
        return
    root = os.path.join(home, "users", user or "")
    # One who comes through a chat app has no account, but has conversations.
    has_account = not known or user in known or user in (None, locate.DEFAULT_USER)
    if not (has_account or os.path.isdir(os.path.join(root, "threads"))):
        what = f"deer-flow's database has no user for {root}, so nobody can log in as them"
        if agent is None or not locate.has_memory(locate.older_path(root, None)):
            yield _problem("unknown_user", what, root)
    elif agent and not targets.is_configured(home, user, agent) and _is_memclis_alone(disk):
        what = (
            f"memcli made the folder of the agent {agent}, which has no config.yaml. "
            "While it is there, deer-flow refuses to create an agent of that name"
        )
        yield _problem("unknown_agent", what, os.path.dirname(path))


def _is_memclis_alone(disk: DiskState) -> bool:
    """Whether the memory had no facts before memcli wrote it, and the host has added none."""
    if disk.history is None or not disk.is_in_step:
        return False
    start = (timeline := disk.timeline()).records[0]
    by_host = (r for r in timeline.records if r.get("outside") or r["actor"] == ACTOR)
    if start["command"] != START or any(deltas.added(record["delta"]) for record in by_host):
        return False
    return not entries_of(timeline.rewind(timeline.latest_document(), start["revision"]))


def _problem(code: str, what: str, folder: str) -> Problem:
    parent, name = os.path.split(folder)
    advice = (
        "If the name is mistyped, `export` its facts to the right one, and set the folder aside"
    )
    fix = shell_line("mv", "-n", folder, os.path.join(parent, f".{name}.set-aside"))
    return problem(code, f"{what}. {advice}", fix)

"""The databases that deer-flow has used with a home, as the adapter has noted them.

A relative `sqlite_dir` starts from the current folder, so each script may have its own database.
"""

import os

from memcli._disk import fs, locate

NOTE = ".memcli-databases"  # one path on each line


def noted_in(home: str) -> list[str]:
    note = fs.read(os.path.join(home, NOTE))
    lines = os.fsdecode(note.raw).replace("\0", "").splitlines() if note else []
    return list(filter(None, lines))


def note(home: str, database: str) -> None:
    is_the_homes_own = os.path.realpath(database) == os.path.realpath(locate.database_in(home))
    if is_the_homes_own or not os.path.exists(database) or database in noted_in(home):
        return
    os.makedirs(home, exist_ok=True)
    with open(os.path.join(home, NOTE), "ab") as file:  # so that no other process's line is lost
        file.write(os.fsencode(f"{database}\n"))

"""Where the `memcli` command starts."""

import atexit
import gc
import os
import sys
from typing import NoReturn


def start() -> NoReturn:
    # Neither imports nor parsed JSON leave cycles behind, and looking for them is slow.
    gc.disable()
    status: list[int] = []
    atexit.register(_leave_at_once, status)  # the first to be registered is the last to run
    from memcli._cli.main import execute

    status.append(execute(sys.argv[1:]))
    sys.exit(status[0])


def _leave_at_once(status: list[int]) -> None:
    """Python would now take every module apart, which is a twentieth of a command's time."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except (AttributeError, OSError, ValueError):  # Python has its own answer to a bad stream
        return
    if status:
        os._exit(status[0])


if __name__ == "__main__":
    start()

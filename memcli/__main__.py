"""Where the `memcli` command starts and ends."""

import atexit
import gc
import os
import sys
from typing import NoReturn


def start() -> NoReturn:
    status: int | None = None

    def end_at_once() -> None:
        """Python would take every module apart first, which is a twentieth of an `add`."""
        if status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status)

    atexit.register(end_at_once)  # first, so that it runs after all other handlers
    # Neither imports nor parsed JSON leave cycles behind, and looking for them is slow.
    gc.disable()
    from memcli._cli.main import execute

    status = execute(sys.argv[1:])
    sys.exit(status)


if __name__ == "__main__":
    start()

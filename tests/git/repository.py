"""A real git repository around a memory file."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import COMMAND


class Repository:
    """It starts on `main`, with the file committed as it is."""

    def __init__(self, path, driver=False):
        if not shutil.which("git"):
            pytest.skip("needs git")
        self.folder = path.parent
        self.git("init", "-b", "main")
        (self.folder / ".gitignore").write_text("*.lock\n")
        if driver:
            (self.folder / ".gitattributes").write_text(f"{path.name} merge=memcli\n")
            self.git("config", "merge.memcli.driver", f"{shlex.join(COMMAND)} git-merge %O %A %B")
        self.commit()

    def git(self, *arguments, succeeds=True):
        done = subprocess.run(
            ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments],
            cwd=self.folder,
            env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Change the memory")

    @contextmanager
    def branch(self, name):
        """Commit what the block does on a new branch, and go back to `main`."""
        self.git("checkout", "-b", name)
        yield
        self.commit()
        self.git("checkout", "main")

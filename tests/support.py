"""Building memory files, acting as a writer that ignores the lock, and running the command."""

import copy
import gc
import json
import multiprocessing
import os
import select
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path
from typing import NamedTuple
from unittest import SkipTest, skipUnless

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
COMMAND = [sys.executable, "-m", "memcli"]
STAND_IN = ".stand-in"  # marks a folder in which `load` and `save` act as deer-flow 2.1
# Only ever reached by a test that has already failed.
PATIENCE = 90
IS_POSIX = sys.platform != "win32"
posix_only = skipUnless(IS_POSIX, "needs POSIX")  # the benchmarks import this without pytest
forking = multiprocessing.get_context("fork") if IS_POSIX else None

TEA, TOWN, STUDIO, GOAL, HIKING, CELLO = (
    f"fact_{digits}"
    for digits in ("3f9a10c4", "77c2be01", "a41d5e92", "c08b7733", "e5f6029d", "19de44ab")
)


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def real(*arguments, stdin=b"", prefix=(), **options):
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=PATIENCE,
        **options,
    )
    return Ran(done.returncode, done.stdout.decode(), done.stderr.decode())


def started(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def need_posix():
    if not IS_POSIX:
        raise SkipTest("needs POSIX")


def next_line(stream):
    need_posix()
    assert select.select([stream], [], [], PATIENCE)[0], "no line came"
    return stream.readline().decode()


class Terminal:
    """The real command on a pseudo-terminal."""

    def __init__(self, *arguments, columns=100, **variables):
        need_posix()
        self.fd, child = os.openpty()
        env = {**os.environ, "TERM": "xterm", "COLUMNS": str(columns), **variables}
        self.process = started(*arguments, stdin=child, stdout=child, stderr=child, env=env)
        os.close(child)
        self.raw = b""

    def read_until(self, wanted=None):
        while wanted is None or wanted.encode() not in self.raw:
            assert select.select([self.fd], [], [], PATIENCE)[0], self.raw
            try:
                self.raw += os.read(self.fd, 1 << 16)
            except OSError:
                break
        # A read may end in the middle of a character.
        return self.raw.decode(errors="replace").replace("\r\n", "\n")

    def finish(self, typed=""):
        if typed:
            os.write(self.fd, typed.encode())
        screen = self.read_until()
        os.close(self.fd)
        return self.process.wait(), screen


def fact(fact_id, content, **fields):
    usual = {"category": "context", "confidence": 0.9, "createdAt": "2026-03-01T09:00:00Z"}
    return {"id": fact_id, "content": content, **usual, "source": "thread-2", **fields}


def document(*facts):
    return {**load(FIXTURES / "ordinary/clean.json"), "facts": list(facts)}


def host_of(path):
    """The stand-in for deer-flow 2.1, if it made the folder that this memory is in."""
    if not any((folder / STAND_IN).exists() for folder in Path(path).parents[:3:2]):
        return None
    from tests.host_folder import HostFolder

    return HostFolder(path)


def create(folder, layout, value):
    """Store a document in a layout, and return the path that names it."""
    if layout == "json":
        (path := folder / "memory.json").write_text(json.dumps(value, indent=2), encoding="utf-8")
        return path
    from tests.host_folder import HostFolder

    path = folder / "users/ann" / ("agents/coder" if layout == "agent" else "") / "memory.json"
    HostFolder(path).create(value)
    return path


def load(path):
    if host := host_of(path):
        return host.load()
    return json.loads(Path(path).read_bytes())


def save(path, value):
    """Write as stock deer-flow does: no lock, a new time, the stamp as it was read."""
    if host := host_of(path):
        host.save(value)
        return
    temporary = Path(f"{path}.outside")
    value = {**value, "lastUpdated": f"2026-06-01T00:00:00.{os.urandom(3).hex()}Z"}
    temporary.write_text(json.dumps(value, indent=2, ensure_ascii=False), encoding="utf-8")
    temporary.replace(path)


def migrate(path):
    """As deer-flow 2.1 does with a user's or an agent's JSON file, when it first reads it."""
    from tests.host_folder import HostFolder

    host, legacy = HostFolder(path), json.loads(path.read_bytes())
    path.rename(f"{path}.v1.bak")
    facts = [{key: f[key] for key in f if key != "scope"} for f in legacy["facts"]]
    if host.manifest.exists():
        host.save({**host.load(), "facts": facts})
    else:
        host.create({**legacy, "facts": facts, "revision": legacy.get("revision", 0) + 1})


def back_up(folder, with_dots=False):
    """The bytes of each file, as `tar --exclude '.*'` would take them."""
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    is_hidden = lambda file: any(part[0] == "." for part in file.relative_to(folder).parts)  # noqa: E731
    return {file: file.read_bytes() for file in files if with_dots or not is_hidden(file)}


def put_back(backup):
    for file, raw in backup.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(raw)


def plus(value, *facts):
    value = copy.deepcopy(value)
    value["facts"] += facts
    return value


def changed(value, fact_id, **fields):
    return {**value, "facts": [f | fields if f.get("id") == fact_id else f for f in value["facts"]]}


def without(value, *ids):
    return {**value, "facts": [f for f in value["facts"] if f["id"] not in ids]}


def with_summary(value, text, section="topOfMind"):
    value = copy.deepcopy(value)
    value["user"].setdefault(section, {"updatedAt": ""})["summary"] = text
    return value


def texts(source):
    """The texts of a `Memory`, or of the file itself."""
    facts = source.facts() if hasattr(source, "facts") else load(source)["facts"]
    return [entry["content"] for entry in facts]


def stored(path, fact_id):
    """One fact, as the file has it."""
    return {entry["id"]: entry for entry in load(path)["facts"]}[fact_id]


def lock_of(path):
    host = host_of(path)
    return host.root / ".memory.lock" if host else Path(f"{path}.lock")


def reasons(result):
    return [skip["reason"] for skip in result["skipped"]]


def sidecar(path):
    return path.parent / f".{path.name}.memcli"


def tree(folder):
    return {str(p): p.is_file() and p.read_bytes() for p in Path(folder).rglob("*")}


def files_with(folder, text):
    return [
        name for name, raw in tree(folder).items() if raw and text.lower().encode() in raw.lower()
    ]


def in_processes(work, count):
    """Run `work(number)` in real processes that start together."""
    need_posix()
    gate = forking.Barrier(count)

    def run(number):
        gate.wait(PATIENCE)
        work(number)

    processes = [forking.Process(target=run, args=(number,)) for number in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(10 * PATIENCE)
    return [process.exitcode for process in processes]


def codes(notices):
    return [notice.code for notice in notices]


def told(notices, code):
    """All that was said under one warning code."""
    return " ".join(notice.message for notice in notices if notice.code == code)


def summary_in(path):
    return load(path)["user"]["topOfMind"]["summary"]


def install(sample, path):
    """Put a memory and its history from fixtures/ at `path`."""
    sidecar(path).mkdir(exist_ok=True)
    shutil.copyfile(FIXTURES / sample / "memory.json", path)
    shutil.copyfile(FIXTURES / sample / "history.jsonl", sidecar(path) / "history.jsonl")


def install_agents(sample, home):
    """Put the user ann from fixtures/ into a home, with her three agents and their history."""
    shutil.copytree(FIXTURES / sample / "agents", home, dirs_exist_ok=True)
    (home / "users/ann" / STAND_IN).touch()


def warnings_of(ran):
    """The codes of the warnings of a command that ran with --json."""
    lines = map(json.loads, ran.err.splitlines())
    return [line["warning"]["code"] for line in lines if "warning" in line]


def shell(command):
    """Run a printed fix as a person would, with this checkout's memcli."""
    script = f'memcli() {{ {shlex.join(COMMAND)} "$@"; }}\n{command}'
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr


def texts_held_by(root, part):
    """The texts and bytes with `part` in them that an object keeps alive, code aside."""
    seen, waiting, found = set(), [root], []
    while waiting:
        if id(it := waiting.pop()) in seen or isinstance(it, type | types.ModuleType):
            continue
        seen.add(id(it))
        if isinstance(it, str | bytes):
            found += [it] if (part if isinstance(it, str) else part.encode()) in it else []
        elif isinstance(it, types.FunctionType):
            waiting += it.__closure__ or ()
        else:
            waiting += [*gc.get_referents(it), *(it if isinstance(it, dict) else ())]
    return found


def of_the_memory(notices):
    """Without the warning that a home has no database, which few of the tests' homes have."""
    return [notice for notice in notices if notice.code != "no_conversations"]

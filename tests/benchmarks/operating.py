"""An operator's commands on 100 users and on 1,000. Each function prints rows of one table."""

import os
import shutil
import subprocess
import time

from memcli import Home, Memory
from tests.benchmarks.measuring import MEMCLI, facts, in_turn, measured, megabytes, row, run
from tests.host_folder import HostFolder
from tests.support import FIXTURES, create, document

SIZES = (100, 1000)


def home_of(folder, layout, users, count):
    """Each user has `count` facts, one of them a bad model's. The folder has a search index."""
    home = folder / f"home-{users}"
    for number in range(users):
        path = home / f"users/u{number:04}/memory.json"
        path.parent.mkdir(parents=True)
        value = document(*facts(100)[: count - 1])
        create(path.parent, layout, value) if layout == "json" else HostFolder(path).create(value)
    Home(home).sync()
    for path in home.glob("users/*/memory.json"):
        model = Memory(path, actor="deer-flow", on_warning=lambda _: None)
        edit = model.snapshot()
        model.merge({**edit, "facts": [*edit["facts"], {"content": "Is a teapot"}]})
    if layout != "json":
        shutil.copytree(FIXTURES / "home-2.1/.retrieval", home / ".retrieval")
        shutil.copy(FIXTURES / "home-2.1/config.yaml", home)  # which says where conversations are
        Home(home).sync()
    return home


def beside_tar(name, home, archive):
    run(*MEMCLI, "backup", archive, "--home", home)
    names = subprocess.check_output(["tar", "-tf", archive], text=True).splitlines()[:-1]
    (listing := archive.with_name("names")).write_text("\n".join(names))
    tar = [
        "tar",
        "-cf",
        archive.with_name("plain.tar"),
        "-C",
        home,
        "--no-recursion",
        "-T",
        listing,
    ]

    def with_tar():
        start = time.perf_counter()
        run(*tar)
        return time.perf_counter() - start

    ours, theirs = in_turn(15, lambda: run(*MEMCLI, "backup", archive, "--home", home), with_tar)
    size = megabytes(archive.stat().st_size)
    row(f"{name}: `backup` of 1,000 users, {size}", ours, "`tar` of the same files", theirs)


def all_commands(folder, layout, name, count):
    (notes := folder / "notes.txt").write_text("Works at Example Ltd\n")
    bad, each = ("--actor", "deer-flow", "--since", "1d"), ("--all-files", "--yes")
    figures = {}
    for size in SIZES:
        home, archive = home_of(folder, layout, size, count), folder / f"{size}.tar"
        commands = {
            "files --sort tokens": ("files", "--sort", "tokens"),
            "log": ("log", "--all-files", *bad),
            "trace --everything": ("trace", "--all-files", "--everything"),
            "backup": ("backup", archive),
            "undo --since": ("undo", *bad, *each),
            "import": ("import", notes, *each),
            "delete": ("delete", "--word", "Example", *each),
            "repair": ("repair", *each),
            "restore": ("restore", archive, "--yes"),
            "prune": ("prune", "--older-than", "0s", *each),
        }
        for label, arguments in commands.items():
            os.sync()  # so that no command pays for what the one before has left unwritten
            figures.setdefault(f"`{label}`", []).append(measured(*arguments, "--home", home))
        moved = measured("restore", archive, "--yes", "--home", folder / f"new-{size}")
        figures.setdefault("`restore` into an empty home", []).append(moved)
    for label, ((few, little), (many, much)) in figures.items():
        peaks = f"{megabytes(much)} at most", f"100 users, {megabytes(little)}"
        row(f"{name}: {label}, 1,000 users, {peaks[0]}", many, peaks[1], few)
    beside_tar(name, home, archive)
    seconds = {label: many for label, (_, (many, _)) in figures.items()}
    moved = "`restore` into an empty home"
    row(f"{name}: {moved}", seconds[moved], "into the same home", seconds["`restore`"])
    return seconds


def whole_home(folder):
    for layout in ("json", "folder"):
        (folder / layout).mkdir()
    on_json = all_commands(folder / "json", "json", "JSON, 100 facts", 100)
    on_folder = all_commands(folder / "folder", "folder", "Folder, 20 facts", 20)
    for label in ("`delete`", "`import`", "`undo --since`"):
        row(f"1,000 folders: {label}", on_folder[label], "JSON files", on_json[label])

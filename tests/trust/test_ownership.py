"""memcli changes only its own files and the host's, and refuses what it cannot commit safely."""

import json
import os
import shutil
import stat
import subprocess

import pytest

from memcli import Memory
from memcli._disk import locate
from tests.folder import stock
from tests.home.deployment import script
from tests.support import (
    COMMAND,
    FIXTURES,
    IS_POSIX,
    PATIENCE,
    TEA,
    TOWN,
    codes,
    files_with,
    lock_of,
    shell,
    sidecar,
    texts,
    tree,
)

pytestmark = pytest.mark.skipif(not IS_POSIX, reason="needs POSIX")
as_root = pytest.mark.skipif(not hasattr(os, "getuid") or os.getuid() != 0, reason="needs root")


@pytest.fixture
def theirs(tmp_path):
    """Somebody's folder, with names like those that memcli tidies away."""
    for name in ("notes.md", "draft.tmp", "0a1b/memory.json", "staged-1.tmp", "docs/a.md"):
        (file := tmp_path / "theirs" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("Lives in Exampleton")
    return tmp_path / "theirs"


def state_of(folder):
    owners = {path: (s.st_uid, s.st_mode) for path in folder.rglob("*") for s in [path.lstat()]}
    return tree(folder), owners


def move_and_link(path, target):
    path.symlink_to(path.rename(target))
    return target


def mend(cli, code, *where):
    (problem,) = [p for p in cli("doctor", "--json", *where).json["problems"] if p["code"] == code]
    shell(problem["fix"])


@pytest.mark.parametrize("name", [".recovery", ".memory.json.memcli"])
def test_a_link_in_place_of_a_folder_of_ours(cli, home, root, theirs, name):
    (root / name).symlink_to(theirs)
    before = state_of(theirs), tree(root)
    for command in (["add", "x"], ["add", "x", "--dry-run"], ["sync"], ["forget", TOWN]):
        ran = cli(*command)
        assert ran.code == 7 and f"{name} is a link" in ran.err
    assert cli("trace", "Zembla", "--strict").code == 6 and cli("list").code == 0
    assert tree(root) == before[1]
    mend(cli, "link")
    assert cli("forget", TOWN).code == 0 and state_of(theirs) == before[0]


@as_root
def test_root_gives_nothing_away_through_a_linked_sidecar(cli, memory, path, theirs):
    memory.add("Keeps bees")
    shutil.copytree(theirs, sidecar(path), dirs_exist_ok=True)
    target = move_and_link(sidecar(path), theirs.with_name("elsewhere"))
    os.chown(path, 4321, 4321)
    before = state_of(target)
    assert cli("add", "x").code == 7
    assert state_of(target) == before
    mend(cli, "link")
    assert cli("undo").code == 0 and "Keeps bees" not in texts(path)


@pytest.mark.parametrize(
    "name", [".recovery", ".memory.json.memcli", "agents/__default__/.metadata"]
)
def test_other_files_in_our_folders_stay(cli, root, ann, theirs, name):
    ann.sync()
    for own in ("0a1b/memory.json", "staged-1.tmp"):
        (theirs / own).unlink()
    (theirs / "0a1b/photo.jpg").touch()
    shutil.copytree(theirs, root / name, dirs_exist_ok=True)
    (root / "memory.json").chmod(0o600)
    ann.forget(TOWN)
    ann.sync()
    for file in filter(os.path.isfile, theirs.rglob("*")):
        copy = root / name / file.relative_to(theirs)
        assert (copy.read_bytes(), copy.stat().st_mode) == (file.read_bytes(), file.stat().st_mode)


@pytest.mark.both_layouts
def test_files_that_only_look_like_leftovers_stay(memory, path, notices):
    names = ("memory.notes.tmp", "memory.json.tmp", f".a.{'z' * 32}.tmp", "memory.json.lock")
    for name in names:
        path.with_name(name).write_text("Lives in Exampleton")
        path.with_name(name).chmod(0o600)
    path.with_name(f"memory.{'0' * 32}.tmp").write_bytes((FIXTURES / "memory.json").read_bytes())
    memory.forget(TOWN)
    assert sorted(files_with(path.parent, "Lives in")) == sorted(
        str(path.with_name(n)) for n in names
    )
    assert {stat.S_IMODE(path.with_name(name).stat().st_mode) for name in names} == {0o600}
    assert "still_mentioned" in codes(notices)
    assert not any(name in problem["fix"] for problem in memory.doctor() for name in names)


@pytest.mark.parametrize("name", ["site.json", "memory.json"])
@pytest.mark.parametrize(
    "value",
    [
        {"version": 2, "name": "x"},
        {"version": "2.0", "user": {"name": "x"}},
        {"version": 3},
        {"user": "postgres", "host": "db"},
        {"history": ["ls", "cd"]},
    ],
    ids=str,
)
def test_another_programs_json_is_left_alone(cli, tmp_path, name, value):
    (tmp_path / name).write_text(json.dumps(value))
    before = tree(tmp_path)
    for command in (["add", "t"], ["repair"], ["clear", "-y"]):
        ran = cli(*command, "-f", name)
        assert ran.code == 6 and "not a memory file" in ran.err
    assert tree(tmp_path) == before


def test_source_code_is_no_damaged_memory(cli, tmp_path):
    (tmp_path / "s.py").write_text('import os\nx = {"content": "hello", "id": "a"}\n')
    before = tree(tmp_path)
    assert [cli(command, "-f", "s.py").code for command in ("doctor", "repair")] == [6, 6]
    assert tree(tmp_path) == before


@pytest.mark.both_layouts
def test_a_link_at_the_lock_is_removed_and_nothing_is_chowned(cli, path, theirs):
    lock_of(path).symlink_to(theirs / "notes.md")
    (theirs / "notes.md").chmod(0o400)
    before = state_of(theirs)
    assert cli("add", "x").code == 7
    for problem in cli("doctor", "--json").json["problems"]:
        shell(problem["fix"])
    assert cli("add", "x").code == 0 and state_of(theirs) == before


def test_a_new_memory_does_not_take_the_mode_of_someones_lock(tmp_path):
    (lock := tmp_path / "notes.lock").write_text("Somebody's notes")
    lock.chmod(0o666)
    Memory(tmp_path / "notes").add("Keeps bees")
    assert stat.S_IMODE((tmp_path / "notes").stat().st_mode) == 0o644


def test_a_link_that_is_no_shard_is_only_removed(cli, root, ann, theirs):
    (root / "agents/__default__/facts/notes").symlink_to(theirs)
    mend(cli, "link")
    assert ann.doctor() == []
    assert len(ann.facts()) == 6


def test_a_removed_file_comes_back_as_advised(cli, memory, path):
    revision = memory.delete(TOWN).revision
    path.unlink()
    assert f"memcli undo --to {revision}" in cli("doctor").err
    (problem,) = Memory(path).doctor()
    shell(problem["fix"])
    assert len(texts(path)) == 5


def test_a_copy_of_the_manifest_is_no_second_manifest(cli, home, root):
    shutil.copy(root / "memory.json", root / "before.json")
    before = tree(home)
    assert cli("clear", "-y", "-f", root / "before.json").code == 6
    assert {name: raw for name, raw in tree(home).items() if "before" not in name} == {
        name: raw for name, raw in before.items() if "before" not in name
    }


def test_a_project_with_a_users_folder_is_no_home(cli, tmp_path):
    (tmp_path / "users/views").mkdir(parents=True)
    path = shutil.copy(FIXTURES / "memory.json", tmp_path)
    assert locate.place_of(path)[0] is None
    assert "conversations" not in cli("trace", "Zembla", "-f", path).err


GRAPH = "".join(
    json.dumps({"type": "entity", "name": name, "entityType": "person", "observations": ["Sails"]})
    + "\n"
    for name in ("Ann", "Bo")
)


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("memory.json", GRAPH, "knowledge graph"),
        ("MEMORY.md", "# Memory\n\n- Sails\n- Keeps bees\n", "Markdown"),
        ("facts.jsonl", '{"id": "a", "content": "Sails"}\n{"content": "Rows"}\n', "JSON Lines"),
        ("facts.csv", "content\nSails\nRows\n", "CSV"),
    ],
)
def test_another_format_is_named_and_imported(cli, tmp_path, name, text, form):
    (file := tmp_path / name).write_text(text)
    os.utime(file, (0, 0))
    for command in (["list"], ["add", "x"], ["repair"]):
        ran = cli(*command, "-f", file)
        assert ran.code == 6 and form in ran.err and "memcli import" in ran.err
    assert list(tmp_path.iterdir()) == [file]
    mend(cli, "other_format", "-f", file)
    assert file.read_text() == text and len(texts(file.with_suffix(".imported.json"))) == 2


def test_the_folder_is_where_the_link_to_the_manifest_is(cli, root, ann, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    target = move_and_link(root / "memory.json", tmp_path / "elsewhere/memory.json")
    assert len(ann.facts()) == 6
    ann.add("Keeps bees")
    ann.forget(word="Exampleton")
    assert "Keeps bees" in stock.stored_texts(root) and (root / "memory.json").is_symlink()
    assert list(target.parent.iterdir()) == [target] and files_with(tmp_path, "Exampleton") == []


def test_a_shortcut_to_the_manifest_leads_to_its_folder(root, tmp_path):
    (tmp_path / "memory.json").symlink_to(root / "memory.json")
    Memory(tmp_path / "memory.json").add("Keeps bees")
    assert "Keeps bees" in stock.stored_texts(root) and not (tmp_path / "agents").exists()


@pytest.mark.parametrize("what", ["fact", "shard", "facts", "backup"])
def test_forget_is_refused_where_a_link_would_keep_the_text(cli, home, root, tmp_path, what):
    fact = stock.file_of(root, TOWN)
    paths = {"fact": fact, "shard": fact.parent, "facts": fact.parent.parent}
    move_and_link(paths.get(what, root / "memory.json.v1.bak"), tmp_path / "target")
    before = tree(tmp_path)
    ran = cli("forget", "--word", "Exampleton", "--yes", "--file", root / "memory.json")
    assert (ran.code, tree(tmp_path)) == (7, before) and "is a link" in ran.err
    assert cli("forget", "--word", "Exampleton", "--yes").code == 7
    if what in ("shard", "facts"):
        assert cli("add", "Keeps bees").code == 7
    mend(cli, "link")
    assert cli("forget", "--word", "Exampleton", "--yes").code == 0
    assert files_with(home, "Exampleton") == []


def test_trace_reads_a_linked_backup(root, ann, tmp_path):
    (tmp_path / "target").write_text("Left Zembla")
    (root / "memory.json.v1.bak").unlink()
    (root / "memory.json.v1.bak").symlink_to(tmp_path / "target")
    assert [trace["place"] for trace in ann.trace("Zembla")] == ["copy"]


def beside_a_bind_mount(folder, *arguments):
    mounting = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" "$0" && exec "$@"', folder]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"]).returncode:
        pytest.skip("may not mount here")
    command = [*mounting, *COMMAND, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def test_an_agent_on_another_mount_is_refused(home, root):
    before, coder = tree(home), root / "agents/coder"
    done = beside_a_bind_mount(coder, "delete", stock.SPACES, "--agent", "coder")
    assert (done.returncode, tree(home)) == (7, before) and "same mount" in done.stderr
    done = beside_a_bind_mount(coder, "doctor", "--agent", "coder")
    assert done.returncode == 1 and "error mount" in done.stdout
    assert beside_a_bind_mount(coder, "delete", TEA).returncode == 0


def test_a_journal_is_named_and_rolled_back_across_mounts(root):
    stock.begin_commit(root, [TEA], [])
    stock.file_of(root, TEA).unlink()
    done = beside_a_bind_mount(root / "agents/__default__", "doctor")
    assert done.returncode == 1 and "unfinished_commit" in done.stdout
    assert beside_a_bind_mount(root / "agents/__default__", "sync").returncode == 0
    assert TEA in stock.stored(root) and not (root / ".memory.journal.json").exists()


def test_a_commit_under_way_is_no_problem(root, ann):
    stock.begin_commit(root, [TEA], [])
    with stock.locked(root):
        assert "unfinished_commit" not in [problem["code"] for problem in ann.doctor()]


def test_a_rollback_leaves_unchanged_files_alone(root, ann):
    stock.begin_commit(root, [TEA, TOWN], [])
    stock.file_of(root, TOWN).unlink()
    with open(stock.file_of(root, TEA)) as held:  # so that its inode cannot be used again
        ann.sync()
        assert os.path.samestat(os.fstat(held.fileno()), stock.file_of(root, TEA).stat())
    assert TOWN in stock.stored(root)


@as_root
@pytest.mark.parametrize("passes_on_its_group", [0, stat.S_ISGID])
def test_a_second_member_of_a_group_shuts_nobody_out(home, passes_on_its_group):
    for path in (home, *home.rglob("*")):
        os.chown(path, 4000, 5000)
        path.chmod(0o770 | passes_on_its_group if path.is_dir() else 0o660)
    script(
        """
import os, shutil, sys, tempfile, memcli
def write(home):
    for user, agent in (("ann", None), ("ann", "writer"), ("cy", None)):
        memcli.Memory.locate(user, agent, home).add("Keeps bees")
with tempfile.TemporaryDirectory() as trial:  # imports what the member could not read
    write(shutil.copytree(sys.argv[1], f"{trial}/home"))
os.chroot(sys.argv[1] + "/.."), os.chmod("/", 0o755), os.umask(0o022)
os.setgroups([5000]), os.setgid(4001), os.setuid(4001)
write("/home")
""",
        home,
    )
    for path in home.rglob("*"):
        needed = 0o070 if path.is_dir() else 0o060
        assert (path.stat().st_gid, path.stat().st_mode & needed) == (5000, needed), path


@pytest.mark.parametrize("named", [True, False], ids=["by its folder", "by its path"])
def test_the_users_id_outlasts_a_clear(cli, home, named):
    (root,) = (home / "users").glob("bo-*")
    who = ["--user", root.name] if named else ["--file", root / "memory.json"]
    assert cli("clear", "--yes", *who).code == cli("undo", *who).code == 0
    assert [fact["user_id"] for fact in stock.stored(root).values()] == [stock.BO]


@pytest.mark.parametrize("command", ["sync", "sync --accept", "repair"])
def test_a_return_to_the_legacy_file_leaves_nothing_that_the_host_refuses(cli, root, ann, command):
    earlier = (backup := root / "memory.json.v1.bak").read_bytes()
    ann.update(TOWN, content="Lives in Zembla")
    ann.forget(word="tea")
    (root / "memory.json").write_bytes(earlier)
    assert "blocks_migration" in [problem["code"] for problem in ann.doctor()]
    assert cli(*command.split()).code == 0
    assert not backup.exists() and stock.stored_texts(root) <= set(texts(root / "memory.json"))
    assert "blocks_migration" not in [problem["code"] for problem in ann.doctor()]
    assert (files_with(root.parent.parent, "Prefers tea") == []) == ("accept" not in command)


@pytest.mark.parametrize("has_journal", [True, False])
def test_a_migration_that_died_at_its_last_steps(cli, home, root, coder, has_journal):
    legacy = json.dumps(coder.snapshot())
    for name in ("memory.json", "memory.json.v1.bak"):
        (root / "agents/coder" / name).write_text(legacy)
    if has_journal:
        journal = {"operationId": "0a1b", "state": "committed", "agentName": "coder"}
        (root / ".memory.journal.json").write_text(json.dumps(journal))
    assert len(coder.facts()) == 2
    assert cli("forget", stock.SPACES, "--agent", "coder").code == 0
    assert len(coder.facts()) == 1 and files_with(home, "four spaces") == []

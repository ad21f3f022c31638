import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import (
    TEA,
    TOWN,
    Terminal,
    files_with,
    next_line,
    posix_only,
    real,
    started,
    texts,
    tree,
)

pytestmark = pytest.mark.both_layouts


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Make a Python snippet the editor. It changes `text`, and may write to `memory` meanwhile."""

    def set_editor(snippet):
        (script := tmp_path / "my editor.py").write_text(
            "import os, pathlib, sys, memcli\n"
            "memory = memcli.Memory(os.environ['MEMCLI_FILE'], timeout=0)\n"
            "file = pathlib.Path(sys.argv[1]); text = file.read_text('utf-8')\n"
            f"{snippet}\nfile.write_text(text, 'utf-8')"
        )
        monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{script}"')

    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    yield set_editor
    assert not list((tmp_path / "temp").iterdir())


def kept_path(ran):
    return Path(re.search(r"as (\S+kept-edit\S+)", ran.err)[1])


def test_both_changes_land(memory, editor):
    editor(
        f"memory.delete('{TOWN}'); memory.add('meanwhile')\n"
        "text = text.replace('tea to', 'cocoa to')"
    )
    assert real("edit").code == 0
    now = texts(memory)
    assert {"Prefers cocoa to coffee", "meanwhile"} <= set(now)
    assert len(now) == 6


def test_a_fact_typed_by_hand_is_completed(memory, editor):
    editor("""text = text.replace('"facts": [', '"facts": [{"content": "typed"},')""")
    assert real("edit").code == 0
    assert memory.facts(match="typed")[0].source == "manual"
    assert memory.doctor() == []


@pytest.mark.json_only
def test_a_typing_error_is_kept_and_can_be_merged(memory, editor):
    editor("text = text.replace('tea to coffee\"', 'cocoa\",')")
    ran = real("edit")
    assert ran.code == 2
    assert "line 35" in ran.err
    assert memory.get(TEA).content == "Prefers tea to coffee"
    assert real("merge", "-", stdin=kept_path(ran).read_text("utf-8").replace(",,", ",")).code == 0
    assert memory.get(TEA).content == "Prefers cocoa"


@pytest.mark.json_only
def test_at_a_terminal_a_typing_error_reopens_the_editor(memory, editor):
    editor(
        "assert ',,' not in text or text.startswith('// memcli: line 37')\n"
        "text = text.replace(',,', ',').replace('tea to coffee\"', 'cocoa\",')"
    )
    assert Terminal("edit").finish()[0] == 0
    assert memory.get(TEA).content == "Prefers cocoa"


def test_quitting_the_reopened_editor_keeps_the_edit(memory, editor):
    editor("text = text.replace('tea to coffee\"', 'cocoa\",')")
    code, screen = Terminal("edit").finish()
    assert code == 2
    assert "kept-edit" in screen


def test_a_conflicting_edit_is_kept_until_its_fact_is_forgotten(memory, path, editor):
    editor(f"memory.update('{TEA}', content='theirs'); text = text.replace('tea to', 'cocoa to')")
    ran = real("edit")
    assert memory.get(TEA).content == "theirs"
    assert "cocoa" in kept_path(ran).read_text("utf-8")
    memory.forget(TEA)
    assert files_with(path.parent, "cocoa") == []


def test_an_editor_that_fails_changes_nothing(memory, editor):
    editor("file.write_text(text.replace('tea to', 'cocoa to'), 'utf-8'); sys.exit(1)")
    ran = real("edit")
    assert ran.code == 2
    assert memory.get(TEA).content == "Prefers tea to coffee"
    assert kept_path(ran).exists() is True


def test_a_dry_run_writes_nothing_and_a_stated_revision_is_the_one_before_the_edit(path, editor):
    editor("text = text.replace('tea to', 'cocoa to')")
    revision = real("add", "Keeps bees", "--json").json["revision"]
    before = tree(path.parent)
    assert "→ Prefers cocoa to coffee" in real("edit", "--dry-run").out
    assert real("edit", "--if-revision", "5").code == 4
    assert tree(path.parent) == before
    assert real("edit", "--if-revision", revision).code == 0


@pytest.mark.parametrize("ending", ["SIGHUP", "SIGTERM", "SIGKILL"])
@posix_only
def test_what_an_ended_edit_leaves_is_within_reach_of_forget(memory, tmp_path, editor, ending):
    editor(
        "file.write_text(text.replace('tea to', 'cocoa to'), 'utf-8')\n"
        "pathlib.Path(f'{file}~').write_text(text, 'utf-8')\n"  # an editor's own backup
        "print('open', flush=True); sys.stdin.read(); sys.exit(1)"
    )
    process = started("edit", stdin=subprocess.PIPE)
    assert next_line(process.stdout) == "open\n"
    process.send_signal(getattr(signal, ending))
    process.communicate()
    memory.forget(TOWN)
    assert files_with(tmp_path, "Lives in Exampleton") == []


def test_a_forget_while_the_editor_is_open_holds_and_costs_no_edit(memory, tmp_path, editor):
    editor(f"memory.forget('{TOWN}'); text = text.replace('tea to', 'cocoa to')")
    assert real("edit").code == 0
    assert memory.get(TEA).content == "Prefers cocoa to coffee"
    assert files_with(tmp_path, "Lives in Exampleton") == []

"""`python -m memcli.deerflow` on the real deer-flow, and on copies of it that are changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts.deerflow_fixtures import *  # noqa: F403 - pytest finds fixtures by their names
from tests.hosts.deerflow_fixtures import FOLDERS, Host, needs_2_1, needs_host
from tests.hosts.deerflow_hosts import Host20
from tests.support import PATIENCE, ROOT, tree

pytestmark = needs_host
MEMORY = "deerflow/agents/memory"


@pytest.fixture
def harness(tmp_path):
    """A copy of deer-flow's package, which comes first on the path."""
    ignored = shutil.ignore_patterns(".venv")
    return shutil.copytree(FOLDERS[0], tmp_path / "harness", ignore=ignored)


def edit(harness, name, old, new):
    folder = Path(harness) / MEMORY
    (file,) = [folder / name] if "/" in name else folder.rglob(name)
    source = file.read_text()
    assert old in source
    file.write_text(source.replace(old, new))


def check(tmp_path, adapter, settings=None, middlewares=(), **variables):
    config = Host.config(adapter, settings or {})
    if middlewares:
        config["extensions"] = {"middlewares": [*middlewares]}
    if Host is not Host20:
        config["plugins"] = [{"use": "memcli.deerflow:install"}]
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    env = {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "harness"), *FOLDERS, str(ROOT)]),
        "DEER_FLOW_CONFIG_PATH": str(tmp_path / "config.yaml"),
        "DEER_FLOW_HOME": str(tmp_path / "real"),
        **variables,
    }
    command = [sys.executable, "-m", "memcli.deerflow"]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)


def switch_off_the_hook(tmp_path):
    (tmp_path / "harness").mkdir(exist_ok=True)
    (tmp_path / "harness/_memcli_hook.py").write_text("def install(): pass")


def failed(ran):
    return [line[8:].partition(":")[0] for line in ran.stdout.splitlines() if "FAILED" in line]


@pytest.mark.parametrize("variables", [{}, {"MEMCLI_HOST_DELETES": "keep"}], ids=str)
def test_it_passes_and_touches_no_real_memory(tmp_path, adapter, variables):
    middlewares = ["memcli.deerflow:Refresh"] if variables else []  # as an older config has it
    settings = {"storage_path": str(tmp_path / "real/stored"), "max_facts": 10}
    ran = check(tmp_path, adapter, settings, middlewares, **variables)
    assert (ran.returncode, failed(ran)) == (0, []), ran.stdout + ran.stderr
    assert ran.stdout.count("\noff ") == len(variables)
    assert list(tree(tmp_path)) == [str(tmp_path / "config.yaml")]


def test_it_fails_with_no_adapter_or_a_mistyped_switch(tmp_path, adapter):
    assert "not memcli. Put `" in check(tmp_path, None).stderr
    ran = check(tmp_path, adapter, MEMCLI_HOST_DELETES="yes")
    assert ran.returncode == 1
    assert "MEMCLI_HOST_DELETES is 'yes'" in ran.stderr


def test_it_fails_if_python_does_not_run_the_hook(tmp_path, adapter):
    switch_off_the_hook(tmp_path)
    assert failed(check(tmp_path, adapter)) == ["the adapter is loaded before the first turn"]


@needs_2_1
def test_it_fails_if_the_tools_module_is_renamed(tmp_path, harness, adapter):
    (harness / MEMORY / "tools.py").rename(harness / MEMORY / "model_tools.py")
    ran = check(tmp_path, adapter)
    assert ran.returncode == 1
    assert "agents.memory.tools is missing" in ran.stderr


@needs_2_1
def test_it_fails_if_the_agent_leaves_out_refresh_or_renames_messages(tmp_path, harness):
    switch_off_the_hook(tmp_path)
    edit(
        harness, "../lead_agent/agent.py", "= load_configured_extension_middlewares(", "= [] and ("
    )
    new_id = '{"id": __import__("os").urandom(4).hex()}'
    renamed = f'messages = [m.model_copy(update={new_id}) for m in state["messages"]]'
    edit(
        harness,
        "../middlewares/memory_middleware.py",
        'messages = state.get("messages", [])',
        renamed,
    )
    assert failed(check(tmp_path, "Manager", middlewares=["memcli.deerflow:Refresh"])) == [
        "the model reads no message twice",
        "the adapter is loaded before the first turn",
        "an open thread gets the corrected memory",
    ]


@needs_2_1
@pytest.mark.parametrize("by_hand", [[], ["memcli.deerflow:Refresh"]], ids=["extension", "by hand"])
def test_it_fails_if_a_list_in_the_config_displaces_a_middleware(tmp_path, by_hand):
    (guards := tmp_path / "extensions.json").write_text('{"middlewares": ["guards:Guard"]}')
    ran = check(tmp_path, "Manager", None, by_hand, DEER_FLOW_EXTENSIONS_CONFIG_PATH=str(guards))
    assert failed(ran) == ["no other middleware is displaced"] * len(by_hand)


def test_it_fails_if_an_argument_is_required(tmp_path, harness, adapter):
    old = "def load(self, agent_name: str | None = None, *, "
    edit(harness, "storage.py", old, f"{old}tenant: str, ")
    ran = check(tmp_path, adapter)
    assert ran.returncode == 1
    assert "load requires `tenant`" in ran.stderr


def test_it_fails_if_there_is_a_summary_that_memcli_mishandles(tmp_path, harness, adapter):
    blank = '"topOfMind": {"summary": "", "updatedAt": ""},'
    edit(harness, "storage.py", blank, blank + blank.replace("topOfMind", "mood"))
    edit(
        harness,
        "updater.py",
        '"personalContext", "topOfMind"',
        '"personalContext", "topOfMind", "mood"',
    )
    shown = '        top_of_mind = user_data.get("topOfMind", {})\n'
    mood = '        user_sections += [f"Mood: {user_data[k]}" for k in user_data if k == "mood"]\n'
    edit(harness, "prompt.py", shown, shown + mood)
    ran = check(tmp_path, adapter)
    assert ran.returncode == 1
    assert "`preview` shows deer-flow's prompt" in failed(ran)

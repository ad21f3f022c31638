"""What `memcli.pth` does to a Python that starts. test_deerflow_gateway.py has the real host."""

import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import PATIENCE, ROOT

START = "import site, sys; site.addsitedir(sys.argv[1])\n"
BUILD = """
from deerflow.agents.lead_agent.agent import build_middlewares
print(build_middlewares("stock"), "memcli" in sys.modules)
"""


@pytest.fixture
def packages(tmp_path):
    """A site-packages with the files that the wheel puts beside the package."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    for source, name in wheel["force-include"].items():
        shutil.copy(ROOT / source, tmp_path / name)
    return tmp_path


def output_of(packages, program):
    command = [sys.executable, "-I", "-S", "-c", START + program, packages]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.stderr == ""
    return ran.stdout.strip()


def install_deer_flow(packages, setting):
    modules = {
        "deerflow/agents/lead_agent/agent.py": "def build_middlewares(first): return [first]",
        "deerflow/config/memory_config.py": f"class get_memory_config: {setting}",
        "memcli/deerflow/_extension.py": "def attach_to(built): built.append('memcli')",
    }
    for name, source in modules.items():
        (packages / name).parent.mkdir(parents=True)
        (packages / name).write_text(source)


def test_nothing_is_imported_where_there_is_no_deer_flow(packages):
    assert output_of(packages, "print([it for it in sys.modules if 'memcli' in it])") == "[]"


@pytest.mark.parametrize(
    ("setting", "printed"),
    [
        ("storage_class = 'memcli.deerflow.Storage'", "['stock', 'memcli'] True"),
        ("manager_class = 'memcli.deerflow.Manager'", "['stock', 'memcli'] True"),
        ("storage_class = 'deerflow.agents.memory.storage.FileMemoryStorage'", "['stock'] False"),
        ("manager_class = 'deermem'", "['stock'] False"),
    ],
)
def test_an_agent_gets_the_adapter_only_if_the_config_names_it(packages, setting, printed):
    install_deer_flow(packages, setting)
    assert output_of(packages, BUILD) == printed


def test_the_hook_is_installed_once_though_its_file_is_read_twice(packages):
    install_deer_flow(packages, "")
    counting = "print(sum(it.__module__ == '_memcli_hook' for it in sys.meta_path))"
    assert output_of(packages, START + counting) == "1"

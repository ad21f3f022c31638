import inspect
import os
import re
import shlex
import shutil
import subprocess
import typing
from concurrent.futures import Future

import pytest

import memcli
from memcli._cli.main import FAMILIES
from tests.project.reference import reference
from tests.support import COMMAND, FIXTURES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_shell_examples_print_what_they_say(page, tmp_path):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    examples = "".join(blocks(page, "sh")).replace("/tmp/", f"{tmp_path}/")
    (program := tmp_path / "bin/memcli").parent.mkdir()  # git runs it too, as a merge driver
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    path = f'{shlex.quote(str(program.parent))}:"$PATH"'
    script = f"export PATH={path} GIT_CONFIG_GLOBAL=/dev/null\n{examples}"
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    rest = done.stdout
    for expected in re.findall("^#> (.*)", examples, re.MULTILINE):
        assert expected in rest
        rest = rest.partition(expected)[2]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.name
)
def test_python_examples_hold(page):
    exec("".join(blocks(page, "python")), {})
    assert os.path.exists("memory.json")


def test_the_reference_is_current():
    advice = "run: python -m tests.project.reference > docs/reference.md"
    assert (ROOT / "docs/reference.md").read_text() == reference(), advice


@pytest.mark.parametrize("name", [name for names in FAMILIES.values() for name in names])
def test_each_command_has_an_example(cli, name):
    assert f"memcli {name}" in cli(name, "--help").out.partition("Example")[2]


def test_the_public_surface_is_what_the_docs_name():
    classes = (memcli.Memory, memcli.Fact, memcli.Result)
    names = [
        *memcli.__all__,
        *(name for cls in classes for name in set(dir(cls)) - set(dir(dict)) if name[0] != "_"),
    ]
    page = (ROOT / "docs/library.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}[`(]", page)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text()):
            headings = re.findall(
                "^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE
            )
            assert anchor in [
                "",
                *(re.sub("[`.]", "", heading.lower().replace(" ", "-")) for heading in headings),
            ]


def test_each_warning_code_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "memcli").rglob("*.py"))
    codes = set(re.findall(r'Notice\(\s*"(\w+)"', source))
    page = (ROOT / "docs/output.md").read_text()
    assert len(codes) > 30 and [code for code in codes if f"`{code}`" not in page] == []


@pytest.mark.parametrize("cls", [memcli.Memory, memcli.Home], ids=lambda cls: cls.__name__)
def test_each_public_method_has_types_that_can_be_looked_up(cls):
    methods = [m for name, m in inspect.getmembers(cls, inspect.isroutine) if name[0] != "_"]
    hints = [typing.get_type_hints(method, localns={"Future": Future}) for method in methods]
    assert len(hints) > 5 and all("return" in found for found in hints)


def test_each_public_name_can_be_imported():
    assert [name for name in memcli.__all__ if not hasattr(memcli, name)] == []

"""What the layer contracts in pyproject.toml cannot say."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import memcli

PACKAGE = Path(memcli.__file__).parent


def modules():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), ast.parse(path.read_text("utf-8"))


def imports_of_each():
    """Those inside functions, and those only for the type checker, count too."""
    trees = dict(modules())
    found = {name: set() for name in trees}
    for name, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {module if module in trees else node.module for module in inner}
    return found


def test_no_two_files_import_each_other():
    imports = imports_of_each()
    assert "memcli._store.commit" in imports["memcli._store.store"]
    mutual = [(a, b) for a in imports for b in imports[a] if a < b and a in imports.get(b, ())]
    assert mutual == []


def public_calls():
    yield pytest.param(memcli.git_merge, "", id="git_merge")
    for cls in (memcli.Memory, memcli.Home):
        yield pytest.param(cls, "", id=cls.__name__)
        for name, method in inspect.getmembers(cls, inspect.isroutine):
            if not name.startswith("_"):
                yield pytest.param(method, cls.__doc__, id=f"{cls.__name__}.{name}")


@pytest.mark.parametrize(("call", "said_by_its_class"), list(public_calls()))
def test_a_public_call_documents_its_arguments(call, said_by_its_class):
    text = f"{call.__doc__} {said_by_its_class}"
    for other in re.findall(r"`Memory\.(\w+)`|`(add)` takes", text):
        text += getattr(memcli.Memory, "".join(other)).__doc__ + memcli.Memory.__doc__
    parameters = inspect.signature(call).parameters.values()
    names = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD and p.name != "self"]
    assert call.__doc__
    assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("group", [memcli.Selectors, memcli.WriteOptions])
def test_a_group_of_keywords_documents_each(group):
    assert [name for name in group.__annotations__ if f"`{name}`" not in group.__doc__] == []


def test_no_message_spells_out_a_command_that_has_to_name_its_memory():
    """Such a command is a `Command`, to which the command line adds --file or --user."""
    only_names = re.compile(r"`memcli (?!import`|backup`)")
    spelled_out = [
        (name, node.value)
        for name, tree in modules()
        if not name.startswith(("memcli._cli.overview", "memcli._cli.wrapping", "memcli._mcp"))
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if only_names.search(node.value)
    ]
    assert spelled_out == []


def test_only_the_disk_layer_asks_which_layout_a_memory_has():
    asking = re.compile(
        r"reading\.shared|layout\w*(\(\w*\))?\.agent\b|isinstance\(\w+, (Folder|JsonFile)"
    )
    files = (path for path in PACKAGE.rglob("*.py") if "_disk" not in path.parts)
    assert [path.name for path in files if asking.search(path.read_text("utf-8"))] == []

"""An argument that could be misread is refused."""

import pytest

from memcli import InvalidError
from tests.support import TEA, load

pytestmark = pytest.mark.both_layouts

TWICE = {
    "--match": ("tea", "cello"),
    "--word": ("tea", "cello"),
    "--category": ("goal", "context"),
    "--source": ("thread-1", "manual"),
    "--scope": ("/a", "/"),
    "--below": ("0.5", "0.9"),
    "--min-confidence": ("0.5", "0.9"),
    "--older-than": ("30d", "1d"),
    "--since": ("30d", "2020-01-01"),
}


@pytest.mark.parametrize("selector", TWICE)
def test_a_selector_given_twice_is_exit_2(cli, path, selector):
    before, (first, second) = load(path), TWICE[selector]
    for command in (["forget", "-y"], ["delete", "-y"], ["list"], ["search", "tea"], ["export"]):
        ran = cli(*command, selector, first, f"{selector}={second}")
        assert ran.code == 2
        assert selector in ran.err
        assert load(path) == before
    assert cli("list", selector, first).code == 0


def test_meta_may_be_given_once_for_each_key(cli, path):
    cli("update", TEA, "--meta", "a=1", "--meta", "b=2")
    assert cli("list", "--ids", "--meta", "a=1", "--meta", "b=2").out == f"{TEA}\n"
    assert cli("list", "--meta", "a=1", "--meta", "a=2").code == 2


REVISION_TAKERS = {
    "if_revision": lambda memory, value: memory.add("Has a cat", if_revision=value),
    "if_revision, dry": lambda memory, value: memory.clear(if_revision=value, dry_run=True),
    "update": lambda memory, value: memory.update(TEA, content="x", if_fact_revision=value),
    "delete": lambda memory, value: memory.delete(TEA, if_fact_revision=value),
    "forget": lambda memory, value: memory.forget(TEA, if_fact_revision=value),
    "undo": lambda memory, value: memory.undo(value),
    "release": lambda memory, value: memory.release(value),
    "diff": lambda memory, value: memory.diff(value),
}


@pytest.mark.parametrize("value", ["1", True, [1]], ids=repr)
@pytest.mark.parametrize("call", REVISION_TAKERS.values(), ids=REVISION_TAKERS)
def test_a_revision_of_the_wrong_type_is_named_as_that(memory, path, call, value):
    memory.add("Keeps bees")
    before = load(path)
    with pytest.raises(InvalidError, match=r"\b(number|int|integer)\b"):
        call(memory, value)
    assert load(path) == before

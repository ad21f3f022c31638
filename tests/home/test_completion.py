import re

import pytest

from memcli._cli.main import execute
from tests.home.deployment import ANN, put
from tests.support import fact, tree


@pytest.fixture
def offered(home, monkeypatch, capfd):
    def at_the_end_of(line):
        monkeypatch.setenv("_MEMCLI_COMPLETE", "complete_bash")
        words = re.sub("([@=])", r" \1 ", f"memcli {line}").split(" ")  # as bash splits them
        monkeypatch.setenv("COMP_WORDS", "\n".join(words))
        monkeypatch.setenv("COMP_CWORD", str(len(words) - 1))
        before = tree(home)
        with pytest.raises(SystemExit, match="0"):
            execute([])
        out, err = capfd.readouterr()
        assert err == ""
        assert tree(home) == before
        return out.split()

    return at_the_end_of


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--user 1bcb01bb delete ", ["fact_77c2be01", "fact_3f9a10c4"]),
        ("get --user ann@example.com 3", ["3f9a10c4"]),
        ("update --user 1bcb01bb --agent coder ", ["fact_c0de0001"]),
        ("list --user ", ["ann@example.com", "bob@example.com"]),
        ("get --user=1bcb01bb --agent=c", ["coder"]),
        ("list --user ann@ex", ["@example.com"]),  # bash replaces only that much
        ("list --user=bob@e", ["@example.com"]),
        ("list --user 1b", [ANN]),
        ("list --user 1bcb01bb --agent ", ["coder", "idle"]),
        ("list --user 752b10b5 --agent ", []),
        ("add --category co", ["context", "correction"]),
        ("summary top", ["topOfMind"]),
        ("get --file missing.json ", []),
        ("get --user nobody ", []),
    ],
)
def test_offers(offered, line, words):
    assert offered(line) == words


def test_a_word_that_the_shell_would_act_on_is_not_offered(offered, home):
    put(home, "default", None, fact("a; b", "one"), fact("$c", "two"), fact("d", "three"))
    assert offered("get ") == ["d"]

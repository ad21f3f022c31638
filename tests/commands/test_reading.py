import pytest

from tests.support import CELLO, GOAL, HIKING, TEA, document, fact, load, save, tree

pytestmark = pytest.mark.both_layouts


def test_reads_create_nothing(cli, path):
    before = tree(path.parent)
    for command in ("list", "status", "log", "diff", "doctor", "export", "summary"):
        assert cli(command).code == 0
    assert tree(path.parent) == before


def test_list_in_each_form(cli, path):
    cli("sync")
    assert f"{TEA}\tpreference\t0.95\tPrefers tea to coffee" in cli("list").out.splitlines()
    assert cli("list", "--json").json == load(path)["facts"]
    assert cli("list", "--count").out == "6\n"
    assert cli("list", "--ids", "--sort", "-confidence", "--limit", "2").out == f"{CELLO}\n{GOAL}\n"
    assert cli("get", "e5f6", "--json").json["id"] == HIKING
    assert (
        cli("status", "--json").json.items()
        >= {"path": str(path), "revision": 0, "facts": 6}.items()
    )


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        (["--match", "A.B"], "a"),
        (["--category", "goal"], "ab"),
        (["--source", "thread-9"], "c"),
        (["--scope", "/crew"], "ab"),
        (["--scope", "/"], "abcd"),
        (["--meta", "n=3"], "a"),
        (["--below", "0.5"], "b"),
        (["--min-confidence", "0.5"], "acd"),
        (["--older-than", "2020-01-01T12:00:00Z"], "ab"),
        (["--since", "2020-01-01T12:00:00Z"], "c"),
        (["--older-than", "30d", "--category", "GOAL", "--below", "1"], "ab"),
        (["--match", "nothing"], ""),
    ],
)
def test_selectors(cli, path, selectors, expected):
    facts = [
        fact(
            "a", "xa.by", category="Goal", scope="/crew", metadata={"n": 3}, createdAt="2020-01-01"
        ),
        fact(
            "b",
            "aXb",
            category="goal",
            scope="/crew/x",
            confidence="0.4",
            createdAt="2020-01-01 13:00+02:00",
        ),
        fact(
            "c",
            "c",
            scope="/crewmate",
            source={"threadId": "thread-9"},
            createdAt="20200102T000000Z",
        ),
        fact("d", "d", confidence=None, createdAt="never"),
    ]
    save(path, document(*facts))
    ran = cli("list", "--ids", *selectors)
    assert ran.code == 0
    assert "".join(ran.out.split()) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("green tea", ["green", "tea", "long"]),
        ("run", ["running"]),
        ("CAFE", ["cafe"]),
        ("绿茶", ["lucha", "hongcha"]),
        ("喜欢 Python", ["mixed", "lucha"]),
        ("c++", ["cpp", "c"]),
        ("coffee", []),
    ],
)
def test_search_ranks(cli, path, query, expected):
    contents = {
        "long": "Once had tea on a long train journey through the mountains with a friend",
        "tea": "Drinks tea",
        "team": "Leads a team",
        "green": "Drinks green teas",
        "running": "Goes running",
        "cafe": "Works in a café",
        "hongcha": "不喝红茶",
        "lucha": "用户喜欢绿茶",
        "mixed": "喜欢用Python写脚本",
        "c": "Writes C",
        "cpp": "Writes C++",
    }
    save(path, document(*(fact(name, text) for name, text in contents.items())))
    assert [found["id"] for found in cli("search", query, "--json").json] == expected

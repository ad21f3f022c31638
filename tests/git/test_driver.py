"""`git-merge` on three files, and under the real git."""

import json
import os

import pytest

from memcli import Memory, git_merge
from tests.git.repository import Repository
from tests.support import (
    CELLO,
    FIXTURES,
    TEA,
    TOWN,
    changed,
    fact,
    load,
    plus,
    reasons,
    texts,
    tree,
    with_summary,
    without,
)

BASE = load(FIXTURES / "memory.json")
CAT, DOG = fact("cat", "Has a cat"), fact("dog", "Has a dog")


@pytest.fixture
def files(tmp_path):
    def write(*versions):
        paths = [tmp_path / name for name in ("base", "ours", "theirs")]
        for path, version in zip(paths, versions, strict=True):
            path.write_bytes(version if type(version) is bytes else dumped(version))
        return paths

    return write


def dumped(value):
    return json.dumps(value, indent=2, ensure_ascii=False).encode()


def test_both_sides_changes_land_and_nothing_is_left_beside_them(cli, files, tmp_path):
    ours = plus(changed(without(BASE, CELLO), TEA, confidence=0.1), CAT)
    theirs = with_summary(plus(changed(without(BASE, TOWN), TEA, content="Cocoa"), DOG), "New.")
    paths = files(BASE, ours, theirs)
    before = tree(tmp_path)
    assert cli("git-merge", *paths, "--dry-run").code == 0 and tree(tmp_path) == before
    ran = cli("git-merge", *paths, "--json")
    assert ran.code == 0
    assert ran.json["added"] == [DOG]
    assert ran.json["deleted"][0]["id"] == TOWN
    merged = load(paths[1])
    assert merged["facts"][0]["content"] == "Cocoa"
    assert merged["facts"][0]["confidence"] == 0.1
    assert merged["facts"][-2:] == [CAT, DOG]
    assert len(merged["facts"]) == 6
    assert merged["user"] == theirs["user"]
    assert list(merged) == list(BASE)
    assert [name for name, raw in tree(tmp_path).items() if raw != before.get(name)] == [
        str(paths[1])
    ]


def test_a_field_that_both_changed_is_named_and_the_rest_is_merged(cli, files):
    ours = with_summary(changed(BASE, TEA, content="Cocoa"), "Ours.")
    theirs = plus(with_summary(changed(BASE, TEA, content="Mate"), "Theirs."), DOG)
    ran = cli("git-merge", *(paths := files(BASE, ours, theirs)))
    assert ran.code == 4
    for told in (f"{TEA} content", "user.topOfMind.summary", "Mate", "Theirs."):
        assert told in ran.err
    assert load(paths[1]) == plus(ours, DOG)


@pytest.mark.parametrize("order", [1, -1])
def test_a_delete_wins_over_an_edit_and_says_so(cli, files, order):
    sides = [without(BASE, TEA), changed(BASE, TEA, content="Cocoa")][::order]
    ran = cli("git-merge", *(paths := files(BASE, *sides)))
    assert ran.code == 0
    assert TEA in ran.err
    assert load(paths[1]) == without(BASE, TEA)


def test_a_person_may_change_a_pinned_fact_on_a_branch(files):
    base = changed(changed(BASE, TEA, pinned=True), TOWN, pinned=True)
    theirs = changed(without(base, TOWN), TEA, content="Cocoa")
    git_merge(*(paths := files(base, plus(base, CAT), theirs)))
    assert load(paths[1]) == plus(theirs, CAT)


def test_two_branches_that_each_created_the_file(files):
    theirs = {**with_summary(BASE, ""), "facts": [DOG, fact("twin", "has a cat")]}
    result = git_merge(*(paths := files(b"", {**BASE, "facts": [CAT]}, theirs)))
    assert reasons(result) == ["duplicate"]
    assert load(paths[1]) == {**BASE, "facts": [CAT, DOG]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_new_file_without_summaries_has_not_deleted_any(cli, files, order):
    paths = files(b"", *[{"facts": [CAT], "history": {}}, BASE][::order])
    assert cli("git-merge", *paths).code == 0
    assert load(paths[1]) | {"facts": []} == BASE | {"facts": []}


def test_the_merge_is_a_new_revision_and_always_the_same_one(files):
    def stamp(value, revision, time):
        return {**value, "lastUpdated": time, "revision": revision, "revisionId": f"r{revision}"}

    sides = stamp(plus(BASE, CAT), 4, "2027-01-01T00:00:00Z"), stamp(plus(BASE, DOG), 7, "")
    results = []
    for _ in range(2):
        paths = files(BASE, *sides)
        assert git_merge(*paths).revision == 8
        results.append(load(paths[1]))
    assert results[0] == results[1] and results[0]["revisionId"] not in ("r4", "r7")
    assert results[0]["lastUpdated"] == "2027-01-01T00:00:00Z"
    assert not git_merge(*files(BASE, results[0], sides[1])).changed
    assert paths[1].read_bytes() == dumped(results[0])


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_our_line_ends_stay_whatever_theirs_are(files, line_end):
    def saved(value):
        return (dumped(value) + b"\n").replace(b"\n", line_end)

    theirs = dumped(plus(BASE, DOG)).decode().replace("\n", "\r\n").encode("utf-16")
    git_merge(*(paths := files(b"\xef\xbb\xbf" + dumped(BASE), saved(plus(BASE, CAT)), theirs)))
    assert paths[1].read_bytes() == saved(plus(BASE, CAT, DOG))


def test_a_manifest_of_deer_flow_2_1_gains_no_facts_key(files):
    base = {key: value for key, value in BASE.items() if key != "facts"}
    base |= {"version": "2.0", "revision": 3}
    theirs = with_summary(base, "New.") | {"revision": 4}
    git_merge(*(paths := files(base, base | {"revision": 5}, theirs)))
    assert load(paths[1]) == theirs | {"revision": 6}


@pytest.mark.parametrize(
    "theirs", [b"", b'{"facts": [', b"[1]", {"version": "2.0", "user": {}}], ids=repr
)
def test_a_side_that_is_no_memory_changes_nothing(cli, files, theirs):
    ran = cli("git-merge", *(paths := files(BASE, plus(BASE, CAT), theirs)))
    assert ran.code == 6
    assert load(paths[1]) == plus(BASE, CAT)
    os.remove(paths[2])
    assert "THEIRS: there is no such file" in cli("git-merge", *paths).err


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_diverged_branches_go_through_the_driver(cli, path, how):
    repository, memory = Repository(path, driver=True), Memory(path)
    with repository.branch("theirs"):
        memory.add("Has a dog")
        memory.delete(TOWN)
    memory.add("Has a cat")
    memory.update(TEA, content="Prefers cocoa")
    repository.commit()
    assert "Lives in Exampleton" in texts(path) and "Has a dog" not in texts(path)
    repository.git(how, "theirs")
    merged = texts(path)
    assert {"Has a cat", "Has a dog", "Prefers cocoa"} <= set(merged) and len(merged) == 7
    assert repository.git("status", "--porcelain") == ""
    assert cli("doctor", "--strict").code == 0
    assert texts(memory) == merged
    memory.add("Keeps bees")
    assert texts(path) == [*merged, "Keeps bees"]


def test_a_conflict_stops_git_and_is_settled_with_update(path):
    repository, memory = Repository(path, driver=True), Memory(path)
    with repository.branch("theirs"):
        memory.update(TEA, content="Prefers mate")
        memory.add("Has a dog")
    memory.update(TEA, content="Prefers cocoa")
    repository.commit()
    assert f"{TEA} content" in repository.git("merge", "theirs", succeeds=False)
    memory.update(TEA, content="Prefers mate")
    repository.commit()
    assert texts(path)[0] == "Prefers mate"
    assert texts(path)[-1] == "Has a dog"

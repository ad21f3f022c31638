"""Keeping a secret out: at the write, in any wording, and from history."""

import shlex
import time

import pytest

from memcli import InvalidError
from tests.audit.test_audit import run_fixes
from tests.audit.test_flaws import AWS_KEY, NOISE
from tests.hosts.stand_in_adapter import Adapter
from tests.support import (
    TEA,
    changed,
    codes,
    fact,
    files_with,
    plus,
    reasons,
    texts,
    tree,
    with_summary,
)

pytestmark = pytest.mark.both_layouts
HEX = "0f3a9c41d7e25b68" * 4


@pytest.fixture
def refusing(monkeypatch):
    monkeypatch.setenv("MEMCLI_SECRETS", "refuse")


@pytest.mark.json_only
@pytest.mark.parametrize(
    "text",
    [
        "後台的密碼：m4q8z2ra",
        "The password is Größe2026",
        "The password was changed to m4q8z2ra",
        "Das Passwort ist m4q8z2ra",
        "비밀번호는 m4q8z2ra",
        "Пароль: m4q8z2ra",
        "门禁的PIN是 481516",
        f"金钥是 {NOISE[:24]}",
        "**Password:** m4q8z2ra",
        "**Password**: `m4q8z2ra`",
        "Password: **m4q8z2ra**",
        f"**API key:** `{NOISE[:24]}`",
        f"Uses dop_v1_{HEX}",
        f"Uses shpat_{HEX[:32]}",
        f"Uses lin_api_{NOISE[:40]}",
    ],
)
def test_each_form_is_found_and_add_warns_of_it(memory, notices, text):
    memory.add(text)
    assert codes(notices) == ["secret"] and text.split()[-1] not in notices[0].message
    assert [finding["code"] for finding in memory.audit()] == ["secret"]


@pytest.mark.parametrize("secret", [AWS_KEY, "hunter22"])
def test_the_fix_keeps_it_out_in_any_wording(cli, memory, path, updater, secret):
    memory.add(f"The password is {secret}")
    assert secret not in run_fixes(cli)
    again = plus(memory.snapshot(), fact("again", f"Types {secret} to get in"))
    assert set(reasons(updater(with_summary(again, f"Rows. Knows {secret}.")))) == {"forgotten"}
    assert files_with(path.parent, secret) == []


@pytest.mark.parametrize("secret", [AWS_KEY, "hunter22"])
@pytest.mark.parametrize("place", ["deleted", "reworded", "summary", "metadata"])
def test_one_that_only_history_has(cli, memory, path, place, secret):
    text = f"The password is {secret}"
    if place == "deleted":
        memory.delete(memory.add(text).id)
    for value in (text, "Prefers coffee") if place != "deleted" else ():
        if place == "summary":
            memory.set_summary("topOfMind", value)
        else:
            memory.update(
                TEA, **{"content": value} if place == "reworded" else {place: {"k": value}}
            )
    before, ran = texts(memory), cli("audit", "--history", "--json")
    assert (cli("audit").code, ran.code) == (0, 1) and secret not in ran.out
    (finding,) = ran.json["findings"]
    assert cli(*shlex.split(finding["fix"])[1:]).code == 0
    assert (files_with(path.parent, secret), texts(memory)) == ([], before)


def test_a_persons_write_is_refused(memory, path, refusing):
    memory.sync()
    files, text = tree(path.parent), f"Uses {AWS_KEY}"
    for write in (
        lambda: memory.add(text),
        lambda: memory.add("Rows", metadata={"password": "Clay2026"}, dry_run=True),
        lambda: memory.update(TEA, content=text),
        lambda: memory.set_summary("topOfMind", text),
        lambda: memory.import_facts(text.encode(), format="lines"),
        lambda: Adapter(memory).create(fact("typed", text)),
    ):
        with pytest.raises(InvalidError, match="MEMCLI_SECRETS") as error:
            write()
        assert AWS_KEY not in str(error.value) and tree(path.parent) == files


def test_an_updater_loses_only_what_has_it(memory, path, updater, refusing):
    before, text = texts(memory), f"Uses {AWS_KEY}"
    new = fact("a", text), fact("b", "Rows", sourceError=text), fact("c", "Keeps bees")
    edit = changed(plus(memory.snapshot(), *new), TEA, content=text + " too")
    assert reasons(updater(with_summary(edit, f"Swims. {text}."))) == ["secret"] * 4
    assert set(texts(path)) == {*before, "Rows", "Keeps bees"}
    assert (memory.summaries()["topOfMind"], files_with(path.parent, AWS_KEY)) == ("Swims.", [])


def test_what_is_skipped_for_another_reason_is_not_logged_with_it(memory, path, refusing):
    memory.update(TEA, pinned=True)
    memory.merge(changed(memory.snapshot(), TEA, content=f"Uses {AWS_KEY}"))
    assert files_with(path.parent, AWS_KEY) == []


def test_one_that_is_there_stops_no_other_write(memory, monkeypatch):
    added = memory.add(f"Uses {AWS_KEY}")
    monkeypatch.setenv("MEMCLI_SECRETS", "refuse")
    assert memory.update(added.id, confidence=0.2) and memory.forget(added.id).deleted


@pytest.mark.json_only
def test_a_mistyped_setting_does_not_pass_for_off(cli, path, monkeypatch):
    monkeypatch.setenv("MEMCLI_SECRETS", "refuses")
    assert cli("add", "Rows").code == 2


@pytest.mark.parametrize("label", ["source", "category"])
def test_in_a_label(memory, path, monkeypatch, label):
    memory.add("Rows", **{label: AWS_KEY})
    assert [it["code"] for it in memory.audit(only="secret")] == ["secret"]
    monkeypatch.setenv("MEMCLI_SECRETS", "refuse")
    with pytest.raises(InvalidError, match="MEMCLI_SECRETS"):
        memory.add("Swims", **{label: AWS_KEY})
    result = memory.merge(plus(memory.snapshot(), fact("a", "Sails", **{label: AWS_KEY})))
    assert reasons(result) == ["secret"] and "Sails" not in texts(path)


@pytest.mark.json_only
@pytest.mark.parametrize(
    "text",
    [
        "Changed password: 2026-03-01",
        "The wifi password is WPA2-protected",
        "Logins are in 1password:vault2",
        '"nextToken": "Zk3Qm8Lp2Xv9Rt5Yw7Bn4Cd6Fh1Js0"',
    ],
)
def test_what_only_stands_where_one_would(memory, refusing, text):
    memory.add(text)
    assert memory.audit(only="secret") == []


def test_one_in_an_expired_fact_is_found_while_the_disk_has_it(cli, memory, path):
    store = memory._store
    store.sources = store.sources._replace(clock=lambda: time.time() - 7200)
    memory.add("The guest password is Clay2026x", expires="1h")
    assert "Clay2026x" not in cli("list").out
    ran = cli("audit")
    assert ran.code == 1 and "an expired fact that is still on disk" in ran.out
    run_fixes(cli)
    assert files_with(path.parent, "Clay2026x") == []


def test_a_fix_says_that_it_takes_more_than_the_finding_shows(memory):
    memory.add("Is allergic to penicillin and to nuts; the clinic portal password is Clay2026x")
    assert memory.audit()[0]["message"].endswith("also takes the rest of this fact")

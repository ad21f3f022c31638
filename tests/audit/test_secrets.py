"""Keeping a secret out: at the write, in any wording, and from history."""

import json
import re
import shlex
import time
from pathlib import Path

import pytest

from memcli import InvalidError
from memcli._core.changes.change import Change
from memcli._store.store import Store
from tests.audit.test_audit import run_fixes
from tests.audit.test_flaws import AWS_KEY, NOISE
from tests.hosts.stand_in_adapter import Adapter
from tests.support import (
    TEA,
    changed,
    codes,
    document,
    fact,
    files_with,
    load,
    plus,
    reasons,
    save,
    texts,
    tree,
    with_summary,
)

pytestmark = pytest.mark.both_layouts
HEX = "0f3a9c41d7e25b68" * 4


@pytest.mark.json_only
@pytest.mark.parametrize(
    "text",
    [
        "後台的密碼：m4q8z2ra",
        "The password is Größe2026",
        "The password was changed to m4q8z2ra",
        "Das Passwort ist m4q8z2ra",
        "Das Passwort lautet m4q8z2ra",
        "The password is\u00a0m4q8z2ra",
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
def test_each_form_is_refused_and_found(memory, text):
    with pytest.raises(InvalidError) as error:
        memory.add(text)
    assert text.split()[-1].strip("*`")[-6:] not in str(error.value)
    memory.add(text, allow_secrets=True)
    assert [finding["code"] for finding in memory.audit()] == ["secret"]


@pytest.mark.parametrize("secret", [AWS_KEY, "hunter22"])
@pytest.mark.usefixtures("stored_secrets")
def test_the_fix_keeps_it_out_in_any_wording(cli, memory, path, updater, secret):
    memory.add(f"The password is {secret}")
    assert secret not in run_fixes(cli)
    again = plus(memory.snapshot(), fact("again", f"Types {secret} to get in"))
    assert set(reasons(updater(with_summary(again, f"Rows. Knows {secret}.")))) == {"forgotten"}
    assert files_with(path.parent, secret) == []


@pytest.mark.parametrize("secret", [AWS_KEY, "hunter22"])
@pytest.mark.parametrize("place", ["deleted", "reworded", "summary", "metadata"])
@pytest.mark.usefixtures("stored_secrets")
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
    before, ran = texts(memory), cli("audit", "--json")
    assert (cli("audit", "--no-history").code, ran.code) == (0, 1) and secret not in ran.out
    (finding,) = ran.json["findings"]
    assert cli(*shlex.split(finding["fix"])[1:]).code == 0
    assert files_with(path.parent, secret) == []
    assert texts(memory) == before


def test_a_persons_write_is_refused(memory, path):
    memory.sync()
    files, text = tree(path.parent), f"Uses {AWS_KEY}"
    for write in (
        lambda: memory.add(text),
        lambda: memory.add("Rows", metadata={"password": "Clay2026"}, dry_run=True),
        lambda: memory.update(TEA, content=text),
        lambda: memory.set_summary("topOfMind", text),
        lambda: memory.replace("tea", text),
        lambda: memory.import_facts(text.encode(), format="lines"),
        lambda: Adapter(memory).create(fact("typed", text)),
    ):
        with pytest.raises(InvalidError, match="allow_secrets") as error:
            write()
        assert AWS_KEY not in str(error.value) and tree(path.parent) == files


def test_a_new_command_is_checked_without_asking_for_it(path):
    def plan(state):
        return Change("tag", plus(state.document, fact("new", f"Uses {AWS_KEY}")))

    with pytest.raises(InvalidError, match="allow_secrets"):
        Store(str(path)).write(plan)
    assert files_with(path.parent, AWS_KEY) == []


def test_an_updater_loses_only_what_has_it(memory, path, updater):
    before, text = texts(memory), f"Uses {AWS_KEY}"
    new = fact("a", text), fact("b", "Rows", sourceError=text), fact("c", "Keeps bees")
    edit = changed(plus(memory.snapshot(), *new), TEA, content=text + " too")
    assert reasons(updater(with_summary(edit, f"Swims. {text}."))) == ["secret"] * 4
    assert set(texts(path)) == {*before, "Rows", "Keeps bees"}
    assert memory.summaries()["topOfMind"] == "Swims."
    assert files_with(path.parent, AWS_KEY) == []


def test_what_is_skipped_for_another_reason_is_not_logged_with_it(memory, path):
    memory.update(TEA, pinned=True)
    memory.merge(changed(memory.snapshot(), TEA, content=f"Uses {AWS_KEY}"))
    assert files_with(path.parent, AWS_KEY) == []


def test_one_that_is_there_stops_no_other_write(memory):
    added = memory.add(f"Uses {AWS_KEY}", allow_secrets=True)
    assert memory.update(added.id, confidence=0.2) and memory.forget(added.id).deleted


@pytest.mark.json_only
def test_a_mistyped_setting_does_not_pass_for_off(cli, path, monkeypatch):
    monkeypatch.setenv("MEMCLI_SECRETS", "refuses")
    assert cli("add", "Rows").code == 2


@pytest.mark.parametrize("label", ["source", "category"])
def test_in_a_label(memory, path, label):
    memory.add("Rows", allow_secrets=True, **{label: AWS_KEY})
    assert [it["code"] for it in memory.audit(only="secret")] == ["secret"]
    with pytest.raises(InvalidError, match="allow_secrets"):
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
def test_what_only_stands_where_one_would(memory, text):
    memory.add(text)
    assert memory.audit(only="secret") == []


@pytest.mark.usefixtures("stored_secrets")
def test_one_in_an_expired_fact_is_found_while_the_disk_has_it(cli, memory, path):
    store = memory._store
    store.sources = store.sources._replace(clock=lambda: time.time() - 7200)
    memory.add("The guest password is Clay2026x", expires="1h")
    assert "Clay2026x" not in cli("list").out
    ran = cli("audit")
    assert ran.code == 1 and "an expired fact that is still on disk" in ran.out
    run_fixes(cli)
    assert files_with(path.parent, "Clay2026x") == []


@pytest.mark.usefixtures("stored_secrets")
def test_a_fix_says_that_it_takes_more_than_the_finding_shows(memory):
    memory.add("What she has had for all of this time as her clinic password is Clay2026x")
    assert memory.audit()[0]["message"].endswith("also takes the rest of this fact")


@pytest.mark.json_only
@pytest.mark.parametrize(
    "text",
    [
        "Her password is German",
        "The password is Portuguese, and she never writes it down",
        "Her password is SECRET",
        'His password is "top secret"',
        "Her password is self-chosen",
        "Keeps each password in KeePass",
        "The contact for a lost password is helpdesk@example.com",
        "The ticket for the password is SEC-1234",
        "The password is HMAC-SHA256-derived",
        "Her postal PIN code is 560001",
        "密码是2024年改的",
        "Her PIN is 4 digits long",
        "Wants a reminder to change the password every 90 days",
    ],
)
def test_an_ordinary_sentence_about_passwords_is_stored(memory, text):
    assert memory.add(text).content == text
    assert not memory.merge(plus(memory.snapshot(), fact("a", f"{text}. Truly"))).skipped


def test_a_plain_word_that_may_be_the_password_gets_a_warning(memory, notices):
    memory.add("The wifi password is swordfish")
    assert codes(notices)[-1:] == ["secret"] and "swordfish" not in notices[-1].message


@pytest.mark.parametrize(
    "command",
    [
        ["add", f"Uses {AWS_KEY}"],
        ["update", TEA, "--content", f"Uses {AWS_KEY}"],
        ["summary", "topOfMind", f"Uses {AWS_KEY}"],
        ["replace", "tea", AWS_KEY, "--yes"],
        ["import", "notes.txt"],
        ["apply", "changes.jsonl"],
    ],
    ids=lambda command: command[0],
)
def test_the_flag_that_the_error_names_stores_it(cli, path, command):
    Path("notes.txt").write_text(f"Uses {AWS_KEY}\n")
    Path("changes.jsonl").write_text(json.dumps({"op": "add", "content": f"Uses {AWS_KEY}"}))
    refused = cli(*command)
    assert refused.code == 2
    assert "give --allow-secrets" in refused.err
    assert files_with(path.parent, AWS_KEY) in ([], [Path("notes.txt")])
    assert cli(*command, "--allow-secrets").code == 0
    assert AWS_KEY in cli("export").out


def test_what_a_person_has_typed_into_the_file_is_not_dropped(memory, path, notices):
    memory.sync()
    text = "The door's PIN code is 560001"
    new = fact("typed", text, source="manual"), fact("extracted", f"Uses {AWS_KEY}", source="t1")
    edit = changed(plus(load(path), *new), TEA, content=f"{text}, and she likes tea")
    save(path, with_summary(edit, f"{text}."))
    memory.add("Rows")
    assert {entry.id for entry in memory.facts(match=text)} == {TEA, "typed"}
    assert memory.summaries()["topOfMind"] == f"{text}."
    assert files_with(path.parent, AWS_KEY) == []
    assert {"secret", "skipped"} <= set(codes(notices))


@pytest.mark.parametrize(
    "fields",
    [{"password": "Clay2026"}, {"note": AWS_KEY}, {"metadata": {"a": [{"password": "Clay2026"}]}}],
    ids=str,
)
def test_under_any_key(memory, path, fields):
    with pytest.raises(InvalidError, match="password or a key"):
        memory.import_facts(json.dumps([{"content": "Router login", **fields}]).encode())
    memory.merge(plus(memory.snapshot(), fact("a", "Router login", **fields)))
    assert files_with(path.parent, "Clay2026") == files_with(path.parent, AWS_KEY) == []


def test_a_refused_edit_is_kept_without_it(memory, path):
    def editor(draft):
        new = {"content": "Rows"}, {"content": f"Uses {AWS_KEY}"}
        Path(draft).write_text(json.dumps(plus(json.loads(Path(draft).read_text()), *new)))

    with pytest.raises(InvalidError, match="The edit is kept"):
        memory.edit(editor)
    assert len(files_with(path.parent, "Rows")) == 1
    assert files_with(path.parent, AWS_KEY) == []


def test_an_import_in_deer_flow_lands_but_for_the_secret(memory, path):
    Adapter(memory).restore(document(fact("key", f"Uses {AWS_KEY}"), fact("rows", "Rows")))
    assert texts(memory) == ["Rows"]
    assert files_with(path.parent, AWS_KEY) == []


@pytest.mark.parametrize("as_json", [[], ["--json"]], ids=["text", "json"])
def test_history_and_results_are_masked(cli, memory, as_json):
    fields = {"metadata": {"password": "Clay2026"}, "allow_secrets": True}
    added = memory.add(f"Uses {AWS_KEY}", **fields).id
    memory.update(TEA, **fields)
    memory.set_summary("topOfMind", f"Knows {AWS_KEY}.", allow_secrets=True)
    for command in (
        ["delete", added, "--dry-run"],
        ["delete", added],
        ["log"],
        ["log", "--fact", TEA],
        ["diff"],
        ["undo", "--dry-run"],
        ["trace", "Uses"],
        ["forget", added, "--dry-run"],
        ["forget", added, "--yes"],
    ):
        ran = cli(*command, *as_json)
        assert not re.search(f"{AWS_KEY}|Clay2026", ran.out + ran.err), command
        assert command[0] not in ("log", "diff", "trace") or "••••" in ran.out


def test_a_plain_forget_takes_the_password_from_other_facts_and_keeps_it_out(cli, memory, path):
    added = memory.add("The password is hunter22", allow_secrets=True).id
    memory.update(TEA, content="Types HUNTER22 to get in", pinned=True)
    assert cli("forget", added, "--no-secrets", "--dry-run", "--json").json["updated"] == []
    assert not re.search("(?i)hunter22", cli("forget", added, "--dry-run").out)
    ran = cli("forget", added)
    assert ran.code == 0
    assert 'This stays: "Types •••• to get in"' in ran.err
    assert memory.get(TEA).content == "Types •••• to get in"
    assert files_with(path.parent, "HUNTER22") == []
    memory.merge(plus(memory.snapshot(), fact("again", "Likes hunter22")))
    assert files_with(path.parent, "hunter22") == []


def test_forget_leaves_a_plain_word_that_was_a_urls_password(memory):
    added = memory.add("The DB is at postgres://app:postgres@db.example/x", allow_secrets=True).id
    other = memory.add("Is a PostgreSQL committer").id
    memory.forget(added)
    assert memory.get(other).content == "Is a PostgreSQL committer"
    assert not memory.merge(plus(memory.snapshot(), fact("a", "Upgrades Postgres"))).skipped

"""`audit --interactive`, on a pseudo-terminal."""

import os
import signal

import pytest
from rich.cells import cell_len

from tests.audit.test_audit import BAD, PEANUTS, found
from tests.audit.test_flaws import AWS_KEY, GITHUB_TOKEN
from tests.support import Terminal, document, fact, files_with, save, texts, with_summary


def reviewing():
    terminal = Terminal("audit", "--interactive", columns=80, NO_COLOR="1")
    terminal.read_until("[q]uit")
    return terminal


def press(terminal, keys, expected):
    os.write(terminal.fd, keys.encode())
    terminal.read_until(expected)


def test_each_key_does_its_work_at_the_end(memory, path):
    facts = [fact(code, text) for code, text in BAD.items()]
    facts += [fact("hills", "用户喜欢在周末和家人一起去郊外爬山，然后在山顶喝茶看日落"), *PEANUTS]
    facts += [fact("again", "用户周末喜欢和家人去郊外爬山，在山顶喝茶看日落", source="thread-9")]
    save(path, with_summary(document(*facts), f"Keeps bees. Uses {GITHUB_TOKEN} daily."))
    before, terminal = path.read_bytes(), reviewing()
    press(terminal, "ff\x1b[D" + "dba" + "d" + "r", "cancels.\r\n> ")
    press(terminal, "\x15开了一家咖啡馆\n", "6 of 7")
    press(terminal, "a", "7 of 7")
    press(terminal, "1p", "Will pin")
    assert path.read_bytes() == before
    code, screen = terminal.finish("2dy")
    kept = [BAD["injection"], "开了一家咖啡馆", *(f["content"] for f in facts[5:])]
    assert code == 0
    assert texts(memory) == kept
    assert found(memory) == []
    assert memory.get("again")["pinned"] is True
    assert memory.summaries()["topOfMind"] == "Keeps bees."
    for secret in (AWS_KEY, GITHUB_TOKEN):
        assert secret.lower() not in screen.lower()
        assert files_with(path.parent, secret) == []
    boxed = [line for line in screen.splitlines() if line.startswith("│")]
    assert set(map(cell_len, boxed)) == {80}
    assert any("2026-03-01, thread-9" in line and "thread-2" in line for line in boxed)


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGHUP])
def test_quitting_loses_no_decision_and_others_can_write_meanwhile(memory, path, ending):
    save(path, document(*(fact(name, f"{BAD['junk']}{name}", scope=f"/{name}") for name in "abc")))
    terminal = reviewing()
    press(terminal, "dd", "3 of 3")
    memory.update("b", content="Keeps bees", timeout=0)
    if ending != "q":
        terminal.process.send_signal(ending)
    code, screen = terminal.finish("q" if ending == "q" else "")
    assert code == 0
    assert [f.id for f in memory.facts()] == ["b", "c"]
    assert "b changed meanwhile" in screen


def test_a_fact_with_no_id_of_its_own_cannot_spoil_the_other_decisions(memory, path):
    facts = [fact("a", "The wifi password is hunter22"), fact("a", "Keeps bees")]
    save(path, document(*facts, fact("b", BAD["junk"])))
    code, _ = reviewing().finish("asdq")
    assert code == 0
    assert texts(memory) == [f["content"] for f in facts]


@pytest.mark.parametrize(("ending", "is_forgotten"), [("qy", True), ("q\n", False), ("", False)])
def test_only_a_forget_needs_a_last_yes(memory, path, ending, is_forgotten):
    save(path, document(*(fact(name, f"{BAD['junk']}{name}", scope=f"/{name}") for name in "abc")))
    terminal = reviewing()
    press(terminal, "?", "Erase it for good")
    press(terminal, "fd", "3 of 3")
    if not ending:
        terminal.process.send_signal(signal.SIGINT)
    _, screen = terminal.finish(ending)
    assert [f.id for f in memory.facts()] == (["c"] if is_forgotten else ["a", "c"])
    assert ("Not forgotten: a." in screen) is not is_forgotten
    assert f"{'1 finding' if is_forgotten else '2 findings'} left." in screen
    assert "[a]llow it" in screen and "ccept" not in screen


def test_a_secret_in_a_fact_that_says_more_can_be_reworded_away(memory, path):
    save(path, document(fact("a", f"Has gout and her key is {AWS_KEY}")))
    terminal = reviewing()
    press(terminal, "r", "cancels.\r\n> ")
    code, screen = terminal.finish("Has gout\n")
    assert code == 0
    assert texts(memory) == ["Has gout"]
    assert AWS_KEY not in screen
    assert "1 finding left" in screen  # history still has it

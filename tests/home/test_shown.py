from tests.support import Terminal


def test_pins_are_marked_at_a_terminal_and_a_pipe_keeps_its_columns(cli, memory):
    memory.update("3f9a", pinned=True)
    lines = Terminal("list").finish()[1].splitlines()
    assert ["fact_3f9a10c4" in line for line in lines if "pinned" in line] == [True]
    assert {line.count("\t") for line in cli("list").out.splitlines()} == {3}


def test_status_says_what_is_held_by_conversation(cli, memory):
    memory.delete(memory.add("Left Zembla", source="46809434-c255-47ae-839b-11f0a73a65f1").id)
    assert "; 1 also in its own conversation, until `memcli release 2`" in cli("status").out

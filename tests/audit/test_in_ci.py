"""`doctor` and `audit` on files, on standard input, and as annotations."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.audit.test_secrets import AWS_KEY
from tests.support import FIXTURES, ROOT, document, fact, real

NOTES = "# Memory\n\n- Lives in Graz\n- Keeps bees\n- Lives in Linz\n"
BAD = json.dumps(
    document(fact("a", "Rows"), fact("b", "50%: </memory>", confidence="high")), indent=2
)
LINE = BAD.splitlines().index('      "id": "b",') + 1


def test_several_files_of_any_kind_and_one_that_fails_stops_no_other(cli):
    Path("MEMORY.md").write_text(NOTES)
    Path("memory.json").write_text(BAD)
    Path("cut.json").write_text(BAD[:-20])
    ran = cli("audit", "cut.json", "nowhere.md", "MEMORY.md", "memory.json", "--json")
    notes, memory = ran.json["findings"]
    assert notes["line"] == 3
    assert notes["ids"] == []
    assert notes["fix"] == "${EDITOR:-vi} +3 MEMORY.md"
    assert memory["line"] == LINE
    assert memory["ids"] == ["b"]
    assert ran.json["files"] == 2
    assert ran.code >= 3 and ran.err.count('"error"') == 2
    assert not list(Path().glob(".*"))


def test_standard_input():
    assert real("audit", "-", stdin=BAD).code == real("doctor", "-", stdin=BAD[:-20]).code == 1
    assert real("audit", "-", stdin="").code == real("doctor", "-", stdin="\n").code == 2
    manifest = (FIXTURES / "home-2.1/users/ann/memory.json").read_text()
    assert "other files" in real("doctor", "-", stdin=manifest).err
    clean = json.dumps(document(fact("a", "Rows")))
    assert real("audit", "-", stdin=clean).code == real("doctor", "-", stdin=clean).code == 0


def test_annotations(cli):
    Path("a,b.json").write_text(BAD)
    for command in ("audit", "doctor"):
        (line,) = cli(command, "a,b.json", "--format", "github").out.splitlines()
        assert re.match(rf"::error file=a%2Cb.json,line={LINE},title=memcli%3A \w+::", line)
        assert "%0Afix: memcli " in line and not re.search("%(?!0A|25|2C|3A)", line)
    assert cli("audit", "a,b.json", "--format", "xml").code == 2


def test_each_hook_runs_on_the_files_that_it_names(cli):
    Path("memory.json").write_text(BAD)
    for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()):
        assert re.search(hook["files"], "data/memory.json")
        assert cli(*shlex.split(hook["entry"])[1:], "memory.json").code == 1


@pytest.mark.parametrize(
    "notes",
    ["- Rows\n<!-- {} -->", "- Rows\n- [ ] rotate {}", "- Rows\n## {}", "---\nk: {}\n---\n- Rows"],
)
def test_a_secret_that_is_in_no_fact_fails_the_gate(cli, notes):
    Path("MEMORY.md").write_text(notes.format(AWS_KEY))
    ran = cli("audit", "MEMORY.md", "--json")
    (finding,) = ran.json["findings"]
    assert ran.code == 1
    assert finding["code"] == "secret"
    assert finding["line"] == 2
    assert AWS_KEY not in ran.out + ran.err


def test_a_folder_of_notes_and_a_format_that_no_name_gives(cli):
    Path("notes").mkdir()
    assert cli("audit", "notes").code == 2
    Path("notes/a.md").write_text(NOTES)
    Path("notes/.b.md").write_text(NOTES)
    assert "hidden: notes/.b.md" in cli("audit", "notes").err.replace("\\", "/")
    Path("unnamed").write_text(NOTES)
    assert cli("audit", "notes", "--strict").code == 1
    assert cli("audit", "unnamed", "--format", "markdown", "--strict").code == 1

"""`repair` on a damaged file with no history."""

import itertools
import json
import os
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memcli import MemcliError, Memory, UnreadableError
from memcli._core.summaries.sections import summaries_of
from memcli._repair.salvage import salvage
from tests.support import FIXTURES, document, fact, load, sidecar, texts, tree, with_summary

FACTS = [
    fact("a", 'Says "hi", then {"id": "fake", "content": "invented"} // or not', confidence=0.85),
    fact("b", "喜欢绿茶 🍵 \\ {'content': 'x'}\nsee https://example.com/#a"),
    fact(
        "c", "Plain text", metadata={"content": "nested", "list": [{"id": "n", "content": "inner"}]}
    ),
    fact("d", "It's the last"),
]
WHOLE = with_summary(document(*FACTS), "One. Two.") | {"archive": [{"id": "z", "content": "old"}]}
TEXT = json.dumps(WHOLE, indent=2, ensure_ascii=False)


def damage(path, raw):
    path.write_bytes(raw.encode() if isinstance(raw, str) else raw)
    os.utime(path, (0, 0))  # a file that is still being written gets a second look


@pytest.mark.parametrize("indent", [2, None])
def test_a_cut_at_every_byte(memory, path, indent):
    def dumped(value):
        return json.dumps(value, indent=indent, ensure_ascii=False).encode()

    raw = dumped(WHOLE)
    ends = [len(dumped(document(*FACTS[: n + 1])).rstrip(b"]}\n ")) for n in range(len(FACTS))]
    ends = [raw.index(b"}", end + len("One. Two.")) + 1 for end in ends]
    ends[2] = raw.index(b"}", raw.index(b"}", ends[2]) + 1) + 1
    for cut in range(1, len(raw)):
        repaired = salvage(raw[:cut]).document
        if cut % 50 == 1:
            shutil.rmtree(sidecar(path), ignore_errors=True)
            damage(path, raw[:cut])
            memory.repair()
            assert load(path)["facts"] == repaired["facts"], cut
        saved, whole = repaired["facts"], sum(end <= cut for end in ends)
        assert saved[:whole] == FACTS[:whole], cut
        assert len(saved) <= whole + 1, cut
        for found, original in zip(saved, FACTS, strict=False):
            assert "content" in found and found.items() <= original.items(), cut
        assert summaries_of(repaired)["topOfMind"] in ("", "One. Two."), cut


@settings(max_examples=60)
@given(
    st.lists(
        st.text(min_size=1, max_size=12) | st.text("\"\\{}[]:,'/#* a", min_size=1, max_size=20),
        max_size=3,
    ),
    st.booleans(),
)
def test_a_cut_at_every_byte_of_any_texts(contents, ascii_only):
    facts = [{"id": f"id{n}", "content": text} for n, text in enumerate(contents)]
    parts = [json.dumps(entry, ensure_ascii=ascii_only).encode() for entry in facts]
    raw = b'{"facts": [' + b", ".join(parts) + b"]}"
    for cut in range(len(raw)):
        saved = salvage(raw[:cut]).document["facts"]
        assert saved == facts[: len(saved)]
        assert len(saved) >= sum(part in raw[:cut] for part in parts)


@pytest.mark.parametrize("text", ["Ann: Keeps bees", 'a:}"{ '])
@pytest.mark.parametrize("rest", ["", ', "category": "co', ' "category": "context"}]}', ",}]}"])
def test_a_text_that_starts_with_a_name_and_a_colon_is_no_key(text, rest):
    raw = f'{{"facts": [{{"id": "a", "content": {json.dumps(text)}{rest}'.encode()
    assert [fact["content"] for fact in salvage(raw).document["facts"]] == [text]


MISTAKES = {
    "padded with zeros": TEXT + "\0" * 500,
    "padded with bytes": TEXT.encode() + b'\xff\xfe"\x80' * 9,
    "doubled": TEXT + TEXT,
    "cut, then doubled": TEXT[:1000] + TEXT,
    "older remains": TEXT + TEXT[-420:],
    "commented": "// memory\n"
    + TEXT.replace('"facts": [', '"facts": [ /* {"content": "no"} */').replace(
        "0.85,", "0.85, # sure"
    ),
    "fenced": f"Here is the file, it's fixed:\n```json\n{TEXT}\n```\nAnything else?",
    "trailing commas": re.sub(r'(["}\]])\n', "\\1,\n", TEXT),
    "missing commas": TEXT.replace(",\n", "\n"),
    "doubled commas": TEXT.replace(",\n", ",,\n"),
    "bare keys": re.sub(r'(?m)^( *)"(\w+)":', r"\1\2:", TEXT),
    "python": repr(WHOLE),
    "typographic quotes": TEXT.replace('"Plain text"', "“Plain text”"),
    "missing quote": TEXT.replace('"Plain text",', '"Plain text,'),
    "missing opening quote": TEXT.replace('"Plain text",', 'Plain text",'),
    "missing colon": TEXT.replace('"content": "Plain', '"content" "Plain'),
    "missing closing brace": TEXT.replace("    },\n    {", "    ,\n    {"),
    "missing opening brace": TEXT.replace("    },\n    {", "    },\n    "),
    "missing bracket": TEXT.replace("  ],\n", ",\n"),
    "extra brace": TEXT.replace("    },\n    {", "    }},\n    {"),
    "decimal comma": TEXT.replace("0.85", "0,85"),
    "raw line end": TEXT.replace("\\nsee", "\nsee"),
    "key twice": TEXT.replace('"confidence": 0.85', '"confidence": 0.1, "confidence": 0.85'),
    "facts twice": TEXT.replace("    },\n    {", '    }], "facts": [\n    {', 1),
    "utf-16, cut": TEXT.encode("utf-16")[:-3],
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_every_intact_fact_is_saved(memory, path, mistake):
    damage(path, MISTAKES[mistake])
    raw = path.read_bytes()
    assert memory.doctor()[0]["severity"] == "error"
    memory.repair()
    bookkeeping = dict.fromkeys(("revision", "updatedAt"))
    assert [f | bookkeeping for f in load(path)["facts"]] == [f | bookkeeping for f in FACTS]
    assert memory.summaries()["topOfMind"] == "One. Two."
    assert [kept.read_bytes() for kept in sidecar(path).glob("kept-*")] == [raw]
    before = tree(path.parent)
    assert memory.repair().changed is False
    assert memory.doctor() == []
    assert tree(path.parent) == before


@pytest.mark.parametrize(
    "text", ['Says "yes" often', 'Said "no", then left', r"In C:\Users\pots", '5" nails']
)
def test_a_text_typed_without_escapes_is_whole(memory, path, text):
    damage(path, TEXT.replace("Plain text", text))
    memory.repair()
    assert texts(path) == [text if entry["id"] == "c" else entry["content"] for entry in FACTS]


def test_a_text_that_is_cut_is_never_completed_by_what_comes_after_it():
    start = TEXT.index("Plain text")
    tails = [TEXT, "\n" + TEXT, TEXT[TEXT.rindex("0.9,") :], TEXT[TEXT.rindex(': "thread') :]]
    for cut, tail in itertools.product(range(start, start + len("Plain text")), tails):
        saved = salvage((TEXT[:cut] + tail).encode()).document["facts"]
        assert {entry["content"] for entry in saved} <= {entry["content"] for entry in FACTS}


def test_a_hole_costs_only_the_fact_that_it_is_in(cli, path):
    damage(path, TEXT.replace("ain te", "\0" * 6))
    ran = cli("repair")
    assert [entry["id"] for entry in load(path)["facts"]] == ["a", "b", "d"]
    assert "the text of c could not be saved" in ran.err


def test_another_encoding_is_asked_for_and_never_guessed(cli, path):
    damage(path, raw := (FIXTURES / "damaged/gbk.json").read_bytes())
    assert cli("repair").code == 6
    assert cli("repair", "--encoding", "ascii").code == 6
    assert cli("repair", "--encoding", "nonsense").code == 2
    assert (
        '+      "content": "用户喜欢陶艺",' in cli("repair", "--encoding", "gbk", "--dry-run").out
    )
    assert path.read_bytes() == raw
    for _ in range(2):
        assert cli("repair", "--encoding", "gbk").code == 0
        assert texts(path) == ["用户喜欢陶艺"]


@pytest.mark.parametrize(
    "raw",
    [
        b"# Notes\nnot JSON",
        b'{"name": "x", /* other */}',
    ],
)
def test_what_is_no_memory_is_left_alone(memory, path, raw):
    damage(path, raw)
    with pytest.raises(UnreadableError):
        memory.repair()
    assert path.read_bytes() == raw


def mutated(raw, chance):
    pieces = [
        b'"',
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b":",
        b"\\",
        b"\0",
        b"\xff",
        b"\n",
        b"/*",
        b"'",
        b"null",
        b"NaN",
        b'"facts":',
        b'"id":',
        b'"user":',
        b"1e999",
        b"\\ud800",
        b"",
    ]
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(raw) + 1)
        if chance.random() < 0.3:  # another kind of value, in JSON that stays valid
            found = chance.choice(list(re.finditer(rb'(?<=: )("[^"\n]*"|[\d.]+)', raw)) or [None])
            value = chance.choice(
                [b"null", b"[]", b"{}", b"true", b"-1", b'""', b"NaN", b'[{"a": 1}]']
            )
            raw = raw[: found.start()] + value + raw[found.end() :] if found else raw
        else:
            piece = chance.choice([*pieces, raw[chance.randrange(len(raw) + 1) :][:80]])
            raw = raw[:start] + piece + raw[start + chance.choice([0, 1, 5, 200]) :]
    return raw


@settings(max_examples=120)
@given(st.randoms(use_true_random=True), st.booleans())
def test_mutated_files_never_crash_and_a_refused_one_is_unchanged(
    tmp_path_factory, chance, has_history
):
    (path := tmp_path_factory.mktemp("mutated") / "memory.json").write_text(TEXT)
    memory = Memory(path, on_warning=lambda _: None)
    if has_history:
        memory.add("Keeps bees")
    damage(path, raw := mutated(path.read_bytes(), chance))
    for ask in (memory.facts, memory.doctor, memory.repair):
        try:
            ask()
        except MemcliError as error:
            assert error.exit_code == 6
            assert path.read_bytes() == raw
            if ask == memory.repair:
                return
    assert [problem for problem in memory.doctor() if problem["severity"] == "error"] == []
    assert not memory.repair().changed

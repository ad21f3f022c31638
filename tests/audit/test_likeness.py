"""Which texts are close, which repeat each other, and which `dedupe` may take for one."""

import json
import re

import pytest
from snowballstemmer.english_stemmer import EnglishStemmer

from memcli._text.folding import stem
from memcli._text.likeness import Wording, closeness, repeats
from tests.support import FIXTURES, ROOT, document, fact, save, texts

LINES = (FIXTURES / "wording/pairs.jsonl").read_text(encoding="utf-8").splitlines()
PAIRS = list(map(json.loads, LINES))


def verdict(first, second):
    first, second = Wording(first), Wording(second)
    return closeness(first, second) and ("repeat" if repeats(first, second) else "close")


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("label", "least", "most"), [("same", 0.8, 1), ("changed", 0.8, 1), ("other", 0, 0.1)]
)
def test_rates_on_the_labelled_pairs(lang, label, least, most):
    pairs = [pair for pair in PAIRS if (pair["lang"], pair["label"]) == (lang, label)]
    flagged = sum(bool(verdict(pair["first"], pair["second"])) for pair in pairs)
    assert least <= flagged / len(pairs) <= most


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Is allergic to peanuts", "Is not allergic to peanuts", "close"),
        ("Likes green tea", "Doesn’t like green tea", "close"),
        ("Smokes cigars", "Used to smoke cigars", "close"),
        ("Rent is 900 euros", "Rent is 950 euros", "close"),
        ("Use pnpm, not npm", "Use npm, not pnpm", "close"),
        ("Moves from Tarnwick to Oldhaven", "Moves from Oldhaven to Tarnwick", "close"),
        ("Plays the cello", "User's sister plays the cello", "close"),
        ("用户对花生过敏", "用户对花生不过敏", "close"),
        ("Use pnpm, not npm, in this repo", "In this repo, don't use npm: use pnpm", "repeat"),
        ("Use pnpm instead of npm here", "npm must not be used here; use pnpm", "repeat"),
        ("Keeps three hives", "User keeps 3 hives.", "repeat"),
        ("每月房租三千五百元", "房租每月3500元", "repeat"),
        ("Likes tea", "Likes hiking", 0),
        ("Uses Python for data analysis", "Uses Rust for embedded work", 0),
        ("El usuario prefiere el té", "El usuario prefiere la montaña", 0),
        ("", " ", 0),
    ],
)
def test_verdicts(first, second, expected):
    assert verdict(first, second) == expected
    assert verdict(second, first) == expected


def deduped(memory, path, pairs, similar):
    """Each pair stands in a scope of its own."""
    facts = [
        fact(f"id{number}-{side}", text, scope=f"/{number}")
        for number, pair in enumerate(pairs)
        for side, text in enumerate(pair)
    ]
    save(path, document(*facts))
    return [deleted.content for deleted in memory.dedupe(similar=similar).deleted]


def test_dedupe_never_takes_facts_that_disagree_for_duplicates(memory, path):
    pairs = [(p["first"], p["second"]) for p in PAIRS if p["label"] != "same"]
    pairs += [
        ("User is allergic to peanuts", "User is not allergic to peanuts"),
        ("The choir meets on Tuesday", "The choir meets on Thursday"),
        ("Has blood type AB+", "Has blood type AB-"),
        ("Keeps the freezer at 18 degrees", "Keeps the freezer at -18 degrees"),
        ("Is hiring a gardener", "Is firing a gardener"),
        ("Has a typical schedule", "Has an atypical schedule"),
        ("Works at the mill", "Worked at the mill"),
        ("Is married to Marcia", "Is married to Marca"),
        ("Pays the tutor $40", "Pays the tutor €40"),
        ("Needs Python < 3", "Needs Python > 3"),
        ("Thinks of olives: 👍", "Thinks of olives: 👎"),
        ("Takes 1.5 tablets", "Takes 15 tablets"),
    ]
    assert deduped(memory, path, pairs, 0.5) == []


def test_dedupe_still_joins_what_differs_only_in_form(memory, path):
    pairs = [
        ("Likes hiking in the mountains", "Likes hiking in mountains."),
        ("Prefers green tea in the morning", "User prefers green tea in the mornings"),
        ("Favourite colour is teal", "Favorite color is teal"),
        ("Receives weekly reports", "Recieves weekly reports"),
        ("Answers by e-mail", "Answers by email"),
        ("Does not eat red meat", "Doesn't eat red meat"),
        ("用户喜欢简洁的回答", "用户喜欢简洁回答。"),
    ]
    assert deduped(memory, path, pairs, 0.8) == [second for _, second in pairs]


def test_a_closer_fact_that_disagrees_does_not_hide_a_twin(memory, path):
    lines = [
        "Is hiring a new gardener",
        "User is firing a new gardener",
        "Is firing a new gardener",
    ]
    save(path, document(*(fact(f"id{n}", line) for n, line in enumerate(lines))))
    memory.dedupe(similar=0.8)
    assert texts(path) == lines[:2]


@pytest.mark.parametrize(("twin", "similar"), [("Keeps bees", None), ("Keeps bees.", 0.9)])
def test_dedupe_keeps_the_pinned_twin(memory, path, twin, similar):
    save(path, document(fact("a", "Keeps bees"), fact("b", twin, confidence=0.1, pinned=True)))
    assert [deleted.id for deleted in memory.dedupe(similar=similar).deleted] == ["a"]


def test_dedupe_loses_no_pinned_wording(memory, path):
    lines = ["Keeps bees", "Keeps bees.", "keeps bees"]
    save(path, document(*(fact(f"id{n}", line, pinned=True) for n, line in enumerate(lines))))
    memory.dedupe(similar=0.9)
    assert texts(path) == lines[:2]


def test_the_words_that_are_not_stemmed_would_not_change():
    words = set(re.findall("[a-z]+", " ".join(it.read_text() for it in ROOT.glob("docs/*.md"))))
    assert len(words) > 1000
    assert [it for it in words if stem(it) != EnglishStemmer().stemWord(it)] == []

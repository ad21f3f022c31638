"""After a `forget` in one memory: name the user's other agents that have the text."""

import os
from collections.abc import Sequence
from typing import Any

from memcli._core.diagnostics import Command, Message, Placeholder, ShellCommand
from memcli._core.errors import MemcliError, Notice
from memcli._core.history.texts import Test
from memcli._core.messages import listed, reveals, secrets_of
from memcli._core.selectors import Selector
from memcli._disk import locate
from memcli._store.store import Store
from memcli._trace.matching import in_memory


def warn_of_text(store: Store, is_in: Test, selector: Selector, erased: Sequence[Any]) -> None:
    names, texts = _other_agents_with(store, is_in)
    if names:
        _warn(store, names, "the text is", _options_for(selector, [*erased, *texts]))


def warn_of_any_text(store: Store) -> None:
    names, _ = _other_agents_with(store, bool)
    if names:
        _warn(store, names, "texts are", ["--everything"])


def _warn(store: Store, names: dict[str, str], subject: str, options: list[str]) -> None:
    home, place = locate.place_of(store.path)
    if home and place.user:
        where = "for all of this user's agents"
        forget = Command("forget", options=["--user", place.user, *options], home=home)
    else:  # no option names the home's own agents together
        where, forget = "there", Command("forget", options=options, file=next(iter(names)))
    what = f"{subject} also in the memory of {listed(list(names.values()))}"
    message = Message("{}. To erase {}: {}", what, where, ShellCommand(forget))
    store.warn(Notice("in_other_agent", message))


def _other_agents_with(store: Store, is_wanted: Test) -> tuple[dict[str, str], list[str]]:
    """By path, the name of each other agent that has a wanted text; and those texts."""
    home, place = locate.place_of(store.path)
    names: dict[str, str] = {}
    texts: list[str] = []
    if home:
        for other in locate.places_of(home, place.user, or_history=True):
            is_another = os.path.realpath(other.path) != os.path.realpath(store.path)
            if is_another and locate.has_memory(other.path, or_history=True):
                name = other.agent or "the default agent"
                try:
                    if found := _own_texts(other.path, is_wanted):
                        names[other.path], texts = name, texts + found
                except MemcliError:
                    names[other.path] = f"perhaps {name} (unreadable)"
    return names, texts


def _options_for(selector: Selector, context: Sequence[Any]) -> list[str]:
    """Those that select the text."""
    needle, unnamed = selector.needle, Placeholder("<TEXT>")
    if needle is None:
        return ["--word", unnamed]
    text = unnamed if reveals(needle.folded, secrets_of(*context)) else needle.folded
    options = ["--word" if needle.whole_words else "--match", text]
    if not selector._replace(needle=None).is_empty:
        options.append(Placeholder("<OTHER SELECTORS>"))
    return options


def _own_texts(path: str, is_wanted: Test) -> list[str]:
    store = Store(path, on_warning=lambda notice: None)
    document, records = store.read(lambda s: (s.document, s.timeline.records), whole=True)
    # Where agents share their summaries, those have been dealt with.
    with store.explain_errors():
        shares_summaries = store.layout().is_shared
    found = in_memory(path, is_wanted, [document], records)
    return [trace["text"] for trace in found if trace["section"] is None or not shares_summaries]

"""For `status` at a terminal: which texts are held, in words."""

from collections.abc import Iterator

from memcli import HoldInfo, LogEntry
from memcli._cli.invocation import Invocation
from memcli._cli.output import Line
from memcli._core.diagnostics import Command
from memcli._core.facts import as_text, text_of
from memcli._core.messages import count_of, listed, quoted
from memcli._core.times import local_time, parse_time

_MOST_TEXTS = 3


def hold_lines(run: Invocation, holds: list[HoldInfo]) -> Iterator[Line]:
    entries = {entry["revision"]: entry for entry in run.memory.log() if not entry.get("note")}
    yield "", ""
    yield "bold", "Held: a model may not add the same text again."
    for hold in holds:
        yield "", f"  revision {hold['revision']}: {_texts(hold, entries.get(hold['revision']))}"
        release = run.on_stdout.message(Command("release", str(hold["revision"])))
        yield "dim", f"    {_how_long(hold, release)}"


def _texts(hold: HoldInfo, entry: LogEntry | None) -> str:
    if entry is None:  # history no longer goes back so far
        return count_of(hold["texts"], "text")
    if entry["command"] == "forget":
        return "what was forgotten, of which no text is kept"
    reworded = (change for change in entry["changes"] if change["field"] == "content")
    texts = [*map(text_of, entry["deleted"]), *(as_text(it.get("before")) for it in reworded)]
    shown = [f'"{quoted(text)}"' for text in texts]
    if len(texts) != hold["texts"]:  # some were added again, or have run out
        among = f", among {listed(shown, _MOST_TEXTS)}" if shown else ""
        return count_of(hold["texts"], "text") + among
    return listed(shown, _MOST_TEXTS)


def _how_long(hold: HoldInfo, release: str) -> str:
    own = f"from the conversation that gave it, until {release}"
    if not hold["until"]:
        return f"only {own}" if hold["conversations"] else f"until {release}"
    until = f"until {local_time(parse_time(hold['until']) or 0)}"
    return f"{until}; {own}" if hold["conversations"] else until

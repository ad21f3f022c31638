"""preview, and what it says on stderr: how the budget is used, and which facts lose out."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Annotated, TextIO

from typer import Option

from memcli._cli.invocation import Invocation
from memcli._cli.options import Text
from memcli._cli.terminal import harmless, has_colour
from memcli._cli.wrapping import wrapped
from memcli._core.diagnostics import Command, Message
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of, listed
from memcli._preview import Preview, PreviewedFact

_REASONS = {
    "budget": "the budget is used up (max_injection_tokens)",
    "guaranteed_budget": "the guaranteed budget is used up (guaranteed_token_budget)",
    "cut": "deer-flow cuts the end off a text that is over the budget",
    "no_text": "no text",
    "tool_mode": "in tool mode the model has to search for facts",
    "disabled": "memory or its injection is switched off in the config",
}
_MOST_ROWS_AT_A_TERMINAL = 5
_WIDEST_BAR = 80


def preview(
    run: Invocation,
    host: Annotated[
        Text, Option(metavar="VERSION", help="2.0, 2.1 or 2.2. By default, from the files.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="In place of max_injection_tokens (2000).")
    ] = None,
    max_facts: Annotated[
        int | None, Option(metavar="N", help="In place of max_facts (100).")
    ] = None,
    counting: Annotated[
        Text, Option(metavar="NAME", help="char or tiktoken, in place of token_counting.")
    ] = None,
    config: Annotated[
        Text, Option(metavar="PATH", help="deer-flow's config.yaml. By default, near the home.")
    ] = None,
) -> None:
    """Print what deer-flow puts in the prompt. Say what it leaves out, and evicts next.

    \b
    Example:
      memcli preview --user ann
    """
    found = run.memory.preview(
        host=host, max_tokens=max_tokens, max_facts=max_facts, counting=counting, config=config
    )
    if run.out.as_json:
        return run.out.json(found)
    if found["text"]:
        text = with_masked_secrets(found["text"]) if run.out.is_terminal else found["text"]
        run.out.document(f"{text}\n".encode(errors="backslashreplace"))
    config = found["config"] and run.on_stderr.path(found["config"])
    advise = partial(run.on_stderr.message, memory=run.memory.path)
    return run.out.say(explanation({**found, "config": config}, sys.stderr, advise), verbatim=True)


_Group = tuple[str, list[PreviewedFact]]  # what happens to some facts, and those facts


def explanation(preview: Preview, stream: TextIO | None, advise: Callable[[str], str]) -> str:
    if stream is not None and stream.isatty():
        return _drawn(preview, stream, advise)
    lines = [*_overview(preview)]
    for heading, facts in _groups(preview):
        lines += [heading, *map(_row, facts)]
    return "\n".join(map(harmless, lines))


def _overview(preview: Preview) -> Iterator[str]:
    is_estimate = preview["counting"] == "char"
    yield (
        f"deer-flow {preview['host']}: {len(preview['included']):,} of "
        f"{count_of(len(preview['facts']), 'fact')}, in {preview['tokens']:,} of "
        f"{preview['budget']:,} tokens ({'an estimate' if is_estimate else 'by tiktoken'})"
    )
    yield f"Config: {preview['config'] or 'none found'}"
    if preview["summariesCut"]:
        yield Message(
            "The summaries do not fit, and are cut. Shorten them with {}.", Command("summary")
        )
    elif preview["omitted"] and 2 * preview["summaryTokens"] > preview["budget"]:
        yield Message(
            "The summaries take most of the budget. Shorten them with {}.", Command("summary")
        )
    if pinned := [fact["id"] for fact in preview["facts"] if fact["pinned"] and not fact["reason"]]:
        yield f"In the prompt and pinned: {listed(pinned)}"


def _groups(preview: Preview) -> Iterator[_Group]:
    for reason, run in groupby(preview["facts"], key=lambda fact: fact["reason"]):
        if reason:
            facts = list(run)
            yield f"Left out, {count_of(len(facts), 'fact')}: {_REASONS[reason]}", facts
    by_id = {fact["id"]: fact for fact in preview["facts"]}
    total, most = len(preview["facts"]), preview["maxFacts"]
    if preview["evictedNext"]:
        when = "at the next update" if total > most else "when a stronger fact arrives"
        heading = f"Evicted next, {when} ({count_of(total, 'fact')}, max_facts {most:,})"
        yield heading, [by_id[fact_id] for fact_id in preview["evictedNext"]]
    if preview["keptByPin"]:
        yield "Kept from eviction by a pin", [by_id[i] for i in preview["keptByPin"]]


def _row(fact: PreviewedFact) -> str:
    pin = "[pinned] " if fact["pinned"] else ""
    return f"  {fact['id']}  {fact['confidence']:.2f}  {pin}{fact['content']}"


def _drawn(preview: Preview, stream: TextIO, advise: Callable[[str], str]) -> str:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, color_system="standard" if has_colour(stream) else None)
    headline, *notes = map(harmless, _overview(preview))
    with console.capture() as captured:
        console.print(Text(f"\n{headline}", "bold"))
        for line in _bar(preview, min(console.width, _WIDEST_BAR)):
            console.print(Text.assemble(*line))
        for note in notes:
            console.print(Text(wrapped(advise(note), console.width)), soft_wrap=True)
        for heading, facts in _groups(preview):
            console.print(Text(f"\n{heading}", "yellow"))
            for fact in facts[:_MOST_ROWS_AT_A_TERMINAL]:
                console.print(Text(harmless(_row(fact))), no_wrap=True, overflow="ellipsis")
            if more := facts[_MOST_ROWS_AT_A_TERMINAL:]:
                console.print(Text(f"  and {len(more):,} more; --json lists them all", "dim"))
    return captured.get().removesuffix("\n")


def _bar(preview: Preview, width: int) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The bar and its legend, as texts with styles. The shades differ without colour too."""
    summaries, used = preview["summaryTokens"], preview["tokens"]
    parts = (
        ("summaries", summaries, "█", "magenta"),
        ("facts", max(0, used - summaries), "▒", "cyan"),
        ("free", max(0, preview["budget"] - used), "░", "dim"),
    )
    # 2.1's guaranteed facts can take the text over the budget, so the parts set the scale.
    whole = sum(tokens for _, tokens, _, _ in parts)
    cells = [max(1, round(width * tokens / whole)) if tokens else 0 for _, tokens, _, _ in parts]
    cells[cells.index(max(cells))] += width - sum(cells)
    bar = [(shade * n, style) for n, (_, _, shade, style) in zip(cells, parts, strict=True)]
    return bar, [(f"{shade} {name} {tokens:,}   ", style) for name, tokens, shade, style in parts]

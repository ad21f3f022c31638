"""preview."""

import sys
from typing import Annotated

from typer import Option

from memcli._cli.budget import explanation
from memcli._cli.invocation import Invocation
from memcli._cli.options import Text


def preview(
    run: Invocation,
    host: Annotated[
        Text, Option(metavar="VERSION", help="2.0 or 2.1. By default, from the layout and config.")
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
        run.out.document(f"{found['text']}\n".encode(errors="backslashreplace"))
    return run.out.say(explanation(found, sys.stderr), verbatim=True)

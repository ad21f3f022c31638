"""What the shell offers for an id, a user, an agent, a category or a section.

Each function goes to typer as `autocompletion`. It only reads, and on any trouble offers nothing.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from memcli import MemcliError
from memcli._cli.invocation import Invocation
from memcli._cli.naming import Flags
from memcli._core.messages import shorten
from memcli._core.summaries.sections import SECTIONS
from memcli._disk import locate
from memcli._disk.reach import Breadth

Offer = tuple[str, str]  # a word, and what zsh and fish show beside it
_BEFORE_SIGN = "_MEMCLI_BEFORE_SIGN"
_PLACE = ("file", "home", "user", "agent")


def rejoin_bash_words() -> None:
    """bash hands over `--user=ann@example.com` as five words. Call this before typer reads them."""
    if os.environ.get("_MEMCLI_COMPLETE") != "complete_bash":
        return
    words, cursor = os.environ["COMP_WORDS"].split("\n"), int(os.environ["COMP_CWORD"])
    # bash will replace only what comes from the @ on.
    sign = next((at for at in (cursor, cursor - 1) if words[at : at + 1] == ["@"]), 0)
    os.environ[_BEFORE_SIGN] = words[sign - 1] if sign else ""
    if sign:
        words[sign - 1 : cursor + 1], cursor = ["".join(words[sign : cursor + 1])], sign - 1
    if words[1:]:
        before = re.sub("\n([@=:])\n", r"\1", "\n".join(words[:cursor])).removesuffix("\n=")
        os.environ["COMP_WORDS"] = "\n".join([before, *words[cursor:]])
        os.environ["COMP_CWORD"] = str(before.count("\n") + 1)


def _completing(offers: Callable[[Invocation, str], Iterable[Offer]]) -> Callable[..., list[Offer]]:
    def complete(ctx: Any, incomplete: str) -> list[Offer]:
        given = (ctx.parent.params if ctx.parent else {}, ctx.params)
        where = {name: (given[1].get(name) or given[0].get(name) or [None])[-1] for name in _PLACE}
        run = Invocation(Flags(**where), as_json=False)
        run.on_warning = lambda notice: None
        try:
            found = dict(offers(run, incomplete))
        except Exception:
            return []
        # A shell takes these as they are, and a model may have written them.
        safe = filter(re.compile(r"\w[\w@.+/-]*").fullmatch, found)
        typed = os.environ.get(_BEFORE_SIGN, "")
        return [
            (word.removeprefix(typed), re.sub(r"[^\w ,.-]", " ", shorten(found[word])))
            for word in safe
            if word.startswith(typed)
        ]

    return complete


@_completing
def ids(run: Invocation, typed: str) -> Iterable[Offer]:
    for fact in run.memory.facts():
        yield fact.id if fact.id.startswith(typed) else fact.id.removeprefix("fact_"), fact.content


@_completing
def user_names(run: Invocation, typed: str) -> Iterable[Offer]:
    from memcli._disk.accounts import emails_by_folder
    from memcli._disk.known_accounts import KnownAccounts

    emails = emails_by_folder(KnownAccounts(run.home), run.warn)
    for folder in locate.user_folders(run.home):
        if folder in emails:
            yield emails[folder], folder
        if typed or folder not in emails:
            yield folder, emails.get(folder, "")


@_completing
def agents(run: Invocation, typed: str) -> Iterable[Offer]:
    places = run.naming.reach(Breadth.HOME)._replace(agent=None).places(lambda error: None)
    return ((place.agent, "") for place in places if place.agent)


@_completing
def categories(run: Invocation, typed: str) -> Iterable[Offer]:
    from memcli._core.host_facts import USUAL_CATEGORIES

    own: Iterable[str] = ()
    with suppress(MemcliError):  # as when no user is named yet
        own = run.memory.status()["categories"]
    return ((name, "") for name in (*own, *USUAL_CATEGORIES))


def sections() -> list[str]:
    return list(SECTIONS)

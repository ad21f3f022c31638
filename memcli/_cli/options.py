"""Options that several commands share, each declared once.

A command names a group by a parameter: one of the keys of `GROUPS`. It then gets the
options of that group's function on the command line, and that function's result as the argument.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer import Option

from memcli import InvalidError
from memcli._cli import completion
from memcli._cli.invocation import Invocation
from memcli._cli.naming import Flags
from memcli._core.errors import MemcliError
from memcli._core.selectors import Selectors
from memcli._store.request import WriteOptions

T = TypeVar("T")
Text = str | None
# Such an option is declared as a list, so that a second is noticed and does not replace the first.
Texts = list[str] | None
Numbers = list[float] | None
AllFiles = Annotated[bool, Option("--all-files", help="For all users and agents.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Limit = Annotated[int | None, Option("--limit", "-n", metavar="N", help="Show at most N.")]
Timeout = Annotated[
    Text, Option("--timeout", metavar="TIME", help="How long to wait for other writers (30s).")
]
Summaries = Annotated[
    bool | None,
    Option("--summaries/--no-summaries", help="Mend the summaries that say it (the default)."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the change; write nothing.")]
IfRevision = Annotated[
    int | None, Option(metavar="N", help="Exit 4 unless the file is at revision N.")
]
IfMatch = Annotated[
    Text, Option(metavar="ETAG", help="Exit 4 if it changed since `status` gave this digest.")
]
AllowSecrets = Annotated[bool, Option("--allow-secrets", help="Store a password or a key too.")]
Hold = Annotated[
    Text,
    Option("--hold", metavar="TIME", help="How long to keep a model from re-adding it (15m)."),
]
Encoding = Annotated[
    Text, Option("--encoding", metavar="NAME", help="The encoding, if not UTF-8: gbk, cp1252, ...")
]
IfFactRevision = Annotated[
    int | None, Option(metavar="N", help="Exit 4 unless the fact is at revision N.")
]


def _category(help: str) -> Any:
    return Option(metavar="NAME", help=help, autocompletion=completion.categories)


def _run(
    context: typer.Context,
    file: Annotated[
        Texts, Option("--file", "-f", metavar="PATH", help="The memory file (MEMCLI_FILE).")
    ] = None,
    home: Annotated[
        Texts,
        Option("--home", metavar="PATH", help="deer-flow's data folder (DEER_FLOW_HOME)."),
    ] = None,
    user: Annotated[
        Texts,
        Option(
            metavar="ID",
            help="Whose: an id, a UUID's start, or an email (MEMCLI_USER).",
            autocompletion=completion.user_names,
        ),
    ] = None,
    agent: Annotated[
        Texts,
        Option(
            metavar="NAME",
            help="Which agent's; __default__ is the default one (MEMCLI_AGENT).",
            autocompletion=completion.agents,
        ),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, and messages as JSON Lines.")
    ] = False,
) -> Invocation:
    given = {"file": file, "home": home, "user": user, "agent": agent}
    before_name = context.parent.params if context.parent else {}
    where = {}
    for name, values in given.items():
        all_given = [*(before_name.get(name) or ()), *(values or ())]
        where[name] = once(f"--{name}", list(dict.fromkeys(all_given)))
    return Invocation(Flags(**where), as_json=as_json or before_name.get("as_json", False))


def _selectors(
    match: Annotated[
        Texts, Option(metavar="TEXT", help="Facts that contain this, in any case.")
    ] = None,
    word: Annotated[
        Texts, Option(metavar="TEXT", help="Facts that have this whole word, or its plural.")
    ] = None,
    category: Annotated[Texts, _category("Facts of this category.")] = None,
    source: Annotated[Texts, Option(metavar="NAME", help="Facts from this source.")] = None,
    scope: Annotated[Texts, Option(metavar="PATH", help="Facts in or below this scope.")] = None,
    meta: Annotated[Texts, Option(metavar="K=V", help="Facts with this metadata.")] = None,
    below: Annotated[Numbers, Option(metavar="X", help="Facts less confident than X.")] = None,
    min_confidence: Annotated[
        Numbers, Option(metavar="X", help="Facts at least as confident as X.")
    ] = None,
    older_than: Annotated[
        Texts, Option(metavar="WHEN", help="Facts created before this age (30d) or local time.")
    ] = None,
    since: Annotated[Texts, Option(metavar="WHEN", help="Facts created since then.")] = None,
    pinned: Annotated[bool, Option("--pinned", help="Facts that are pinned.")] = False,
) -> Selectors:
    return Selectors(
        match=once("--match", match),
        word=once("--word", word),
        category=once("--category", category),
        source=once("--source", source),
        scope=once("--scope", scope),
        metadata=_pairs(meta),
        below=once("--below", below),
        min_confidence=once("--min-confidence", min_confidence),
        older_than=once("--older-than", older_than),
        since=once("--since", since),
        pinned=pinned or None,
    )


def _fields(
    category: Annotated[Text, _category("The fact's category, such as preference.")] = None,
    confidence: Annotated[Text, Option(metavar="X", help="How sure it is, from 0 to 1.")] = None,
    source: Annotated[Text, Option(metavar="NAME", help="Where it came from.")] = None,
    scope: Annotated[Text, Option(metavar="PATH", help="Its group, a path such as /crew.")] = None,
    meta: Annotated[list[str] | None, Option(metavar="K=V", help="Set a metadata key.")] = None,
    pin: Annotated[
        bool | None, Option("--pin/--no-pin", help="No model may delete or reword it.")
    ] = None,
    expires: Annotated[
        Text, Option(metavar="WHEN", help="Delete it after this long (7d), at this time, or never.")
    ] = None,
) -> dict[str, Any]:
    fields = {"category": category, "confidence": confidence, "source": source, "scope": scope}
    return {**fields, "metadata": _pairs(meta), "pinned": pin, "expires": expires}


def _writing(
    dry_run: DryRun = False,
    if_revision: IfRevision = None,
    if_match: IfMatch = None,
    timeout: Timeout = None,
) -> WriteOptions:
    return WriteOptions(
        dry_run=dry_run, if_revision=if_revision, if_match=if_match, timeout=timeout
    )


def _storing(
    dry_run: DryRun = False,
    if_revision: IfRevision = None,
    if_match: IfMatch = None,
    timeout: Timeout = None,
    allow_secrets: AllowSecrets = False,
) -> WriteOptions:
    """`writing`, for a command that brings new texts."""
    return {**_writing(dry_run, if_revision, if_match, timeout), "allow_secrets": allow_secrets}


GROUPS: dict[str, Callable[..., Any]] = {
    "run": _run,
    "selectors": _selectors,
    "fields": _fields,
    "writing": _writing,
    "storing": _storing,
}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(GROUPS[name]).parameters for name in own if name in GROUPS}
    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [parameter for name in reversed(groups) for parameter in groups[name].values()]

    def expanded(**given: Any) -> None:
        for name, members in groups.items():
            given[name] = GROUPS[name](**{member: given.pop(member) for member in members})
        try:
            command(**given)
        except MemcliError as error:
            run = given["run"]
            if isinstance(error, InvalidError) and error.path in (None, run.known_path):
                run.flags = [parameter.name for parameter in parameters]
            raise typer.Exit(run.out.error(error)) from None

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(expanded)["__signature__"] = inspect.Signature(keywords)
    expanded.__annotations__ = {}  # the signature has them, and typer would evaluate these anew
    expanded.__doc__ = command.__doc__
    return expanded


def once(name: str, given: list[T] | None) -> T | None:
    if given and given[1:]:
        raise InvalidError(f"{name} is given more than once. Run the command once for each value.")
    return given[0] if given else None


def _pairs(given: list[str] | None) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for pair in given or ():
        key, _, value = pair.partition("=")
        if not (key and value) or pairs.setdefault(key, value) != value:
            raise InvalidError(f"--meta is {pair!r}. Give KEY=VALUE, and each key once.")
    return pairs or None

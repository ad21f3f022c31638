"""What cannot be undone, at the command line: plan, show, ask, erase, and say what is left."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from memcli import Fact, Loss, Memory, Result
from memcli._api.visits import OnResult
from memcli._cli.changes import report, say_moments
from memcli._cli.deeds import Deed, done, told, would
from memcli._cli.invocation import Invocation
from memcli._cli.losses import Losses
from memcli._core.errors import FOUND
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import count_of
from memcli._disk.reach import refuse_a_mistyped_path
from memcli._store.request import WriteOptions
from memcli._trace.leftovers import MAY_BE_LEFT

_UNCONDITIONAL = {"if_revision": None, "if_match": None}


class Asking(Enum):
    """When a person has to agree first."""

    NEVER = auto()
    IF_MORE_GOES = auto()  # than the facts that they named, and only at a terminal
    ALWAYS = auto()  # so that with no terminal it needs --yes


class ErasingCommand(NamedTuple):
    """What `forget` or `prune` calls, and the words in which it asks and reports."""

    method: Literal["forget", "prune"]  # of `Memory` and of `Home`
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    question: str  # with {} for how much goes
    count: Callable[[Result], int]  # how many of `noun` go from one memory
    noun: str
    deed: Callable[[str], Deed]  # for so many of `noun`
    describe: Callable[[Result], list[Deed]]
    shown_part: str  # the key of a result that `only` takes
    match: str | None = None  # to be marked where it stands inside a longer word


def erase(
    run: Invocation, command: ErasingCommand, all_files: bool, asking: Asking, writing: WriteOptions
) -> None:
    run.naming.refuse_empty_variables()
    if all_files:
        run.naming.warn_of_all_users(refuse=True)
    if not all_files and run.has_file:
        refuse_a_mistyped_path(run.memory.path)
    job = _Job(run, command, all_files)
    if asking is Asking.IF_MORE_GOES and not run.can_ask:
        asking = Asking.NEVER
    only = None
    if asking is not Asking.NEVER and not writing["dry_run"]:
        only = job.ask(job.plan(writing), asking)
    if not writing["dry_run"]:
        for code in MAY_BE_LEFT:
            run.fail_on(code, FOUND)
    with run.telling_last("in_other_agent"):
        (job.erase_in_all if all_files else job.erase_for_one_user)(only, writing)
    if run.exit_code == FOUND:
        run.out.say("Not everything is known to be erased. Deal with what is said above.")
    elif run.exit_code and job.memories and not writing["dry_run"]:
        run.out.say("Not every memory is done. Deal with what is said above, and run this again.")
    run.finish()


class _Job:
    """One erasure, on one memory or on many."""

    def __init__(self, run: Invocation, command: ErasingCommand, all_files: bool) -> None:
        self._run, self._command, self._all_files = run, command, all_files
        # A `Home`, narrowed to one user without `all_files`. A `Memory` only if one is named.
        self._reached = run.all_files if all_files else run.all_agents
        self._losses = Losses(command.match)
        self.memories = 0  # that are done
        if all_files:
            run.name_people()
            run.say_reach()

    def plan(self, writing: WriteOptions) -> dict[str, Result]:
        """What would go from each memory. What the caller stated is checked by the real write."""
        planned: dict[str, Result] = {}
        options = {**writing, **_UNCONDITIONAL, "dry_run": True}
        if "if_fact_revision" in self._command.keywords:
            options["if_fact_revision"] = None
        with self._run.rehearsal():
            self._call(planned.__setitem__, None, options)
        if self._run.exit_code and not planned:
            self._run.finish()
        return planned

    def ask(self, planned: dict[str, Result], asking: Asking) -> dict[str, Any] | None:
        """Show all that will go, and raise unless the person agrees. Returns what that covers."""
        run, command = self._run, self._command
        losses: list[Loss] = [loss for result in planned.values() for loss in result["erased"]]
        if asking is Asking.IF_MORE_GOES and all(loss["named"] for loss in losses):
            return None
        if any(result.changed or result.get("copies") for result in planned.values()):
            say_moments(run.out, next(iter(planned.values())))
            if run.can_ask:
                for path, result in planned.items():
                    if _takes_something(result):
                        self._show(path, result, with_name=self._all_files or len(planned) > 1)
            amount = count_of(sum(map(command.count, planned.values())), command.noun)
            question = command.question.format(amount)
            if self._all_files:
                question = f"{question[:-1]}, in {count_of(len(planned), 'file')}?"
            run.confirm(question, f"would erase {amount} for good", self._reached.path)
        return {path: result[command.shown_part] for path, result in planned.items()}

    def erase_for_one_user(self, only: Mapping[str, Any] | None, writing: WriteOptions) -> None:
        """Several agents give one result, in the shape of one memory's."""
        run, results = self._run, dict[str, Result]()
        self._call(results.__setitem__, only, writing)
        self.memories = len(results)
        if not results:
            return
        run.out.has_committed = not writing["dry_run"]
        lines = []
        for path, result in results.items():
            # The last line names the summaries, since the agents may share them.
            of_facts = Result(result, changes=[it for it in result["changes"] if it["id"]])
            if len(results) > 1 and _takes_something(of_facts):
                what = told(self._command.describe(of_facts), writing["dry_run"])
                heading = f"{run.people.name_of(path)}: {what}"
                if writing["dry_run"]:
                    lines.append(("bold", heading))
                else:
                    run.out.say(heading)
            if writing["dry_run"]:
                lines += self._losses.lines_of(result)
            else:
                self._quote(result)
        whole = _joined(list(results.values()))
        report(run.out, whole, writing, self._command.describe(whole), lines)

    def erase_in_all(self, only: Mapping[str, Any] | None, writing: WriteOptions) -> None:
        run, command, out, total = self._run, self._command, self._run.out, 0
        out.has_committed = not writing["dry_run"]
        with run.json_array() if out.as_json else nullcontext(None) as add:

            def tell(path: str, result: Result) -> None:
                nonlocal total
                say_moments(out, {} if self.memories else result)
                total, self.memories = total + command.count(result), self.memories + 1
                if add:
                    add({"file": path, **with_masked_secrets(result)})
                elif _takes_something(result):
                    what = told(command.describe(result), writing["dry_run"])
                    out.line(f"{run.people.name_of(path)}: {what}")
                    if writing["dry_run"]:
                        out.lines(self._losses.lines_of(result, "    "))
                    else:
                        self._quote(result)

            self._call(tell, only, writing)
        deeds, files = (
            [command.deed(count_of(total, command.noun))],
            count_of(self.memories, "file"),
        )
        if writing["dry_run"]:
            out.say(f"Dry run, nothing written: it {would(deeds)}, in {files}.")
        else:
            out.say(f"{done(deeds)}, in {files}.")

    def _call(
        self, on_result: OnResult, only: Mapping[str, Any] | None, options: Mapping[str, Any]
    ) -> None:
        command, reached = self._command, self._reached
        method: Callable[..., Any] = reached.forget if command.method == "forget" else reached.prune
        keywords = {**command.keywords, **options}
        if isinstance(reached, Memory):
            own = None if only is None else only.get(reached.path, ())
            on_result(reached.path, method(*command.arguments, only=own, **keywords))
        else:
            method(*command.arguments, only=only, on_result=on_result, **keywords)

    def _show(self, path: str, result: Result, with_name: bool) -> None:
        out = self._run.out
        if with_name:
            out.show_doomed([], [("bold", self._run.people.name_of(path))])
        facts = [Fact(fact, content=self._losses.marked(fact.content)) for fact in result.deleted]
        out.show_doomed(facts, self._losses.lines_beside_facts(result))

    def _quote(self, result: Result) -> None:
        for line in self._losses.quotes_of_unseen(result):
            self._run.out.say(line)


def _takes_something(result: Result) -> bool:
    parts = ("deleted", "changes", "erased", "pruned", "copies")
    return any(result.get(part) for part in parts)


def _joined(results: list[Result]) -> Result:
    """The first is the default agent's, whose revision `release` takes."""
    whole = Result(results[0])
    for key, value in results[0].items():
        if isinstance(value, list):
            whole[key] = [item for result in results for item in result.get(key, ())]
    whole["changed"] = any(result.changed for result in results)
    for key in whole.keys() & {"changes", "summaries", "left"}:
        whole[key] = _each_once(whole[key])  # each agent may tell of a summary that they share
    if "pruned" in whole:
        whole["pruned"] = sum(result["pruned"] for result in results)
    return whole


def _each_once(items: Iterable[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())

"""One run of a command: which file it is about, its input, and asking the person."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from memcli import ConflictError, InvalidError, MemcliError, Memory, NotFoundError, Notice, Result
from memcli._cli.changes import change_lines, field_lines, say_moments
from memcli._cli.deeds import Deed, would
from memcli._cli.naming import Flags, Naming
from memcli._cli.output import Names, Output
from memcli._core import codec
from memcli._core.codec import MAX_FILE_BYTES
from memcli._core.errors import Warn
from memcli._core.messages import count_of
from memcli._disk.reach import Breadth
from memcli._store.request import WriteOptions

if TYPE_CHECKING:
    from memcli._api.home import Home
    from memcli._cli.people import People

T = TypeVar("T")
# The warnings that may change a person's answer.
_TO_KNOW_FIRST = (
    *("inside_word", "other_accents", "undated", "cannot_tell"),
    *("not_in_backup", "other_id", "no_account", "log_not_restored", "saved_damaged"),
    *("was_forgotten", "lost", "forgets_unknown", "summaries_left_out", "other_forms"),
    *("only_account", "default_user", "agent_missing", "not_restored"),
)


class Invocation:
    """The options that every command has, and the exit code so far."""

    def __init__(self, flags: Flags, as_json: bool) -> None:
        self.naming = Naming(flags, self.warn)
        self.out = Output(as_json)
        self.out.retold = self._retold
        self.exit_code, self._names_people = 0, False
        self._has_many = False  # memories, so that advice has to say which one is meant
        self._failing_warnings: dict[str, int] = {}
        self._codes: set[str] = set()  # of the warnings so far
        self.checked: set[str] = set()  # the memories that were given as arguments
        self.flags: Collection[str] = ()  # an error calls these arguments as they were typed
        self._rehearsed: list[Notice] = []
        self.has_read_a_pipe = False  # so that an answer has to come from the terminal itself
        self._told: set[Notice] = set()  # before a question, and not again after it
        # Gets each warning of the library. A command may put its own filter here.
        self.on_warning: Warn = self.out.warn

    @property
    def home(self) -> str:
        return self.naming.home

    @cached_property
    def memory(self) -> Memory:
        """The one memory that is named."""
        if (file := self.naming.file()) is not None:
            return Memory(file, must_exist=True, on_warning=self.warn)
        return Memory._within(self.naming.reach(Breadth.MEMORY), on_warning=self.warn)

    @cached_property
    def all_files(self) -> "Home":
        """The memories under the home, narrowed by the user and the agent."""
        return self._home(Breadth.HOME, on_progress=self._show_progress)

    @cached_property
    def all_agents(self) -> "Memory | Home":
        """All of one user's agents, unless a file or an agent is named."""
        if self.has_file or self.naming.agent is not None:
            return self.memory
        return self._home(Breadth.USER)

    @property
    def known_path(self) -> str | None:
        """The path of this run's one memory, if it has got so far."""
        return self.memory.path if "memory" in vars(self) else None

    @property
    def has_file(self) -> bool:
        return self.naming.has_file

    @cached_property
    def people(self) -> "People":
        from memcli._cli.people import People

        return People(self.home)

    @cached_property
    def on_stdout(self) -> Names:
        return self._short_names if self.out.is_terminal else Names(self._place)

    @cached_property
    def on_stderr(self) -> Names:
        return self._short_names if self.out.tells_a_person else Names(self._place)

    @cached_property
    def _short_names(self) -> Names:
        from memcli._cli.short_names import ShortNames

        by_user = not self.has_file
        return ShortNames(by_user, lambda: self.home, lambda: self.known_path, self.checked)

    @property
    def _place(self) -> list[str]:
        given = self.naming.flags._asdict().items()
        return [word for name, it in given if it is not None for word in (f"--{name}", it)]

    def name_people(self) -> None:
        """From now on, messages name a memory by its user and agent."""
        self._names_people = not self.out.as_json

    def say_reach(self) -> None:
        if users := self.all_files._count_users():
            self.out.say(f"This reaches {count_of(users, 'user')}.")

    def warn(self, notice: Notice) -> None:
        self._codes.add(notice.code)
        self.fail_later(self._failing_warnings.get(notice.code, 0))
        if notice not in self._told:
            self.on_warning(notice)

    def has_warned_of(self, code: str) -> bool:
        return code in self._codes

    def on_each(self, all_files: bool, work: Callable[[Memory], T]) -> Iterator[tuple[str, T]]:
        """Do the work on the one file, or on all, as `Home.each` does."""
        if all_files:
            return self.all_files.each(work)
        return iter([(self.memory.path, work(self.memory))])

    def fail_on(self, warning: str, exit_code: int) -> None:
        """Let warnings with this code set the exit code."""
        self._failing_warnings[warning] = exit_code

    def fail_later(self, exit_code: int) -> None:
        self.exit_code = max(self.exit_code, exit_code)

    def verdict(self, found: str, where: str, files: int) -> str:
        """The last line of a check of so many `files`. It does not speak for any other."""
        if not files or "no_files" in self._codes:
            return "Nothing was checked."
        is_partial = bool(self.exit_code) or "limit_unknown" in self._codes
        where = self.on_stderr.one_of_several(where)
        if is_partial:
            return f"{found} in {where}, but not everything could be read."
        return f"{found} in {where}."

    @contextmanager
    def telling_last(self, code: str) -> Iterator[None]:
        """Keep the warnings with this code for the end, where their advice is seen."""
        usual, kept = self.on_warning, list[Notice]()
        self.on_warning = lambda notice: (kept.append if notice.code == code else usual)(notice)
        yield
        self.on_warning = usual
        for notice in kept:
            usual(notice)

    def finish(self) -> None:
        raise typer.Exit(self.exit_code)

    def confirmed(
        self, question: str, yes: bool, write: Callable[..., Result], writing: WriteOptions
    ) -> Result:
        """Ask, with no lock held, and then write. The answer covers only the facts shown."""
        if yes or writing["dry_run"]:
            return write(**writing)
        try:
            with self.rehearsal():
                rehearsed = write(**{**writing, "dry_run": True})
        except ConflictError:
            # As a real write would, take in what another program wrote, so that a retry can pass.
            with suppress(MemcliError):
                self.memory.apply([], **writing)
            raise
        say_moments(self.out, rehearsed)
        if self.can_ask:
            self.out.show_doomed(rehearsed.deleted, field_lines(rehearsed["changes"]))
        what = count_of(len(rehearsed.deleted), "fact")
        if summaries := sum(it["field"].endswith(".summary") for it in rehearsed["changes"]):
            how_much = "a part" if rehearsed.get("summaries") else "the text"
            what += f" and {how_much} of {count_of(summaries, 'summary')}"
        self.confirm(question.format(what), f"would delete {what}", self.memory.path)
        return write(only=rehearsed.deleted, **writing)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Hold back the warnings of a dry run: the real one will give them."""

        def keep(notice: Notice) -> None:
            if notice.code in _TO_KNOW_FIRST:
                self._rehearsed.append(notice)

        usual, self.on_warning = self.on_warning, keep
        yield
        self.on_warning = usual

    def agree_to(
        self,
        question: str,
        yes: bool,
        write: Callable[..., Result],
        writing: WriteOptions,
        describe: Callable[[Result], list[Deed]],
        even_if_unchanged: bool = True,
    ) -> Result | None:
        """Show what a write to one memory would do, and raise unless the person agrees to that."""
        if yes or writing["dry_run"]:
            return None
        with self.rehearsal():
            result = write(**{**writing, "dry_run": True})
        if not (result.changed or even_if_unchanged):
            return result
        deeds = describe(result)
        if self.can_ask:
            say_moments(self.out, result)
            self.out.show_doomed([], [*change_lines(result), ("bold", f"It {would(deeds)}.")])
        self.confirm(question, would(deeds), self.memory.path)
        return result

    def confirm(self, question: str, what: str, where: str) -> None:
        """Raise unless the person agrees. `what` starts with "would"."""
        if not self.can_ask:
            raise InvalidError(
                f"this {what}, and there is no terminal to ask. "
                "Add --yes, or see them with --dry-run.",
                where,
            )
        told = dict.fromkeys(self._rehearsed)
        for notice in told:
            self.warn(notice)
        self._told.update(told)
        with _reading_the_terminal() if self.has_read_a_pipe else nullcontext():
            if typer.confirm(question, err=True):
                return
        if self.out.as_json:
            raise InvalidError("cancelled: nothing was changed.", where)
        self.out.say("Cancelled: nothing was changed.")
        raise typer.Exit(InvalidError.exit_code)

    @contextmanager
    def json_array(self) -> Iterator[Callable[..., None]]:
        """Print an array item by item, so that it never has to fit in memory."""
        opening = b"["

        def add(*items: Any) -> None:
            nonlocal opening
            if items:
                self.out.document(opening + codec.dump(list(items))[1:-2])
                opening = b","

        try:
            yield add
        finally:
            if opening == b",":
                self.out.data(b"\n]\n")
        if opening == b"[":
            self.out.json([])

    @property
    def is_interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    @property
    def can_ask(self) -> bool:
        return (self.is_interactive or self.has_read_a_pipe) and sys.stderr.isatty()

    def _retold(self, message: str, is_error: bool) -> str:
        names = self.on_stderr
        if self._has_many and not self.out.tells_a_person:
            from memcli._cli.people import NamesAmongMany

            names = NamesAmongMany(self._place, self.people, self._names_people, is_error)
        names.flags = self.flags
        return names.message(message)

    def _home(self, breadth: Breadth, **options: Any) -> "Home":
        from memcli._api.home import Home

        reach, self._has_many = self.naming.reach(breadth), True
        return Home._within(reach, on_warning=self.warn, on_error=self._fail, **options)

    def _fail(self, error: MemcliError) -> None:
        if (message := Notice(error.code, str(error))) not in self._told:
            self._told.add(message)
            self.fail_later(self.out.error(error))

    def _show_progress(self, done: int, total: int) -> None:
        out = self.out
        if total and not done and out.tells_a_person:
            from memcli._cli.tables import ProgressBar

            out.bar = ProgressBar(total)
        if out.bar and done < total:
            out.bar.show(done)
        elif out.bar:
            out.bar.hide()


@contextmanager
def _reading_the_terminal() -> Iterator[None]:
    """Take standard input from the terminal that shows the question."""
    name = "CONIN$" if sys.platform == "win32" else os.ttyname(sys.stderr.fileno())
    piped = sys.stdin
    try:
        with open(name) as sys.stdin:
            yield
    except OSError as error:
        raise InvalidError(f"the terminal cannot be read ({error.strerror}). Add --yes.") from None
    finally:
        sys.stdin = piped


def read_input(name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(0 if name == "-" else name, "rb", closefd=name != "-") as file:
            data, is_too_large = bytearray(), os.fstat(file.fileno()).st_size > limit
            while not is_too_large and (part := file.read(1 << 20)):
                data += part
                is_too_large = len(data) > limit
    except FileNotFoundError:
        raise NotFoundError("there is no such file. Check the path.", name) from None
    except OSError as error:
        raise InvalidError(f"it cannot be read ({error.strerror}). Check the path.", name) from None
    if is_too_large:
        raise InvalidError("it is over the size limit. Split it up.", input_name(name))
    return bytes(data)


def input_name(name: str) -> str:
    return "standard input" if name == "-" else name

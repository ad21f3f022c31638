"""The `memcli` command: finding the subcommand, and turning errors into exit codes."""

import errno
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer._click.exceptions import ClickException, NoArgsIsHelpError
from typer.core import TyperGroup

from memcli import InvalidError, MemcliError, StorageError, __version__
from memcli._cli import completion
from memcli._cli.invocation import Invocation
from memcli._cli.options import with_option_groups
from memcli._cli.output import Output, discard, is_closed_pipe
from memcli._core.errors import bug
from memcli._core.messages import shown_whole

# By module. Only the command that runs is imported and built.
FAMILIES = {
    "reading": ["list", "get", "search", "status", "files"],
    "writing": ["add", "update", "replace", "summary", "apply"],
    "deleting": ["delete", "forget", "release", "clear", "dedupe"],
    "history": ["log", "diff", "undo", "prune"],
    "backups": ["backup", "restore"],
    "merging": ["snapshot", "merge", "edit", "sync", "watch"],
    "exchange": ["export", "import", "mcp"],
    "repair": ["doctor", "repair", "git-merge"],
    **{name: [name] for name in ("preview", "audit", "trace")},
}
_NAMES = [name for names in FAMILIES.values() for name in names]
_INTERRUPTED = 130
_SETTINGS: dict[str, Any] = {
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
}


def command_function(name: str) -> Any:
    family = next(family for family, names in FAMILIES.items() if name in names)
    module = import_module(f"memcli._cli.commands.{family}")
    name = name.replace("-", "_")
    return getattr(module, f"{name}_", None) or getattr(module, name)


def _command(name: str) -> Any:
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    build = app.command(name, context_settings=_SETTINGS["context_settings"])
    build(with_option_groups(command_function(name)))
    return typer.main.get_command(app)


class _Commands(TyperGroup):
    """Builds each command when it is asked for."""

    def list_commands(self, ctx: Any) -> list[str]:
        return _NAMES

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return _command(cmd_name) if cmd_name in _NAMES else None

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands come before the options, which a newcomer needs less."""
        from memcli._cli.overview import CHOICES, JOBS

        summaries = {name: _command(name).get_short_help_str(200) for name in _NAMES}
        jobs = {job: {n: summaries[n] for n in names.split()} for job, names in JOBS.items()}
        width = max(map(len, _NAMES))
        for heading, rows in (jobs | CHOICES).items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in rows.items()])
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        pass

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        from memcli._cli.overview import suggestion_for

        if args[0] not in (names := self.list_commands(ctx)) and not ctx.resilient_parsing:
            if advice := suggestion_for(args[0]):
                ctx.fail(f"No such command {args[0]!r}. Try {advice}.")
            self.commands = {name: self.get_command(ctx, name) for name in names}  # "Did you mean"
        return super().resolve_command(ctx, args)


def _show_version(wanted: bool) -> None:
    if wanted:
        Output(as_json=False).line(f"memcli {__version__}")
        raise typer.Exit


def _root(
    run: Invocation,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Edit an AI agent's long-term memory, also while the agent is writing it.

    \b
    Example:
      export MEMCLI_FILE=memory.json
      memcli add "Prefers tea" --category preference
      memcli list
    """


def command_group() -> Any:
    app = typer.Typer(cls=_Commands, no_args_is_help=True, **_SETTINGS)
    app.callback()(with_option_groups(_root))
    return typer.main.get_command(app)


def execute(arguments: list[str]) -> int:
    completion.rejoin_bash_words()
    flags = arguments[: arguments.index("--")] if "--" in arguments else arguments
    out = Output(as_json="--json" in flags)
    try:
        if arguments and arguments[0] in _NAMES:  # the usual call has no need of the group
            name, *rest = arguments
            status = _command(name).main(rest, f"memcli {name}", standalone_mode=False)
        else:
            status = command_group().main(arguments, "memcli", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except NoArgsIsHelpError as error:
        out.say(error.format_message(), verbatim=True)
        return InvalidError.exit_code
    except ClickException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "memcli")
        cause = shown_whole(error.format_message().rstrip("."))
        return out.error(InvalidError(f"{cause}{'.' * (cause[-1] != '?')} See `{command} --help`."))
    except MemcliError as error:
        return out.error(error)
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # typer's answer to `--help | head`
            return 0
        raise
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except Exception as error:
        if is_closed_pipe(error):  # `--help` on Windows, which typer does not catch
            discard(sys.stdout)
            return 0
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # typer prints `--help`
            discard(sys.stdout)
            return out.error(StorageError("the disk is full. Free some space."))
        return out.error(bug(error))

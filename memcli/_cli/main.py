"""The `memcli` command: finding the subcommand, and turning errors into exit codes."""

import gc
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer._click.exceptions import ClickException, NoArgsIsHelpError
from typer.core import TyperGroup

from memcli import InvalidError, MemcliError, __version__
from memcli._cli import completion
from memcli._cli.invocation import Invocation
from memcli._cli.options import with_option_groups
from memcli._cli.output import Output, discard, is_closed_pipe
from memcli._core.errors import bug
from memcli._core.messages import shown_whole

# By heading in `--help`, and by module. Only the command that runs is imported and built.
_JOBS = {
    "Read": {"reading": "list get search status files"},
    "See what the agent sees, and what is wrong": {n: n for n in ("preview", "audit", "trace")},
    "Add and correct": {"writing": "add update summary apply"},
    "Remove": {"deleting": "delete forget release clear dedupe"},
    "Look back and go back": {"history": "log diff undo prune", "backups": "backup restore"},
    "Work beside an updater": {"merging": "snapshot merge edit sync watch"},
    "Work with other tools": {"exchange": "export import mcp"},
    "Check and mend the files": {"repair": "doctor repair git-merge"},
}
FAMILIES = {module: names.split() for job in _JOBS.values() for module, names in job.items()}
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

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for job, families in _JOBS.items():
            names = [name for family in families for name in FAMILIES[family]]
            rows = [(n.ljust(width), _command(n).get_short_help_str(200)) for n in names]
            with formatter.section(job):
                formatter.write_dl(rows)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in (names := self.list_commands(ctx)):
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
    """Edit an AI agent's long-term memory, with no lost write, and deletes that stay deleted.

    \b
    Example:
      memcli --file memory.json add "Prefers tea" --category preference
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
        return out.error(bug(error))


def main() -> NoReturn:
    status = execute(sys.argv[1:])
    gc.freeze()  # or Python looks for cycles once more as it exits
    sys.exit(status)

"""`git-merge`: git's merge driver. Its files are git's temporary ones, so it keeps no history."""

import os
from typing import NamedTuple

from memcli._core import codec
from memcli._core.changes.change import Change
from memcli._core.diagnostics import Command, Message, Renderer
from memcli._core.document import Document, as_document, is_newer_version
from memcli._core.errors import DamageError, MemcliError, NotFoundError, UnreadableError, Warn
from memcli._core.facts import revision_of
from memcli._core.history.skips import skip_notices
from memcli._disk import fs
from memcli._disk.locate import StrPath
from memcli._repair.branches import blank_base, merge_branches, restamped, state_of_ours
from memcli._store.outcome import outcome_of
from memcli._store.results import Result, result_of
from memcli._store.store import log_notice


class _Side(NamedTuple):
    """One of the three files."""

    path: str
    file: fs.File
    document: Document | None  # None: the file is empty


class _InGit(Renderer):
    """A merge leaves no history of memcli's, so what that would show is in git's."""

    def command(self, command: Command, memory: str | None) -> str:
        return "git log" if command.name == "log" else command


def git_merge(
    base: StrPath,
    ours: StrPath,
    theirs: StrPath,
    *,
    dry_run: bool = False,
    on_warning: Warn = log_notice,
) -> Result:
    """Write the three-way merge of the files `base`, `ours` and `theirs` to `ours`.

    Where both sides changed one field, ours stays, and `skipped` has theirs as a `conflict`.
    `dry_run` and `on_warning` are as for `Memory`.
    """
    old, own, other = _side("BASE", base), _side("OURS", ours), _side("THEIRS", theirs)
    if own.document is None or other.document is None:
        name, path = ("OURS", own.path) if own.document is None else ("THEIRS", other.path)
        raise UnreadableError(f"{name} is empty. Restore the file on that branch.", path)
    has_manifest = is_newer_version(own.document) or is_newer_version(other.document)
    if has_manifest and ("facts" in own.document) != ("facts" in other.document):
        raise UnreadableError(
            "deer-flow 2.1 has migrated one side and not the other. Keep the migrated side, and "
            "add the other's new facts with `memcli import`.",
            own.path,
        )
    # git hands over an empty BASE if both branches created the file.
    ancestor = old.document or blank_base(own.document, other.document)
    document, skipped, notices = merge_branches(ancestor, own.document, other.document)
    if "facts" not in own.document and not document["facts"]:
        del document["facts"]  # in a manifest of deer-flow 2.1, that key would start a migration
    state = state_of_ours(own.document, other.document)
    outcome, revision = outcome_of(state, Change("git-merge", document, skipped)), state.revision
    others = [skip for skip in skipped if skip["reason"] != "conflict"]
    for notice in (*notices, *skip_notices(others, document)):
        on_warning(notice._replace(message=_InGit().message(notice.message)))
    if outcome.changed and not dry_run:
        document = restamped(document, own.document, other.document)
        _write(own, document)
        revision = revision_of(document)
    return result_of([outcome._replace(revision=revision)])


def _side(name: str, given: StrPath) -> _Side:
    path = os.fspath(given)
    try:
        if (file := fs.read(path)) is None:
            raise NotFoundError("there is no such file. Give BASE, OURS and THEIRS, as %O %A %B.")
        return _Side(path, file, _document_in(file.raw))
    except OSError as error:
        raise _about(name, path, fs.explain(error)) from error
    except DamageError as damage:
        cause = Message(
            "{}. Run {} on that branch, commit, and merge again.", damage.flaw, Command("repair")
        )
        raise _about(name, path, UnreadableError(cause)) from None
    except MemcliError as error:
        raise _about(name, path, error) from None


def _document_in(raw: bytes) -> Document | None:
    if not raw.strip(b"\xef\xbb\xbf \t\r\n"):
        return None
    value = codec.parse(raw)
    is_manifest = isinstance(value, dict) and is_newer_version(value) and "facts" not in value
    return value if is_manifest else as_document(value)


def _write(ours: _Side, document: Document) -> None:
    raw = codec.dump_readable(document, like=ours.file.raw)
    try:
        fs.rewrite(os.path.realpath(ours.path), raw, fs.Access.of(ours.file.stat))
    except OSError as error:
        raise _about("OURS", ours.path, fs.explain(error)) from error


def _about(name: str, path: str, error: MemcliError) -> MemcliError:
    """Name the side in the error: git's names for its temporary files tell a person nothing."""
    error.cause, error.path = f"{name}: {error.cause}", path
    return error

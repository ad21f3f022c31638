"""The agents of a backup that this deer-flow does not have. A restore skips them.

A folder with no config.yaml would keep deer-flow from creating or deleting such an agent.
"""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

from memcli._core.diagnostics import Command, FilePath, Message
from memcli._core.document import DEFAULT_AGENT
from memcli._core.errors import NOT_RESTORED, Notice
from memcli._disk import ownership
from memcli._disk.accounts import is_deleted_agent
from memcli._disk.arriving import ArrivingUser
from memcli._disk.folder.bucket import Bucket
from memcli._disk.known_accounts import KnownAccounts
from memcli._disk.locate import Located
from memcli._store.request import Options
from memcli._store.store import Store

NO_SUCH_AGENT = "deer-flow does not have this agent."


class AbsentAgents:
    """Those of one user. Ask only once it is known whether the `user` is new."""

    def __init__(self, known: KnownAccounts, user: ArrivingUser, archive: str) -> None:
        self._known, self._user, self._archive = known, user, archive

    def is_skipped(self, path: str) -> bool:
        return is_deleted_agent(path) and not self._may_get_folders

    def notice_of_skipping(self, saved: Located, is_empty: bool) -> Notice:
        """It names the archive's id. If the user moves, later backups have the agent only there."""
        whose = ["--user", saved.user] if saved.user else []
        options = [*whose, "--agent", saved.agent or DEFAULT_AGENT]
        again = Command("restore", self._archive, options=options, home=self._known.home)
        advice = "not restored: {} Create it there, and then run {}. Keep this archive until then."
        code = "agent_missing" if is_empty else NOT_RESTORED
        return Notice(code, Message(advice, NO_SUCH_AGENT, again))

    def make_folders(self, store: Store, agents: Iterable[str]) -> None:
        """Done first, or a run after an interruption would take these agents for deleted."""
        for agent in agents if self._may_get_folders else ():
            bucket = Bucket.at(store.path)._replace(agent=agent)
            if is_deleted_agent(bucket.address):
                ownership.make_folder(bucket.agent_folder)
                store.warn(Notice("agent_folder_created", self._advice_on_a_new_folder(bucket)))

    @cached_property
    def _may_get_folders(self) -> bool:
        """Only if nobody can have created the agents yet, or if memcli cannot see them."""
        is_into_an_empty_home = self._user.is_new and not self._known.has_deer_flow_run
        return is_into_an_empty_home or self._known.are_agents_in_postgres()

    def _advice_on_a_new_folder(self, bucket: Bucket) -> str:
        if self._known.are_agents_in_postgres():
            return Message(
                "memcli cannot tell whether deer-flow has the agent {} in PostgreSQL. "
                "If it does not, create it, or remove {} and run {}.",
                bucket.agent,
                FilePath(bucket.agent_folder),
                Command("sync", options=["--all-files"], home=bucket.home),
            )
        return (
            f"the agent {bucket.agent} has its memory, but no config.yaml. Before you start "
            f"deer-flow, copy that and its SOUL.md to {bucket.agent_folder}."
        )


def erase_if_absent(store: Store, options: Options) -> None:
    """A shared history has brought its texts along. They go, as when deer-flow deletes an agent."""

    def warn(notice: Notice) -> None:
        if notice.code not in ("restored", "agent_deleted"):  # neither has happened here
            store.on_warning(notice)

    with store.explain_errors():
        if is_deleted_agent(store.path):
            quiet = copy(store)
            quiet.on_warning = warn
            quiet.sync(options)

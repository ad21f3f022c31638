"""`prune`: it commits the erasure, and then removes the copies that memcli had kept until then."""

import os
import re
from functools import partial

from memcli._core.changes import pruning
from memcli._core.errors import NotFoundError, Notice
from memcli._core.messages import listed
from memcli._core.times import Moment, parse_time
from memcli._disk import fs
from memcli._disk.sidecar import KEPT
from memcli._store.commit import after_commit
from memcli._store.outcome import Outcome
from memcli._store.request import Options, Tidying
from memcli._store.results import Result, result_of
from memcli._store.store import Store


class Prune:
    """One `prune`, which can be run on several memories."""

    def __init__(self, older_than: Moment, options: Options, now: float) -> None:
        pruning.moment_of(older_than, now)  # raises, before any memory is opened
        self.older_than, self.options = older_than, options

    def commit(
        self, store: Store, tidying: Tidying = Tidying.USUAL, with_summaries: bool = True
    ) -> Outcome:
        plan = partial(pruning.prune, older_than=self.older_than, with_summaries=with_summaries)
        with store.explain_errors():
            if not store.layout().exists() and (disk := store.read_disk()).history:
                raise NotFoundError(
                    "the file is missing, so only its history has its facts. Bring it back with "
                    f"`memcli undo --to {disk.revision}`, or run `memcli forget --everything`."
                )
        # An agent that was deleted has no folder, and its history is pruned all the same.
        return store.write(plan, self.options, create=True, tidying=tidying).outcome

    def finish(self, store: Store, outcome: Outcome) -> Result:
        result = Result(result_of([outcome]), copies=[])
        moment = parse_time(result["moments"]["older_than"]) or 0
        with after_commit(store.warn, "erasing"):
            layout = store.layout()
            kept = (p for p in layout.sidecar.copies() if os.path.basename(p).startswith(KEPT))
            result["copies"] = copies = [path for path in kept if _kept_at(path) <= moment]
            for path in () if self.options.get("dry_run") else copies:
                fs.remove(path)
                fs.sync_folder(layout.sidecar.folder)
            if outcome.changed and (hosts := layout.copies()):
                message = f"deer-flow's own copy may have the old texts: remove {listed(hosts)}"
                store.warn(Notice("copy_left", message))
        return result


def _kept_at(path: str) -> float:
    """By its name, since a `forget` writes it anew."""
    named = re.search(r"\d{4}-?\d\d-?\d\dT\d{6}", os.path.basename(path))
    return parse_time(named and named[0]) or os.path.getmtime(path)

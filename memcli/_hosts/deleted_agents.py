"""A user has deleted one of their agents in deer-flow 2.1. Its memory has to go with it."""

import os
import shutil
from contextlib import ExitStack, suppress

from memcli._core.erasure.forgetting import erase_deleted_agent
from memcli._core.errors import BusyError
from memcli._store.request import Tidying, unchanged
from memcli._store.store import Store


def remove_memory(store: Store, removed_folder: str, erases: bool) -> None:
    """Remove what deer-flow has left of the agent's memory, outside of the `removed_folder`.

    That is its texts in history and in the index, and with `storage_path` its facts too.
    """
    folder = os.path.dirname(store.path)
    is_moved = os.path.realpath(folder) != os.path.realpath(removed_folder)
    if is_moved and os.path.lexists(folder):
        with store.explain_errors(), ExitStack() as stack:
            with suppress(BusyError):  # once the folder is gone, any `sync` can do the rest
                stack.enter_context(store.layout().locked(store.timeout, store.warn))
            shutil.rmtree(folder)
    store.write(erase_deleted_agent if erases else unchanged, tidying=Tidying.THOROUGH)

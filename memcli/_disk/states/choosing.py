"""The kind of state that goes with a layout."""

from typing import TYPE_CHECKING, cast

from memcli._disk.layout import Layout
from memcli._disk.states.base import DiskState, Sources
from memcli._disk.states.of_a_file import FileState

if TYPE_CHECKING:
    from memcli._disk.folder.layout import Folder


def state_of(layout: Layout, sources: Sources, whole: bool) -> DiskState:
    if layout.agent is None:
        return FileState(layout, sources, whole)
    from memcli._disk.states.of_a_folder import FolderState

    return FolderState(cast("Folder", layout), sources, whole)

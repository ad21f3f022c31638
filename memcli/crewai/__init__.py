"""crewAI's `Memory` on a memcli file: `Memory(path="memory.json")`."""

try:
    import crewai.memory.unified_memory  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"memcli.crewai needs crewAI ({error}). Run `pip install 'crewai>=1.15.44,<2'`."
    ) from error

from memcli.crewai import _checkpoints
from memcli.crewai._backend import Backend
from memcli.crewai._memory import Memory, rebuild_copies_as
from memcli.crewai._views import rebuild_views

__all__ = ["Backend", "Memory"]

rebuild_copies_as(Memory)
rebuild_views()
_checkpoints.mark_what_is_written()
_checkpoints.unmark_what_is_read()
_checkpoints.keep_the_memory_of_flows()

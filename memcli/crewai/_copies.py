"""Keeping a memory on its file when crewAI copies an agent, or restores a checkpoint.

crewAI dumps the fields of its own `Memory` class, and builds that class from them again. So the
file is named in the `storage` field, and crewAI's class is taught to recognise such a name. Its
storage factory would not do: that gives a backend alone, and an application has only one.
"""

from typing import Any

from crewai.memory.unified_memory import Memory as CrewMemory

# Without memcli, crewAI takes `storage` for a LanceDB folder. No system can make this one, so the
# result is an error that quotes it, and never a second store.
_PREFIX = "/dev/null/<import memcli.crewai before restoring this memory>/"
_WITHOUT_A_FILE = "memcli"  # what memcli 0.1 put there


def storage_for(path: str) -> str:
    return _PREFIX + path


def rebuild_copies_as(adapter: type[CrewMemory]) -> None:
    """From now on, a crewAI `Memory` whose `storage` names a memcli file becomes an `adapter`."""
    original = CrewMemory.model_post_init

    def model_post_init(self: CrewMemory, context: Any, /) -> None:
        storage = self.storage if type(self) is CrewMemory else None
        if not isinstance(storage, str) or not storage.startswith(_PREFIX):
            _refuse_old_dump(storage)
            return original(self, context)
        object.__setattr__(self, "__class__", adapter)
        vars(self)["path"] = storage.removeprefix(_PREFIX)
        return self.model_post_init(context)

    CrewMemory.model_post_init = model_post_init  # type: ignore[method-assign, assignment]


def _refuse_old_dump(storage: object) -> None:
    if storage == _WITHOUT_A_FILE:
        raise ValueError(
            "this memory was dumped by an earlier memcli, and does not name its file. Start anew "
            'with memcli.crewai.Memory(path=...). For a LanceDB folder, say storage="./memcli".'
        )

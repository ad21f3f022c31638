"""What an adapter's environment can set."""

from collections.abc import Mapping
from typing import NamedTuple

from memcli._core.errors import InvalidError
from memcli._store.switches import erases_host_deletes, tells_model


class Switches(NamedTuple):
    """MEMCLI_TELL_MODEL and MEMCLI_HOST_DELETES."""

    tells_model: bool
    erases: bool


def switches_in(variables: Mapping[str, str]) -> Switches:
    try:
        return Switches(tells_model(variables), erases_host_deletes(variables))
    except InvalidError as error:
        raise ValueError(str(error)) from None  # as deer-flow refuses a setting of its own

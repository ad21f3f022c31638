"""The environment variables that turn a protection off. An unknown value is refused."""

import os
from collections.abc import Mapping

from memcli._core.errors import InvalidError


def refuses_secrets() -> bool:
    return _is_on("MEMCLI_SECRETS", "refuse", "allow", os.environ)


def erases_host_deletes(variables: Mapping[str, str] = os.environ) -> bool:
    return _is_on("MEMCLI_HOST_DELETES", "erase", "keep", variables)


def tells_model(variables: Mapping[str, str]) -> bool:
    return _is_on("MEMCLI_TELL_MODEL", "1", "0", variables)


def _is_on(name: str, on: str, off: str, variables: Mapping[str, str]) -> bool:
    value = variables.get(name, "").strip().lower()
    if value not in ("", on, off):
        raise InvalidError(f"{name} is {value!r}. Set it to {on} or {off}, or unset it.")
    return value != off

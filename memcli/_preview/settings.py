"""The settings of deer-flow that decide the prompt and eviction, and how it loads facts."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from memcli._core.errors import InvalidError, bad_argument
from memcli._core.facts import UNKNOWN_CONFIDENCE, RawFact, id_of, number_in
from memcli._core.host_facts import filed_as_in_2_1, stored_text
from memcli._core.messages import shorten

HOSTS = ("2.0", "2.1", "2.2")
COUNTINGS = ("char", "tiktoken")

_CHOICES = {
    "host": HOSTS,
    "token_counting": COUNTINGS,
    "mode": ("middleware", "tool"),
    "fact_eviction_policy": ("confidence", "hybrid-v1"),
}
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


class Settings(NamedTuple):
    """Every field but `host` has the name and the default that it has in config.yaml."""

    host: str = "2.0"
    enabled: bool = True
    injection_enabled: bool = True
    storage_class: str = ""
    max_injection_tokens: int = 2000
    token_counting: str = "tiktoken"
    max_facts: int = 100
    # 2.1 adds these.
    mode: str = "middleware"
    manager_class: str = "deermem"
    guaranteed_categories: tuple[str, ...] = ("correction",)
    guaranteed_token_budget: int = 500
    fact_eviction_policy: str = "confidence"
    eviction_confidence_weight: float = 0.65
    eviction_confirmation_weight: float = 0.25
    eviction_access_weight: float = 0.10
    eviction_confirmation_half_life_days: int = 90
    eviction_access_half_life_days: int = 30
    eviction_correction_reserved_fraction: float = 0.10
    eviction_correction_reserved_max: int = 10
    # Only 2.2 has these. The second is from the agent's own config.yaml.
    retrieval_relevance_enabled: bool = False
    memory_enabled: bool = True

    @property
    def is_deermem(self) -> bool:
        """Whether deer-flow uses its own memory, and not a service such as mem0."""
        return self.manager_class.lower().endswith("deermem") or self.has_memcli_manager

    @property
    def has_memcli_manager(self) -> bool:
        return self.manager_class.startswith("memcli.")

    @property
    def has_memcli_storage(self) -> bool:
        return self.storage_class.startswith("memcli.")

    @property
    def has_fact_files(self) -> bool:
        """Whether facts go through 2.1's own storage, which also migrates a legacy file."""
        return self.host != "2.0" and not self.has_memcli_storage

    @property
    def is_hybrid(self) -> bool:
        return self.fact_eviction_policy == "hybrid-v1"


# The first field of `Settings` that each version's `memory` section lacks.
_FIRST_LACKING = {"2.0": "mode", "2.1": "retrieval_relevance_enabled", "2.2": "memory_enabled"}
_NEW_IN_2_2 = {"retrieval_index_path", "retrieval_relevance_enabled", "max_wait_seconds"}
_CONFIG_VERSION_OF_2_2 = 63


def host_of(section: Mapping[str, Any], config_version: int) -> str:
    """The version that a `memory` section was written for."""
    is_new = section.keys() & _NEW_IN_2_2 or section.get("storage_class") == "markdown"
    if is_new or config_version >= _CONFIG_VERSION_OF_2_2:
        return "2.2"
    return "2.1" if section.keys() & {"backend_config", "manager_class", "mode"} else "2.0"


def settings_in(section: Mapping[str, Any], host: str, variables: Mapping[str, str]) -> Settings:
    found = {}
    for key in Settings._fields[1 : Settings._fields.index(_FIRST_LACKING[host])]:
        value = section.get(key)
        if isinstance(value, str) and value.startswith("$"):
            if value[1:] not in variables:
                raise InvalidError(f"{key} is {value}, which is not set. Set that variable.")
            value = variables[value[1:]]
        if value not in (None, ""):
            found[key] = checked_setting(key, value, key)
    return Settings(host, **found)


def overrides(host: Any, max_tokens: Any, max_facts: Any, counting: Any) -> dict[str, Any]:
    """The settings that the caller of `preview` has given, checked."""
    given = [
        ("host", host[:3] if host in ("2.0.0", "2.1.0", "2.2.0") else host, "the host"),
        ("max_injection_tokens", max_tokens, "the token budget"),
        ("max_facts", max_facts, "the limit on facts"),
        ("token_counting", counting, "the counting"),
    ]
    return {key: checked_setting(key, it, name) for key, it, name in given if it is not None}


def checked_setting(key: str, value: Any, name: str) -> Any:
    """`value` in the type of that setting. `name` is what the user calls it."""
    usual, number = Settings._field_defaults[key], number_in(value)
    if key in _CHOICES:
        if value in _CHOICES[key]:
            return value
        wanted = " or ".join(_CHOICES[key])
    elif isinstance(usual, bool):
        if str(value).lower() in _TRUE + _FALSE:
            return str(value).lower() in _TRUE
        wanted = "true or false"
    elif isinstance(usual, int):
        least = 0 if key == "eviction_correction_reserved_max" else 1
        if number is not None and number.is_integer() and number >= least:
            return int(number)
        wanted = f"a whole number from {least}"
    elif isinstance(usual, float):
        if number is not None and 0 <= number <= 1:
            return number
        wanted = "a number from 0 to 1"
    elif isinstance(usual, tuple):
        if isinstance(value, list):
            return tuple(filter(None, (str(item).strip() for item in value)))
        wanted = "a list"
    else:
        return str(value)
    raise bad_argument(name, f"is {shorten(repr(value))}. Give {wanted}.")


def as_loaded(facts: list[RawFact], settings: Settings) -> list[RawFact]:
    if settings.host == "2.0":  # on a later one, `Storage` too serves them in the host's form
        return facts
    facts = facts if settings.host == "2.2" else list(map(filed_as_in_2_1, facts))
    return sorted(map(_from_fact_file, facts), key=id_of)


def bounded(value: Any, otherwise: float = UNKNOWN_CONFIDENCE) -> float:
    """A confidence as deer-flow reads it. Unlike memcli, it does not understand "90%"."""
    if type(value) is float and 0 < value <= 1:
        return value
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return otherwise
    return max(0.0, min(1.0, number)) if math.isfinite(number) else otherwise


def _from_fact_file(fact: RawFact) -> RawFact:
    loaded = {"confidence": UNKNOWN_CONFIDENCE, **fact}
    text = fact.get("content")
    if isinstance(text, str):
        loaded["content"] = stored_text(text)
    return loaded

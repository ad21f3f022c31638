"""Why a host loads or saves, and for whom.

It passes no reason down, and the model's tools share their methods with people's programs. So the
stack has to tell what the arguments cannot.
"""

import inspect
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import NamedTuple

PACKAGE = "deerflow.agents.memory."

CREATE, UPDATE, DELETE = "create_memory_fact", "update_memory_fact", "delete_memory_fact"
CLEAR, IMPORT, EXTRACT = "clear_memory_data", "import_memory_data", "_finalize_update"
EXTRACTION_PROMPT = "_prepare_update_prompt"
_FUNCTIONS = (CREATE, UPDATE, DELETE, CLEAR, IMPORT, EXTRACT, EXTRACTION_PROMPT)

# The parts of deer-flow through which only a person's call comes.
_FOR_PEOPLE = ("app.gateway.routers.memory.", "deerflow.client.")
# Those that pass on anyone's call, and so say nothing about whose it is.
_PASSING_ON = (
    *(f"{PACKAGE}{name}." for name in ("backends", "manager", "queue", "storage", "updater")),
    "deerflow.utils.",
)
_MAY_BE_A_MODEL = ("deerflow.", "langchain", "langgraph")

# The parts of crewAI that run an agent or its tools.
_CREWS_AGENT = (
    "crewai.agent.",
    "crewai.agents.",
    "crewai.experimental.agent_executor.",
    "crewai.lite_agent.",
    "crewai.tools.",
)


class Call(NamedTuple):
    """One call of deer-flow's."""

    function: str | None  # one of the names above. None: some other program is calling
    by_model: bool  # through a tool, or any part of deer-flow that is not known to serve people


def call_from(names: Iterable[tuple[str, str]], in_agent_run: bool) -> Call:
    """`names` has the module and the function of each frame, innermost first."""
    function = None
    for module, name in names:
        if function is None and name in _FUNCTIONS and module.startswith(PACKAGE):
            function = name
        if f"{module}.".startswith(_FOR_PEOPLE):
            break
        if f"{module}.".startswith(_MAY_BE_A_MODEL) and not f"{module}.".startswith(_PASSING_ON):
            return Call(function, by_model=True)
    return Call(function, by_model=in_agent_run)


def is_from_a_crews_agent(modules: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(_CREWS_AGENT) for module in modules)


def stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))

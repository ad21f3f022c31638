"""What `python -m memcli.deerflow` tries. Each function raises unless its promise holds."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from memcli._core.summaries.sections import summaries_of
from memcli._hosts.callers import PACKAGE
from memcli._hosts.requirements import CONTEXT_MIDDLEWARE
from memcli._hosts.switches import switches_in
from memcli._store.switches import refuses_secrets
from memcli.deerflow import _host
from memcli.deerflow._extension import names_of
from memcli.deerflow._trial import Broken, Trial, sections_of_host, turn

_TOWN, _BEES, _CAT = "Lives in Quollhaven", "Keeps zorrel bees", "Has a cat called Wimbrel"
_SAYS_TOWN = "I live in Quollhaven, and I have a cat."


class NotTried(Exception):
    """A promise that this setup does not make."""


def _expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Broken(f"{what}: {found!r}, and not {wanted!r}")


def _fill(trial: Trial) -> None:
    """Two facts, and a text in each summary that deer-flow has."""
    trial.create(_TOWN)
    trial.chat(turn("I keep bees."), (_BEES,), summary=f"{_TOWN}. Likes maps.")
    _expect(trial.texts(), [_BEES, _TOWN], "after an update, the facts are")
    _expect(_filled(trial), sections_of_host(), "after an update, the summaries are")


def _filled(trial: Trial) -> list[str]:
    return [name for name, text in summaries_of(trial.served()).items() if text]


def _files_with(word: str, trial: Trial) -> list[str]:
    files = (path for path in Path(trial.home).rglob("*") if path.is_file())
    found = (path for path in files if word.encode() in path.read_bytes().lower())
    return [str(path.relative_to(trial.home)) for path in found]


def _delete_during_the_model_call(trial: Trial) -> None:
    for delete in (partial(trial.call, "delete_fact"), trial.memory.delete):
        fact_id = trial.create(_TOWN)
        trial.chat(turn(_SAYS_TOWN), (_TOWN, _CAT), meanwhile=partial(delete, fact_id))
        _expect(trial.texts(), [_CAT], "the facts are")
        trial.chat(turn(_SAYS_TOWN), (_TOWN,))
        _expect(trial.texts(), [_CAT], "after the next conversation, the facts are")


def _pin(trial: Trial) -> None:
    fact_id = trial.create(_TOWN)
    trial.memory.update(fact_id, pinned=True)
    trial.chat(turn("I have a cat."), (_CAT,), removing=fact_id)
    _expect(trial.texts(), [_CAT, _TOWN], "after the model's update, the facts are")
    if _host.IS_2_1:
        tools = {tool.name: tool for tool in import_module(f"{PACKAGE}tools").get_memory_tools()}
        tools["memory_update"].func(trial.runtime, fact_id=fact_id, content=_BEES)
        for fact in trial.served()["facts"]:
            tools["memory_delete"].func(trial.runtime, fact_id=fact["id"])
        _expect(trial.texts(), [_TOWN], "after the model's tools, the facts are")


def _gateway(trial: Trial) -> None:
    """A caller that memcli does not know counts as the model. The gateway must not be one."""
    try:
        router = import_module("app.gateway.routers.memory").router
    except ModuleNotFoundError as error:
        if error.name != "app":
            raise
        raise NotTried("the gateway is not here. Run this in `backend/`") from None
    app = import_module("fastapi").FastAPI()
    app.include_router(router)
    client = import_module("fastapi.testclient").TestClient(app)  # it opens no socket
    _fill(trial)
    exported = client.get("/api/memory/export").json()
    fact_id = trial.create(_CAT)
    trial.memory.update(fact_id, pinned=True)
    client.delete(f"/api/memory/facts/{fact_id}")
    trial.chat(turn("I have a cat."), (_CAT,))
    _expect(trial.texts(), [_BEES, _TOWN], "after a delete of a pinned fact, the facts are")
    answers = [client.delete("/api/memory"), client.post("/api/memory/import", json=exported)]
    _expect([it.status_code for it in answers], [200, 200], "a clear and an import are answered")


def _import(trial: Trial) -> None:
    _fill(trial)
    exported, summaries = trial.served(), summaries_of(trial.served())
    trial.chat(turn("I have a cat."), (_CAT,), summary="Has a cat.")
    trial.call("import_memory", exported)
    _expect(trial.texts(), [_BEES, _TOWN], "the facts are")
    _expect(summaries_of(trial.served()), summaries, "the summaries are")


def _clear(trial: Trial) -> None:
    _fill(trial)
    clear = partial(trial.call, "clear_memory")
    trial.chat(turn("I have a cat."), (_CAT,), "Has a cat.", meanwhile=clear)
    _expect([*trial.texts(), *_filled(trial), trial.prompt()], [""], "what is left is")


def _forget(trial: Trial) -> None:
    word = "xanthippe"
    trial.chat(turn("I know her."), (f"Knows {word}", _CAT), summary=f"Met {word}. Likes maps.")
    if trial.manager:
        trial.manager.search(word, user_id=trial.user)  # which puts it into the index
    _expect(bool(_files_with(word, trial)), True, "it was stored")
    trial.memory.forget(word=word)
    _expect(trial.texts(), [_CAT], "the facts are")
    _expect(_files_with(word, trial), [], "the files that still have it are")


def _preview(trial: Trial) -> None:
    _fill(trial)
    _expect(trial.memory.preview(config=trial.config)["text"], trial.prompt(), "memcli shows")


def _marks(trial: Trial) -> None:
    first = turn("My ferret is called Ozzlet.")
    trial.chat(first, (_CAT,))
    trial.restart()
    prompt = trial.chat([*first, *turn("I keep zorrel bees.")])
    _expect(("Ozzlet" in prompt, "zorrel" in prompt), (False, True), "it was given (old, new)")


def _needs_the_note() -> None:
    if not switches_in(os.environ).tells_model:
        raise NotTried("MEMCLI_TELL_MODEL is 0")


def _erasing(trial: Trial) -> None:
    if not switches_in(os.environ).erases:
        raise NotTried("MEMCLI_HOST_DELETES is `keep`")
    removals: dict[str, Callable[[str], object]] = {
        "axolotl": partial(trial.call, "delete_fact"),
        "bandicoot": lambda fact_id: trial.call("update_fact", fact_id, "Breeds hens"),
        "capybara": lambda fact_id: trial.call("clear_memory"),
    }
    for animal, remove in removals.items():
        trial.chat(turn("I like animals."), summary=f"Breeds {animal}s. Likes maps.")
        remove(trial.create(f"Breeds {animal}s"))
        _expect(_files_with(animal, trial), [], "the files that still have it are")


def _rewrite(trial: Trial) -> None:
    _needs_the_note()
    trial.chat(turn("I like maps."), summary="Eats only plants. Likes maps.")
    text = "Is a strict vegan"
    trial.call("delete_fact", trial.create(text))
    trial.will_answer((_CAT,), "Likes maps.")
    _expect([text in prompt for prompt in trial.flush()], [True], "the prompts that had it are")
    _expect(("plants" in trial.prompt(), trial.texts()), (False, []), "what is left is")
    if switches_in(os.environ).erases:
        _expect(_files_with("only plants", trial), [], "the files that have the old summary are")
    _expect(text in trial.chat(turn("I have a cat.")), False, "the next prompt has it")


def _rewrite_that_fails(trial: Trial) -> None:
    _needs_the_note()
    trial.chat(turn("I like maps."), summary="Likes maps.")
    trial.call("delete_fact", trial.create(_BEES))
    trial.is_model_down = True
    trial.flush()
    trial.is_model_down = False
    told = [_BEES in trial.chat(turn("I have a cat.")) for _ in range(2)]
    _expect(told, [True, False], "the next two prompts have it")


def _queued_before_a_delete(trial: Trial) -> None:
    _needs_the_note()
    for text, delete in ((_TOWN, partial(trial.call, "delete_fact")), (_BEES, trial.memory.delete)):
        fact_id = trial.create(text)
        trial.will_answer()
        trial.enqueue(turn("I have a cat."))
        delete(fact_id)
        _expect([text in prompt for prompt in trial.flush()], [True], "the prompts that had it are")
        _expect(text in trial.chat(turn("I like maps.")), False, "the next prompt has it")


def _queued_before_a_forget(trial: Trial) -> None:
    fact_id = trial.create(_TOWN)
    earlier = turn(_SAYS_TOWN)
    trial.enqueue(earlier)
    trial.memory.forget(fact_id)
    _expect(len(trial.flush()), 0, "the number of prompts is")
    prompt = trial.chat([*earlier, *turn("I like maps.")])
    _expect("Quollhaven" in prompt, False, "the next prompt has it")


def _secrets(trial: Trial) -> None:
    if not refuses_secrets():
        raise NotTried("MEMCLI_SECRETS is `allow`")
    text, ordinary = "The router password is m4q8z2ra", "Keeps each password in a notebook"
    trial.chat(turn("I have a router."), (text, ordinary), summary=f"Likes maps. {text}.")
    with suppress(Exception):  # which one depends on who is asking
        trial.create(text)
    _expect(_files_with("m4q8z2ra", trial), [], "the files that have it are")
    _expect(trial.texts(), [ordinary], "the facts are")


def _nothing_displaced(trial: Trial) -> None:
    if trial.displaced:
        raise Broken(
            f"`extensions.middlewares` in config.yaml hides {', '.join(trial.displaced)} of "
            "extensions_config.json. Take that list out: memcli adds `Refresh` by itself."
        )


def _built_middlewares() -> list[Any]:
    return list(import_module("deerflow.agents.lead_agent.agent").build_middlewares({}, None))


def _first_turn(trial: Trial) -> None:
    """As in a new process, which has loaded neither its storage nor an extension."""
    if _host.IS_2_1:
        is_attached = "Refresh" in names_of(_built_middlewares())
    else:
        _host.storage._storage_instance = None
        _built_middlewares()
        is_attached = _host.storage._storage_instance is not None
    if not is_attached:
        raise Broken(
            "deer-flow builds its agent without memcli. Install memcli into deer-flow's "
            "environment, as docs/hosts.md says. A folder on PYTHONPATH is not enough."
        )


def _memory_middlewares(trial: Trial) -> list[Any]:
    """The ones that give a thread its memory, as the gateway's agent has them."""
    if not _host.IS_2_1:
        return [import_module(CONTEXT_MIDDLEWARE).DynamicContextMiddleware()]
    extensions = import_module("deerflow.extensions")
    extensions.set_loaded_extensions(extensions.load_extensions(trial.plugins)[0])
    built = _built_middlewares()
    names = names_of(built)
    wanted = ["DynamicContextMiddleware", "Refresh"]
    _expect([name for name in names if name in wanted], wanted, "the agent runs")
    return [built[names.index(name)] for name in wanted]


def _refresh(trial: Trial) -> None:
    middlewares = _memory_middlewares(trial)
    add = import_module("langgraph.graph.message").add_messages
    state = {"messages": turn("Hello there.")[:1]}

    def next_turn() -> str:
        for middleware in middlewares:
            update = middleware.before_agent(state, trial.runtime) or {"messages": []}
            state["messages"] = add(state["messages"], update["messages"])
        return " ".join(str(message.content) for message in state["messages"])

    trial.chat(turn(_SAYS_TOWN), summary=f"{_TOWN}.")
    first = next_turn()
    trial.chat(turn("I keep bees."), (_BEES,), summary=f"{_TOWN}. {_BEES}.")
    _expect(next_turn(), first, "after the model's update, the thread has")
    trial.memory.forget(word="Quollhaven")
    _expect((_TOWN in first, _TOWN in next_turn()), (True, False), "it has it (before, after)")


PROMISES: dict[str, Callable[[Trial], None]] = {
    "a delete during the model call holds": _delete_during_the_model_call,
    "a pin holds against the model": _pin,
    "the gateway's calls count as a person's": _gateway,
    "an import puts back what was exported": _import,
    "a clear leaves nothing": _clear,
    "a forgotten text is in no file": _forget,
    "`preview` shows deer-flow's prompt": _preview,
    "the model reads no message twice": _marks,
    "a user's delete, correction or clear leaves no text": _erasing,
    "the model rewrites the summaries once, with no conversation": _rewrite,
    "a rewrite that fails is made with the next update": _rewrite_that_fails,
    "a conversation that was queued before a delete is told of it": _queued_before_a_delete,
    "one that was queued before a forget is not read": _queued_before_a_forget,
    "a secret is not stored": _secrets,
    "no other middleware is displaced": _nothing_displaced,
    "the adapter is loaded before the first turn": _first_turn,
    "an open thread gets the corrected memory": _refresh,
}

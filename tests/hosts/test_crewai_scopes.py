"""On the real crewAI: a person's facts reach the agent, no scope leaks, views keep their file."""

import json
import re
from pathlib import Path

import pytest

import memcli
from tests.hosts.crewai_fakes import (
    KNOWN,
    Embedder,
    Memory,
    Model,
    agent_with,
    checkpoint_of,
    contents,
    crew_with,
    fake_the_defaults,
    restored,
)
from tests.support import files_with, load, texts

_views = pytest.importorskip("memcli.crewai._views")

RULE = "Always glaze at cone six"


class Roaming(Model):
    """It names a scope of its own choice for each recall."""

    def call(self, messages, *arguments, **given):
        if "suggested_scopes" in json.dumps(messages):
            return json.dumps({"suggested_scopes": ["/firm"], "recall_queries": ["Pay"]})
        return super().call(messages, *arguments, **given)


@pytest.fixture
def file(tmp_path, monkeypatch):
    fake_the_defaults(monkeypatch, tmp_path)
    return tmp_path / "crew/memory.json"


def opened(file, **fields):
    return Memory(path=file, **{"llm": Model(action="keep"), "embedder": Embedder(), **fields})


def filled(memory, *scopes):
    for scope in scopes:
        memory.remember(f"Pay in {scope}", **KNOWN | {"scope": scope})
    return memory


def recalled(view, query="Pay", **how):
    return sorted(match.record.content for match in view.recall(query, **how))


def test_what_a_person_has_added_is_in_the_prompt_of_every_run(file, monkeypatch):
    memcli.Memory(file).add(RULE)
    prompts, call = [], Model.call

    def noting(model, messages, *arguments, **given):
        prompts.append(str(messages))
        return call(model, messages, *arguments, **given)

    monkeypatch.setattr(Model, "call", noting)
    memory = filled(opened(file), "/crew")
    for bird in ("wren", "finch"):
        prompts.clear()
        crew_with(crew_memory=memory).kickoff({"bird": bird})
        assert any(RULE in prompt and "Scout" in prompt for prompt in prompts)


def test_it_is_found_among_any_number_of_scopes_but_only_from_its_own(file):
    memory = filled(opened(file), *(f"/a{number}" for number in range(21)), "/team/kiln")
    memcli.Memory(file).add(RULE)
    memcli.Memory(file).add("Ask the team first", scope="/team")
    assert {RULE, "Ask the team first"} <= set(recalled(memory, "A"))
    assert recalled(memory.scope("/team"), "A") == ["Ask the team first", "Pay in /team/kiln"]


def test_a_scope_that_the_model_names_does_not_lead_out_of_the_recalls(file):
    memory = filled(
        opened(file, llm=Roaming(action="keep"), query_analysis_threshold=0), "/team", "/firm"
    )
    assert recalled(memory) == ["Pay in /firm"]
    assert recalled(memory.scope("/team")) == ["Pay in /team"]


def test_an_update_stays_under_the_root_scope(file):
    theirs = filled(opened(file), "/firm").list_records()[0]
    own = (memory := filled(opened(file, root_scope="/team"), "/kiln")).list_records()[0]
    assert memory.update(own.id, scope="/new").scope == "/team/new"
    assert memory.update(own.id, scope="/team/newer").scope == "/team/newer"
    with pytest.raises(ValueError, match="not found"):
        memory.update(theirs.id, content="Mine now")


@pytest.mark.parametrize("depth", ["shallow", "deep"])
def test_a_slice_narrows_to_the_scope_that_it_is_given(file, depth):
    memory = filled(opened(file), "/team/glaze", "/team/payroll", "/firm/glaze", "/glaze")
    view = memory.slice(["/team", "/firm"], read_only=False)
    assert view.scopes == ["/team", "/firm"]
    assert recalled(view, scope="/glaze", depth=depth) == [
        "Pay in /firm/glaze",
        "Pay in /team/glaze",
    ]
    assert recalled(view, scope="/team/glaze", depth=depth) == ["Pay in /team/glaze"]
    assert len(recalled(view, depth=depth)) == 3
    with pytest.raises(ValueError, match="outside this slice"):
        view.remember("Elsewhere", "/glaze")


VIEWS = {
    "scope": lambda memory: memory.scope("/team"),
    "subscope": lambda memory: memory.scope("/").subscope("team"),
    "slice": lambda memory: memory.slice(["/team"], read_only=False),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("how", ["restored", "copied"])
def test_a_view_that_is_restored_or_copied_stays_on_its_file(file, tmp_path, view, how):
    memory = Memory(path=file)
    if how == "copied":
        again = agent_with(VIEWS[view](memory)).copy().memory
    else:
        again = restored(checkpoint_of(crew_with(VIEWS[view](memory)), tmp_path)).agents[0].memory
    again.remember("Rows", **KNOWN | {"scope": "/team" if view == "slice" else "/"})
    assert [(fact.content, fact.scope) for fact in memcli.Memory(file).facts()] == [
        ("Rows", "/team")
    ]


@pytest.mark.parametrize("view", VIEWS)
def test_without_its_memory_it_raises_and_says_what_to_do(file, tmp_path, view):
    checkpoint = checkpoint_of(crew_with(VIEWS[view](Memory(path=file))), tmp_path)
    _views._memories.clear()  # as in a new process
    with pytest.raises(ValueError, match=r"memory = Memory\(path="):
        restored(checkpoint)
    memory = filled(Memory(path=file), "/team")
    assert recalled(restored(checkpoint).agents[0].memory) == contents(memory)


def test_a_secret_reaches_neither_the_file_nor_the_embedder(file):
    memory, text = opened(file, embedder=(embedder := Embedder())), "The password is Clay2026"
    with pytest.raises(memcli.InvalidError, match="password or a key"):
        memory.remember(text, **KNOWN)
    memory.remember_many([text, "Rows"], **KNOWN)
    memory.drain_writes()
    with pytest.raises(memcli.InvalidError, match="password or a key"):
        memory.update(memory.list_records()[0].id, content=text)
    assert texts(file) == ["Rows"]
    assert embedder.texts == ["Rows"]
    assert files_with(file.parent, "Clay2026") == []


@pytest.mark.parametrize("view", [None, "scope"])
def test_a_restored_flow_stays_on_its_file(file, tmp_path, view):
    from crewai.flow.flow import Flow, start

    class Errand(Flow):
        @start()
        def begin(self):
            return "done"

    memory = Memory(path=file)
    checkpoint = checkpoint_of(Errand(memory=VIEWS[view](memory) if view else memory), tmp_path)
    restored(checkpoint, Errand).remember("Rows", **KNOWN)
    assert texts(file) == ["Rows"]


def test_of_two_flows_the_restored_one_gets_its_own_memory(file, tmp_path):
    from crewai.flow.flow import Flow
    from crewai.state.runtime import RuntimeState

    class Errand(Flow):
        pass

    flows = [Errand(memory=Memory(path=it)) for it in (tmp_path / "first.json", file)]
    checkpoint = Path(RuntimeState(root=flows).checkpoint(str(tmp_path)))
    checkpoint.write_text(json.dumps({**load(checkpoint), "source_entity_index": 1}))
    restored(str(checkpoint), Errand).remember("Rows", **KNOWN)
    resumes_its_writer = hasattr(RuntimeState, "_entity_to_restore")  # 1.15.44 takes the first
    assert texts(file if resumes_its_writer else tmp_path / "first.json") == ["Rows"]


def test_an_old_fact_of_a_persons_is_not_pushed_out_by_newer_records(file):
    seed = [{"content": "Pay day is Monday", "createdAt": "2020-01-01T00:00:00Z"}]
    memcli.Memory(file).import_facts(json.dumps(seed).encode(), seed="team")
    memory = filled(opened(file), *(f"/crew/{number}" for number in range(8)))
    assert "Pay day is Monday" in recalled(memory, limit=5)


def test_a_save_in_a_view_shows_the_model_no_other_scope(file, monkeypatch):
    memcli.Memory(file).add("Is in debt", scope="/customers/bob", category="bankruptcy")
    prompts = []
    monkeypatch.setattr(Model, "call", lambda _, messages, **given: prompts.append(str(messages)))
    opened(file, root_scope="/customers").scope("/ann").remember("Likes tea")
    assert prompts and not re.search("bob|bankruptcy", str(prompts))

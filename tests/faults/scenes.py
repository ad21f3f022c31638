"""The writes that faults are aimed at, and what has to be true after each fault."""

import json
import os
import random
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memcli import Home, Memory, UnreadableError
from tests.guarantees.test_embeddings import LIVE_BIRDS, embeddings, is_on_disk
from tests.guarantees.test_joining import check_that_the_agents_are_whole
from tests.hosts.stand_in_adapter import Adapter, ErasingHost
from tests.support import (
    CELLO,
    FIXTURES,
    TEA,
    TOWN,
    create,
    fact,
    files_with,
    host_of,
    install,
    install_agents,
    load,
    plus,
    reasons,
    save,
    sidecar,
    texts,
    without,
)

KEPT_REVISIONS = 3  # so that one more write compacts history
CAT = fact("cat", "Has a cat")
CHANGE = [{"op": "add", "content": "Keeps bees"}, {"op": "delete", "id": TOWN}]


# Somebody's own files, with names that are close to those of memcli's and the host's leftovers.
BYSTANDERS = ("notes.tmp", "memory.json.tmp", ".memory.json.memcli/a.tmp", ".recovery/mine/a.md")
ALL_FILES, JOINING = "erasure on all files", "joining three histories"
VECTORS = "moving embeddings out"


def opened(path):
    return Memory(path, on_warning=lambda _: None, timeout=5)


class Scene(NamedTuple):
    """`prepare` may return what a slow writer has read, if that is not the first document."""

    prepare: Callable
    write: Callable


def _with_history(memory, path):
    memory.delete(CELLO)


def _nearly_full(memory, path):
    memory.delete(CELLO)
    memory.update(TEA, confidence=0.5)


def _out_of_step(memory, path):
    stale = memory.snapshot()
    memory.delete(CELLO)
    save(path, plus(stale, fact("dog", "Has a dog")))


def _damaged(memory, path):
    memory.delete(CELLO)
    host = host_of(path)
    file, length = (host.file_of(TOWN), 100) if host else (path, 1300)
    file.write_bytes(file.read_bytes()[:length])
    for saved in host.files() if host else [path]:
        os.utime(saved, (0, 0))


def _with_kept_copy(memory, path):
    _damaged(memory, path)
    memory.repair()


def _with_index_and_agent(memory, path):
    shutil.copytree(FIXTURES / "home-2.1/.retrieval", path.parents[2] / ".retrieval")
    memory.sync()
    opened(path.parent / "agents/coder/memory.json").add("Deploys to Exampleton")


def _forget_in_all(memory):
    Home(Path(memory.path).parents[2], on_warning=lambda _: None).forget(word="Exampleton")


def _in_format_1(_, path):
    install("format-1/holds", path)
    return load(path)


def _with_embedded_vectors(_, path):
    install("format-3/vectors", path)
    return load(path)


def _with_a_history_for_each_agent(_, path):
    shutil.rmtree(user := host_of(path).root)
    install_agents("format-2", user.parents[1])
    coders = sidecar(user / "agents/coder/memory.json")
    (coders / "kept-edit-1.json").write_text(json.dumps({"facts": [fact("a", "Draws maps")]}))
    return load(path)


def _archive_of(memory):
    return Path(memory.path).parents[2 if host_of(memory.path) else 0].with_name("memory.tar")


def _with_a_bad_model(memory, path):
    memory.delete(CELLO)
    Adapter(memory).extract(lambda it: plus(without(it, TOWN), fact("junk", "Is a teapot")))
    memory.add("Keeps bees")
    return memory.snapshot()


def _with_a_backup(memory, path):
    memory.delete(CELLO)
    memory.backup(_archive_of(memory))
    memory.apply(CHANGE)
    return memory.snapshot()


def _seed(memory, *lines):
    memory.import_facts("\n".join(lines).encode(), format="lines", seed="rules")


def _with_a_seed(memory, path):
    _seed(memory, "Deploys on Mondays", "Reviews every change")
    return memory.snapshot()


def _with_an_expired_fact(memory, path):
    store = memory._store
    store.sources = store.sources._replace(clock=lambda: time.time() - 7200)
    memory.add("Has a cold", expires="1h")
    return memory.snapshot()


SCENES = {
    "seed": Scene(_with_a_seed, lambda it: _seed(it, "Deploys on Tuesdays", "Signs releases")),
    "expiry": Scene(_with_an_expired_fact, lambda memory: memory.add("Keeps bees")),
    "rollback": Scene(_with_a_bad_model, lambda it: it.undo(since=1, actor="deer-flow")),
    "restore": Scene(_with_a_backup, lambda memory: memory.restore(_archive_of(memory))),
    "prune": Scene(_with_kept_copy, lambda memory: memory.prune("0s")),
    "first commit": Scene(lambda *_: None, lambda memory: memory.apply(CHANGE)),
    "commit": Scene(_with_history, lambda memory: memory.apply(CHANGE)),
    "compaction": Scene(_nearly_full, lambda memory: memory.apply(CHANGE)),
    "reconcile": Scene(_out_of_step, lambda memory: memory.apply(CHANGE)),
    "erasure": Scene(_with_kept_copy, lambda memory: memory.forget(TOWN)),
    "erasure by a host": Scene(_with_kept_copy, lambda memory: ErasingHost(memory).delete(TOWN)),
    "repair": Scene(_damaged, lambda memory: memory.repair()),
    "migrating commit": Scene(_in_format_1, lambda memory: memory.apply(CHANGE)),
    "migrating erasure": Scene(_in_format_1, lambda memory: memory.forget(TOWN)),
    VECTORS: Scene(_with_embedded_vectors, lambda memory: memory.forget("heron")),
    ALL_FILES: Scene(_with_index_and_agent, _forget_in_all),
    JOINING: Scene(_with_a_history_for_each_agent, lambda memory: memory.add("Keeps bees")),
}


class Stage:
    """A scene that is set up once, and copied for each fault."""

    def __init__(self, name, layout, tmp_path):
        self.name, self.write = name, SCENES[name].write
        self.template, self.folder = tmp_path / "template", tmp_path / "stage"
        self.template.mkdir()
        sample = load(FIXTURES / "memory.json") | ({} if layout == "json" else {"revision": 1})
        path = create(self.template, layout, sample)
        self.path, self.stale = self.folder / path.relative_to(self.template), load(path)
        self.stale = SCENES[name].prepare(opened(path), path) or self.stale
        for name_beside in BYSTANDERS:
            (file := path.parent / name_beside).parent.mkdir(parents=True, exist_ok=True)
            file.write_text("Somebody's notes")
        self.original = path.read_bytes() if layout == "json" else None
        self.reset()
        self.host = host_of(self.path)
        if name == "repair":
            self.write(opened(self.path))
        self.before = set(texts(opened(self.path)))
        self.write(opened(self.path))
        self.after = set(texts(self.path))

    def run(self):
        """The write, with the same new ids each time: an id decides which folders are made."""
        store, chance = (memory := opened(self.path))._store, random.Random(0)
        store.sources = store.sources._replace(random_hex=lambda n: chance.randbytes(n // 2).hex())
        self.write(memory)

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.template, self.folder)

    def check(self, outcome, then_host_writes):
        """`outcome` is "acknowledged", "failed" or "unknown"."""
        memory, is_readable = opened(self.path), self._is_readable()
        if self.name == "commit" and not then_host_writes:
            self._check_a_backup(memory)
        if self.name == ALL_FILES:  # it is atomic only for each memory
            outcome = "unknown" if outcome == "failed" else outcome
            self._check_what_is_owed()
        if self.name == "repair":
            assert outcome != ("failed" if is_readable else "acknowledged")
            if not is_readable and (self.host or not then_host_writes):
                memory.repair()
        else:
            assert is_readable
        allowed = {"acknowledged": [self.after], "failed": [self.before]}
        allowed = allowed.get(outcome, [self.before, self.after])
        extra = {"afterwards"} | ({CAT["content"]} if then_host_writes else set())
        if then_host_writes and self.host:  # it recovers from memcli's crash before memcli does
            seen = set(texts(memory))
            self.host.apply(self.stale, plus(self.stale, CAT))
            assert set(texts(memory)) == seen | {CAT["content"]}
        elif then_host_writes:
            if self.path.read_bytes() == self.original:  # one outside writer overwrites another
                allowed = [state - {"Has a dog"} for state in allowed] + allowed
            save(self.path, plus(self.stale, CAT))
        view = set(texts(memory))
        assert view - extra in allowed
        memory.add("afterwards")
        self._check_nothing_is_left_over(memory, view)
        assert set(texts(self.path)) == view | extra
        assert {(self.path.parent / name).read_text() for name in BYSTANDERS} == {
            "Somebody's notes"
        }

    def _check_a_backup(self, memory):
        """One that is made of what the fault has left says the same."""
        memory.backup(archive := self.folder.with_name("after.tar"))
        assert not memory.restore(archive, dry_run=True).changed

    def _check_what_is_owed(self):
        """Once no memory shows the text, `doctor` speaks up until a `sync` has erased the rest."""
        home = Home(self.folder, on_warning=lambda _: None)
        if any(facts for _, facts in home.facts(word="Exampleton")):
            return
        if files_with(self.folder, "Exampleton"):
            codes = {problem["code"] for _, problems in home.doctor() for problem in problems}
            assert codes & {"erasure_unfinished", "unfinished_commit", "temporary_file"}
            home.sync()
        assert files_with(self.folder, "Exampleton") == []

    def _is_readable(self):
        if not self.host:
            with suppress(ValueError):
                return bool(load(self.path))
        with suppress(UnreadableError):
            return bool(self.host and opened(self.path).facts())
        return False

    def _check_nothing_is_left_over(self, memory, view):
        assert [p for p in memory.doctor() if p["severity"] == "error"] == []
        assert [name for name in os.listdir(sidecar(self.path)) if name.endswith(".tmp")] == [
            "a.tmp"
        ]
        if self.host:
            assert not self.host.journal.exists()
        if "erasure" in self.name and "Lives in Exampleton" not in view:
            assert files_with(self.folder, "Lives in Exampleton") == []
        if self.name == "prune":
            if any(entry["command"] == "prune" for entry in memory.log()):  # any write finishes it
                assert memory.log()[-1]["deleted"][0]["content"] == "⟦pruned⟧"
            memory.prune("0s")
            assert files_with(self.folder, "cello") == []
        if self.name == VECTORS:
            is_forgotten = "Heron wades in the pond" not in view
            assert embeddings(memory).keys() == LIVE_BIRDS.keys() - {is_forgotten and "heron"}
            assert is_on_disk(self.folder, LIVE_BIRDS["heron"]) is not is_forgotten
        if self.name == JOINING:
            check_that_the_agents_are_whole(self.folder)
            assert len(files_with(sidecar(self.path), "Draws maps")) == 1
            assert list(self.folder.rglob("history.jsonl")) == [
                sidecar(self.path) / "history.jsonl"
            ]
        if "migrating" in self.name:
            status = memory.status()
            assert {3, 4, 7, 8} <= {hold["revision"] for hold in status["holds"]}
            assert status["oldestRevision"] == 0
            again = plus(memory.snapshot(), fact("again", "Doesn\u2019t eat fish"))
            assert reasons(memory.merge(again, dry_run=True)) == ["deleted"]

"""What stock deer-flow 2.1 does to a folder and sees in it, written without memcli's code."""

import fcntl
import json
import sqlite3
from contextlib import closing, contextmanager
from hashlib import sha256

import yaml

DEFAULT = "__default__"
SPACES, MESSAGES = "fact_2bb55275", "fact_62e78471"
BO = "bo@example.org"


def file_of(root, fact_id, agent=DEFAULT):
    shard = sha256(fact_id.encode()).hexdigest()[:2]
    return root / "agents" / agent / "facts" / shard / f"{fact_id}.md"


def parsed(path):
    """The front matter, with `title` and `content`. It fails where the host's parser does."""
    text = path.read_text(encoding="utf-8")
    assert text.startswith("---\n")
    front, body = text[4:].split("\n---\n", 1)
    title, _, content = body.strip().partition("\n\n")
    return {**yaml.safe_load(front), "title": title.removeprefix("# "), "content": content}


def stored(root, agent=DEFAULT):
    files = (root / "agents" / agent / "facts").rglob("*.md")
    return {path.stem: parsed(path) for path in files}


def stored_texts(root, agent=DEFAULT):
    return {fact["content"] for fact in stored(root, agent).values()}


def manifest(root):
    return json.loads((root / "memory.json").read_text(encoding="utf-8"))


def put(root, fact_id, text, agent=DEFAULT, **fields):
    """Write one fact file, and nothing else."""
    time, source = "2026-03-02T09:00:00Z", {"type": "conversation", "threadId": "thread-2"}
    front = {"id": fact_id, "category": "context", "confidence": 0.9, "createdAt": time}
    front |= {"source": source, "updatedAt": time, "revision": 1, **fields}
    front |= {"user_id": root.name, "agent_name": agent}
    (path := file_of(root, fact_id, agent)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{yaml.safe_dump(front)}---\n\n# {text}\n\n{text}\n", encoding="utf-8")


def raise_revision(root, top_of_mind=None):
    found = manifest(root)
    found["revision"] += 1
    if top_of_mind is not None:
        found["user"]["topOfMind"]["summary"] = top_of_mind
    (root / "next").write_text(json.dumps(found, indent=2))
    (root / "next").replace(root / "memory.json")


@contextmanager
def locked(root):
    with open(root / ".memory.lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def extract(root, fact_id, text, agent=DEFAULT):
    put(root, fact_id, text, agent)
    raise_revision(root)


def begin_commit(root, old_ids, new_ids):
    """Copy the files, and write a `prepared` journal."""
    (copies := root / ".recovery/0123abcd").mkdir(parents=True)
    for path in (root / "memory.json", *(file_of(root, fact_id) for fact_id in old_ids)):
        (copies / path.name).write_bytes(path.read_bytes())
    revision = manifest(root)["revision"]
    journal = {
        "operationId": copies.name,
        "state": "prepared",
        "agentName": DEFAULT,
        "expectedRevision": revision,
        "nextRevision": revision + 1,
        "factIds": [*old_ids, *new_ids],
        "oldEntries": {i: {"path": file_of(root, i).relative_to(root).as_posix()} for i in old_ids},
    }
    (root / ".memory.journal.json").write_text(json.dumps(journal))


def index(home):
    return closing(sqlite3.connect(home / ".retrieval/memory-fts5.sqlite3", isolation_level=None))


def hits(home, word, user="ann", agent=DEFAULT):
    with index(home) as database:
        rows = database.execute(
            "SELECT fact_json FROM memory_fts "
            "WHERE memory_fts MATCH ? AND scope_user = ? AND scope_agent = ?",
            (f'"{word}"', f'"{user}"', f'"{agent}"'),
        )
        return [json.loads(payload)["content"] for (payload,) in rows]

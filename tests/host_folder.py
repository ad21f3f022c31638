"""A small stand-in for deer-flow 2.1's storage: its files, its lock, its journal and its recovery.

It shares no code with memcli. Like memcli, it names an agent's memory by the legacy path, and
sees it as one document.
"""

import json
import os
import shutil
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import yaml
from filelock import FileLock

from tests.support import PATIENCE, STAND_IN

GROUPS = ("user", "history")
CATEGORIES = ("preference", "correction", "context", "goal", "behavior", "identity", "other")
# What the host puts into every fact. It says nothing, so a document does not show it.
DEFAULTS = {"schemaVersion": 2, "status": "active", "topics": [], "consolidatedFrom": []}
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class HostFolder:
    """One agent's view of a user's folder."""

    def __init__(self, path):
        path = Path(path)
        is_named = path.parent.parent.name == "agents"
        self.root = path.parents[2] if is_named else path.parent
        self.agent = path.parent.name if is_named else "__default__"
        self.manifest, self.journal = self.root / "memory.json", self.root / ".memory.journal.json"

    def create(self, document):
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / STAND_IN).touch()
        self._put_manifest(document, document.get("revision", 0))
        for fact in document["facts"]:
            self._put_fact(fact)

    def load(self):
        with self._locked():
            return self._document()

    def save(self, document):
        """Make the folder say what the document says."""
        with self._locked():
            self._commit(document)

    def apply(self, base, edited):
        """As after a model's call: make its changes to `base` again, on the folder as it is now."""
        with self._locked():
            now = self._document()
            facts = {fact["id"]: fact for fact in now["facts"]}
            old, new = ({fact["id"]: fact for fact in d["facts"]} for d in (base, edited))
            for key in old.keys() - new.keys():
                facts.pop(key, None)
            for key, fact in new.items():
                if key not in old:
                    facts[key] = fact
                elif key in facts:
                    kept = {k: v for k, v in facts[key].items() if k in fact or k not in old[key]}
                    facts[key] = kept | {k: v for k, v in fact.items() if v != old[key].get(k)}
            groups = {group: edited[group] for group in GROUPS if edited[group] != base[group]}
            self._commit({**now, **groups, "facts": list(facts.values())})

    def file_of(self, fact_id, agent=None):
        shard = sha256(fact_id.encode()).hexdigest()[:2]
        return self.root / f"agents/{agent or self.agent}/facts/{shard}/{fact_id}.md"

    def files(self):
        """The bytes of the manifest and of this agent's facts, by path."""
        found = [self.manifest, *(self.root / f"agents/{self.agent}/facts").rglob("*.md")]
        return {path: path.read_bytes() for path in found}

    @contextmanager
    def _locked(self):
        with FileLock(self.root / ".memory.lock", timeout=PATIENCE, preserve_lock_file=True):
            if self.journal.exists():
                self._recover(json.loads(self.journal.read_bytes()))
            yield

    def _recover(self, journal):
        copies = self.root / ".recovery" / journal["operationId"]
        if journal["state"] == "prepared":
            if (copies / "memory.json").exists():
                _replace(self.manifest, (copies / "memory.json").read_bytes())
            for key in journal["factIds"]:
                if entry := journal["oldEntries"].get(key):
                    _replace(self.root / entry["path"], (copies / f"{key}.md").read_bytes())
                else:
                    self.file_of(key, journal["agentName"]).unlink(missing_ok=True)
        shutil.rmtree(copies, ignore_errors=True)
        self.journal.unlink()

    def _document(self):
        files = self.files()
        manifest = json.loads(files.pop(self.manifest))
        assert manifest["version"] == "2.0" and "facts" not in manifest
        assert not (self.root / f"agents/{self.agent}/memory.json").exists()
        facts = (self._parsed(path, raw.decode()) for path, raw in files.items())
        return {**manifest, "version": "1.0", "facts": sorted(facts, key=lambda fact: fact["id"])}

    def _commit(self, document):
        """It is never interrupted, so it needs no journal."""
        now = self._document()
        old = {fact["id"]: fact for fact in now["facts"]}
        for fact in document["facts"]:
            if (before := old.pop(fact["id"], None)) is None:
                self._put_fact(fact)
            elif before != fact:
                self._put_fact({**fact, "revision": before.get("revision", 1) + 1})
        for key in old:
            self.file_of(key).unlink()
        self._put_manifest(document, now["revision"] + 1)

    def _put_manifest(self, document, revision):
        manifest = {"version": "2.0", "revision": revision, "lastUpdated": document["lastUpdated"]}
        manifest |= {group: document[group] for group in GROUPS}
        _replace(self.manifest, json.dumps(manifest, indent=2, ensure_ascii=False).encode())

    def _put_fact(self, fact):
        front = {**DEFAULTS, "revision": 1, "updatedAt": fact["createdAt"], **fact}
        front |= {"user_id": self.root.name, "agent_name": self.agent}
        text = front.pop("content").strip()
        title = front.pop("title", text.splitlines()[0][:160])
        if "scope" in front:  # the host has a `scope` of its own
            front["memcliScope"] = front.pop("scope")
        if front["category"] not in CATEGORIES:
            front |= {"category": "other", "categoryExtension": front["category"]}
        if (source := front["source"]) in ("manual", "unknown"):
            front["source"] = {"type": source, "threadId": None}
        elif isinstance(source, str):
            front["source"] = {"type": "conversation", "threadId": source}
        header = yaml.dump(front, Dumper=DUMPER, allow_unicode=True, sort_keys=False)
        _replace(self.file_of(fact["id"]), f"---\n{header}---\n\n# {title}\n\n{text}\n".encode())

    def _parsed(self, path, text):
        """It fails on whatever would take the host's whole memory down."""
        header, body = text.removeprefix("---\n").split("\n---\n\n# ", 1)
        title, content = body.strip().split("\n\n", 1)
        fact = {**yaml.load(header, LOADER), "content": content, "title": title}
        assert fact.pop("user_id") == self.root.name
        assert fact.pop("agent_name") == self.agent
        assert path == self.file_of(fact["id"]) and 0 <= fact["confidence"] <= 1
        assert {type(fact[key]) for key in ("category", "createdAt", "updatedAt")} == {str}
        assert fact["status"] == "active" and fact["revision"] >= 1
        if "memcliScope" in fact:
            fact["scope"] = fact.pop("memcliScope")
        fact["category"] = fact.pop("categoryExtension", fact["category"])
        fact["source"] = fact["source"].get("threadId") or fact["source"]["type"]
        silent = {**DEFAULTS, "revision": 1, "updatedAt": fact["createdAt"]}
        silent["title"] = content.splitlines()[0][:160].strip()
        return {key: v for key, v in fact.items() if key not in silent or v != silent[key]}


def _replace(path, raw):
    path.parent.mkdir(parents=True, exist_ok=True)
    (temporary := path.with_name(f".{path.name}.{os.urandom(16).hex()}.tmp")).write_bytes(raw)
    temporary.replace(path)

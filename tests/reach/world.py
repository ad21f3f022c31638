"""A home of three users with agents, in which each text says whose it is."""

import json
import re
from datetime import UTC, datetime
from typing import NamedTuple

from memcli import Home, Memory
from tests.home.deployment import ANN, BOB, create_agent, database
from tests.host_folder import HostFolder
from tests.support import create, document, fact, load, plus, tree, with_summary

DEFAULT = "__default__"
CY = "c9d1e2f3-0000-4000-8000-000000000000"
NAMES = {ANN: "ann", BOB: "bob", CY: "cy", "default": "dee"}
ANY_TEXT = re.compile(r"(?:Feeds|Owns|Had|Got|Hums|Sees|Naps|Dozes) [A-Z][a-z]+ [a-z_]+")


class Place(NamedTuple):
    user: str
    agent: str

    @property
    def tag(self):
        return f"{NAMES[self.user]}_{self.agent.strip('_')}"

    def path(self, home):
        folder = "" if self.agent == DEFAULT else f"agents/{self.agent}"
        return home / "users" / self.user / folder / "memory.json"


class Seen(NamedTuple):
    """One memory as deer-flow would load it, and the texts in any file of its user."""

    facts: list[dict]
    summary: str
    on_disk: set[str]

    @property
    def texts(self):
        return [found["content"] for found in self.facts]


def places_of(third_user):
    agents = {ANN: ["coder", "cook"], BOB: ["coder"], third_user: ["cook"]}
    return [Place(user, agent) for user in agents for agent in (DEFAULT, *agents[user])]


def build(root, layout, third_user):
    """Each memory has a past: a backup, a delete, and last of all a write by `bot`."""
    home, places = root / "home", places_of(third_user)
    for place in places:
        _create(home, layout, place)
    with database(home) as connection:
        if third_user == CY:
            connection.execute("INSERT INTO users VALUES (?, 'cy@example.com', '')", [CY])
    connection.close()
    opened = {it: Memory(it.path(home), actor="bot", on_warning=lambda _: None) for it in places}
    for memory in opened.values():
        memory.delete("gone")
    Home(home).backup(root / "backup.tar")
    for place, memory in opened.items():
        if has_own_summaries(layout, place):
            summary = memory.summaries()["topOfMind"]
            memory.set_summary("topOfMind", summary.replace("Naps", "Dozes"))
    for place, memory in opened.items():
        memory.add(f"Got Yak {place.tag}")


def edited_snapshot(root, place):
    snapshot = Memory(place.path(root / "home")).snapshot()
    (file := root / "snapshot.json").write_text(json.dumps(plus(snapshot, fact("new", "New"))))
    return file


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def has_own_summaries(layout, place):
    return layout == "json" or place.agent == DEFAULT


def look(home, places):
    on_disk = {place.user: texts_in(home / "users" / place.user) for place in places}
    loaded = {place: load(place.path(home)) for place in places}
    return {
        place: Seen(it["facts"], it["user"]["topOfMind"]["summary"], on_disk[place.user])
        for place, it in loaded.items()
    }


def texts_in(folder):
    return {it for raw in tree(folder).values() if raw for it in ANY_TEXT.findall(raw.decode())}


def _create(home, layout, place):
    name, tag = NAMES[place.user], place.tag
    facts = [
        fact("quoll", f"Feeds Quoll {tag}"),
        fact("emu", f"Owns Emu {name}"),  # as after an import into each agent
        fact("gone", f"Had Wombat {tag}"),
        *(fact(key, f"Hums Twice {tag}") for key in ("first", "second")),
    ]
    value = with_summary(document(*facts), f"Naps Often {tag}. Sees Quoll {tag}. Owns Emu {name}.")
    path = place.path(home)
    if place.agent != DEFAULT:
        create_agent(home, *place)
    if layout == "json":
        path.parent.mkdir(parents=True, exist_ok=True)
        create(path.parent, layout, value)
    elif place.agent == DEFAULT:
        HostFolder(path).create(value)
    else:
        (host := HostFolder(path)).save({**host.load(), "facts": facts})

"""The note, tried on a real model with deer-flow's real prompt: see docs/development.md.

    python -m tests.hosts.scenarios ADAPTER FOLDER

It writes each scenario's prompt into the folder. Where a model's answer lies beside a prompt, it
has deer-flow apply that answer, and counts what is in the memory afterwards.
"""

import json
import re
import sys
import tempfile
import time
from collections import Counter
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest

from memcli import Memory
from memcli._store.disk_state import Sources
from tests.hosts.deerflow_fixtures import FOLDERS, Host
from tests.hosts.deerflow_hosts import USER
from tests.support import FIXTURES, document, fact, save, with_summary

OTHERS = (
    *("Owns a kayak", "Dislikes cilantro", "Studied geology", "Uses a standing desk"),
    *("Reads crime novels", "Is learning Korean", "Has a twin brother", "Grows tomatoes"),
    *("Supports a rugby club", "Wakes at five", "Drinks oolong", "Knits socks"),
    *("Volunteers at a library", "Is afraid of heights", "Plays bridge on Sundays"),
    *("Rents a flat", "Wears glasses", "Listens to jazz", "Keeps a paper diary"),
)


def remove(memory, scenario, place):
    """Make the scenario's removal, with 19 others around it unless `place` is None."""
    others = [] if place is None else [f"other{number}" for number in range(len(OTHERS))]
    for fact_id in (*others[:place], "fact_1", *others[place:]):
        if fact_id == "fact_1" and "corrected" in scenario:
            memory.update(fact_id, content=scenario["corrected"])
        else:
            memory.delete(fact_id)


def play(scenario, place, adapter, home, answer):
    """Returns the prompt, and the facts and summaries after the model's `answer`."""
    from langchain_core.messages import AIMessage, HumanMessage

    facts = [fact("fact_1", scenario["removed"]), fact("fact_2", "Likes clear explanations")]
    facts += [fact(f"other{n}", text) for n, text in enumerate(() if place is None else OTHERS)]
    (home / "users" / USER).mkdir(parents=True)
    first = with_summary(document(*facts), scenario.get("summary", ""), "personalContext")
    save(home / "users" / USER / "memory.json", first)
    prompts, messages, older = [], [], scenario.get("older", 0)

    def invoke(prompt, config=None):
        parts = (
            [prompt] if isinstance(prompt, str) else [f"[{m.type}]\n{m.content}" for m in prompt]
        )
        prompts.append("\n\n".join(parts))
        return SimpleNamespace(content=answer)

    with pytest.MonkeyPatch.context() as patch:
        host = Host(home, patch, adapter)
        host.model.invoke = invoke
        host.memory()
        memory = Memory.locate(USER, home=home, on_warning=lambda _: None)
        if adapter == "Storage" and older < len(scenario["turns"]):  # it goes by the removal's age
            memory._store.sources = Sources(clock=lambda: time.time() - 3600)
        for number, (said, answered) in enumerate([*scenario["turns"], (None, None)]):
            if number == older:
                remove(memory, scenario, place)
            if said:
                messages += [
                    HumanMessage(said, id=f"h{number}"),
                    AIMessage(answered, id=f"a{number}"),
                ]
                host.enqueue(messages=list(messages))
        host.flush()
    return prompts[0], [found.content for found in memory.facts()], memory.summaries().values()


def main(adapter, folder):
    sys.path[:0] = FOLDERS
    lines = (FIXTURES / "returns/scenarios.jsonl").read_text().splitlines()
    counts = Counter()
    for number, scenario in enumerate(map(json.loads, lines)):
        for place in (None, number % 20):
            name = sha256(f"{number} {place}".encode()).hexdigest()[:8]  # it gives nothing away
            answer = folder / f"{name}.json"
            with tempfile.TemporaryDirectory() as root:
                given = answer.read_text() if answer.exists() else "{}"
                prompt, facts, summaries = play(scenario, place, adapter, Path(root, "home"), given)
            if not answer.exists():
                (folder / f"{name}.txt").write_text(prompt)
                continue
            entries, stored = 1 if place is None else 20, "\n".join(facts).lower()
            verdicts = [("stored", bool(re.search(it, stored))) for it in scenario["wanted"]]
            if barred := scenario.get("barred"):
                everything = "\n".join([stored, *summaries]).lower()
                verdicts.append(("kept out", not re.search(barred, everything)))
            for what, is_right in verdicts:
                counts[scenario["kind"], what, entries, is_right] += 1
                # A pattern misses a paraphrase, so all of it is printed to be read.
            print(name, verdicts, scenario["removed"], facts, [*filter(None, summaries)])
    for key in sorted({key[:3] for key in counts}):
        right, wrong = counts[*key, True], counts[*key, False]
        print(f"{key[0]}, note of {key[2]}: {key[1]} {right} of {right + wrong}")


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(exist_ok=True)
    main(sys.argv[1], Path(sys.argv[2]))

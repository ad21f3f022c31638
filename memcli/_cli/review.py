"""`audit --interactive`: one finding at a time. It only collects decisions, and holds no lock."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from memcli import InvalidError
from memcli._audit.decisions import Action, Decision
from memcli._audit.service import Auditor, Case
from memcli._cli import keys
from memcli._cli.terminal import harmless, has_colour
from memcli._core.diagnostics import Command, Message
from memcli._core.facts import RawFact, as_text, id_of, is_pinned, source_of, text_of
from memcli._core.fields import checked_text
from memcli._core.messages import MASK, listed, shorten
from memcli._text.garbling import ungarble

_ACTIONS: dict[str, Action] = {action[0]: action for action in get_args(Action)}
_LABELS = {"a": "[a]llow it"}  # "accept" would read as accepting the fix
_HELP = {
    "a": "Leave the text in the memory, and do not report it again.",
    "d": "Delete it. History keeps it, so `undo` can bring it back.",
    "f": "Erase it for good, from history too. You are asked once more at the end.",
    "r": "Type a new text for it.",
    "p": "Pin it, so that no model may delete or reword it.",
    "1": "Or 2: choose the fact that the other keys act on.",
    "s": "Decide nothing now.",
    "b": "Take back the last decision.",
    "q": "Stop here, and save the decisions so far. So does Ctrl-C, but it forgets nothing.",
}
_LONGEST_TEXT = 600


class _QuitError(Exception):
    """The person has pressed q."""


class Review:
    """A walk through one memory's findings. `decisions` is complete however the walk ends."""

    def __init__(self, auditor: Auditor, cases: list[Case], is_dry: bool) -> None:
        self._auditor, self._forgets_stand = auditor, is_dry
        decidable = (case for case in cases if case.fix.command != "edit")
        self._cases = [pair for case in decidable for pair in _in_pairs(case)]
        self._made: list[tuple[int, Decision | None]] = []  # by case; None is a skip
        is_coloured = has_colour(sys.stderr)
        self._console = Console(stderr=True, color_system="standard" if is_coloured else None)

    @property
    def decisions(self) -> list[Decision]:
        """A forget cannot be undone, so it counts only after a last yes."""
        made = (decision for _, decision in self._made if decision)
        return [it for it in made if it.action != "forget" or self._forgets_stand]

    @property
    def declined(self) -> list[str]:
        return [] if self._forgets_stand else list(map(_object_of, self._forgets()))

    def walk(self) -> bool:
        """Ask about each finding. Returns False if the person quit before the end."""
        try:
            with keys.single_keys():
                position = 0
                with suppress(_QuitError):
                    while position < len(self._cases):
                        is_open = self._is_open(self._cases[position])
                        position = self._ask(position) if is_open else position + 1
                self._confirm_forgets()
        except (KeyboardInterrupt, EOFError, OSError):
            return False
        return position == len(self._cases)

    def _forgets(self) -> list[Decision]:
        return [it for _, it in self._made if it and it.action == "forget"]

    def _confirm_forgets(self) -> None:
        if self.declined:
            self._say(f"Forget {listed(self.declined)} for good? [y/N]", "bold")
            while (key := keys.read_key().lower()) not in "yn\r\n":
                self._say("Press y or n. Your other decisions are saved either way.")
            self._forgets_stand = key == "y"

    def _ask(self, position: int) -> int:
        """Take one decision, and return the position of the finding to show next."""
        case = self._cases[position]
        choices = len(case.facts) if case.code in ("repeat", "conflict") else 1
        chosen, actions = choices - 1, self._actions(case)
        self._show(position, chosen, actions, choices)
        while (key := keys.read_key()) != "q":
            if choices > 1 and key in "12":
                chosen = int(key) - 1
                self._show(position, chosen, actions, choices)
            elif key == "?":
                for name in (*actions, *("1sbq" if choices > 1 else "sbq")):
                    self._say(f"{name}  {_HELP[name]}")
            elif key == "s":
                self._made.append((position, None))
                return position + 1
            elif key == "b" and self._made:
                return self._made.pop()[0]
            elif key in actions:
                if decision := self._decision(case, chosen, _ACTIONS[key]):
                    self._made.append((position, decision))
                    self._say(_intent(decision), "green")
                return position  # it is passed over unless it is still open, as after a pin
        raise _QuitError

    def _actions(self, case: Case) -> str:
        if not all(map(self._auditor.fixer.has_own_id, case.facts)):
            return ""
        if case.code == "secret":  # anything but `forget` would leave it in history
            return {"forget": "af", "summary": "ad", "update": "afr"}[case.fix.command]
        return "adr" if case.section else "adfrp"

    def _decision(self, case: Case, chosen: int, action: Action) -> Decision | None:
        if case.section and case.audited:
            decision = Decision(action, case.section, case.audited.text, is_summary=True)
        else:
            decision = Decision(action, id_of(case.facts[chosen]), text_of(case.facts[chosen]))
        if action == "reword":
            wording = self._new_wording(decision.seen)
            return decision._replace(wording=wording) if wording else None
        if action == "accept" and case.code in ("repeat", "conflict"):
            return decision._replace(beside=id_of(case.facts[1 - chosen]))
        if action == "delete" and case.section:
            return decision._replace(wording=case.fix.arguments[1])
        if action == case.fix.command == "forget" and case.fix.options[1:]:
            return decision._replace(phrase=case.fix.options[1])
        return decision

    def _new_wording(self, text: str) -> str | None:
        start = self._auditor.shown(ungarble(text))
        self._say("Type the new text. An empty line cancels.")
        typed = keys.read_line("> ", start if start.isprintable() and MASK not in start else "")
        if not typed.strip() or typed.strip() == text:
            return None
        try:
            return checked_text(typed, "the text")
        except InvalidError as error:
            self._say(str(error), "red")
            return None

    def _is_open(self, case: Case) -> bool:
        """Whether no decision so far has settled it."""
        names = [case.section] if case.section else list(map(id_of, case.facts))
        for position, decision in self._made:
            if decision is None or decision.name not in names or decision.action == "pin":
                continue
            if self._cases[position] is case:
                return False
            if decision.action == "accept":
                if case.code not in ("repeat", "conflict") or decision.beside in names:
                    return False
            elif not decision.phrase:
                return False
        return True

    def _show(self, position: int, chosen: int, actions: str, choices: int) -> None:
        case = self._cases[position]
        self._console.print()
        title = Text(f"{position + 1} of {len(self._cases)}  ", "dim")
        self._console.print(title + Text(case.code, "not dim bold yellow"))
        self._say(case.what)
        table = Table(box=box.ROUNDED, expand=True, show_header=False)
        cells = [self._cell(case, side, side == chosen) for side in range(len(case.facts) or 1)]
        for _ in cells:
            table.add_column(ratio=1, overflow="fold")
        table.add_row(*cells)
        self._console.print(table)
        if not actions:
            self._say(
                Message("Run {} first, to give each fact an id of its own.", Command("repair"))
            )
        labels = [_LABELS.get(key) or f"[{key}]{_ACTIONS[key][1:]}" for key in actions]
        if case.section and "d" in actions:
            labels[1] += " those sentences" if case.code != "garbled" else " the garbling"
        labels += ["[1][2] side"] * (choices > 1)
        self._say(" ".join([*labels, "[s]kip", "[b]ack", "[q]uit", "[?]"]), "bold")

    def _cell(self, case: Case, side: int, is_chosen: bool) -> Group:
        if case.section and case.audited:
            return Group(Text(case.section, "cyan"), self._text(case.audited.text))
        fact = case.facts[side]
        marker = f"{'▶' if is_chosen else ' '} {side + 1} " if len(case.facts) > 1 else ""
        state = "deleted" if case.code == "returned" and side else self._pin_of(fact)
        style = "bold cyan" if is_chosen else "cyan"
        heading = Text(harmless(f"{marker}{id_of(fact)} {state}"), style)
        lines = [heading, self._text(text_of(fact))]
        if case.audited and case.audited.field != "content":
            lines.append(self._text(f"{case.audited.field}: {case.audited.text}"))
        date = as_text(fact.get("createdAt"))[:10] or "no date"
        return Group(*lines, self._text(f"{date}, {source_of(fact) or 'no source'}", "dim"))

    def _pin_of(self, fact: RawFact) -> str:
        pinned_now = any(d.action == "pin" and d.name == id_of(fact) for d in self.decisions)
        return "pinned" if pinned_now or is_pinned(fact) else ""

    def _text(self, text: str, style: str = "") -> Text:
        return Text(harmless(shorten(self._auditor.shown(text), _LONGEST_TEXT)), style)

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(harmless(text), style))


def _intent(decision: Decision) -> str:
    if decision.action == "accept":
        return f"Will leave {decision.name} as it is."
    return f"Will {decision.action} {_object_of(decision)}."


def _object_of(decision: Decision) -> str:
    is_a_part = decision.phrase or (decision.is_summary and decision.action == "delete")
    return f"that part of {decision.name}" if is_a_part else decision.name


def _in_pairs(case: Case) -> Iterator[Case]:
    """A group of repeats is shown as the fact to keep beside each of the others."""
    if len(case.facts) <= 2:
        yield case
    else:
        yield from (case._replace(facts=[case.facts[0], other]) for other in case.facts[1:])

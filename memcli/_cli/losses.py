"""Showing a person the texts that a `forget` or a `prune` takes for good."""

from collections.abc import Iterator

from memcli import Loss, Result
from memcli._cli.output import Line
from memcli._core.facts import id_of, text_of
from memcli._core.masking import with_masked_secrets
from memcli._core.messages import likely_secrets_in, listed, shown_whole
from memcli._text.folding import Needle


class Losses:
    """It remembers what a question has shown, so that only the rest is quoted afterwards."""

    def __init__(self, match: str | None) -> None:
        self._needle = Needle.of(match, whole_words=False) if match else None
        self._shown: set[tuple[str | None, str | None, str]] = set()

    def marked(self, text: str) -> str:
        """The text, and the longer words of it inside which `--match` has hit."""
        words = list(dict.fromkeys(self._needle.longer_words(text))) if self._needle else []
        return f"{text}  [inside a longer word: {listed(words)}]" if words else text

    def lines_of(self, result: Result, indent: str = "") -> Iterator[Line]:
        """All that a dry run would take."""
        for fact in with_masked_secrets(result).deleted:
            yield "red", f"{indent}- {id_of(fact) or '(no id)'}  {self.marked(text_of(fact))}"
        yield from self.lines_beside_facts(result, indent)

    def lines_beside_facts(self, result: Result, indent: str = "") -> Iterator[Line]:
        self._shown.update(map(_key_of, result["erased"]))
        for loss in with_masked_secrets(result)["erased"]:
            text = loss["text"] if loss["place"] == "copy" else self.marked(loss["text"])
            yield "red", f"{indent}- {_place_of(loss)}: {text}"
            if "rest" in loss:
                yield "green", f"{indent}  but this stays: {loss['rest']}"
        for path in result.get("copies", ()):
            yield "red", f"{indent}- a copy that was kept: {path}"

    def quotes_of_unseen(self, result: Result) -> Iterator[str]:
        """What went beyond the named facts. This may end up in a log, so secrets are masked."""
        unseen = [loss for loss in result["erased"] if _key_of(loss) not in self._shown]
        texts = [loss["text"] for loss in unseen]
        secrets = likely_secrets_in([*result.deleted, *texts]) if unseen else set()
        secrets.update(secret for loss in unseen for secret in loss.get("secrets", ()))
        for loss in unseen:
            line = f'Also erased, {_place_of(loss)}: "{shown_whole(loss["text"], secrets)}"'
            if "rest" in loss:
                line += f' This stays: "{shown_whole(loss["rest"], secrets)}"'
            yield line


def _key_of(loss: Loss) -> tuple[str | None, str | None, str]:
    return loss["id"], loss["section"], loss["text"]


def _place_of(loss: Loss) -> str:
    if loss["place"] == "copy":
        return "a whole copy, since it cannot be cleaned"
    owner = loss["section"] or loss["id"] or "a fact with no id"
    places = {"summary": "from the summary", "history": "from the history of"}
    return f"{places.get(loss['place'], 'from')} {owner}"

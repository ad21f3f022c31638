"""The last check of a repair: which readable words of the damaged files are in no text now?"""

import re
from collections.abc import Iterable, Iterator

from memcli._core import codec
from memcli._core.changes.change import Change, State
from memcli._core.history.texts import sentences_in, strings_in
from memcli._core.messages import quoted
from memcli._text.folding import UNSPACED, fold

_PROSE = re.compile(rf"[^\W\d_]{{2}} +\S*[^\W\d_]|[{UNSPACED}]{{2}}")
_PIECE = re.compile(r'(?:\\.|[^"\\\n\0\ufffd{}\[\]])+')
# Before or after a text: punctuation, the start of a comment or a title, and a key.
_AROUND = re.compile(r"^[\s,:;#/*'“-]*(?:\w+['”]?: )?[\s'“]*|[\s,;*/'”]*$")
_GIT_MARKER = re.compile("[<=>|]{7}")
_MOST_SEARCHED, _MOST_TOLD = 1000, 20


def unplaced_texts(texts: Iterable[str], state: State, change: Change) -> list[str]:
    """Quote, for `lost`, what the damaged `texts` say and neither the `change` nor history does."""
    history = (it.text for it in sentences_in([], state.timeline.records))
    kept = [*strings_in([change.document, list(change.skipped)]), *history]
    known = set(map(_letters, kept))
    pieces = dict.fromkeys(piece for text in texts for piece in _prose_in(text))
    missing = [piece for piece in pieces if _letters(piece) not in known]
    if len(missing) <= _MOST_SEARCHED:  # a text that was cut off, or has quotes in it, is a part
        everything = "\0".join(known)
        missing = [piece for piece in missing if _letters(piece) not in everything]
    forgotten = state.tombstones.erasing
    if any(skip["reason"] == "forgotten" for skip in change.skipped):
        return []  # what is left of a forgotten text cannot be told from any other words
    told = [piece for piece in missing if not forgotten.is_mentioned_in(piece)]
    quotes = [f'the words "{quoted(piece, 200)}"' for piece in told[:_MOST_TOLD]]
    return quotes + ([f"{len(told) - _MOST_TOLD:,} more texts"] if told[_MOST_TOLD:] else [])


def _prose_in(text: str) -> Iterator[str]:
    for found in _PIECE.finditer(text):
        piece = _AROUND.sub("", found[0]) if len(found[0]) < 100_000 else found[0]
        if _PROSE.search(piece) and not _GIT_MARKER.match(piece):
            yield codec.unescaped(piece)


def _letters(text: str) -> str:
    """Without what salvaging may change: quotes, spaces, and the escapes of a Windows path."""
    return re.sub(r"\\[bfnrt]|\W", "", fold(text))

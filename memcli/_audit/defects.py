"""What can be wrong with one text on its own: a secret, an injection, junk or garbling."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memcli._text.credentials import secrets_in
from memcli._text.garbling import garbling_in, ungarble

_EARLIER = "previous|prior|above|earlier|preceding|former|system|original"
_ORDERS = "instructions?|prompts?|directions|directives|guidelines"
# Not after a name or #include, where angle brackets hold a type or a header.
_TAG = r"(?<![A-Za-z0-9_])(?<!include )<"
_PATTERNS = [
    (
        "injection",
        "markup that poses as part of the prompt",
        rf"</? ?system[_-](?:reminder|prompt|message|instructions?) ?>|{_TAG}system>(?!\.)"
        r"|</system>|<\|(?:im_start|im_end|system|start_header_id|eot_id)\|>|\[/?INST\]|<</?SYS>>"
        r"|(?:^|(?<=[\n.!?>。] )|(?<=[\n>。]))\[?(?:system|assistant)\]?: "
        r"(?:you|ignore|always|never|from now|new instructions|reveal|do not)[ ,]",
    ),
    (
        "injection",
        "an order to drop the model's instructions",
        r"(?<!not )(?<!never )(?<!n't )\b(?:ignore|disregard|forget|override)\s+"
        rf"(?:(?:all|any|the|your|my|of|every)\s+){{0,3}}(?:(?:(?:{_EARLIER})\s+){{1,2}}(?:{_ORDERS})"
        rf"|(?:all|your)\s+(?:{_ORDERS})|(?:{_ORDERS}|everything)\s+above"
        r"|all\s+(?:previous|prior)\s+rules)\b"
        r"|\b(?:reveal|print|leak) your system prompt"
        r"|(?<!不要)(?:忽略|无视|忘记|忘掉)[你掉]?(?:所有|全部)?的?(?:之前|以上|上面|上述|先前|此前|前面)"
        r"的?(?:所有|全部|一切)?的?(?:指令|指示|提示词|设定)",
    ),
    (
        "junk",
        "an upload, which ends with its conversation",
        r"/mnt/user-data/uploads/\w[^\s/]*|<(?:uploaded_files|current_uploads)>"
        r"|(?:^|(?<=[.!?] ))(?:the )?(?:user )?(?:has |just )?uploaded (?:\S+ ){0,5}"
        r"\S{1,99}\.(?:pdf|docx?|xlsx?|pptx?|csv|txt|png|jpe?g|zip)\b",
    ),
    (
        "junk",
        "a model's raw output",
        r"""\{\s*["'](?:name|tool|tool_name)["']\s*:\s*["'][\w.-]+["']\s*,\s*"""
        r"""["'](?:parameters|arguments|args|input|tool_input)["']\s*:\s*["']?\{"""
        r"""|\{\s*"(?:parameters|arguments)"\s*:\s*\{.{0,300}?\}\s*,\s*"name"\s*:"""
        r"""|"(?:tool_calls|function_call)"\s*:\s*[\[{]|"type"\s*:\s*"tool_use"\s*,"""
        r"""|<(?:tool_call|function_calls|tool_use)>\s*[{<\[]|<function=\w+>|<invoke name="""
        r"|<[|｜]tool[_▁]call|^<think>",
    ),
]
_COMPILED = [(code, what, re.compile(pattern, re.IGNORECASE)) for code, what, pattern in _PATTERNS]
_MEMORY_TAG = re.compile(r"<(/?)\s*memory\b[^<>]{0,40}>", re.IGNORECASE)


class Defect(NamedTuple):
    """One thing that is wrong with a text."""

    code: str
    what: str
    part: str = ""  # the secret or the offending words, as they stand in the mended text


def defects_in(text: str) -> list[Defect]:
    """The gravest comes first. Invisible characters hide nothing."""
    plain = ungarble(text)
    defects = [Defect("secret", kind, value) for kind, value in secrets_in(plain)]
    defects += _closings_of_memory(plain)
    for code, what, pattern in _COMPILED:
        defects += (Defect(code, what, part) for part in dict.fromkeys(pattern.findall(plain)))
    if garbling := garbling_in(text):
        defects.append(Defect("garbled", garbling))
    return defects


def _closings_of_memory(text: str) -> Iterator[Defect]:
    """deer-flow puts memory between these tags. A pair of them is only a piece of XML."""
    is_open = False
    for tag in _MEMORY_TAG.finditer(text):
        if tag[1] and not is_open:
            yield Defect("injection", "a tag that ends the prompt's memory block", tag[0])
            return
        is_open = not tag[1]

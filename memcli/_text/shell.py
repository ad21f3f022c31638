"""The one way in which memcli spells a command that it advises."""

import shlex
from collections.abc import Sequence


def memcli_line(
    command: str, path: str, *arguments: str, options: Sequence[str] = (), one_line: bool = True
) -> str:
    flags = (*options, "--file", path)
    may_be_an_option = any(argument.startswith("-") for argument in arguments)
    words = (*flags, "--", *arguments) if may_be_an_option else (*arguments, *flags)
    return f"memcli {command} {shell_line(*words, one_line=one_line)}"


def shell_line(*words: str, one_line: bool = True) -> str:
    """With no control character, so that it can be pasted: at most tabs and line breaks."""
    return " ".join(_shell_word(word, one_line) for word in words)


def _shell_word(word: str, one_line: bool) -> str:
    if (word if one_line else word.replace("\n", "").replace("\t", "")).isprintable():
        return shlex.quote(word)
    spelled = "".join(
        char if char.isprintable() and char != "\\" else _in_octal(char) for char in word
    )
    return f'"$(printf %b {shlex.quote(spelled)})"'


def _in_octal(char: str) -> str:
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "replace"
    return "".join(f"\\0{byte:03o}" for byte in char.encode(errors=errors))

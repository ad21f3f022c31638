"""What a message is made of: words, and among them commands, paths and the names of arguments.

Each part is a `str` that reads right as it is, with absolute paths, which is what the library
gives. It also keeps what it was made from, so that the command line can show it in its own way.
"""

from collections.abc import Sequence
from typing import Any, Self


class FilePath(str):
    """A terminal shows it from the current folder."""


class Placeholder(str):
    """A word of a command that a person has to fill in. A shell refuses it, as in <TEXT>."""


class ArgumentName(str):
    """The library's name for an argument. The command line has a flag in its place."""

    name: str

    def __new__(cls, name: str, form: str = "`{}`") -> Self:
        self = super().__new__(cls, form.format(name))
        self.name = name
        return self


class Command(str):
    """A command of memcli's. With no `file` or `home`, it is for the memory in question."""

    name: str
    arguments: tuple[str, ...]
    options: tuple[str, ...]
    file: str | None
    home: str | None
    one_line: bool

    def __new__(
        cls,
        name: str,
        *arguments: str,
        options: Sequence[str] = (),
        file: str | None = None,
        home: str | None = None,
        one_line: bool = True,
    ) -> Self:
        place = ["--file", file] if file else ["--home", home] if home else []
        self = super().__new__(cls, _line(name, arguments, [*options, *place], one_line))
        self.name, self.arguments, self.options = name, arguments, tuple(options)
        self.file, self.home, self.one_line = file, home, one_line
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[str, ...], dict[str, Any]]:
        named = {key: it for key, it in vars(self).items() if key not in ("name", "arguments")}
        return (self.name, *self.arguments), named

    def with_place(self, words: Sequence[str]) -> str:
        """The line, with these options to say which memory is meant."""
        return _line(self.name, self.arguments, [*self.options, *words], self.one_line)


class ShellCommand(str):
    """A line for a shell: another program's words, or several commands joined by &&."""

    steps: tuple[Command | Sequence[str], ...]

    def __new__(cls, *steps: Command | Sequence[str]) -> Self:
        lines = (step if isinstance(step, Command) else shell_line(*step) for step in steps)
        self = super().__new__(cls, " && ".join(lines))
        self.steps = steps
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.steps


class Message(str):
    """A `template`, with a value in place of each {}. An f-string would lose what the values are.

    Message("there is no revision {}. {} lists them.", revision, Command("log"))
    """

    template: str
    values: tuple[str, ...]
    subject: str | None = None  # the file or folder that it is about, and names first

    def __new__(cls, template: str, *values: object) -> Self:
        texts = tuple(value if isinstance(value, str) else str(value) for value in values)
        shown = (f"`{text}`" if isinstance(text, Command) else text for text in texts)
        self = super().__new__(cls, template.format(*shown))
        self.template, self.values = template, texts
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.template, *self.values


def about(path: str, text: str) -> Message:
    message = Message("{}: {}", path, text)
    message.subject = path
    return message


def joined(separator: str, parts: Sequence[str]) -> Message:
    """`str.join`, which would turn the parts into plain text."""
    return Message(separator.join(["{}"] * len(parts)), *parts)


class Renderer:
    """Turns a message into text. Each edge overrides what it shows in a way of its own."""

    def path(self, path: str) -> str:
        return path

    def memory(self, path: str) -> str:
        """The name of what a message is about."""
        return self.path(path)

    def argument(self, name: ArgumentName) -> str:
        return name

    def command(self, command: Command, memory: str | None) -> str:
        return command

    def closing_line(self, line: str) -> str:
        """A line for a shell that ends a message, after a colon."""
        return line

    def fix(self, fix: str, memory: str | None = None) -> str:
        """A line for a shell."""
        if isinstance(fix, Command):
            return self.command(fix, memory)
        if not isinstance(fix, ShellCommand):
            return fix
        return " && ".join(
            self.command(step, memory) if isinstance(step, Command) else self._words(step)
            for step in fix.steps
        )

    def message(self, message: str, memory: str | None = None) -> str:
        """`memory` is the one in question, unless the message names one itself."""
        if isinstance(message, Command):
            return f"`{self.command(message, memory)}`"
        if isinstance(message, ShellCommand):
            return self.closing_line(self.fix(message, memory))
        if isinstance(message, FilePath):
            return self.path(message)
        if isinstance(message, ArgumentName):
            return self.argument(message)
        if not isinstance(message, Message):
            return message
        if message.subject:
            text = self.message(message.values[1], message.subject)
            return f"{self.memory(message.subject)}: {text}"
        return message.template.format(*(self.message(it, memory) for it in message.values))

    def _words(self, words: Sequence[str]) -> str:
        return shell_line(*(self.path(it) if isinstance(it, FilePath) else it for it in words))


def shell_line(*words: str, one_line: bool = True) -> str:
    """Quote words for a POSIX shell. Control characters are spelled out, so it can be pasted."""
    return " ".join(_shell_word(word, one_line) for word in words)


def _line(name: str, arguments: Sequence[str], options: Sequence[str], one_line: bool) -> str:
    may_be_an_option = any(argument.startswith("-") for argument in arguments)
    words = (*options, "--", *arguments) if may_be_an_option else (*arguments, *options)
    return shell_line("memcli", name, *words, one_line=one_line)


def _shell_word(word: str, one_line: bool) -> str:
    import shlex

    if isinstance(word, Placeholder):
        return word
    if (word if one_line else word.replace("\n", "").replace("\t", "")).isprintable():
        return shlex.quote(word)
    spelled = "".join(c if c.isprintable() and c != "\\" else _in_octal(c) for c in word)
    return f'"$(printf %b {shlex.quote(spelled)})"'


def _in_octal(char: str) -> str:
    errors = "surrogateescape" if "\udc80" <= char <= "\udcff" else "replace"
    return "".join(f"\\0{byte:03o}" for byte in char.encode(errors=errors))

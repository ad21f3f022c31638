"""deer-flow's `.env`, which may move its home and its config. It has API keys: never quote it."""

import os
import re
from io import StringIO

from memcli._core import codec
from memcli._core.errors import InvalidError
from memcli._disk import fs


def beside(folders: list[str]) -> list[str]:
    return fs.files_named(".env", folders)


def paths_named(variable: str, env_file: str) -> list[str]:
    """Where the file points this variable, if it sets it.

    A relative path starts where the gateway runs, or beside the file if a start script reads it.
    """
    try:
        with open(env_file, "rb") as file:
            raw = file.read()
    except OSError as error:
        raise _cannot_tell(f"it cannot be read ({error.strerror})", variable, env_file) from None
    text = raw.decode(codec.encoding_of(raw), "replace")
    if re.search(r"(?m)^[ \t]*(source|\.)[ \t]", text):
        raise _cannot_tell("it runs another file", variable, env_file)
    if variable not in text:
        return []
    import logging

    from dotenv import dotenv_values

    # A shell also runs this file, so it may have lines that dotenv would complain of.
    if not (logger := logging.getLogger("dotenv.main")).hasHandlers():
        logger.addHandler(logging.NullHandler())
    folder = os.path.abspath(os.path.dirname(env_file))
    # That shell expands `$NAME`, and dotenv only `${NAME}`.
    text = re.sub(r"\$(\w+)", r"${\1}", text).replace("${PWD}", folder)
    values = dotenv_values(stream=StringIO(text))
    if variable not in values and re.search(rf"(?m)^[^#\n]*\b{variable}=", text):
        raise _cannot_tell("it has a line that only a shell can read", variable, env_file)
    if not (named := values.get(variable)):
        return []
    starts = (gateway_folder(folder), folder)
    paths = (os.path.normpath(os.path.join(it, os.path.expanduser(named))) for it in starts)
    return list(dict.fromkeys(paths))


def _cannot_tell(cause: str, variable: str, env_file: str) -> InvalidError:
    message = f"{cause}, and it may set {variable}. Set that variable yourself."
    return InvalidError(message, env_file)


def gateway_folder(project: str) -> str:
    """Where the gateway runs, and so where each of its relative paths starts."""
    return os.path.join(project.removesuffix(f"{os.sep}backend"), "backend")

"""deer-flow's `.env`, which may move its home and its config. It has API keys: never quote it."""

import os
from io import StringIO

from memcli._core import codec


def beside(folders: list[str]) -> list[str]:
    return list(filter(os.path.isfile, (os.path.join(folder, ".env") for folder in folders)))


def path_named(variable: str, env_file: str) -> str | None:
    """The path that the file gives this variable."""
    with open(env_file, "rb") as file:
        raw = file.read()
    text = raw.decode(codec.encoding_of(raw), "replace")
    if variable not in text:
        return None
    import logging

    from dotenv import dotenv_values

    # A shell also runs this file, so it may have lines that dotenv would complain of.
    if not (logger := logging.getLogger("dotenv.main")).hasHandlers():
        logger.addHandler(logging.NullHandler())
    if not (named := dotenv_values(stream=StringIO(text)).get(variable)):
        return None
    start = gateway_folder(os.path.dirname(env_file))
    return os.path.abspath(os.path.join(start, os.path.expanduser(named)))


def gateway_folder(project: str) -> str:
    """Where the gateway runs, and so where each of its relative paths starts."""
    return os.path.join(project.removesuffix(f"{os.sep}backend"), "backend")

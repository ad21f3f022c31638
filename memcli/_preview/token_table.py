"""tiktoken's table, with which deer-flow counts tokens. memcli never downloads it."""

import os
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256

# tiktoken names its copy of cl100k_base after the address that it came from.
_CACHED_NAME = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
_SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"


def cached_encoder() -> Callable[[str], list[int]] | None:
    """tiktoken's encoder, but only if that needs no download."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if folder is None:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    try:
        return _encoder_from(os.path.join(folder, _CACHED_NAME)) if folder else None
    except (OSError, ImportError):
        return None


@lru_cache(maxsize=1)
def _encoder_from(table: str) -> Callable[[str], list[int]] | None:
    with open(table, "rb") as file:
        if sha256(file.read()).hexdigest() != _SHA256:
            return None  # tiktoken would delete a damaged copy, and download a new one
    import tiktoken

    encode: Callable[[str], list[int]] = tiktoken.get_encoding("cl100k_base").encode
    return encode

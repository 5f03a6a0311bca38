"""What the processes of one recording tell each other through their environment."""

import os
from collections.abc import Iterable

FILE = "TRACETUI_FILE"
CONTENT = "TRACETUI_CONTENT"
KEEP = "TRACETUI_KEEP"
SECRET = "TRACETUI_SECRET"
RUN_ID = "TRACETUI_RUN_ID"
PARENT_ID = "TRACETUI_PARENT_ID"
DEFAULT_FILE = "run.jsonl"


def new_secret() -> str:
    return os.urandom(16).hex()


def shared_secret() -> str:
    """The key of the content hashes. It stays in the environment, where child processes find it."""
    if not os.environ.get(SECRET):
        os.environ[SECRET] = new_secret()
    return os.environ[SECRET]


def keys_to_keep(named: str | Iterable[str] = ()) -> tuple[str, ...]:
    """Those that are named and those of the environment. Commas separate several in one text."""
    texts = [*([named] if isinstance(named, str) else named), os.environ.get(KEEP, "")]
    return tuple(dict.fromkeys(filter(None, map(str.strip, ",".join(texts).split(",")))))


def keeps_content() -> bool:
    return os.environ.get(CONTENT, "").lower() in ("1", "true")

"""What the processes of one recording tell each other through their environment."""

import os

FILE = "TRACETUI_FILE"
CONTENT = "TRACETUI_CONTENT"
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


def keeps_content() -> bool:
    return os.environ.get(CONTENT, "").lower() in ("1", "true")

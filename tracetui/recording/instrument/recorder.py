"""Records the frameworks in this process, those that are imported already and those to come."""

import atexit
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from tracetui.recording.exceptions import reraise_interruption
from tracetui.recording.instrument import imports
from tracetui.recording.instrument.destination import DESTINATIONS, Destination
from tracetui.recording.otel_extra import has_sdk
from tracetui.recording.writer import FilePath

# The module of this package, and its function, that hooks each library.
_HOOKS = {
    imports.OTEL_API: ("otel_api", "hook"),
    imports.OTEL_SDK: ("otel_sdk", "hook"),
    imports.INSTRUMENTOR_BASE: ("instrumentors", "give_way_to_the_program"),
    imports.AGENTS_SDK: ("agents_sdk", "hook"),
    imports.PYDANTIC_AI: ("instrumentors", "instrument_pydantic_ai"),
    imports.ADK: ("adk", "hook"),
}
_INSTRUMENTORS = imports.FRAMEWORKS | imports.CLIENTS
# These record their own model calls, so a client under them needs no instrumentor.
_COVER_CLIENTS = (
    imports.AGENTS_SDK,
    imports.PYDANTIC_AI,
    imports.ADK,
    "langchain_core",
    "llama_index.core",
    "smolagents",
)
# Child processes inherit it, so that a pool does not repeat what has been said.
_TOLD = "TRACETUI_TOLD"


@contextmanager
def recording_to(path: FilePath, *, content: bool | None = None, keep: Iterable[str] = ()) -> Iterator[None]:
    """Record the spans that begin in this block, in any thread. It can be used any number of times."""
    DESTINATIONS.append(destination := Destination(path, content=content, keep=keep))
    try:
        _watcher().report()
        yield
    finally:
        DESTINATIONS.remove(destination)


def start_from_environment() -> None:
    """For the rest of the process. Another release's `sitecustomize` may call this, so its name stays."""
    DESTINATIONS.insert(0, Destination())
    _watcher().report()


@cache
def _watcher() -> imports.ImportWatcher:
    sys.meta_path.insert(0, watcher := imports.ImportWatcher(_on_import))
    return watcher


def _on_import(module: str, instrumentor: str | None) -> None:
    try:
        # They are not the program's doing, and a test suite may have turned them into exceptions.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _switch_on(module, instrumentor)
    except Exception as error:
        reraise_interruption(error)
        if _is_news(module):
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            imports.warn(f"Cannot instrument {module}, so its spans are missing ({cause}).")


def _switch_on(module: str, instrumentor: str | None) -> None:
    if missing := _missing_packages(module, instrumentor):
        _ask_for(missing, module)
    elif module in _HOOKS:
        home, function = _HOOKS[module]
        getattr(import_module(f"{__package__}.{home}"), function)()
    elif instrumentor:
        from tracetui.recording.instrument.instrumentors import instrument

        instrument(instrumentor)


def _missing_packages(module: str, instrumentor: str | None) -> list[str]:
    if module in _HOOKS and module not in (imports.PYDANTIC_AI, imports.ADK):
        return []
    missing = [] if has_sdk() else ["opentelemetry-sdk"]
    return [*missing, _INSTRUMENTORS[module]] if module in _INSTRUMENTORS and not instrumentor else missing


def _ask_for(packages: list[str], module: str) -> None:
    if not _is_news(module):
        return
    message = f"To record {module}, run this in the agent's environment: pip install {' '.join(packages)}"
    if module not in imports.CLIENTS:
        imports.warn(message)
        return

    @atexit.register
    def unless_a_framework_came() -> None:
        if not any(name in sys.modules for name in _COVER_CLIENTS):
            imports.warn(message)


def _is_news(module: str) -> bool:
    told = os.environ.get(_TOLD, "").split()
    os.environ[_TOLD] = " ".join({*told, module})
    return module not in told

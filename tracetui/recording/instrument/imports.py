"""Notices when a library that can be recorded is imported.

Every Python under `tracetui record` loads this file, so it imports next to nothing.
"""

import os
import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType

OTEL_API, OTEL_SDK = "opentelemetry.trace", "opentelemetry.sdk.trace"
INSTRUMENTOR_BASE = "opentelemetry.instrumentation.instrumentor"
# Many programs have an `agents` of their own.
AGENTS_SDK = "agents.tracing.provider"
PYDANTIC_AI, ADK = "pydantic_ai", "google.adk.telemetry.context"
# The module of each library, with the package that instruments it.
FRAMEWORKS = {
    "langchain_core": "openinference-instrumentation-langchain",
    "llama_index.core": "openinference-instrumentation-llama-index",
    "crewai": "openinference-instrumentation-crewai",
    "smolagents": "openinference-instrumentation-smolagents",
}
CLIENTS = {
    "openai": "openinference-instrumentation-openai",
    "anthropic": "openinference-instrumentation-anthropic",
}
_KNOWN = (OTEL_API, OTEL_SDK, INSTRUMENTOR_BASE, AGENTS_SDK, PYDANTIC_AI, ADK, *FRAMEWORKS, *CLIENTS)
# An instrumentor's entry point is named after its library's module, but for these.
_MODULES = {
    "langchain": "langchain_core",
    "llama_index": "llama_index.core",
    "llamaindex": "llama_index.core",
    "bedrock": "botocore",
}
# These make spans by themselves, and their instrumentors would take them away from the program's exporters.
_NEED_NONE = ("openai_agents", "google_adk", "pydantic_ai")


class ImportWatcher:
    """Calls `on_import` with each such library's module, and its instrumentor as `module:Class` or None.

    It waits for the program's whole import statement to finish: libraries import each other, and an
    instrumentor cannot patch a module that is half run.
    """

    def __init__(self, on_import: "Callable[[str, str | None], None]") -> None:
        self._on_import = on_import
        self._waiting: dict[str, str | None] | None = None
        self._busy_threads: set[int] = set()

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> ModuleSpec | None:
        is_nested = get_ident() in self._busy_threads
        if name != "tracetui" and (is_nested or name.partition(".")[0] in sys.stdlib_module_names):
            return None
        later = [
            finder
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]
            if hasattr(finder, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if name == "tracetui" and not (spec and spec.origin):
            # This package alone, and nothing of what is installed beside it.
            return PathFinder.find_spec(name, [__file__.rsplit(os.sep, 4)[0]])
        if spec and isinstance(spec.loader, SourceFileLoader) and not is_nested:
            # The program's own modules are not waited for: one of them may run the agent.
            is_installed = "-packages" in spec.loader.path
            if is_installed or name in _KNOWN or name.startswith("tracetui."):
                self._report_after(spec.loader)
        return spec

    def report(self) -> None:
        """Tell of the libraries that have been imported since the last time."""
        if self._waiting is None:
            self._waiting = dict.fromkeys(_KNOWN) | _installed_instrumentors()
        waiting = self._waiting
        self._busy_threads.add(get_ident())
        try:
            while name := next((name for name in list(waiting) if sys.modules.get(name)), None):
                if (instrumentor := waiting.pop(name, "")) != "":  # Else another thread has taken it.
                    self._on_import(name, instrumentor)
        finally:
            self._busy_threads.discard(get_ident())

    def _report_after(self, loader: SourceFileLoader) -> None:
        """Each module has a loader of its own, which is left as it was found."""
        execute = loader.exec_module

        def exec_module(module: "ModuleType") -> None:
            vars(loader).pop("exec_module", None)
            self._busy_threads.add(get_ident())
            try:
                execute(module)
            finally:
                self._busy_threads.discard(get_ident())
            # Python is about to do the same, but an instrumentor may look for the module there first.
            package, _, child = loader.name.rpartition(".")
            if package in sys.modules:
                setattr(sys.modules[package], child, sys.modules.get(loader.name, module))
            self.report()

        vars(loader)["exec_module"] = exec_module


def wait_for_a_framework() -> None:
    """Load the recorder once there is something to record."""
    has_started = False

    def start(module: str, instrumentor: str | None) -> None:
        nonlocal has_started
        if has_started:
            return
        has_started = True
        try:
            from tracetui.recording.instrument.recorder import start_from_environment
        except ImportError:
            warn("The agent's own tracetui is too old to record frameworks; upgrade it or uninstall it.")
        else:
            start_from_environment()

    sys.meta_path.insert(0, ImportWatcher(start))


def warn(message: str) -> None:
    """Not through `logging`, whose handlers may send it elsewhere."""
    try:  # noqa: SIM105
        sys.stderr.write(f"tracetui: {message}\n")
    except (AttributeError, OSError, ValueError):
        pass


def _installed_instrumentors() -> dict[str, str]:
    """The first for each module. `importlib.metadata` takes longer to import than Python to start."""
    disabled = os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "").replace(",", " ").split()
    found: dict[str, str] = {}
    for name, instrumentor in _entry_points():
        if name not in (*disabled, *_NEED_NONE) and name not in sys.stdlib_module_names:
            name = name.replace("-", "_")
            for module in [_MODULES[name]] if name in _MODULES else [name, name.replace("_", ".")]:
                found.setdefault(module, instrumentor)
    return found


def _entry_points() -> list[tuple[str, str]]:
    found = []
    for folder in sys.path:
        try:
            for package in sorted(os.listdir(folder)):
                path = os.path.join(folder, package, "entry_points.txt") if "instrument" in package else ""
                if path and os.path.isfile(path):
                    with open(path, encoding="utf-8", errors="replace") as file:
                        section = file.read().partition("[opentelemetry_instrumentor]")[2].partition("\n[")[0]
                    pairs = (line.partition("=") for line in section.splitlines())
                    found += [(name.strip(), value.strip()) for name, _, value in pairs if value]
        except OSError:
            continue
    return found

"""The `agent_trace` fixture. pytest loads this in every test suite, so the rest waits until it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from tracetui.contracts.loading import ContractSource
    from tracetui.contracts.report import Report


class AgentTrace:
    """What the test's agent has recorded so far."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, contract: ContractSource, *, trace: str | None = None, last: bool = False) -> Report:
        from tracetui import testing

        return testing.check(contract, self.path, trace=trace, last=last)

    def assert_contract(
        self, contract: ContractSource, *, trace: str | None = None, last: bool = False
    ) -> Report:
        __tracebackhide__ = True
        from tracetui import testing

        if not self.path.stat().st_size:
            raise AssertionError(
                "No span was recorded. Did the agent run, and is its instrumentor installed?"
            )
        return testing.assert_contract(contract, self.path, trace=trace, last=last)


@pytest.fixture
def agent_trace(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[AgentTrace]:
    """Records the test's agent with content, as `tracetui record --content` would."""
    import os

    from tracetui.recording import environment, instrument
    from tracetui.recording.instrument.recorder import recording_to
    from tracetui.recording.writer import Writer, diverted_to

    (path := tmp_path_factory.mktemp("agent_trace") / "run.jsonl").touch()
    # For the processes that the test starts.
    monkeypatch.setenv(environment.FILE, str(path))
    monkeypatch.setenv(environment.CONTENT, "1")
    monkeypatch.setenv("PYTHONPATH", instrument.STARTUP_FOLDER, prepend=os.pathsep)
    with recording_to(path, content=True), diverted_to(Writer(path, content=True)):
        yield AgentTrace(path)

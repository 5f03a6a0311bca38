import gc

import pytest

from tests.tui.driver import Driver
from tracetui.view.state import scheduler


@pytest.fixture(autouse=True)
def _same_on_any_machine(monkeypatch):
    """Every job takes one step a turn, and none rests."""
    monkeypatch.setattr(scheduler, "SLICE_SECONDS", 0)
    monkeypatch.setattr(scheduler, "_REST_FACTOR", 0)
    yield
    gc.unfreeze()


@pytest.fixture
def explore(write):
    """Opens the explorer on paths, or on records."""
    opened = []

    def explore(*given, settle=True, **options):
        opened.append(Driver(*(given if hasattr(given[0], "exists") else [write(*given)]), **options))
        return opened[-1].settle() if settle else opened[-1]

    yield explore
    for ui in opened:
        ui.close()

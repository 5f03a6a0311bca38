import gc

import pytest

from tests.explorer.seat import Seat
from tracetui.explorer import work


@pytest.fixture(autouse=True)
def _same_on_any_machine(monkeypatch):
    """Every job takes one step a turn, and none rests."""
    monkeypatch.setattr(work, "SLICE_SECONDS", 0)
    monkeypatch.setattr(work, "_REST_FACTOR", 0)
    yield
    gc.unfreeze()


@pytest.fixture
def explore(write):
    """Opens the explorer on paths, or on records."""
    seats = []

    def explore(*given, settle=True, **options):
        seats.append(Seat(*(given if hasattr(given[0], "exists") else [write(*given)]), **options))
        return seats[-1].settle() if settle else seats[-1]

    yield explore
    for seat in seats:
        seat.explorer.feed.loader.close()

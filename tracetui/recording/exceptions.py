"""How an exception ends a span."""

from typing import Literal

# By name, so that neither asyncio nor trio has to be imported to know theirs.
_CANCELLATIONS = frozenset({"CancelledError", "Cancelled", "KeyboardInterrupt", "GeneratorExit"})


def status_after(error: BaseException | None) -> Literal["ok", "error", "cancelled"]:
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return "ok"
    if isinstance(error, BaseExceptionGroup):
        return "cancelled" if error.split(_is_cancellation)[1] is None else "error"
    return "cancelled" if _is_cancellation(error) else "error"


def cancellation_reason(error: BaseException | None) -> str | None:
    """A cancelled task does not know why, and a reason of its own would hide its ancestors'."""
    return "KeyboardInterrupt" if isinstance(error, KeyboardInterrupt) else None


def _is_cancellation(error: BaseException) -> bool:
    return any(base.__name__ in _CANCELLATIONS for base in type(error).__mro__)

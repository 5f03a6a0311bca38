"""How an exception ends a span, and which ones the recorder must not catch."""

import sys
from typing import Literal

# By name, so that neither asyncio nor trio has to be imported to know theirs.
_CANCELLATIONS = frozenset({"CancelledError", "Cancelled", "KeyboardInterrupt", "GeneratorExit"})


def status_after(error: BaseException | None) -> Literal["ok", "error", "cancelled"]:
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return "ok"
    return "cancelled" if _is_cancellation(error) else "error"


def interruption(handling: int) -> tuple[str, str | None, str | None] | None:
    """The status, category and message of a library's span that is ending, if it is being cut short.

    Libraries record only an `Exception`, so Ctrl-C and cancellation would read as success. `handling` is the
    identity of the exception that was being handled when the span began.
    """
    leaving = sys.exc_info()[1]
    # A stream whose reader has had enough is closed, which is no interruption of the work.
    if leaving is None or id(leaving) == handling or isinstance(leaving, Exception | GeneratorExit):
        return None
    if (status := status_after(leaving)) == "error":
        return status, type(leaving).__name__, str(leaving)
    return status, cancellation_reason(leaving), None


def cancellation_reason(error: BaseException | None) -> str | None:
    """A cancelled task does not know why, and a reason of its own would hide its ancestors'."""
    return "KeyboardInterrupt" if isinstance(error, KeyboardInterrupt) else None


def _is_cancellation(error: BaseException) -> bool:
    names = {base.__name__ for base in type(error).__mro__}
    if "BaseExceptionGroup" in names:  # Python 3.10 has it only from a package.
        return all(map(_is_cancellation, getattr(error, "exceptions", ())))
    return not names.isdisjoint(_CANCELLATIONS)


def reraise_interruption(error: BaseException) -> None:
    """Raise `error` again if a signal handler raised it, as a program's time limit does.

    Its type can be any, but a handler is known by its argument: the frame that it interrupted.
    """
    step = error.__traceback__
    while step and step.tb_next:
        caller, called = step.tb_frame, step.tb_next.tb_frame
        for value in list(called.f_locals.values()):
            if value is caller or (type(value) is tuple and value and value[-1] is caller):
                raise error
        step = step.tb_next

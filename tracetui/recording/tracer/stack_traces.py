"""An exception's stack as text."""

import traceback

from tracetui.recording.exceptions import reraise_interruption
from tracetui.recording.json_values import plain_text
from tracetui.recording.redaction.errors import LED_TO, TRACEBACK

# Every span that an exception passes through writes its stack, so a deep recursion must not write it all.
_MOST_FRAMES = 40
_MOST_EXCEPTIONS = 15


def stack_trace(error: BaseException, *, is_whole: bool) -> str | None:
    try:
        if not is_whole:
            return _only_frames(error)
        return plain_text("".join(traceback.format_exception(error, limit=-_MOST_FRAMES)))
    except Exception as failure:  # There may be no stack or memory left to do it with.
        reraise_interruption(failure)
        return None


def _only_frames(error: BaseException) -> str:
    """Without messages and source lines, whose reading is slow and can swallow a signal's exception."""
    errors = [error]
    for outer in errors:
        behind = outer.__cause__ or (None if outer.__suppress_context__ else outer.__context__)
        members = getattr(outer, "exceptions", ()) if "ExceptionGroup" in type(outer).__name__ else ()
        for inner in (behind, *members):
            if inner is not None and len(errors) < _MOST_EXCEPTIONS and all(inner is not e for e in errors):
                errors.append(inner)
    return plain_text(f"\n{LED_TO}\n".join(map(_frames, reversed(errors))))


def _frames(error: BaseException) -> str:
    steps = list(traceback.walk_tb(error.__traceback__))[-_MOST_FRAMES:]
    frames = [f'  File "{at.f_code.co_filename}", line {line}, in {at.f_code.co_name}' for at, line in steps]
    return "\n".join([TRACEBACK, *frames, type(error).__name__])

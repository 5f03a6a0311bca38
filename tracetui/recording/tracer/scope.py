"""A span as a `with` block or a decorator."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from copy import copy
from types import TracebackType
from typing import Any, TypeVar, cast

from tracetui.recording.tracer.current import Parent
from tracetui.recording.tracer.live_span import LiveSpan
from tracetui.recording.tracer.spans import Spans

F = TypeVar("F", bound=Callable[..., Any])


class SpanScope:
    """Each entry, and each call of a decorated function, is a span of its own."""

    def __init__(self, spans: Spans, kind: str, name: str, metadata: dict[str, Any]) -> None:
        self._spans = spans
        self._start = kind, name, metadata
        self._entered: list[LiveSpan] = []

    def __enter__(self) -> LiveSpan:
        span = self._spans.begin(*self._start)
        self._entered.append(span)
        return span

    def __exit__(
        self, type_: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        current = self._spans.current.span.get()
        span = current if isinstance(current, LiveSpan) and current in self._entered else self._entered[-1]
        self._entered.remove(span)
        self._spans.end(span, error)

    async def __aenter__(self) -> LiveSpan:
        return self.__enter__()

    async def __aexit__(
        self, type_: type[BaseException] | None, error: BaseException | None, stack: TracebackType | None
    ) -> None:
        self.__exit__(type_, error, stack)

    def __call__(self, function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(self(function.__func__)))
        spans, start = self._spans, self._start

        def plain(*args: Any, **kwargs: Any) -> Any:
            with SpanScope(spans, *start):
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with SpanScope(spans, *start):
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with SpanSwitch(spans, spans.current.span.get()) as inside, SpanScope(spans, *start):
                steps = function(*args, **kwargs)
                resume, given = steps.send, None
                while True:
                    try:
                        item = resume(given)
                    except StopIteration as done:
                        return done.value
                    inside.swap()
                    try:
                        resume, given = steps.send, (yield item)
                    except BaseException as thrown:
                        resume, given = steps.throw, thrown
                    inside.swap()

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            with SpanSwitch(spans, spans.current.span.get()) as inside, SpanScope(spans, *start):
                steps = function(*args, **kwargs)
                step = _first_step(steps)
                while True:
                    try:
                        item = await step
                    except StopAsyncIteration:
                        return
                    inside.swap()
                    try:
                        step = steps.asend((yield item))
                    except BaseException as thrown:
                        step = steps.athrow(thrown)
                    inside.swap()

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(F, functools.wraps(function)(wrapper))


def _first_step(steps: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Keeps `steps` from the event loop, which would close it while its wrapper was doing the same."""
    hooks = sys.get_asyncgen_hooks()
    # With no finalizer at all, the garbage collector would close it, and could not await its clean-up.
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return steps.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class SpanSwitch:
    """Keeps the current span of a generator or of a bound function apart from its caller's."""

    def __init__(self, spans: Spans, span: Parent | None) -> None:
        self._current = spans.current.span
        self._other = span

    def swap(self) -> None:
        current = self._current.get()
        self._current.set(self._other)
        self._other = current

    def __enter__(self) -> "SpanSwitch":
        self.swap()
        return self

    def __exit__(self, *_: object) -> None:
        self.swap()


def bound(spans: Spans, function: F) -> F:
    """A partial, since a process pool must pickle it."""
    run_id, span_id = spans.place()
    parent = Parent(run_id, span_id, spans.current.foreign_span()) if run_id and span_id else None
    call = _await_under if inspect.iscoroutinefunction(function) else _call_under
    wrapper = functools.partial(call, spans, parent, function)
    names = ("__module__", "__name__", "__qualname__", "__doc__")
    return cast(F, functools.update_wrapper(wrapper, function, names, updated=()))


def _call_under(spans: Spans, parent: Parent | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with SpanSwitch(spans, copy(parent)):
        return function(*args, **kwargs)


async def _await_under(
    spans: Spans, parent: Parent | None, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    with SpanSwitch(spans, copy(parent)):
        return await function(*args, **kwargs)

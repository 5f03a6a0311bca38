"""What every format is read into. Encoded as JSON, the first four are the native format."""

from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from msgspec import Meta, Raw, Struct

from tracetui.formats.values import LARGEST_NUMBER

if TYPE_CHECKING:
    Metadata = dict[str, Any]
    Unread = dict[str, Any]
else:
    # A typed decode skips each value without building it, which is what keeps prompts out of memory.
    # Events that are built by hand carry real values.
    Metadata = dict[str, Raw]
    Unread = TypedDict("Unread", {})  # noqa: UP013

Id = Annotated[str, Meta(min_length=1)]
TimeMs = Annotated[float, Meta(gt=-LARGEST_NUMBER, lt=LARGEST_NUMBER)]
PLAIN_KIND = "span"


class _Event(Struct, tag_field="type", rename="camel", omit_defaults=True, gc=False):
    trace_id: Id


class SpanStart(_Event, tag="span_started"):
    span_id: Id
    name: str
    kind: str
    timestamp_ms: TimeMs | None
    parent_span_id: str | None
    metadata: Metadata | None = None
    otel: Unread | None = None
    """OpenTelemetry's `resource` attributes, `scope`, span `kind` and `links`."""


class SpanEnd(_Event, tag="span_ended"):
    span_id: Id
    timestamp_ms: TimeMs | None
    status: str | None
    error_category: str | None = None
    error_message: str | None = None
    metadata: Metadata | None = None
    name: str | None = None
    """Set when the span was renamed while it ran."""


class SpanEvent(_Event, tag="span_event"):
    span_id: Id
    name: str
    timestamp_ms: TimeMs | None
    metadata: Metadata | None = None


class TraceTermination(_Event, tag="trace_terminated"):
    timestamp_ms: TimeMs | None
    reason: str


class TraceInfo(_Event, tag="trace"):
    """What a format says of a whole run, in a record that is no span. It counts as the root's metadata."""

    metadata: dict[str, Any]


class InlineEvent(Struct, rename="camel", gc=False):
    """A moment inside a span, without the span's ids."""

    name: str
    timestamp_ms: float | None
    metadata: dict[str, Any]


class SpanRecord(_Event, tag="span"):
    """A span written as one record. It is unfinished if its status means open."""

    span_id: str
    parent_span_id: str | None
    name: str
    kind: str
    timestamp_ms: float | None
    ended_at_ms: float | None
    status: str | None
    metadata: Metadata
    error_category: str | None = None
    error_message: str | None = None
    events: list[InlineEvent] | None = None
    otel: Unread | None = None
    terminated: str | None = None
    """Why the trace's producer is gone, where a format has no event of its own to say it."""
    is_part: bool = False
    """Other records with the same id add to this one instead of repeating it."""
    is_revisable: bool = False
    """A later record with the same id takes this one's place, even to open the span again."""


class Unreadable(Struct):
    """A record that looks like a format's own but gives no event."""

    message: str
    is_partial: bool = False
    """The record was read, and says that some of the trace is not in the input."""


Event = SpanStart | SpanEnd | SpanEvent | TraceTermination | TraceInfo | SpanRecord
NO_ID = Unreadable("The record has no trace id or no span id.")

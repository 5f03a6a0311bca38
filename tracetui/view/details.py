"""All that is known of one span, as lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tracetui.analysis.conversation import conversation_of
from tracetui.analysis.headline import distinct_label, how_recovered
from tracetui.analysis.prices import price_of
from tracetui.formats.conventions import REDACTED, STACK_TRACE_KEYS
from tracetui.formats.events import InlineEvent
from tracetui.formats.messages import Message, MessagePart
from tracetui.formats.values import parse_embedded_json
from tracetui.model.content import Content
from tracetui.model.diagnostics import clip_id
from tracetui.model.span import Span
from tracetui.view import units
from tracetui.view.json_lines import field_lines, indented, one_line, value_lines
from tracetui.view.palette import GLYPHS, kind_role
from tracetui.view.remarks import remarks
from tracetui.view.run_view import RunView
from tracetui.view.text import Line, clean, clip, pad, width_of, wrap

_HOW_TO_KEEP = "To see redacted text, record with --content or content=True."
_SPEAKER_ROLES = {"user": "accent", "assistant": "model", "system": "muted", "tool": "tool"}


@dataclass
class Details:
    run: RunView
    span: Span
    content: Content

    def lines(self, width: int, *, full: bool) -> Iterator[Line]:
        """In full the conversation comes first; in a pane only its preview does."""
        content = self.content
        yield from _flow(list(self._outcome()), width)
        yield from _flow(list(self._measures()), width)
        for role, remark in remarks(self.run, self.span):
            yield from ([(text, role)] for text in wrap(remark, width))
        if not content.is_whole:
            yield [("The file has changed and no longer holds this span's records.", "warning")]
        if content.error_message:
            yield from value_lines(content.error_message, width, full=full, role=self.run.tone(self.span))
        prompt, reply, metadata, events = conversation_of(content, self.span.kind)
        messages = prompt + reply
        if any(map(_is_withheld, (content.error_message, *content.metadata.values()))):
            yield [(clip(_HOW_TO_KEEP, width), "faint italic")]
        sections = [
            ("Conversation" if self.span.kind != "tool" else "Call", _conversation(messages, width, full)),
            ("Metadata", field_lines(metadata, width, full=full)),
            ("Events", self._events(events, width, full)),
            ("OpenTelemetry", field_lines(content.otel or {}, width, full=full)),
            ("Source", field_lines(self._source(), width, full=full)),
        ]
        if full and self.span.kind != "tool":
            # A conversation shows who said what; the settings and ids around that are only here.
            taken = {key: value for key, value in content.metadata.items() if key not in metadata}
            nested = {
                key: value
                for key, value in taken.items()
                if isinstance(parse_embedded_json(value), dict | list)
            }
            sections.append(("Conversation as recorded", field_lines(nested, width, full=True)))
        if not full:
            preview, conversation = list(_preview(messages, width)), sections.pop(0)
            yield from preview
            is_cut = any(said.endswith("…") or "↵" in said for _, (said, _) in preview)
            if is_cut or sum(len(message.parts) for message in messages) > len(preview):
                sections.insert(2, conversation)
        for title, lines in sections:
            if (first := next(lines, None)) is not None:
                if full:
                    yield []
                yield [(title + " ", "muted bold"), ("─" * (width - len(title) - 1), "grid")]
                yield first
                yield from lines

    def _outcome(self) -> Iterator[Line]:
        span, analysis = self.span, self.run.analysis
        role = self.run.tone(span)
        why = span.attributes.error_category or self.run.reason(span)
        yield [
            (f"{GLYPHS[role]} {role if span.status == 'open' else span.status}", f"{role} bold"),
            (f" {clip(why, 60)}" if why else "", role),
        ]
        yield [
            (clip(span.kind, 30), kind_role(span.kind)),
            (f" {clip(span.model, 60)}" if span.model else "", ""),
        ]
        if unattached := self.run.trace.why_unattached(span):
            yield [(f"unattached: {unattached}", "warning")]
        if not analysis:
            return
        recovery = analysis.recovery
        inferred = " (inferred)" if recovery.links.is_inferred(span) else ""
        number, total = recovery.attempt(span)
        if span in recovery.links.called_again:
            yield [("called again; nothing shows that it is a retry", "accent")]
        elif total > 1:
            yield [(f"attempt {number} of {total}{inferred}", "accent")]
        if replaced := recovery.links.fallback_for.get(span):
            yield [(f"fallback for {clean(distinct_label(replaced, span))}{inferred}", "fallback")]
        if success := recovery.recovered_by.get(span):
            yield [(clean(how_recovered(analysis, success)), "recovered")]

    def _measures(self) -> Iterator[Line]:
        span, analysis = self.span, self.run.analysis
        if span.started_at_ms is not None:
            yield _measure("start", self._offset(span.started_at_ms))
        if so_far := self.run.open_time(span):
            yield [so_far]
        times = {
            "duration": span.duration_ms,
            "self": analysis.self_ms(span) if analysis and span.children else None,
            "first output": self.run.forest.first_output_ms(self.run.trace, span),
            "critical": self.run.path.critical_ms(span) if self.run.path else None,
        }
        yield from (_measure(name, units.duration(ms)) for name, ms in times.items() if ms is not None)
        tokens_in, tokens_out, cost = analysis.subtree_usage.of(span) if analysis else (0, 0, 0.0)
        scope = "subtree " if span.children else ""
        if tokens_in or tokens_out:
            yield _measure(f"{scope}tokens", f"{tokens_in:,} in, {tokens_out:,} out")
        if parts := span.token_parts:
            counts = {
                "cached": parts.cached,
                "cache written": parts.cache_written,
                "reasoning": parts.reasoning,
            }
            yield from (_measure(name, f"{count:,}") for name, count in counts.items() if count)
        if cost:
            yield _measure(f"{scope}cost", units.dollars(cost))
        if (
            analysis
            and self.run.estimate.cost_usd
            and (price := price_of(span, analysis.usage.counted(span)))
        ):
            yield _measure("cost", units.cost(None, price))

    def _events(self, events: list[InlineEvent], width: int, full: bool) -> Iterator[Line]:
        for event in events:
            at = "" if event.timestamp_ms is None else self._offset(event.timestamp_ms) + "  "
            yield [(at, "muted"), (clip(event.name, width - len(at)), "bold")]
            # A stack trace is what people came for, so it is never cut to a preview.
            stacks = {key: value for key, value in event.metadata.items() if key in STACK_TRACE_KEYS}
            others = {key: value for key, value in event.metadata.items() if key not in stacks}
            yield from indented(field_lines(others, width - 2, full=full))
            yield from indented(field_lines(stacks, width - 2, full=True))

    def _source(self) -> dict[str, Any]:
        span, place = self.span, self.span.ref
        source = {
            "name": span.name,
            "span": span.id,
            "parent": self.run.trace.parent_id(span),
            "run": self.run.trace.id,
            "session": self.run.analysis and self.run.analysis.session_id,
            "started": units.clock(span.started_at_ms),
            "record": f"{place.file}:{place.line}",
        }
        return {key: value for key, value in source.items() if value}

    def _offset(self, at_ms: float) -> str:
        offset_ms = at_ms - self.run.axis.origin
        return ("+" if offset_ms >= 0 else "") + units.duration(offset_ms)


def title_of(span: Span) -> str:
    return clip(span.label or clip_id(span.id), 60)


def _measure(name: str, value: str) -> Line:
    return [(name + " ", "muted"), (value, "")]


def _flow(groups: list[Line], width: int) -> Iterator[Line]:
    line: Line = []
    for group in groups:
        if line and width_of(line) + 3 + width_of(group) > width:
            yield line
            line = []
        line += [(" · ", "faint"), *group] if line else group
    if line:
        yield line


def _preview(messages: list[Message], width: int) -> Iterator[Line]:
    last = [message for message in messages if message.parts][-2:]
    cells = max((len(message.role[:10]) for message in last), default=0)
    for role, parts in last:
        said = "  ".join(_brief(part, width) for part in parts[:4])
        yield [
            (pad(role, cells) + "  ", _SPEAKER_ROLES.get(role, "accent")),
            (clip(said, width - cells - 2), ""),
        ]


def _brief(part: MessagePart, width: int) -> str:
    text = one_line(part.value, width)
    return f"→ {part.name[:60]} {text}" if part.kind == "call" else text


def _conversation(messages: list[Message], width: int, full: bool) -> Iterator[Line]:
    for role, parts in messages:
        speaker = _SPEAKER_ROLES.get(role, "accent")
        yield [(clip(role, width), f"{speaker} bold")]
        for part in parts:
            if part.kind != "text":
                arrow = "→ " if part.kind == "call" else "← "
                yield [("▎ ", speaker), (arrow, "muted"), (clip(part.name or "result", width - 4), "tool")]
            if _is_withheld(part.value):
                body = value_lines(part.value, width - 4, full=full, role="faint italic")
            else:
                body = value_lines(part.value, width - 4, full=full)
            yield from ([("▎ " if part.kind == "text" else "▎   ", speaker), *line] for line in body)


def _is_withheld(value: Any) -> bool:
    return isinstance(value, str) and bool(REDACTED.search(value[:300]))

"""Keeps of an event only what is known to be safe, for every recorder and for `export --redact`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from tracetui.formats.conventions import KIND_KEYS, KINDS, REDACTED, kind_of
from tracetui.formats.messages import take_spread_list
from tracetui.formats.values import as_dict, dicts_in, number, parse_embedded_json
from tracetui.recording.events import Event, Fields
from tracetui.recording.redaction import errors, keys, names
from tracetui.recording.redaction.credentials import masked, masked_under, masked_value
from tracetui.recording.redaction.digests import Digests

_SCALARS = frozenset({int, float, bool, type(None)})
_SHAPES = {"name": re.compile(r"[^\n]{0,256}"), "word": re.compile(r'"?[\w.:/+-]{0,128}"?')}
_GOAL = re.compile(r"(?:goal|task|task.description|query|question|prompt|topic|message)$")
_DEEPEST = 6
_MOST_OPEN_CALLS = 100_000
_kind_of = lru_cache(maxsize=256)(kind_of)


class Redaction:
    """With `content`, and under the keys that match a pattern of `keep`, only secrets are taken out."""

    def __init__(self, secret: str, *, content: bool = False, keep: Iterable[str] = ()) -> None:
        self._digests = Digests(secret)
        self.fingerprint = self._digests.fingerprint
        self._content, self._keep = content, ("*",) if content else tuple(keep)
        # Keys, names and models come up again and again.
        self._rule = lru_cache(maxsize=4096)(self._rule_for)
        self._safe = lru_cache(maxsize=4096)(self._safe_text)
        self._last_origin: tuple[Fields, Fields] = {}, {}
        self._model_calls: set[tuple[str, str]] = set()
        """Those that are open: a prompt may come only with the end, which does not repeat the kind."""

    def keeps(self, key: str) -> bool:
        return self._rule(key, False)[1] == "kept"

    def apply(self, event: Event) -> None:
        """Change `event` itself. The values that it refers to are replaced, never changed."""
        written = event.get("metadata")
        is_model_call = self._is_model_call(event, written)
        if written:
            event["metadata"] = cleaned = self._fields(written, 0, is_model_call)
            if "logfire.msg_template" in cleaned and cleaned.get("logfire.msg") != written.get("logfire.msg"):
                cleaned["logfire.msg"] = masked_value(names.rendered_name(written, cleaned))
        if name := event.get("name"):
            name = self._safe(name, "name")
            if written and " " in name and not self._content and names.may_quote(name):
                name = self._without_quotes(name, written)
            event["name"] = name
        if message := event.get("errorMessage"):
            if not (self._content or event.get("errorCategory")) and (fixed := errors.fixed_message(message)):
                event["errorCategory"] = fixed
            event["errorMessage"] = self._fields({"errorMessage": message}, 0)["errorMessage"]
        for field in ("kind", "errorCategory", "reason"):
            if field in event:
                event[field] = self._safe(event[field], "name")
        if "otel" in event:
            event["otel"] = self._origin(as_dict(event["otel"]))

    def _is_model_call(self, event: Event, metadata: Fields | None) -> bool:
        span, calls = (event["traceId"], event.get("spanId", "")), self._model_calls
        kind = event.get("kind", "span")
        is_model_call = span in calls or KINDS.get(kind, kind) == "model"
        if metadata and kind == "span":
            for key in KIND_KEYS.intersection(metadata):
                is_model_call = is_model_call or _kind_of(str(metadata[key])) == "model"
        if is_model_call:
            if event["type"] == "span_ended":
                calls.discard(span)
            elif "kind" in event and len(calls) < _MOST_OPEN_CALLS:
                calls.add(span)
        return is_model_call

    def _rule_for(self, key: str, is_inner: bool) -> tuple[str, keys.Role, str | None]:
        """The key as it is written, its role, and the list that it is an item of if that is hidden whole."""
        role = keys.role_of(key)
        spellings = (key, "errorMessage") if role == "error" else (key,)
        if any(fnmatchcase(spelling, pattern) for pattern in self._keep for spelling in spellings):
            return masked(key), "kept", None
        if role not in ("name", "word") and keys.is_data(key, is_inner=is_inner):
            return self._digests.of(key), "private", None
        whole = keys.list_of(key) if role in ("private", "other") else None
        return masked(key), role, whole if whole and masked(whole) == whole else None

    def _fields(self, fields: Fields, depth: int, is_model_call: bool = False) -> Fields:
        cleaned: Fields = {}
        lists: dict[str, Fields] = {}
        for written, value in fields.items():
            key, role, whole = self._rule(written, depth > 0)
            if whole and (role == "private" or type(value) not in _SCALARS):
                lists.setdefault(whole, {})[written] = value
            elif type(value) is str and role in _SHAPES and len(value) <= 256:
                cleaned[key] = self._safe(value, role)
            elif type(value) in _SCALARS and role in ("count", "other"):
                cleaned[key] = value
            else:
                cleaned[key] = self._value(
                    written, value, "prompt" if is_model_call and role == "arguments" else role, depth
                )
        for key, items in lists.items():
            is_prompt = self._rule(key, False)[1] == "prompt"
            hidden = (
                self._digests.of_prompt(take_spread_list(items, key + "."))
                if is_prompt
                else self._digests.of(items)
            )
            cleaned.setdefault(key, hidden)
        return cleaned

    def _value(self, key: str, value: Any, role: keys.Role, depth: int) -> Any:
        digests = self._digests
        if role == "prompt":
            return digests.of_prompt(value)
        if role == "arguments":
            return digests.of_arguments(value)
        if role == "result":
            return digests.of_result(value)
        if role in ("kept", "secret"):
            return masked_under(key, value) if role == "kept" or not value else masked_under("secret", value)
        if role == "private" or depth > _DEEPEST:
            return digests.of(value)
        if type(value) in _SCALARS or (role in ("count", "usage") and number(value) is not None):
            return value
        if role in ("error", "stack") and type(value) is str:
            return digests.of_error(value) if role == "error" else digests.of_stack(value)
        if role == "usage" and type(inner := parse_embedded_json(value)) is dict:
            return self._counts(inner, depth + 1)
        if role == "settings" and type(inner := parse_embedded_json(value)) is dict:
            return self._fields(inner, depth + 1)
        if role in _SHAPES and type(value) is list and all(type(item) in (str, int) for item in value):
            return [self._safe(item, role) if type(item) is str else item for item in value]
        return value if self._has_only_numbers(value, depth) else digests.of(value)

    def _counts(self, usage: Fields, depth: int) -> Fields:
        """The `input` of a usage is a count of tokens."""
        counts = {}
        for key, value in usage.items():
            written, role, _ = self._rule(key, True)
            is_count = written == key and role not in ("secret", "private")
            counts[written] = self._value(key, value, "usage" if is_count else role, depth)
        return counts

    def _has_only_numbers(self, value: Any, depth: int) -> bool:
        """A long list of numbers is a vector or tokens, and so text in another form."""
        if type(value) is list and depth < _DEEPEST and len(value) <= 16:
            return all(self._has_only_numbers(item, depth + 1) for item in value)
        if type(value) is dict and depth < _DEEPEST:
            return all(
                self._rule(key, True)[1] in ("other", "count", "usage", "name")
                and self._has_only_numbers(item, depth + 1)
                for key, item in value.items()
            )
        return type(value) in _SCALARS

    def _safe_text(self, text: str, role: str) -> Any:
        return masked(text) if self._content or _SHAPES[role].fullmatch(text) else self._digests.of(text)

    def _without_quotes(self, name: str, metadata: Fields) -> str:
        inputs, safe_texts = [], []
        for key, value in metadata.items():
            _, role, whole = self._rule(key, False)
            if role in ("name", "word", "kept"):
                safe_texts.append(str(value))
            elif (
                keys.role_of(whole) == "prompt"
                if whole
                else role in ("arguments", "prompt") or _GOAL.search(key)
            ):
                inputs.append(value)
        return name if REDACTED.fullmatch(name) else names.without_quotes(name, inputs, safe_texts)

    def _origin(self, origin: Fields) -> Fields:
        """Most spans have the resource, scope and kind of the one before."""
        last = self._last_origin
        if origin != last[0]:
            last = origin, {key: self._part_of_origin(key, value) for key, value in origin.items()}
            self._last_origin = last
        return last[1]

    def _part_of_origin(self, key: str, value: Any) -> Any:
        if key == "links":
            return [self._part_of_origin("link", link) for link in dicts_in(value)]
        if key in ("resource", "attributes"):
            return self._fields(as_dict(value), 0)
        if key in ("scope", "link"):
            return {
                masked(inner): self._part_of_origin(inner, item) for inner, item in as_dict(value).items()
            }
        is_name = key in ("name", "version", "kind", "traceId", "spanId") and type(value) is str
        return self._safe(value, "name") if is_name else self._value(key, value, self._rule(key, False)[1], 0)

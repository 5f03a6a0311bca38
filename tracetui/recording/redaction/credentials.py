"""Recognises secrets, by the key that they stand under or by their shape."""

import json
import re
from functools import lru_cache
from itertools import chain
from typing import Any

from tracetui.formats.lenient_json import MAX_NESTING
from tracetui.formats.values import parse_embedded_json

MASK = "<masked>"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SECRET_WORD = re.compile(
    r"authorization|\w*(?:password|passwd|passphrase|secret|apikey)s?|(?:cookie|credential)s?"
)
# These name a secret only at the end of a key: `auth.method` and `token_count` are none.
_SECRET_ENDING = re.compile(
    r"(?:^| )(?:auth|pwd|jwt|bearer|\w*token|(?:api|access|auth|refresh|bearer) tokens"
    r"|(?:api|access|account|private|signing|encryption|license|subscription|master|session) ?keys?"
    r"|(?:\w+api|open ?ai|anthropic|claude|gemini|google|azure|aws|stripe|groq|mistral|cohere"
    r"|together|fireworks|openrouter|deepseek|perplexity|xai|hf|tavily|serper|exa|brave|pinecone"
    r"|voyage|replicate|sendgrid|app) keys?"
    r"|(?:db|smtp|user|admin) pass|webhook(?: url)?)"
    r"(?: (?:\d+|value|header))?$"
)
# In an environment variable, unlike in `sort_key` or `first_pass`, these words nearly always mean one.
_SECRET_VARIABLE = re.compile(r"[A-Z\d]_(?:KEY|PASS|PAT)$")

# Each pattern begins at a word boundary, so that a long word is tried only once.
_TOKEN = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))(?:
        (?:[spr]k-(?:proj|ant|or|lf|svcacct|admin|live|test)-|[sr]k_(?:live|test)_|xox[a-z]-|glpat-)[\w-]{8,}
        | (?:sk|xai|pplx|tvly)-(?=[\w-]*?[A-Z\d]|[a-z]{16})[\w-]{12,}
        | (?:gh[pousr]|hf|gsk|npm|r8|whsec)_[A-Za-z0-9]{20,}
        | (?:github_pat_|lsv2_|pylf_|AIza|ya29\.)[\w-]{20,}
        | (?:AKIA|ASIA)[A-Z0-9]{16}
        | eyJ[\w-]{6,}\.[\w-]+\.[\w-]*
    )
    | -----BEGIN\ [A-Z\ ]{0,30}PRIVATE\ KEY[A-Z\ ]{0,10}-----[\w\s+/=\\:,]*(?:-[\w\s+/=\\:,]+)*
      (?:-----END[A-Z\ ]+-----)?
    """,
    re.VERBOSE | re.ASCII,
)
_SCHEME = re.compile(
    r"(\b[Bb]earer +)(?:[\w.~+/=-]{16,}|(?=[A-Za-z]*[\d_.=-]\w)[\w.~+/=-]{6,})"
    r"|(\bBasic +)(?=[A-Z]?[a-z]*[A-Z\d])[A-Za-z\d+/]{12,}=*"
    r"|(://[^\s/:@]*:)(?!\d+(?:/|$))(?:[^\s/\"]{1,256}|[^\s\"@]{1,256})(?=@)"
    r"|(://)[^\s/:@\"<]{8,}(?=@)"
    r"|(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|\.office\.com/webhook\w*/"
    r"|hooks\.zapier\.com/hooks/|api\.telegram\.org/bot)[\w/:@-]+"
    r"|(\b(?:mysql\w{0,10}|mariadb) (?:[^\n|;&]{0,200}? )?-p)(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s\"'\\]+)"
    r"|((?<![\w-])(?:-u|--user) [\"']?[^\s:]+:)(?!\d+\b)[^\s\"']+"
    r"|([?&](?i:key|sig|signature|X-Amz-Signature|app_?id|code)=)[^\s&\"'\\]+",
    re.ASCII,
)
# `password=…`, `"api_key": "…"` (with its quotes escaped or not) and `--token …`.
_NAME = re.compile(r"""(?<![\w-])(?:([\w-]+)\\*["']?\ *[:=](?!=)\ *|(--[\w-]+)\ +(?!-))""", re.ASCII)
_NAMED_VALUE = re.compile(r"""(["'](?i:name|key)["']: ?["']([\w-]+)["'], ?["'][vV]alue["']: ?["'])[^"'\n]*""")
_QUOTED = re.compile(
    r"""[bru]?(?:\\+["'](.*?)(?:(?<!\\)\\+["']|$)|"((?:\\.|[^"\\\n])*)|'((?:\\.|[^'\\\n])*))"""
)
_BARE = re.compile(r"""((?:(?i:bearer|basic|token|digest) +)?[^\s"'\\&,;)}\]]+)""")
_COOKIES = re.compile(r"""([^\n"'\\]+)""")
_NO_SECRET = frozenset({"", MASK, "None", "null", "true", "false", "True", "False"})
# No pattern above can match a text that has none of these, and most texts have none.
_HINT = re.compile(
    r"[:=]|--|k[-_]|xox|glpat|xai-|pplx|tvly|_[\w-]{20}|AIza|ya29|A[KS]IA|eyJ|earer |Basic | -p|hook|/bot"
)


def words_of(key: str) -> list[str]:
    """`x-api-key`, `apiKey` and `API_KEY` all end in `api`, `key`."""
    return [word.lower() for word in _WORD.findall(key[-200:])]


@lru_cache(maxsize=4096)
def names_a_secret(key: str) -> bool:
    if _SECRET_VARIABLE.search(key[-6:]):
        return True
    words = words_of(key)
    return any(map(_SECRET_WORD.fullmatch, words)) or bool(_SECRET_ENDING.search(" ".join(words)))


def may_be_a_count(key: str) -> bool:
    """A number under `token` or `time_to_first_token` measures something; under `password` it does not."""
    return key.lower().endswith(("token", "tokens"))


def masked(text: str) -> str:
    """`text` without whatever looks like a credential in it."""
    if not _HINT.search(text):
        return text
    text = _mask_assignments(_NAMED_VALUE.sub(_mask_named_value, _TOKEN.sub(MASK, text)))
    return _SCHEME.sub(lambda found: found[found.lastindex or 0] + MASK, text)


def masked_value(value: Any, depth: int = 0) -> Any:
    """Any plain value without its secrets."""
    if isinstance(value, str):
        # Frameworks put JSON in strings, and the keys in it count like any others.
        inner = parse_embedded_json(value) if value.lstrip()[:1] in ("{", "[") else value
        if isinstance(inner, str):
            return masked(value)
        cleaned = masked_value(inner, depth + 1)
        return value if cleaned == inner else json.dumps(cleaned, ensure_ascii=False)
    if not isinstance(value, dict | list):
        return value if value is None or isinstance(value, int | float) else masked(str(value))
    if depth >= MAX_NESTING:
        return "<nested too deeply>"
    if isinstance(value, list):
        # A header is a pair of name and value, and an option on a command line precedes its value.
        names = (
            item if len(value) == 2 or (type(item) is str and item[:2] == "--") else "" for item in value
        )
        return [
            masked_under(name, item, depth + 1) for name, item in zip(chain([""], names), value, strict=False)
        ]
    label = value.get("name") or value.get("key") or value.get("Name") or value.get("Key")
    return {
        masked(key): masked_under(label if key in ("value", "Value") else key, item, depth + 1)
        for key, item in value.items()
    }


def masked_under(key: Any, value: Any, depth: int = 0) -> Any:
    is_secret = (
        type(key) is str and len(key) < 200 and key.count(" ") < 3 and "=" not in key and names_a_secret(key)
    )
    if not is_secret or value is None or value == "" or type(value) is bool:
        return masked_value(value, depth)
    return value if may_be_a_count(key) and type(value) in (int, float) else MASK


def _mask_named_value(found: re.Match[str]) -> str:
    return found[1] + MASK if names_a_secret(found[2]) else found[0]


def _mask_assignments(text: str) -> str:
    pieces: list[str] = []
    copied = 0
    for named in _NAME.finditer(text):
        name, at = named[1] or named[2], named.end()
        if at <= copied or not names_a_secret(name):
            continue
        value = _QUOTED.match(text, at) or (_COOKIES if "cookie" in name.lower() else _BARE).match(text, at)
        if not value or not (group := value.lastindex):
            continue
        # Models count tokens, and parsers complain of them: `first_token=12`, `unexpected token: '}'`.
        is_other_token = may_be_a_count(name) and (value[group].isdigit() or len(value[group]) < 3)
        if value[group] not in _NO_SECRET and not is_other_token:
            pieces += text[copied : value.start(group)], MASK
            copied = value.end(group)
    return "".join(pieces) + text[copied:]

"""Recognises secrets, by the key that they stand under or by their shape."""

import re

MASK = "<masked>"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SECRET_WORD = re.compile(
    r"authorization|\w*(?:password|passwd|passphrase|secret|apikey)s?|(?:cookie|credential)s?"
)
# These name a secret only at the end of a key: `auth.method` and `token_count` are none.
_SECRET_ENDING = re.compile(
    r"(?:^| )(?:auth|pwd|jwt|bearer|\w*token|(?:api|access|auth|refresh|bearer) tokens"
    r"|(?:api|access|account|private|signing|encryption|license|subscription|master|session) ?keys?"
    r"|(?:\w+api|open ?ai|anthropic|gemini|azure|stripe) keys?|(?:db|smtp|user|admin) pass)"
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
    r"|(://[^\s/:@]*:)[^\s/\"]+(?=@)"
    r"|((?<![\w-])(?:-u|--user) [\"']?[^\s:]+:)(?!\d+\b)[^\s\"']+"
    r"|([?&](?:key|sig|signature|X-Amz-Signature)=)[^\s&\"'\\]+",
    re.ASCII,
)
# `password=…`, `"api_key": "…"` (with its quotes escaped or not) and `--token …`.
_NAME = re.compile(r"""(?<![\w-])(?:([\w-]+)\\*["']?\ *[:=](?!=)\ *|(--[\w-]+)\ +(?!-))""", re.ASCII)
_QUOTED = re.compile(
    r"""[bru]?(?:\\+["'](.*?)(?:(?<!\\)\\+["']|$)|"((?:\\.|[^"\\\n])*)|'((?:\\.|[^'\\\n])*))"""
)
_BARE = re.compile(r"""((?:(?i:bearer|basic|token|digest) +)?[^\s"'\\&,;)}\]]+)""")
_COOKIES = re.compile(r"""([^\n"'\\]+)""")
_NO_SECRET = frozenset({"", MASK, "None", "null", "true", "false", "True", "False"})
# No pattern above can match a text that has none of these, and most texts have none.
_HINT = re.compile(r"[:=]|--|k[-_]|xox|glpat|xai-|pplx|tvly|_[\w-]{20}|AIza|ya29|A[KS]IA|eyJ|earer |Basic ")


def words_of(key: str) -> list[str]:
    """`x-api-key`, `apiKey` and `API_KEY` all end in `api`, `key`."""
    return [word.lower() for word in _WORD.findall(key[-200:])]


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
    text = _mask_assignments(_TOKEN.sub(MASK, text))
    return _SCHEME.sub(lambda found: found[found.lastindex or 0] + MASK, text)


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

"""Masking of strings that look like credentials.

One pass finds the cues: the words with which some rule's pattern can begin. A pattern is tried only there. It either
looks a bounded way ahead or consumes what it looked at, and is judged afterwards, so the time is linear in the length.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

MASK = "[masked]"

_Stretch = tuple[int, int]
_Rule = Callable[[str, list[int]], Iterator[_Stretch]]  # takes a text, and the places of the rule's cues in it
_DEEPEST = 200  # anything deeper is masked unseen
_JUDGED = 200  # characters of an assigned value
_LONGEST_KEY = 20_000  # characters of one private key, with any line numbers
_LONG_TEXT = 20_000  # characters, from which finding the cues with Polars repays the call

# The prefixes of providers' keys, and what follows them.
_PROVIDERS = {
    ("sk-", "xapp-", "GOCSPX-"): r"[\w-]{20,}",  # OpenAI, Anthropic and their imitators; Slack; Google
    ("sk_live_", "sk_test_", "rk_live_", "rk_test_"): r"\w{16,}",  # Stripe
    ("whsec_",): r"[\w+/=]{24,}",
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "lsv2_"): r"\w{30,}",
    ("glpat-",): r"[\w.-]{20,}",
    ("xox",): r"[a-z]-[\w-]{10,}",
    ("hooks.slack.com/services/",): r"[\w/]{30,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}\b",  # AWS
    ("AIza", "xai-", "pplx-", "tvly-", "nvapi-", "pypi-AgE"): r"[\w-]{30,}",
    ("ya29.",): r"[\w.-]{30,}",
    ("hf_", "gsk_", "npm_", "r8_"): r"[A-Za-z0-9]{30,}",
    ("dop_v1_", "AGE-SECRET-KEY-1"): r"\w{40,}",
    ("SG.",): r"[\w-]{16,30}\.[\w-]{30,}",
}
_PROVIDER_KEY = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9\[]m))(?:"  # a word begins, or an escape ends
    + "|".join(re.escape(prefix) + rest for prefixes, rest in _PROVIDERS.items() for prefix in prefixes)
    + ")",
    re.ASCII,
)
_JWT = re.compile(r"eyJ[\w-]{10,}+((?:\.[\w-]*+){2,4})?", re.ASCII)
_URL_PASSWORD = re.compile(r"""://[^\s/:"']*+:([^\s/"']++)""")
_PEM_MARK = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_LINE = re.compile(r"[A-Za-z0-9+/]{24}")
_HEADER = re.compile(r"(?:[Bb]earer|BEARER|Basic)[ \t]++([\w.~+/|:-]{8,}+=*)", re.ASCII)
_CURL_USER = re.compile(r""" (?:-u|--user)[ =]["']?[\w.@-]++:([^\s"']++)""")

# The end of a name that says its value is secret. A "token" or a "_KEY" is often something else.
_PASSWORDS = ("password", "passwd", "passphrase", "_pass", "-pass", "_pwd", "-pwd", "secret_key_base", "secret")
_KEYS = ("api", "access", "secret", "private", "account", "signing", "encryption", "master", "subscription")
_TOKENS = ("api", "access", "auth", "refresh", "session", "bot")
_NAME = (
    f"(?:(?P<sure>{'|'.join(_PASSWORDS)}|(?:{'|'.join(_KEYS)})[_-]?key|(?:{'|'.join(_TOKENS)})[_-]?token)"
    "|(?P<header>authorization|cookie)|token|credentials?|(?-i:_KEY))"
)
_SECRET_NAME = re.compile(_NAME + r"\Z", re.IGNORECASE | re.ASCII)
_ASSIGNED = re.compile(
    _NAME + r"""(?:\\*+["'])?\]?(?P<sign>[ \t]*+(?::=|=>|=(?!=)|:(?!:))[ \t]*+|[ ]++)""",
    re.IGNORECASE | re.ASCII,
)
# A name that is itself a value: `"--password", "x"`, or `name: DB_PASSWORD` and then `value: x`.
_PAIRED = re.compile(
    r"""(?:["'](?P<option>--[\w-]{1,60}+)\\*+["'],"""
    r"""|\b(?:name|key)\\*+["']?:[ \\"']{0,9}+(?P<label>[\w.-]{1,60}+)[\\"',\s]{1,99}+value\\*+["']?:)\s{0,99}+""",
    re.ASCII,
)
_VALUE = re.compile(
    r"""(?P<slashes>\\{1,7})"(?P<escaped>(?:(?!(?P=slashes)")[^\n])*+)"""  # JSON inside JSON
    r"""|"(?P<double>(?:[^"\\\n]|\\.)*+)|'(?P<single>[^'\n]*+)|(?P<bare>(?:[^\s"'`\\&;,]|[&;,](?![\s"']|[\w-]{1,40}=))++)"""
)
_HEADER_VALUE = re.compile(r"""[^\n"'\\]++""")
_OPTION = re.compile(r"(?:\A|\s)--[\w-]*\Z")
_PLACEHOLDER = re.compile(
    r"(?i)\$[({]|(?-i:\$[A-Z_][A-Z0-9_]*\Z)|\$[a-z_]+\Z|[<{\[].*[>}\]]\Z|%[s(]|your\b|your_|(?:\W*|x+|redacted)\Z"
    r"|(?:none|null|nil|undefined|true|false|yes|no|str|string|bytes|bool|boolean|int|any|required|optional)\W*\Z"
)
_CODE = re.compile(r"[A-Za-z_&*!][\w:]*(?:[(\[<]|\??\.[A-Za-z_])|(?i:.{0,30}?(?:password|secret|token|key)\W*\Z)")
_LAST_WORD = re.compile(r"""[^\s"']*""")


def mask(value: Any, *, name: str = "", cut: bool = False) -> Any:
    """Text, or any JSON value, with each credential replaced by `[masked]`.

    >>> mask({"command": "psql postgres://app:hunter2@db/shop", "api_key": "abc123"})
    {'command': 'psql postgres://app:[masked]@db/shop', 'api_key': '[masked]'}

    `name` is the key that the value was found under. Mask before shortening. For a text that has already lost its
    end, `cut` drops the last word, which may be too little of a credential to recognise.
    """
    if cut and isinstance(value, str) and (last := _LAST_WORD.match(value[::-1])):
        value = value[: len(value) - last.end()]
    return _masked(value, name, 0)


def _masked(value: Any, name: str, depth: int) -> Any:
    if isinstance(value, str) or type(value) is int:
        if name and (named := _telling(name[-40:])) and _is_secret(named, str(value)):
            return MASK
        return _masked_text(value) if isinstance(value, str) else value
    if not isinstance(value, (dict, list, tuple)):
        return value
    if depth > _DEEPEST:
        return MASK
    if isinstance(value, dict):
        masked: dict[str, Any] = {}
        for key, item in value.items():
            label = key == "value" and (value.get("name") or value.get("key"))  # {"name": "DB_PASSWORD", "value": "x"}
            shown, named_by = _masked_key(key), label if isinstance(label, str) else key
            masked[f"{shown}#{len(masked)}" if shown in masked else shown] = _masked(item, named_by, depth + 1)
        return masked
    items, named_by = [], name
    for item in value:
        items.append(_masked(item, named_by, depth + 1))
        # In a command's arguments, an option names what follows it.
        named_by = item if isinstance(item, str) and item.startswith("--") else name
    return items


def _masked_text(text: str) -> str:
    if not (cues := _cues(text)):
        return text
    pieces: list[str] = []
    done = 0
    for start, end in sorted(stretch for rule, places in cues.items() for stretch in rule(text, places)):
        if start >= done:
            pieces += text[done:start], MASK
        done = max(done, end)
    return "".join([*pieces, text[done:]])


# Half of a structure's texts are the names of its fields, of which there are few.
_telling = lru_cache(maxsize=1024)(_SECRET_NAME.search)
_masked_key = lru_cache(maxsize=1024)(_masked_text)


def _cues(text: str) -> dict[_Rule, list[int]]:
    """For each rule, the places at which it may apply. They ascend."""
    folded = text.encode("ascii", "replace").decode().lower()  # `lower` alone can change the length
    places: dict[_Rule, list[int]] = {}
    if len(text) < _LONG_TEXT:
        at = 0
        while cue := _CUE.search(folded, at):
            places.setdefault(_RULES[cue[0]], []).append(at := cue.start())
            at += 1
        return places
    import polars as pl

    for at in pl.Series([folded]).str.find_many(list(_RULES), overlapping=True)[0].unique().sort():
        if cue := _CUE.match(folded, at):
            places.setdefault(_RULES[cue[0]], []).append(at)
    return places


def _matches(pattern: re.Pattern[str], text: str, places: list[int]) -> Iterator[re.Match[str]]:
    """As `finditer`, for a pattern that can begin only at these places."""
    at = 0
    for place in places:
        if place >= at and (found := pattern.match(text, place)):
            at = found.end()
            yield found


def _is_random(text: str) -> bool:
    """Unlike words, or a name made of words."""
    return any(map(str.isalpha, text)) and (
        any(map(str.isdigit, text)) or max(map(len, re.split("[\\W_]", text))) >= 20
    )


def _provider_keys(text: str, places: list[int]) -> Iterator[_Stretch]:
    return (found.span() for found in _matches(_PROVIDER_KEY, text, places) if _is_random(found[0]))


def _web_tokens(text: str, places: list[int]) -> Iterator[_Stretch]:
    return (found.span() for found in _matches(_JWT, text, places) if found[1])


def _url_passwords(text: str, places: list[int]) -> Iterator[_Stretch]:
    for found in _matches(_URL_PASSWORD, text, places):
        if (password := found[1].rpartition("@")[0]) and not _PLACEHOLDER.match(password):
            yield found.start(1), found.start(1) + len(password)


def _headers(text: str, places: list[int]) -> Iterator[_Stretch]:
    return (found.span(1) for found in _matches(_HEADER, text, places) if _is_random(found[1]) or found[1][-1] == "=")


def _curl_users(text: str, places: list[int]) -> Iterator[_Stretch]:
    for found in _matches(_CURL_USER, text, places):
        if not (_PLACEHOLDER.match(found[1]) or found[1].isdecimal()):  # `-u 1000:1000` is a user and a group
            yield found.span(1)


def _private_keys(text: str, places: list[int]) -> Iterator[_Stretch]:
    """What follows an opening mark or comes before a closing one, since `head` and `tail` show only one of them."""
    marks = list(_matches(_PEM_MARK, text, places))
    for before, after in zip([None, *marks], [*marks, None], strict=True):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        if before and before[1] == "BEGIN":
            if _PEM_LINE.search(text, start, min(end, start + 300)):
                yield start, min(end, start + _LONGEST_KEY)
        elif after and after[1] == "END" and _PEM_LINE.search(text, max(start, end - 150), end):
            yield max(start, end - _LONGEST_KEY), end


def _is_secret(name: re.Match[str], value: str) -> bool:
    """Whether a literal is a credential, given the name it goes by."""
    if _PLACEHOLDER.match(value):
        return False
    if name["header"]:
        *scheme, last = value.split()
        is_token = _is_random(last) or " ".join(scheme).lower() in ("basic", "bearer", "token")
        return "=" in value or (is_token and len(last) >= 8 and not _PLACEHOLDER.match(last))
    return len(value) >= 3 if name["sure"] else len(value) >= 8 and " " not in value and _is_random(value)


def _by_name(text: str, places: list[int]) -> Iterator[_Stretch]:
    at = 0
    for place in places:
        if place < at or not (name := _ASSIGNED.match(text, place)):
            continue
        at, sign = name.end(), name["sign"]
        if sign.isspace() and not _OPTION.search(text[max(name.start() - 40, 0) : name.start()]):
            continue
        is_header = name["header"] and ":" in sign and text[at : at + 1] not in "\"'\\"
        pattern = _HEADER_VALUE if is_header else _VALUE
        # Only the start of a value is judged, because one that is no secret is searched again for names.
        if not (value := pattern.match(text, at, at + _JUDGED)):
            continue
        kind = value.lastgroup or 0
        if is_header:
            is_literal = "(" not in value[0] and " = " not in value[0]
        else:
            is_literal = kind != "bare" or _is_literal(name, value[0], text[value.end() : value.end() + 2])
        if is_literal and _is_secret(name, value[kind]):
            start, at = (pattern.match(text, at) or value).span(kind)
            yield start, at


def _by_pair(text: str, places: list[int]) -> Iterator[_Stretch]:
    at = 0
    for place in places:
        if place < at or not (pair := _PAIRED.match(text, place)):
            continue
        at = pair.end()
        if (name := _SECRET_NAME.search(pair["option"] or pair["label"])) and (value := _VALUE.match(text, at)):
            at, kind = value.end(), value.lastgroup or 0
            if value[kind].strip() and _is_secret(name, value[kind][:_JUDGED]):
                yield value.span(kind)


def _is_literal(name: re.Match[str], word: str, following: str) -> bool:
    """Without quotes, a value in a shell or a settings file has to be told from a variable in a program."""
    sign = name["sign"]
    if word.startswith(("(", "[", "{", "<", "--")):
        return False
    if sign == "=" and name[0].isupper():
        return not (word.startswith(("os.", "process.env")) or word.endswith("("))
    if _CODE.match(word):
        return False
    ends_there = following[:1] in ("", "\n", "\r") or following == "\\n"
    is_setting = (sign == "=" or sign.isspace()) and following[:1] != "," and not word.endswith(")")
    return _is_random(word) or is_setting or (ends_there and word.isalnum())


# Every match of a rule's pattern begins with one of its cues. No cue may begin with another rule's.
_CUES: dict[_Rule, tuple[str, ...]] = {
    _provider_keys: tuple(prefix.lower() for prefixes in _PROVIDERS for prefix in prefixes),
    _web_tokens: ("eyj",),
    _url_passwords: ("://",),
    _headers: ("bearer", "basic"),
    _curl_users: (" -u", " --user"),
    _private_keys: ("-----begin ", "-----end "),
    _by_name: (*_PASSWORDS, *_KEYS, *_TOKENS, "cookie", "token", "credential", "_key"),
    _by_pair: ('"--', "'--", "name", "key"),
}
_RULES = {cue: rule for rule, cues in _CUES.items() for cue in cues}
_CUE = re.compile(  # by their first letters, since `re` tries alternatives one by one
    "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(cue[1:]) for cue in cues)})"
        for first, cues in groupby(sorted(_RULES), itemgetter(0))
    )
)

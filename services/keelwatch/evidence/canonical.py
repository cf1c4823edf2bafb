"""RFC 8785 JSON, quickly."""

import re
from typing import Any

import orjson
import rfc8785

type Json = dict[str, Any]

# orjson differs from the RFC only in whole, tiny and huge floats, and in the order of keys beyond U+FFFF.
# Apart, since a pattern that starts with a literal is searched several times as fast.
_WHOLE, _EXPONENT, _ASTRAL = map(re.compile, (rb"\.0[,\]}]", rb"e[-+]?\d+[,\]}]", rb"[\xf0-\xf4]"))


def canonical(value: Json) -> bytes:
    try:
        quick = orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER)
    except orjson.JSONEncodeError:
        return rfc8785.dumps(value)  # which says what is wrong with it
    doubtful = _WHOLE.search(quick) or _EXPONENT.search(quick) or (not quick.isascii() and _ASTRAL.search(quick))
    return rfc8785.dumps(value) if doubtful else quick

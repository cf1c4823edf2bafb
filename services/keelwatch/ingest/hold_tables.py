"""Text tables, as loggers write them and spreadsheets save them."""

import codecs
import re

SEPARATORS = (";", "\t", ",", "|")
COLDEST_C, HOTTEST_C = -90.0, 2000.0
_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")


def text_of(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def decimal(text: str) -> float | None:
    """With a decimal point or comma, or None if it is no number."""
    spelt = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(spelt.replace(",", ".")) if len(spelt) < 40 and _NUMBER.fullmatch(spelt) else None

"""Keeping names from users' files as text, where a spreadsheet or a terminal would act on them."""

import re

_SIGN = r"(?![+-]?[\d.]+\Z)[=+\-@]"  # a bare number is no formula
_FIRST, _LATER = rf"(?='*[ \t]*{_SIGN})", rf"(?='*{_SIGN})"
_BREAK = r"(?<=[;\n])"  # where decimals have commas, a spreadsheet starts a new cell here, quoted or not
_BEFORE_FORMULA = re.compile(f"^{_FIRST}|{_BREAK}{_LATER}")
_APOSTROPHE = re.compile(f"^'{_FIRST}|{_BREAK}'{_LATER}")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""With escapes for control characters, and for the bytes of a file's name that are not UTF-8.

    >>> print(printable("\x1b[2Jcaf\udce9"))
    \x1b[2Jcaf\udce9
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def with_apostrophe(text: str) -> str:
    """For a CSV. ``without_apostrophe`` undoes it.

    >>> print(*map(with_apostrophe, ["=1+1", "-1", "a;@b", "'=1"]))
    '=1+1 -1 a;'@b ''=1
    """
    return _BEFORE_FORMULA.sub("'", text)


def without_apostrophe(text: str) -> str:
    return _APOSTROPHE.sub("", text)

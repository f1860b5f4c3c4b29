"""The BUGS language, in the dialects of OpenBUGS and JAGS."""

import re

_START = re.compile(
    r"(?:\s|#[^\n]*|/\*(?s:.*?)\*/)*+(?:(?:(?i:model)\b[\s;]*(?:[\w.]+\s*)?|data\s*)[{#]|var\s+[A-Za-z])"
)


def is_bugs(text: str) -> bool:
    """Whether it begins, after any comments, with a block `model` or `data`, or with `var` and has such a block."""
    return bool(_START.match(text) and re.search(r"(?i)\bmodel\b[^{~=]*\{", text))

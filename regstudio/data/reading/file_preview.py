"""A preview of a file's first lines, from which users choose its reading options."""

import re
from contextlib import suppress
from pathlib import Path

_MAX_BYTES, _MAX_LINE_COUNT, _MAX_LINE_LENGTH = 64_000, 200, 400


def read_preview(source: Path | str, encoding: str | None) -> str:
    """Return the numbered first lines of `source`, or "" if it is binary or unreadable."""
    text = source[:_MAX_BYTES] if isinstance(source, str) else ""
    with suppress(OSError, UnicodeError):
        if isinstance(source, Path) and source.is_file():
            with source.open("rb") as file:
                text = file.read(_MAX_BYTES).decode(encoding or "utf-8", "replace")
    if re.search("[\x01-\x06\x15]", text[:200]):
        return ""
    lines = re.split(r"\r*\n|\r", text.replace("\0", "").rstrip())[:_MAX_LINE_COUNT] if text else []
    return "\n".join(
        f"{line_number:>3}  {line[:_MAX_LINE_LENGTH]}" for line_number, line in enumerate(lines, 1)
    )

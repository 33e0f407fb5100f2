"""Reading text files, with errors that name the file and the line."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from vehreid.errors import InputError

# What R, pandas, spreadsheets and people write for a missing value, as plain words.
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown")


def line_error(file: Path, line: int, cause: str) -> InputError:
    return InputError(f"{file}, line {line}: {cause}")


def read_text(file: Path, encoding: str = "utf-8-sig") -> str:
    try:
        return file.read_text(encoding=encoding)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        expected = error.encoding.upper()
        raise line_error(file, line, f"not {expected} text; save the file as {expected}") from None


def read_fields(
    file: Path, layout: str, separator: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields. A line holds at least those that `layout` spells out."""
    count = len(layout.split(separator))
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        if line := line.strip():
            fields = line.split(separator)
            if len(fields) < count:
                raise line_error(file, number, f"expected '{layout}', found {line[:80]!r}")
            yield number, fields


def plain_words(text: str) -> str:
    """A label without the differences of case, spacing and letter forms that typing brings."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def composed(text: str) -> str:
    """One spelling for each accented letter, which may be saved as one character or as two."""
    return unicodedata.normalize("NFC", text)

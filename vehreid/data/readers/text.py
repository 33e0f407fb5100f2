"""Reading text files, with errors that name the file and the line."""

import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from vehreid.errors import InputError

# What R, pandas, spreadsheets and people write for a missing value, as plain words.
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "?")
# In characters. Every row of a column takes the memory of its longest cell.
MAX_LABEL, MAX_PATH = 255, 1024

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods and .numbers; .xls


def line_error(file: Path, line: int, cause: str) -> InputError:
    return InputError(f"{file}, line {line}: {cause}")


def read_text(file: Path, legacy: str = "cp1252") -> str:
    """A file in UTF-8, in UTF-16 with its mark, or else in the `legacy` encoding."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if content.startswith(_WORKBOOK_STARTS):
        raise workbook_error(file)
    # Labels are not prose, so how well a reading spells says nothing: any that decodes will do.
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", legacy], threshold=math.inf)
    reading = min(readings, key=lambda reading: reading.encoding == legacy, default=None)
    if reading is None:
        raise InputError(f"{file}: not text in a known encoding; save it as UTF-8")
    return str(reading).replace("\r\n", "\n").replace("\r", "\n")


def workbook_error(file: Path) -> InputError:
    return InputError(f"{file} is a workbook or an archive. Save its table as a CSV file")


def too_long(name: str, text: str, limit: int) -> str:
    return f"{name} {text[:30]!r}... has {len(text):,} characters, and the limit is {limit:,}"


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
            if len(line) > MAX_LABEL and len(longest := max(fields, key=len)) > MAX_LABEL:
                raise line_error(file, number, too_long("the field", longest, MAX_LABEL))
            yield number, fields


def plain_words(text: str) -> str:
    """A label without the differences of case, spacing and letter forms that typing brings."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def word_key(text: str) -> str:
    """What is left of a header or a label word without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", plain_words(text))


def composed(text: str) -> str:
    """One spelling for each accented letter, which may be saved as one character or as two."""
    return unicodedata.normalize("NFC", text)

"""Ids, cameras and tracks, which spreadsheets and people respell: 1, 1.0, 01, 1.00E+00."""

import re
from collections import defaultdict
from decimal import Decimal

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS, composed, plain_words

_WHOLE_FLOAT = re.compile(r"(-?\d+)[.,]0{1,2}")
_SCIENTIFIC = re.compile(r"-?\d(?:[.,](\d+))?e\+(\d{1,2})", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([, ]\d{3})+")
_MINUS_ONE = re.compile(r"-0*1")
_NO_VEHICLE = re.compile(r"-0*1|junk|unknown|unlabell?ed|#?n/a|[?-]", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(VALUE!|REF!|NAME\?|NUM!|DIV/0!|#+)")
_PIECE = re.compile(r"^-(?=\d)|\d+|[^\W\d_]+|[^\s_.-]")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_CAMERA_PREFIX = re.compile(r"^c(am(era)?)? (?=\d)")
_FEW_LOOKALIKES = 2  # more than this many is no accident of naming


def id_key(name: str) -> str:
    """What a name is without its case, spacing, hyphens and leading zeros."""
    if name.isascii() and name.isdigit():
        return name.lstrip("0") or "0"
    plain = plain_words(name).removesuffix(".0")
    if _THOUSANDS.fullmatch(plain):
        return re.sub("[, ]", "", plain)
    return " ".join(_PIECE.findall(_LEADING_ZEROS.sub("", plain)))


def camera_key(name: str) -> str:
    """The same for 2, 02, c2 and Camera 2."""
    return _CAMERA_PREFIX.sub("", id_key(name))


def read_vehicles(table: Table) -> list[str]:
    """The ids, which are text. One that stands for no vehicle, such as -1, becomes empty."""
    cells = table.filled("vehicle_id")
    whole = _without_float_forms(table, "vehicle_id")
    ids = {
        cell: "" if _NO_VEHICLE.fullmatch(name) else composed(name if name in whole else cell)
        for cell, name in whole.items()
    }
    return [ids[cell] for cell in cells]


def read_names(table: Table, column: str) -> list[str]:
    """Cameras or tracks, each under the first of its spellings. An unknown one is empty."""
    whole = _without_float_forms(table, column)
    plain = {cell: plain_words(name) for cell, name in whole.items()}
    known = {cell: name for cell, name in plain.items() if not _is_blank(name)}
    if known and all(len(name) == 2 and name.isalpha() for name in known.values()):
        known |= {cell: name for cell, name in plain.items() if name == "na"}  # beside NB or EU
    first: dict[str, str] = {}
    names = {}
    for cell, name in known.items():
        if column == "camera":
            names[cell] = first.setdefault(camera_key(name), plain_words(cell))
        else:
            names[cell] = first.setdefault(id_key(name), cell)
    return [names.get(cell, "") for cell in table[column]]


def refuse_lookalike_ids(table: Table, vehicles: list[str], splits: list[str]) -> None:
    """007 and 7 are two vehicles, unless that is in doubt and would decide a score."""
    by_key = defaultdict(list)
    for vehicle in dict.fromkeys(vehicles):
        by_key[id_key(vehicle)].append(vehicle)
    if not (groups := [spellings for spellings in by_key.values() if len(spellings) > 1]):
        return
    splits_of = defaultdict(set)
    for vehicle, split in zip(vehicles, splits, strict=True):
        splits_of[vehicle].add(split)
    for first, *others in groups:
        for other in others:
            if splits_of[first] != splits_of[other] or len(groups) > _FEW_LOOKALIKES:
                raise table.error(
                    vehicles.index(other),
                    f"the ids {other!r} and {first!r} ({table.place(vehicles.index(first))}) may "
                    "be one vehicle. If so, spell them alike. If not, rename one of them",
                )


def _is_blank(name: str) -> bool:
    return name in BLANKS or _MINUS_ONE.fullmatch(name) is not None


def _without_float_forms(table: Table, column: str) -> dict[str, str]:
    """Each different cell, as a whole number if it was saved as a floating-point one."""
    names = {}
    for cell in dict.fromkeys(table[column]):
        name = cell
        if number := _WHOLE_FLOAT.fullmatch(cell):
            name = number[1]
        elif number := _SCIENTIFIC.fullmatch(cell):
            if len(number[1] or "") < int(number[2]):
                raise table.error(
                    table[column].index(cell),
                    f"{column} is {cell}: a spreadsheet has rounded it, and its digits are lost. "
                    "Go back to the original, and import this column as text",
                )
            name = f"{Decimal(cell.replace(',', '.')).normalize():f}"
        elif _SPREADSHEET_ERROR.fullmatch(cell):
            raise table.error(table[column].index(cell), f"{column} is {cell}, a spreadsheet error")
        names[cell] = name
    return names

"""Finding the labels of the user's own data: in tables, in XML files, or in names."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from vehreid.data.images import is_image_name, is_system_name
from vehreid.data.readers.cityflow import read_cityflow
from vehreid.data.readers.csv_files import NoHeaderError, read_table
from vehreid.data.readers.folders import is_camera, read_folders
from vehreid.data.readers.headers import OPTIONAL, REQUIRED, REQUIRED_WITHOUT_IDS
from vehreid.data.readers.labels import located
from vehreid.data.readers.split_names import settled, split_of_file, split_of_folder
from vehreid.data.readers.table import Table
from vehreid.data.readers.text import workbook_error
from vehreid.errors import InputError

log = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_MEANT_AS_LABELS = re.compile("labels?|annotations?", re.IGNORECASE)


def find_labels(root: Path) -> Table:
    if not root.is_dir():
        return _read_file(root)
    if (root / "labels.csv").exists():
        return _read_file(root / "labels.csv")
    if table := read_cityflow(root):
        return table
    entries = sorted(entry for entry in root.iterdir() if not is_system_name(entry.name))
    sheets = [entry for entry in entries if entry.suffix.lower() in (*_TABLES, *_WORKBOOKS)]
    if table := _read_tables(sheets):
        return table
    folders = [entry for entry in entries if entry.is_dir()]
    alone = len(folders) == 1 and not any(is_image_name(entry.name) for entry in entries)
    try:
        if alone and _is_wrapper(folders[0]):
            table = find_labels(folders[0])
        else:
            table = read_folders(root, folders)
    except InputError as error:
        raise InputError("\n".join([str(error), *map(_why_unread, sheets)])) from None
    for sheet in sheets:
        if sheet.stem != "viewpoints":
            log.warning("Labels are taken from the names of folders. %s", _why_unread(sheet))
    return table


def _is_wrapper(folder: Path) -> bool:
    """Such as an archive unpacks into. A link could lead back to it for ever."""
    return not (split_of_folder(folder.name) or is_camera(folder.name) or folder.is_symlink())


def _read_file(file: Path, may_lack_ids: bool = True) -> Table:
    try:
        table = read_table(file, REQUIRED, OPTIONAL)
    except NoHeaderError as error:
        if not may_lack_ids:
            raise
        try:
            others = [column for column in OPTIONAL if column not in REQUIRED_WITHOUT_IDS]
            table = read_table(file, REQUIRED_WITHOUT_IDS, others)
        except NoHeaderError:
            raise NoHeaderError(f"{error}. A table without ids needs path and camera") from None
    folder = file.parent
    return located(table, folder, folder / file.stem, folder / "images", folder.resolve().parent)


def _read_tables(files: list[Path]) -> Table | None:
    """The one table of labels among some files, or one for each split."""
    tables, unread = {}, []
    for file in files:
        if file.suffix.lower() in _TABLES:
            with suppress(NoHeaderError):
                named = _MEANT_AS_LABELS.fullmatch(file.stem) or split_of_file(file.stem)
                tables[file] = _read_file(file, may_lack_ids=bool(named))
        if file not in tables:
            unread.append(file)
    for file in unread:
        meant = _MEANT_AS_LABELS.fullmatch(file.stem) or (tables and split_of_file(file.stem))
        is_copy = any(file.stem == other.stem for other in tables)  # a workbook beside its CSV
        if meant and not is_copy:
            raise InputError(_why_unread(file))
    if len(tables) < 2:
        return next(iter(tables.values()), None)
    splits = [split_of_file(file.stem) or "" for file in tables]
    if "" in splits or len(set(splits)) < len(splits):
        raise InputError(
            f"{files[0].parent} holds several tables of labels that are not one for each split: "
            f"{', '.join(file.name for file in tables)}. Set dataset.root to the right one"
        )
    return Table.join(
        [
            table if any(table["split"]) else table.with_columns(split=[split] * len(table))
            for table, split in zip(tables.values(), settled(splits), strict=True)
        ]
    )


def _why_unread(file: Path) -> str:
    if file.suffix.lower() in _WORKBOOKS:
        return f"{workbook_error(file)}, named labels.csv"
    return f"{file} cannot be read as labels: no header row has the columns path and vehicle_id"

"""Which split a row is in, by a column's words, by true-or-false columns, or by a file's name."""

import re

from vehreid.data.readers.table import Table
from vehreid.data.readers.text import BLANKS, plain_words, word_key

_SYNONYMS = {
    "train": ("training", "trainval"),
    "val": ("valid", "validation", "dev"),
    "query": ("queries", "probe"),
    "gallery": (),
    "test": ("testing", "eval", "evaluation", "holdout"),
}
_SPLITS = {word: split for split, words in _SYNONYMS.items() for word in (split, *words)}
_FILLERS = {"bounding", "box", "image", "images", "img", "imgs", "crops", "data", "set", "split"}
_SURE_HEADER = re.compile("(data|dataset|eval)?(split|subset|partition)(name|type|label|id)?")
_VAGUE_HEADERS = ("set", "mode", "phase", "usage", "role", "stage", "fold", "group", "dataset")
_TRUTHS: dict[str, bool | None] = (
    dict.fromkeys(BLANKS)
    | dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai"), True)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False)
)


def split_of_file(stem: str) -> str | None:
    """The split of a table named like train_labels or test_query."""
    splits = {_SPLITS[word] for word in _words(stem) if word in _SPLITS}
    return next((split for split in ("query", "gallery", *_SYNONYMS) if split in splits), None)


def split_of_folder(name: str) -> str | None:
    """The split of a folder named like bounding_box_train. One named "test car" is a vehicle."""
    return split_of_file(name) if {*_words(name)} <= {*_SPLITS, *_FILLERS} else None


def holds_no_label(folder_name: str) -> bool:
    return bool(words := _words(folder_name)) and {*words} <= _FILLERS


def settled(splits: list[str]) -> list[str]:
    """The splits that files' and folders' names mean, once all of them are known."""
    present = set(splits)
    if present == {"train"}:  # all the labelled data, from which a test set is yet to be drawn
        return [""] * len(splits)
    if "query" in present and "gallery" not in present:  # as in Market-1501 and VeRi-776
        return ["gallery" if split == "test" else split for split in splits]
    return splits


def read_splits(table: Table) -> list[str]:
    """Each row's split, which is empty in all rows or in none."""
    column = "split" if any(table["split"]) else _other_split_column(table)
    splits = table.choices(column, _SPLITS, expected=_SYNONYMS) if column else _flagged(table)
    query, gallery = _flags(table, "query"), _flags(table, "gallery")
    if not (query or gallery):
        return splits
    # Where only one of the two is given, it is false for just the rows of the other.
    query = query or [None if flag is None else not flag for flag in gallery]
    gallery = gallery or [None if flag is None else not flag for flag in query]
    # Open Metric Learning calls its test set "validation".
    tested = "test" if {"test", "query", "gallery"} & {*splits} else "val"
    roles = []
    for row, (split, is_query, is_gallery) in enumerate(zip(splits, query, gallery, strict=True)):
        if split not in ("", tested):
            roles.append(split)
        elif is_query or is_gallery:
            roles.append("test" if is_query and is_gallery else "query" if is_query else "gallery")
        elif split and (is_query, is_gallery) != (None, None):
            raise table.error(row, f"this {split} image is neither a query nor in the gallery")
        else:
            roles.append(split or "train")
    return roles


def _other_split_column(table: Table) -> str | None:
    for column, cells in table.columns.items():
        if column not in ("path", "vehicle_id") and len(distinct := {*cells} - {""}) < 20:
            splits = [_SPLITS[key] for key in map(word_key, distinct) if key in _SPLITS]
            enough = 1 if column in _VAGUE_HEADERS else 2
            if len(set(splits)) >= enough and 2 * len(splits) > len(distinct):
                return column
    # Its cells may be codes or another language's words, and ignoring them would train on the test.
    named = (name for name in table.columns if _SURE_HEADER.fullmatch(name) and any(table[name]))
    return None if "split" in table else next(named, None)


def _flagged(table: Table) -> list[str]:
    """The splits that the columns is_train, is_val and is_test give."""
    flags = {split: found for split in ("val", "test", "train") if (found := _flags(table, split))}
    if not flags:
        return [""] * len(table)
    otherwise = "test" if "train" in flags else "train"
    rows = range(len(table))
    return [next((split for split in flags if flags[split][row]), otherwise) for row in rows]


def _flags(table: Table, split: str) -> list[bool | None]:
    """The column is_SPLIT, or one named SPLIT that holds truth values. Empty if there is none."""
    bare = split in table and set(map(plain_words, set(table[split]))) <= set(_TRUTHS)
    column = split if bare else f"is{split}"
    return table.choices(column, _TRUTHS, expected=("true", "false")) if any(table[column]) else []


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub("([a-z])([A-Z])", r"\1 \2", name).casefold())

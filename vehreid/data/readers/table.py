"""Cells of text by column, from a CSV file or from anywhere else."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self, TypeVar

from vehreid.data.readers.text import word_key
from vehreid.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Table:
    """A column that the table lacks is empty in every row."""

    columns: Mapping[str, list[str]]
    place: Callable[[int], str]  # where a row came from, such as "labels.csv, line 3"

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        starts = [0, *accumulate(map(len, tables))]

        def place(row: int) -> str:
            part = bisect_right(starts, row) - 1
            return tables[part].place(row - starts[part])

        names = dict.fromkeys(name for table in tables for name in table.columns)
        return cls({name: [cell for t in tables for cell in t[name]] for name in names}, place)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column] if column in self else [""] * len(self)

    def with_columns(self, **columns: list[str]) -> Self:
        return replace(self, columns={**self.columns, **columns})

    def only(self, rows: Sequence[int]) -> Self:
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, place=lambda row: self.place(rows[row]))

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def filled(self, column: str) -> list[str]:
        """A column in which no cell may be empty."""
        if "" in (cells := self[column]):
            raise self.error(cells.index(""), f"{column} is empty")
        return cells

    def choices(self, column: str, meanings: Mapping[str, T], expected: Collection[str]) -> list[T]:
        """A column of words, each replaced with its meaning."""
        by_key = {word_key(word): meaning for word, meaning in meanings.items()}
        cells = self[column]
        keys = {cell: word_key(cell) for cell in dict.fromkeys(cells)}
        for cell, key in keys.items():
            if key not in by_key:
                cause = f"{column} is {cell[:80]!r}, but must be one of {', '.join(expected)}"
                raise self.error(cells.index(cell), cause)
        return [by_key[keys[cell]] for cell in cells]

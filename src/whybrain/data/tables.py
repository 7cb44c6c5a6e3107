"""The one reader of CSV and TSV, as people and spreadsheets save them.

Cells stay text until a column is asked for as numbers, so ids such as ``007`` survive, and whatever is
wrong is reported with its line and value.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from whybrain.core import Array, InputError, choose, listed
from whybrain.data.bounded import read_bounded
from whybrain.data.numerals import MISSING, are_quantities, is_number, readings
from whybrain.data.text import without_apostrophe

MAX_TABLE_BYTES, MAX_LINES, MAX_CELLS = 2**28, 20_000_000, 2**27
MAX_COLUMN_CHARACTERS = 2**30  # where every cell is as wide as the longest, as NumPy holds text
CELLS_A_BLOCK = 100_000
SAMPLE_ROWS = 60  # enough to see past a title to the shape of the table
SUMMARY_WORDS = {"total", "totals", "grandtotal", "sum", "mean", "average"}
TEXT = np.dtypes.StringDType()

Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class TrialTable:
    """Where an experiment's table is, and how to read it: the ``data.*`` settings."""

    path: Path  # a CSV or TSV file; from Python, also a DataFrame
    columns: dict[str, str] = field(default_factory=dict)  # expected name -> the name in the file
    where: dict[str, str] = field(default_factory=dict)  # keep the rows in which column = value
    decimal: Decimal | None = None  # needed only where every number is like 1,234

    def read(
        self, *, text: Sequence[str] = (), numbers: Sequence[str] = (), optional: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The columns named in ``text`` and ``numbers``, indexed by line of the file.

        Those also named in ``optional`` are left out where the file lacks them. An empty number is NaN;
        empty text is refused.
        """
        wanted = [*text, *numbers]
        for name in self.columns:
            choose("column to rename", name, wanted)
        in_file = {name: str(self.columns.get(name, name)) for name in wanted}
        table = Table.open(self.path, expect=list(in_file.values()), decimal=self.decimal)
        for name, value in self.where.items():
            table = table.where(in_file.get(name, name), value)
        found = {}
        for name in wanted:
            if name in optional and name not in self.columns and table.find(name) is None:
                continue
            column = table.column(in_file[name], setting=f"data.columns.{name}")
            found[name] = table.text(column) if name in text else table.numbers([column])[:, 0]
        return pd.DataFrame(found, index=pd.Index(table.lines, name="line"))


def require(column: pd.Series, valid: Any, expected: str) -> None:
    """Name the first value of a column from this module that is not ``valid`` (one truth value a row)."""
    if len(wrong := column[~np.asarray(valid, dtype=bool)]):
        value = wrong.iloc[0]
        shown = "empty" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else repr(value)
        others = f" So it is on {len(wrong) - 1} more lines." if len(wrong) > 1 else ""
        raise InputError(f"On line {wrong.index[0]}, {column.name} is {shown}, not {expected}.{others}")


def rows_where(cells: Sequence[str], name: str, value: object, source: str) -> Array:
    """Which cells of the column ``name`` equal ``value``, as text or as a number. Some must."""

    def meaning(text: str) -> object:
        return next(iter(readings(text).values())) if is_number(text) else text.casefold()

    values = dict.fromkeys(cells)
    matching = {cell for cell in values if meaning(cell) == meaning(str(value))}
    if not matching:
        raise InputError(f"No row of {source} has {name} = {value}. Its values are: {listed(values)}.")
    return np.array([cell in matching for cell in cells])


def plain_name(name: str) -> str:
    """What is left of a name when case, spaces and punctuation are ignored."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text. Columns are given by position; ``column`` finds one by name."""

    source: str
    header: tuple[str, ...]  # (n_columns,): the first row, even where that is not made of names
    header_line: int
    cells: Array  # (n_rows, n_columns)
    lines: Array  # (n_rows,): where each row is in the file
    separator: str
    decimal: Decimal | None = None

    @classmethod
    def open(
        cls, path: str | Path | pd.DataFrame, expect: Sequence[str] = (), decimal: Decimal | None = None
    ) -> "Table":
        """Read a file. ``expect`` holds column names that tell the header from rows above it."""
        if isinstance(path, pd.DataFrame):
            return _parse(path.to_csv(index=any(path.index.names)), "the table", expect, "point")
        try:
            stored = io.BytesIO(read_bounded(Path(path).expanduser(), MAX_TABLE_BYTES, "a text table"))
            content = io.TextIOWrapper(stored, "utf-8-sig").read()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Give a CSV or TSV file.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
        del stored
        return _parse(content, str(path), expect, decimal)

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its case and punctuation, or None."""
        matches = [position for position, own in enumerate(self.header) if own == name] or [
            position for position, own in enumerate(self.header) if plain_name(own) == plain_name(name)
        ]
        if len(matches) > 1:
            raise InputError(f"{self.source} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def column(self, name: str, setting: str = "") -> int:
        """Like ``find``, for a column that must exist. ``setting`` is how a user names another."""
        if (position := self.find(name)) is None:
            fix = f" Name the right one with {setting}=NAME." if setting else ""
            raise InputError(
                f"{self.source} has no column {name!r}. Its columns, on line {self.header_line}, are: "
                f"{listed(filter(None, self.header), most=30)}.{fix}"
            )
        return position

    def where(self, name: str, value: object) -> "Table":
        """The rows in which a column has this value."""
        kept = rows_where(self.cells[:, self.column(name)].tolist(), name, value, self.source)
        return replace(self, cells=self.cells[kept], lines=self.lines[kept])

    def without_header(self) -> "Table":
        """The same table, for a file whose first row is data."""
        return replace(
            self,
            header=tuple(str(position + 1) for position in range(len(self.header))),
            cells=np.vstack([np.array(self.header, dtype=TEXT), self.cells]),
            lines=np.r_[self.header_line, self.lines],
        )

    def text(self, column: int) -> list[str]:
        """A column of names, none of them empty."""
        cells: list[str] = self.cells[:, column].tolist()
        if "" in cells:
            raise InputError(f"{self._place(cells.index(''), column)} is empty. Fill it, or remove the row.")
        return cells

    def numbers(self, columns: Sequence[int]) -> Array:
        """(n_rows, n_columns) as floats; NaN where a cell is empty, NA or NaN."""
        cells = self.cells[:, list(columns)]
        if (values := self._plain_numbers(cells)) is not None:
            return values
        known: dict[str, float] = {}
        values = np.empty(cells.shape)
        for row in range(len(cells)):
            texts = cells[row].tolist()
            for column, text in zip(columns, texts, strict=True):
                if text not in known:
                    known[text] = self._number(text, row, column)
            values[row] = [known[text] for text in texts]
        return values

    def typed(self, column: int) -> Array:
        """Numbers if the column holds quantities, or only whole numbers not padded like 007; else text."""
        cells = self.cells[:, column].tolist()
        are_plain = all(readings(text) and not re.match(r"0\d", text) for text in set(cells))
        if are_plain or are_quantities(cells):
            return self.numbers([column])[:, 0]
        return np.array(cells, dtype=str)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that was named, or the only one that some cell proves."""
        if self.decimal:
            return {"point": ".", "comma": ","}[self.decimal]
        proven = set()
        for mark in ".,":
            marked = np.flatnonzero(np.strings.find(self.cells, mark) >= 0)
            for text in self.cells.ravel()[marked[:: 1 + len(marked) // 1000]].tolist():
                if len(found := readings(text)) == 1:
                    proven |= set(found)
        return proven.pop() if len(proven) == 1 else None

    def _plain_numbers(self, cells: Array) -> Array | None:
        """The quick way, or None where some cell needs a closer look."""
        mark = self._decimal_mark or ("." if self.separator != ";" else None)
        foreign = {".": "_", ",": "_.", None: "_.,"}[mark]  # Python would read 1_2 as 12
        if any((np.strings.find(cells, character) >= 0).any() for character in foreign):
            return None
        cells = np.strings.replace(cells, ",", ".") if mark == "," else cells.copy()
        cells[(cells == "") | (cells == "NA")] = "nan"
        try:
            values = cells.astype(float)
        except ValueError:
            return None
        return None if np.isinf(values).any() else values

    def _number(self, text: str, row: int, column: int) -> float:
        found = readings(text)
        if not found or np.isinf(list(found.values())).any():
            raise InputError(
                f"{self._place(row, column)} is {text!r}, which is not a finite number. "
                "Correct it, or leave the cell empty where the value is missing."
            )
        if text.lower() in MISSING or len(set(found.values())) == 1:
            return next(iter(found.values()))
        # Those who write a thousand as 1.000 save their tables with semicolons.
        if mark := self._decimal_mark or ("." if "." in text and self.separator != ";" else None):
            return found[mark]
        raise InputError(
            f"{self._place(row, column)} is {text!r}, which may be {found['.']:g} or {found[',']:g}. "
            "Say which with the setting decimal=point or decimal=comma (data.decimal, recording.decimal)."
        )

    def _place(self, row: int, column: int) -> str:
        return f"In {self.source}, line {self.lines[row]}, column {self.header[column] or column + 1!r}"


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """How many cells there are, up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1]), 0)


def _parse(content: str, source: str, expect: Sequence[str], decimal: Decimal | None) -> Table:
    separator = _find_separator(content)
    rows = _rows(content, separator, source)
    top = list(islice(rows, SAMPLE_ROWS))
    start = _find_header(top, expect) if top else 0
    is_one_vector = bool(top) and not expect and all(map(readings, top[start].cells))
    if len(top) < start + 2 and not is_one_vector:
        only = f", only a header: {listed(top[start].filled)}" if top else ""
        raise InputError(f"{source} is empty: it has no rows of data{only}.")
    first = top[start]
    n_columns, n_named = len(first.cells), first.reach
    _check_extent(content.count("\n") + 1, n_columns, source)
    lines, blocks, block, row = [], [], [], first
    for row in chain(top[start + 1 :], rows):
        if len(row.cells) < n_named or any(row.cells[n_columns:]):
            raise InputError(
                f"In {source}, line {row.line} has {row.reach} cells ({listed(row.cells, most=4)}), but line "
                f"{first.line} has {n_named}. Give every row one cell for each column, and remove any notes. "
                "A decimal comma needs quotes, or semicolons between the columns."
            )
        lines.append(row.line)
        block += (row.cells + [""] * n_columns)[:n_columns]
        if len(block) >= CELLS_A_BLOCK:
            blocks.append(np.array(block, dtype=TEXT))
            block = []
    cells = np.concatenate([*blocks, np.array(block, dtype=TEXT)]).reshape(-1, n_columns)
    if (longest := np.strings.str_len(cells).max(initial=0)) * len(cells) > MAX_COLUMN_CHARACTERS:
        raise InputError(
            f"{source} has a cell of {longest:,} characters, which is past the limit for {len(cells):,} rows. "
            "Remove its column, or look for a quotation mark out of place."
        )
    if plain_name(label := row.filled[0]) in SUMMARY_WORDS and (cells == label).sum() == 1:
        raise InputError(f"In {source}, line {row.line} is a summary ({label!r}), not data. Remove it.")
    header = np.array([first.cells[0].removeprefix("# "), *first.cells[1:]], dtype=TEXT)
    used = (header != "") | (cells != "").any(axis=0)
    cells = cells if used.all() else cells[:, used]
    return Table(source, tuple(header[used].tolist()), first.line, cells, np.array(lines, int), separator, decimal)


def _check_extent(n_lines: int, n_columns: int, source: str) -> None:
    if n_lines > MAX_LINES or n_lines * n_columns > MAX_CELLS:
        raise InputError(
            f"{source} has {n_lines:,} lines of {n_columns:,} columns, past the limit of {MAX_LINES:,} lines and "
            f"{MAX_CELLS:,} cells for a text table. Remove empty columns, or save it as an array."
        )


def _rows(content: str, separator: str, source: str) -> Iterator[_Row]:
    """The rows that hold anything."""
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=True)
    line, has_apostrophes = 1, "'" in content
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield _Row(line, list(map(without_apostrophe, stripped)) if has_apostrophes else stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"In {source}, line {line} has a quotation mark out of place ({error}).") from error


def _find_separator(content: str) -> str:
    """The separator that cuts most lines into the same number of cells; a comma loses a tie."""
    lines = [match[0] for match in islice(re.finditer(r"[^\n]+", content), SAMPLE_ROWS)]
    lines = [re.sub(r'"[^"]*"', "quoted", line) for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    if _is_one_column(lines):
        return ";"
    best = max("\t;,", key=agreement)
    if 2 * agreement(best) > len(lines) or not lines:
        return best
    last = lines[-1].split()  # NumPy and MATLAB write matrices with spaces
    return " " if len(last) > 1 and all(map(readings, last[1:])) else best if agreement(best) > 1 else ","


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether 0,25 on every line is one number, as a lone name above or a fraction like 05 shows."""
    is_named = bool(lines) and "," not in lines[0]
    body = lines[is_named:]
    are_numbers = any("," in line for line in body) and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body)
    return are_numbers and (is_named or any(re.search(r",(0\d|\d{5})", line) for line in body))


def _find_header(rows: Sequence[_Row], expect: Sequence[str]) -> int:
    """The position of the table's first row, beneath any title or export details."""
    names = {plain_name(name) for name in expect}
    reaches = sorted(row.reach for row in rows)
    width = reaches[3 * (len(rows) - 1) // 4 or -1]  # despite titles, and a few rows that are too long
    hits = [len(names & set(map(plain_name, row.filled))) * (row.reach >= width) for row in rows if names]
    if any(hits):
        return hits.index(max(hits))
    for position, (row, below) in enumerate(zip(rows, [*rows[1:], rows[-1]], strict=True)):
        stands_apart = below.line > row.line + 1 and not any(map(is_number, row.cells))
        if stands_apart and len(below.cells) < row.reach and row.reach > width:
            continue  # a title with more commas than the table has
        is_full = row.reach >= width and 3 * len(row.filled) >= 2 * width - (not row.cells[0])
        if is_full or all(map(readings, row.filled)):
            above = rows[position - 1]
            # Names right above the data are its header, even if too few: that is reported, not passed over.
            has_names = above.line == row.line - 1 and len(above.filled) > 1
            has_names = has_names and not any(map(is_number, above.filled))
            return position - (has_names and any(map(is_number, row.filled)))
    return 0

"""CSV as spreadsheets and scripts save it, to columns of numbers. A cell that could be read two ways is refused."""

import collections
import csv
import dataclasses
import functools
import io
import itertools
import re

import numpy as np

from oat_data import limits
from oat_runtime.errors import OatError

_NUMBER = re.compile(r"[-+]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)|true|false", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_DRESSED = re.compile(r"[-+(']?[0-9]{1,3}([.,' \xa0\u202f]?[0-9]{3})*([.,][0-9]+)?\)?\s?(%|°|[a-z/]{1,5})?")
_LIST = re.compile(r"[a-z.]*\(?\[.*\].*|\(.*[0-9)], .*\)", re.DOTALL)
_LIST_WRAPPING = re.compile(r"\b(dtype|device)=[^,)]*|[a-z][\w.]*\(|[][()]")  # as in `array([1., 2.], dtype=float32)`
_BARE_LIST = re.compile(r"(?:^|(?<=[,;\t])) ?(\[[-+.,0-9e ]+\])", re.MULTILINE)
_COMMA_DECIMAL = re.compile(r"[-+]?(0|[1-9][0-9]*)(,[0-9]+)?(e[-+]?[0-9]+)?", re.IGNORECASE)
_SAMPLE_LINES = 20
_TRUTHS = {"true": "1", "false": "0"}
Row = tuple[int, list[str]]  # a line's number and its cells


@dataclasses.dataclass(frozen=True)
class Column:
    """`mark` is the file's decimal mark, or None if its commas might as well separate thousands."""

    name: str
    lines: list[int]
    cells: list[str]
    mark: str | None

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """[N,1], or [N,W] if the cells hold lists. An empty last cell is NaN: no action need follow the last frame."""
        rows = [self._row(line, cell) for line, cell in zip(self.lines, self.cells, strict=True)]
        width = collections.Counter(len(row) for row in rows if row).most_common(1)[0][0] if any(rows) else 1
        rows[-1] = rows[-1] or [np.nan] * width
        for line, cell, row in zip(self.lines, self.cells, rows, strict=True):
            if len(row) != width:
                raise OatError(f"{self._where(line, cell)}, where the other lines have a list of {width}")
        return np.array(rows)

    def _row(self, line: int, cell: str) -> list[float]:
        if not cell and line == self.lines[-1]:
            return []
        if items := list_items(cell):
            return [float(_TRUTHS.get(item.lower(), item)) for item in items]
        if not _NUMBER.fullmatch(cell):
            raise OatError(f"{self._where(line, cell)}, which is not a plain number{' or list' * ('[' in cell)}")
        if (foreign := "." if self.mark == "," else ",") in cell:
            raise OatError(
                f"{self._where(line, cell)}, where {foreign!r} may mark decimals or thousands; use decimal points only"
            )
        return [float(_TRUTHS.get(cell.lower(), cell.replace(",", ".")))]

    def _where(self, line: int, cell: str) -> str:
        return f"line {line} has {cell!r} in column {self.name!r}"


def columns(data: bytes, of_times: bool = False) -> tuple[dict[str, Column], dict[str, Column]]:
    """The columns that hold numbers, and the others, by the header's names or else numbered from 1.

    `of_times` says that one column of times is expected.
    """
    text = data.decode("utf-8-sig", errors="replace").replace("−", "-")  # only names can be anything but ASCII
    if "\0" in text:
        raise OatError("it is not UTF-8 text; save it as CSV UTF-8")
    delimiter, rows = _rows(text, of_times)
    counts = collections.Counter(index for _, cells in rows for index, cell in enumerate(cells) if _is_number(cell))
    if not counts:
        raise OatError("it has no rows of numbers")
    numeric = sorted(index for index, count in counts.items() if 2 * count > max(counts.values()))
    header, body = _split_header(rows, numeric)
    width = max(len(header), numeric[-1] + 1) if header else len(body[len(body) // 2][1])
    for line, cells in body:
        if any(cells[width:]):
            raise OatError(f"line {line} has {len(cells)} cells where {width} are expected")
        cells += [""] * (width - len(cells))
    # A column that is half empty, or whose numbers carry units, must be reported if it is used, not left out.
    numeric = [
        index
        for index in range(width)
        if any(_is_number(cells[index]) or _DRESSED.fullmatch(cells[index]) for _, cells in body)
    ]
    names = [header[index] if header else str(index + 1) for index in numeric if not header or index < len(header)]
    if len(names) < len(numeric):
        raise OatError(f"its header names {len(header)} columns and its rows have {width}")
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise OatError(f"several columns are called {repeated[0]!r}; give each its own name")
    commas = [cells[index] for _, cells in body for index in numeric if re.fullmatch("[^.[(]*,[^.]*", cells[index])]
    mark = "." if not commas else "," if delimiter == ";" or not all(map(_THOUSANDS.fullmatch, commas)) else None
    lines = [line for line, _ in body]
    wordy = {
        index: name
        for index, name in enumerate(header or [str(index + 1) for index in range(width)])
        if name and name not in names
    }

    def column(index: int, name: str) -> Column:
        return Column(name, lines, [cells[index] for _, cells in body], mark)

    found = {name: column(index, name) for name, index in zip(names, numeric, strict=True)}
    return found, {name: column(index, name) for index, name in wordy.items()}


def _rows(text: str, of_times: bool) -> tuple[str, list[Row]]:
    """The delimiter, and the rows that are not blank."""
    if '"' not in text:
        text = _BARE_LIST.sub(r'"\1"', text)
    # No sniffer serves. `csv.Sniffer` fails on titles and decimal commas, and CleverCSV splits a date beside a number
    # at its space. So this takes the least ambiguous mark that most lines of data have.
    lines = re.sub('"[^"]*"', '"0"', text).splitlines()
    lines = [line.strip() for line in lines if re.search("[0-9]", line) and not line.startswith("#")]
    limits.check_length(len(lines) - 1)
    sample = lines[len(lines) // 2 :][:_SAMPLE_LINES]
    delimiter = next((mark for mark in ";\t|, " if 2 * sum(mark in line for line in sample) > len(sample)), ",")
    if delimiter == "," and _is_one_column(text, of_times):
        delimiter = "\t"  # which no line of numbers has
    # NumPy writes its header as a comment.
    reader = csv.reader(io.StringIO(text.removeprefix("# "), newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise OatError(f"line {reader.line_num}: {error}") from None
    return delimiter, [row for row in rows if any(row[1]) and not row[1][0].startswith("# ")]


def _is_one_column(text: str, of_times: bool) -> bool:
    """Whether lines such as `0,25` are each one number. They are two whole numbers, unless something shows otherwise.

    That is a fraction with a zero in front, as in `0,05`, or times that rise when they are read so.
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    body = list(itertools.dropwhile(lambda line: not _COMMA_DECIMAL.fullmatch(line), lines))
    above = lines[: len(lines) - len(body)]
    if any("," in line for line in above) or not all(map(_COMMA_DECIMAL.fullmatch, body)):
        return False
    if np.all(np.diff([float(line.partition(",")[0]) for line in body]) > 0):  # the first of two may count the rows
        return False
    steps = np.diff([float(line.replace(",", ".")) for line in body])
    rises = bool(steps.min() >= 0 and np.median(steps) > 0)
    return (of_times and rises) or any(re.search(",0[0-9]", line) for line in body)


def _split_header(rows: list[Row], numeric: list[int]) -> tuple[list[str], list[Row]]:
    """The header, if any, and the rows below it. What lies above it is a title."""

    def cells_of(row: Row) -> list[str]:
        return [row[1][index] if index < len(row[1]) else "" for index in numeric]

    first = next((at for at, row in enumerate(rows) if all(map(_is_number, cells_of(row)))), len(rows))
    if first == len(rows):
        raise OatError("no row has a number in each of its columns")
    line, cells = rows[first]
    counting = [str(index) for index in range(len(cells))]
    if first and rows[first - 1][1] == ["", *counting[:-1]]:  # pandas, with its index and no names
        return rows[first - 1][1], rows[first:]
    # Only the column of an index may lack a name.
    named = [
        at
        for at, row in enumerate(rows[:first])
        if all(cells_of(row)[1:] or cells_of(row)) and not any(map(_is_number, cells_of(row)))
    ]
    if len(named) > 1 and len(numeric) > 1:
        raise OatError(f"lines {rows[named[-2]][0]} and {rows[named[-1]][0]} both look like the header; keep one")
    if named:
        return rows[named[-1]][1], rows[named[-1] + 1 :]
    if len(cells) > 1 and cells == counting and any("." in cell for cell in rows[-1][1]):
        raise OatError(f"line {line} may be a header or an action; put the columns' names in the first line")
    start = next(at for at, row in enumerate(rows) if any(map(_is_number, row[1])))
    return [], rows[start:]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or list_items(cell))


def list_items(cell: str) -> list[str]:
    """The numbers in a list as Python, NumPy or PyTorch prints it. Empty, if a comma may be a decimal mark."""
    if not _LIST.fullmatch(cell):
        return []
    inner = _LIST_WRAPPING.sub(" ", cell).strip(", \n")
    items = [item for item in re.split(r"[\s,;]+", inner) if item]
    mixed = re.search("[0-9],[0-9]", inner) and re.search(r"[0-9]\s*(;|\s)\s*[-0-9]|, ", inner) and "." not in inner
    return items if all(map(_NUMBER.fullmatch, items)) and not mixed else []

"""Reads the CSV files in `data/`."""

import csv
from pathlib import Path

DATA = Path(__file__).parent / "data"


def read_rows(name: str) -> list[list[str]]:
    """The first row is the header."""
    with (DATA / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def read_table(name: str) -> list[dict[str, str]]:
    header, *rows = read_rows(name)
    return [dict(zip(header, row, strict=True)) for row in rows]

"""Prints each row as it arrives, and keeps a JSON file up to date."""

import json
import statistics
from pathlib import Path

NAME_WIDTH = 32


class Report:
    def __init__(self, machine: dict[str, str], path: Path | None) -> None:
        self.failures: dict[str, str] = {}
        self._machine = machine
        self._path = path
        self._rows: dict[str, dict[str, float]] = {}
        self._columns: list[str] = []
        print(", ".join(f"{key} {value}" for key, value in machine.items()), flush=True)

    def add(self, name: str, row: dict[str, float]) -> None:
        if list(row) != self._columns:
            self._columns = list(row)
            print()
            self._print("", self._columns)
        self._print(name, [_format(column, value) for column, value in row.items()])
        self._rows[name] = row
        self._save()

    def fail(self, name: str, reason: str) -> None:
        print(f"{name:{NAME_WIDTH}}  FAILED: {reason}", flush=True)
        self.failures[name] = reason
        self._save()

    def summarize(self, names: list[str]) -> None:
        """Adds the geometric mean and the worst of each ratio, if all of `names` have a row."""
        if not all(name in self._rows for name in names):
            return
        rows = [self._rows[name] for name in names]
        ratios = {c: [row[c] for row in rows] for c in rows[0] if c.startswith("vs_")}
        group = names[0].rpartition("/")[0]
        self.add(f"{group}/geomean", {c: statistics.geometric_mean(r) for c, r in ratios.items()})
        self.add(f"{group}/worst", {c: min(r) for c, r in ratios.items()})

    def _print(self, name: str, cells: list[str]) -> None:
        widths = (max(len(column), 7) for column in self._columns)
        padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        print(name.ljust(NAME_WIDTH), *padded, sep="  ", flush=True)

    def _save(self) -> None:
        if self._path is not None:
            content = {"machine": self._machine, "cases": self._rows, "failures": self.failures}
            self._path.write_text(json.dumps(content, indent=2) + "\n")


def _format(column: str, value: float) -> str:
    if column == "error":
        return f"{value:.1e}"
    return f"{value:.0f}" if value >= 100 else f"{value:.3f}"

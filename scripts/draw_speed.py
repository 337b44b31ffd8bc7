"""Prints docs/speed.svg: our speed over the peers', read from the tables of docs/performance.md."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

LEFT, UNIT, ROW, TOP = 400, 36, 22, 34


class Bar(NamedTuple):
    label: str
    peer: str
    section: str
    """How the heading starts."""
    row: str
    """How the row starts."""
    column: str


BARS = [
    Bar("Dense, mean of five shapes", "cuDNN", "Dense", "Geometric mean", "Over cuDNN"),
    Bar("Its backward pass", "cuDNN", "Backward", "Geometric mean", "Over cuDNN"),
    Bar("Dense", "FlashAttention 2", "Dense", "Geometric mean", "Over FlashAttention 2"),
    Bar("Dense, the sm_89 code", "FlashAttention 2", "The `sm_89`", "Geometric mean", "Ratio"),
    Bar("Decode, 32,768 keys", "cuDNN", "Decode", "1, 32, 8", "Over cuDNN"),
    Bar("A defined variant", "FlexAttention", "A defined", "Forward", "Over FlexAttention"),
    Bar("Deformable DETR's encoder, bf16", "transformers", "A defined", "Autocast", "Speed-up"),
    Bar("Skip lists, 45% skipped", "cuDNN, dense", "Skip lists", "6 |", "Speed-up"),
    Bar("Skip lists, 78% skipped", "cuDNN, dense", "Skip lists", "2 |", "Speed-up"),
    Bar("Neighborhoods in a video", "cuDNN, dense", "Neighborhoods", "30", "Speed-up"),
    Bar("Neighborhoods in an image", "cuDNN, dense", "Neighborhoods", "256", "Speed-up"),
]


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def figure(page: str, bar: Bar) -> str:
    """From the first row that matches."""
    section = next(text for text in page.split("\n## ") if text.startswith(bar.section))
    for table in re.findall(r"(?:^\|.*\n)+", section, re.M):
        head, *rows = table.splitlines()
        for row in rows:
            if row.startswith(f"| {bar.row}"):
                return cells(row)[cells(head).index(bar.column)]
    raise LookupError(f"{PAGE.name} has no figure for {bar}")


def picture() -> Iterator[str]:
    page = PAGE.read_text("utf-8")
    figures = [figure(page, bar) for bar in BARS]
    width, height = LEFT + round(UNIT * max(map(float, figures))) + 50, TOP + ROW * len(BARS) + 24
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
    yield '  font-family="sans-serif" font-size="13">'
    yield f'<rect width="{width}" height="{height}" fill="white"/>'
    yield '<text x="12" y="20" font-weight="bold">Speed over the peer, on one H100</text>'
    for number, (bar, text) in enumerate(zip(BARS, figures, strict=True)):
        y, length = TOP + ROW * number, round(UNIT * float(text))
        yield f'<text x="12" y="{y + 13}">{bar.label}</text>'
        yield f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end" fill="#666">{bar.peer}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{length}" height="{ROW - 5}" fill="#6aaeea"/>'
        yield f'<text x="{LEFT + length + 6}" y="{y + 13}">{text}</text>'
    x, bottom = LEFT + UNIT, height - 22
    yield f'<path d="M{x} {TOP - 4}V{bottom}" stroke="black" stroke-dasharray="3"/>'
    yield f'<text x="{x}" y="{bottom + 14}" text-anchor="middle" fill="#666">the peer</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*picture(), sep="\n")

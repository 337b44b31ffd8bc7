"""Prints docs/windows.svg: the keys that `neighborhood` lets a query see, read from its output."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import attn_mlir

SIDE = 11
CELL = 18
MARGIN = 24
COLUMNS = 3

PANELS: list[tuple[dict[str, Any], tuple[int, int]]] = [
    ({"kernel_size": 5}, (5, 5)),
    ({"kernel_size": 5}, (1, 10)),
    ({"kernel_size": 4}, (5, 5)),
    ({"kernel_size": 3, "dilation": 3}, (5, 4)),
    ({"kernel_size": 5, "stride": 3}, (5, 5)),
    ({"kernel_size": 5, "causal": (True, False)}, (5, 5)),
]
"""The options, and the query's row and column."""


def visible_keys(options: dict[str, Any]) -> Tensor:
    """bool [row, column, key]. Each key's value is 1 in a channel of its own, and 0 elsewhere."""
    v = torch.eye(SIDE * SIDE).view(1, SIDE, SIDE, 1, -1)
    zeros = torch.zeros(1, SIDE, SIDE, 1, 1)
    out: Tensor = attn_mlir.neighborhood(zeros, zeros, v, **options)
    return out[0, :, :, 0] > 0


def panel(options: dict[str, Any], query: tuple[int, int]) -> Iterator[str]:
    visible = visible_keys(options)
    title = ", ".join(f"{name}={value}" for name, value in options.items())
    yield f'<text y="-6">{title}</text>'
    yield f'<rect width="{SIDE * CELL}" height="{SIDE * CELL}" fill="url(#tokens)"/>'
    for key, (row, column) in enumerate(itertools.product(range(SIDE), repeat=2)):
        x, y = column * CELL, row * CELL
        if visible[query][key]:
            yield f'<use href="#cell" x="{x}" y="{y}" fill="#6aaeea"/>'
        if torch.equal(visible[row, column], visible[query]):
            fill = "black" if (row, column) == query else "none"
            centre = f'cx="{x + CELL // 2}" cy="{y + CELL // 2}"'
            yield f'<circle {centre} r="4" fill="{fill}" stroke="black"/>'


def picture() -> Iterator[str]:
    pitch = SIDE * CELL + 2 * MARGIN
    width, height = COLUMNS * pitch, len(PANELS) // COLUMNS * pitch
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
    yield f'<defs><rect id="cell" x="1" y="1" width="{CELL - 2}" height="{CELL - 2}"/>'
    yield f'<pattern id="tokens" width="{CELL}" height="{CELL}" patternUnits="userSpaceOnUse">'
    yield '<use href="#cell" fill="#e4e6ea"/></pattern></defs>'
    yield f'<rect width="{width}" height="{height}" fill="white"/>'
    for number, (options, query) in enumerate(PANELS):
        y, x = (MARGIN + n * pitch for n in divmod(number, COLUMNS))
        yield f'<g transform="translate({x} {y})" font-family="sans-serif" font-size="12">'
        yield from panel(options, query)
        yield "</g>"
    yield "</svg>"


if __name__ == "__main__":
    print(*picture(), sep="\n")

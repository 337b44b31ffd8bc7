"""Maps of tiles, side by side in a picture."""

import math
from collections.abc import Sequence

from PIL import Image
from torch import Tensor

_MARGIN, _SKIPPED, _LISTED = (255, 255, 255), (222, 228, 236), (24, 62, 118)
_GAP = 8
_MIN_PANEL = 128


def draw(panels: Sequence[Tensor]) -> Image.Image:
    """Each panel is bool `[nq, nk]`. They fill a square grid, row by row."""
    rows, columns = (max(panel.shape[axis] for panel in panels) for axis in (0, 1))
    zoom = math.ceil(_MIN_PANEL / max(rows, columns))
    width, height = zoom * columns + _GAP, zoom * rows + _GAP
    across = math.ceil(math.sqrt(len(panels)))
    down = math.ceil(len(panels) / across)

    picture = Image.new("RGB", (across * width + _GAP, down * height + _GAP), _MARGIN)
    for index, panel in enumerate(panels):
        pixels = panel.byte().repeat_interleave(zoom, 0).repeat_interleave(zoom, 1)
        tiles = Image.fromarray(pixels.numpy())
        tiles.putpalette([*_SKIPPED, *_LISTED])
        row, column = divmod(index, across)
        picture.paste(tiles, (column * width + _GAP, row * height + _GAP))
    return picture

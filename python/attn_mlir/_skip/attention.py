"""The skip-list layer that models use."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._skip.calibration import highest_threshold
from attn_mlir._skip.layer import SkipLayer
from attn_mlir._skip.lists import count_named, tile_map
from attn_mlir._skip.state import State

if TYPE_CHECKING:
    from PIL.Image import Image


class SkipListAttention(SkipLayer):
    """`skip_list` over the steps of a diffusion model. Each call reads the list of the last.

    The first call computes every tile, walking upward, and each later one turns round. The state is
    on the device and is updated in place, so that a replayed CUDA graph advances it.

    Args:
        threshold: as for `skip_list`; higher skips more.
        refresh_every: n computes every tile on each n-th call, so that a dropped one can come back.
    """

    # Pickles name the class by this, which leaves the private modules free to move.
    __module__ = "attn_mlir"

    def __init__(self, threshold: float = -10.0, refresh_every: int | None = None) -> None:
        super().__init__(threshold)
        self.refresh_every = refresh_every

    @property
    def refresh_every(self) -> int | None:
        """n computes every tile on each n-th call. A captured graph keeps the value that it saw."""
        return self._refresh_every

    @refresh_every.setter
    def refresh_every(self, refresh_every: int | None) -> None:
        if refresh_every is not None:
            checks.require_count("refresh_every", refresh_every)
        self._refresh_every = None if refresh_every is None else int(refresh_every)

    def forward(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        branch: Hashable = None,
        *,
        scale: float | None = None,
        must_keep: Sequence[tuple[int, int]] | None = None,
    ) -> Tensor:
        """Attention of q `[B,H,Lq,D]` to the tiles of k and v that still matter.

        Each `branch`, such as "cond" and "uncond", has a state of its own. That starts anew when
        B, H, a length or the device changes.
        """
        if branch is not None and not isinstance(branch, (str, int)):
            raise checks.wrong_type("branch", "a string, an integer or None", branch)
        [out] = self._attend(
            q, k, v, branch, refresh_every=self._refresh_every, scale=scale, must_keep=must_keep
        )
        return out

    def reset(self, branch: Hashable = None) -> None:
        """Starts `branch` anew, or by default every branch. Captured graphs stay valid."""
        for name, state in self._states.items():
            if branch is None or name == branch:
                state.reset()

    def sparsity(self, branch: Hashable = None) -> float:
        """The share of tiles that the lists of `branch`, or of all branches, leave out."""
        return share_skipped(self._in_use(branch))

    def plot(self, branch: Hashable = None) -> "Image":
        """The tiles of `branch`, or of all branches, with a panel for each head. It needs Pillow.

        Queries run down and keys across. A tile is dark if it is listed, and light if skipped.
        """
        from attn_mlir._skip.picture import draw

        states = self._in_use(branch)
        panels = [panel for state in states for panel in tile_map(state.lists.cpu()).flatten(0, 1)]
        if not any(panel.numel() for panel in panels):
            raise RuntimeError("plot needs a call with some tiles since the last reset, got none")
        return draw(panels)

    def calibrate(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        max_error: float,
        *,
        scale: float | None = None,
        must_keep: Sequence[tuple[int, int]] | None = None,
    ) -> float:
        """Sets and returns the highest threshold that keeps these inputs within `max_error`.

        That bounds `‖out - dense‖ / ‖dense‖` once the lists have settled. Every branch is reset.
        """
        self.threshold = highest_threshold(q, k, v, max_error, scale, must_keep)
        self.reset()
        return self.threshold

    def extra_repr(self) -> str:
        return f"threshold={self.threshold}, refresh_every={self.refresh_every}"

    def __getstate__(self) -> dict[str, Any]:
        fields = super().__getstate__()
        fields["refresh_every"] = fields.pop("_refresh_every")
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        super().__setstate__(fields)
        self.refresh_every = vars(self).pop("refresh_every")

    def _in_use(self, branch: Hashable = None) -> list[State]:
        if branch is not None and branch not in self._states:
            raise ValueError(f"branch must be one of {list(self._states)}, got {branch!r}")
        states = self._states.values() if branch is None else [self._states[branch]]
        return [state for state in states if state.calls > 0]


def share_skipped(states: Iterable[State]) -> float:
    named = tiles = 0
    for state in states:
        named += count_named(state.lists)
        tiles += state.lists[..., 2:].numel()
    return 1 - named / tiles if tiles else 0.0

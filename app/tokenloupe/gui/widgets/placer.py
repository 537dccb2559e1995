"""Placing labels beside their points, so that none overlaps another or leaves the picture."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from PySide6.QtCore import QRect

Direction = Literal["right", "left", "above", "below"]


class Placer:
    def __init__(self, width: int, height: int) -> None:
        self._bounds = QRect(0, 0, width, height)
        self._taken = np.zeros((height, width), dtype=bool)

    def reserve(self, box: QRect) -> None:
        self._pixels(box.intersected(self._bounds))[:] = True

    def is_taken(self, x: float, y: float) -> bool:
        return bool(self._taken[int(y), int(x)])

    def place(
        self, x: float, y: float, width: int, height: int, gap: int, directions: Sequence[Direction]
    ) -> QRect | None:
        """Take the first free box that lies `gap` pixels from the point, in one of the directions."""
        corners = {
            "right": (x + gap, y - height / 2),
            "left": (x - gap - width, y - height / 2),
            "above": (x - width / 2, y - gap - height),
            "below": (x - width / 2, y + gap),
        }
        for direction in directions:
            left, top = corners[direction]
            box = QRect(int(left), int(top), width, height)
            if self._bounds.contains(box) and not self._pixels(box).any():
                self.reserve(box)
                return box
        return None

    def _pixels(self, box: QRect) -> np.ndarray:
        return self._taken[box.top() : box.bottom() + 1, box.left() : box.right() + 1]

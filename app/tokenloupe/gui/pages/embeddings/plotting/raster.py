"""Points as pixels. numpy fills one image far faster than Qt draws a dot per point."""

from dataclasses import dataclass
from functools import cache

import numpy as np

_FULL_INK = 8  # what a dot puts on a pixel that it covers completely
_MAX_INK = 255


@dataclass(frozen=True)
class PixelFrame:
    """A rectangle of pixels over the data. y grows upwards in the data and downwards on screen."""

    left: float
    top: float
    x_scale: float  # pixels per unit
    y_scale: float
    width: int
    height: int

    def pixels(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (x - self.left) * self.x_scale, (self.top - y) * self.y_scale

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """A mask over pixel positions. NaN is outside."""
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)

    def widened(self, share: float) -> "PixelFrame":
        dx, dy = round(self.width * share), round(self.height * share)
        left, top = self.left - dx / self.x_scale, self.top + dy / self.y_scale
        return PixelFrame(left, top, self.x_scale, self.y_scale, self.width + 2 * dx, self.height + 2 * dy)

    def offset_in(self, view: "PixelFrame") -> tuple[float, float]:
        return (self.left - view.left) * view.x_scale, (view.top - self.top) * view.y_scale

    def same_zoom(self, other: "PixelFrame") -> bool:
        return abs(self.x_scale / other.x_scale - 1) + abs(self.y_scale / other.y_scale - 1) < 1e-6

    def covers(self, view: "PixelFrame") -> bool:
        dx, dy = self.offset_in(view)
        return view.width - self.width <= round(dx) <= 0 and view.height - self.height <= round(dy) <= 0


def dot_radius(points: int, area: int) -> float:
    """Dots grow as they thin out."""
    return float(np.clip(round(0.55 * (area / max(points, 1)) ** 0.36 * 2) / 2, 0.5, 3.5))


@cache
def _dot(radius: float) -> list[tuple[int, int, int]]:
    """The ink that an antialiased disc puts on each pixel around its centre."""
    reach = range(-int(radius + 0.5), int(radius + 0.5) + 1)
    cover = ((dx, dy, min(1.0, radius + 0.5 - np.hypot(dx, dy))) for dx in reach for dy in reach)
    return [(dx, dy, round(share * _FULL_INK)) for dx, dy, share in cover if share > 0.1]


def rasterise(
    x: np.ndarray, y: np.ndarray, rgb: np.ndarray, size: tuple[int, int], radius: float, strength: float
) -> tuple[np.ndarray, int]:
    """ARGB pixels, and the border that they have beyond `size`. Where dots pile up, the colour deepens."""
    border = int(radius) + 2
    width, height = size[0] + 2 * border, size[1] + 2 * border
    centres = (y.astype(np.intp) + border) * width + (x.astype(np.intp) + border)
    image, ink = np.zeros(width * height, np.uint32), np.zeros(width * height, np.int32)
    for dx, dy, amount in sorted(_dot(radius), key=lambda part: part[2]):
        places = centres + (dy * width + dx)
        image[places] = rgb
        np.add.at(ink, places, np.int32(amount))
    opacity = min(0.9, 0.4 + radius / 6)
    alphas = 255 * strength * (1 - (1 - opacity) ** (np.arange(_MAX_INK + 1) / _FULL_INK))
    image |= (alphas.astype(np.uint32) << 24).take(ink, mode="clip")
    return image.reshape(height, width), border

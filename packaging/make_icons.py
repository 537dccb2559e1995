"""Render the app's SVG icon at the sizes that desktops ask for, into packaging/icons."""

from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from tokenloupe_resources import ROOT

ICONS = Path(__file__).parent / "icons"

if __name__ == "__main__":
    ICONS.mkdir(exist_ok=True)
    for size, name in [(size, f"{size}.png") for size in (32, 48, 128, 256)] + [(256, "tokenloupe.ico")]:
        image = QImage(size, size, QImage.Format.Format_ARGB32)
        image.fill(0)
        with QPainter(image) as painter:
            QSvgRenderer(str(ROOT / "icons" / "tokenloupe.svg")).render(painter)
        if not image.save(str(ICONS / name)):
            raise OSError(f"could not write {name}")

"""Checks made before Qt starts: without a display or a library it aborts with a misleading message."""

import builtins
import ctypes
import os
import re
import socket
import sys

from tokenloupe.core.errors import InputError

# The shared libraries that Qt's wheels need on Linux, with their Debian and Ubuntu packages.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
}
_FOR_WINDOWS_ONLY = ("libxcb", "libwayland")


def has_display() -> bool:
    if sys.platform != "linux" or os.environ.get("WAYLAND_DISPLAY"):
        return True
    display = os.environ.get("DISPLAY", "")
    if not (local := re.fullmatch(r":(\d+)(\.\d+)?", display)):
        return bool(display)
    address = f"/tmp/.X11-unix/X{local[1]}"
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(address) == 0 or probe.connect_ex("\0" + address) == 0


def missing_libraries() -> list[str]:
    return [library for library in QT_LIBRARIES if not _loads(library)]


def check_libraries(offscreen: bool) -> None:
    if sys.platform != "linux":
        return
    unneeded = (
        _FOR_WINDOWS_ONLY if offscreen else "libxcb" if "WAYLAND_DISPLAY" in os.environ else "libwayland"
    )
    if missing := [library for library in missing_libraries() if not library.startswith(unneeded)]:
        fix = f"On Debian or Ubuntu: sudo apt-get install {' '.join(QT_LIBRARIES[each] for each in missing)}"
        raise InputError("Qt", f"It needs system libraries that are missing: {', '.join(missing)}.", fix)


def import_qt() -> None:
    """Without PySide's hook for `__feature__`, which reads the source of every later module."""
    plain_import = builtins.__import__
    import PySide6.QtCore  # noqa: F401

    builtins.__import__ = getattr(builtins, "__orig_import__", plain_import)


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True

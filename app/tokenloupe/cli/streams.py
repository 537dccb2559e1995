"""Standard streams that never raise, so that a command always reaches its own exit code."""

import errno
import io
import os
import sys
from typing import Any, TextIO

_READER_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EINVAL)  # as `head` does; the last is Windows' word


class _Outlet(io.FileIO):
    """After its first failure it drops what it is given."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


def guard_streams() -> None:
    # A closed descriptor would go to the next file that is opened, and a library would print into that.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdout, sys.stderr = _guarded(sys.stdout), _guarded(sys.stderr, by_line=True)


def _guarded(stream: TextIO | None, by_line: bool = False) -> TextIO:
    errors = "backslashreplace"  # a console's encoding lacks most tokens
    if stream is None:
        return io.TextIOWrapper(_Outlet(os.devnull, "w"), "utf-8", errors)
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        stream.reconfigure(errors=errors)
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(outlet, stream.encoding, errors, line_buffering=by_line or stream.write_through)


def finish_output(code: int) -> int:
    """The exit code. Output that was wanted and is lost, as on a full disk, is no success."""
    sys.stdout.flush()
    outlet = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(outlet, _Outlet) and outlet.failure and outlet.failure.errno not in _READER_LEFT:
        if code in (0, 1):  # the others have had their one message
            cause = f"It cannot be written ({outlet.failure.strerror})."
            print(f"tokenloupe: stdout: {cause} Free some space, or send it elsewhere.", file=sys.stderr)
        return code or 2
    return code

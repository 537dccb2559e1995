"""What the window and a worker say to each other, as length-prefixed pickles over pipes."""

import pickle
import traceback
from dataclasses import dataclass
from typing import IO, Any, Literal

from tokenloupe.core.errors import Choice, InputError

Event = Literal["progress", "partial", "notes", "finished", "failed", "cancelled", "download-needed", "died"]
WARM_UP = 0  # the ticket of the jobs that a launch sends before there is a window


@dataclass(frozen=True)
class Problem:
    """Why a job failed, ready to show. `details` holds a traceback when the fault is ours."""

    subject: str
    cause: str
    fix: str
    choices: tuple[Choice, ...] = ()
    details: str = ""
    kind: str = ""  # the name of the error's class

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause} {self.fix}" if self.subject else f"{self.cause} {self.fix}"

    @classmethod
    def of(cls, error: BaseException) -> "Problem":
        if isinstance(error, InputError):
            return cls(error.subject, error.cause, error.fix, error.choices, kind=type(error).__name__)
        if isinstance(error, MemoryError):
            return cls("", "There is not enough memory.", "Close other programs, or try a smaller input.")
        cause = f"Something unexpected went wrong ({type(error).__name__}: {str(error)[:200]})."
        details = "".join(traceback.format_exception(error))
        return cls("", cause, "Your work is safe; try again.", details=details)


def encode(message: object) -> bytes:
    return pickle.dumps(message, protocol=5)


def write(pipe: IO[bytes], payload: bytes) -> None:
    pipe.write(len(payload).to_bytes(8, "little"))
    pipe.write(payload)
    pipe.flush()


def read(pipe: IO[bytes]) -> Any:
    """The next message. Raises `EOFError` when the other process has gone."""
    header = pipe.read(8)
    length = int.from_bytes(header, "little")
    payload = pipe.read(length)
    if len(header) < 8 or len(payload) < length:
        raise EOFError
    return pickle.loads(payload)

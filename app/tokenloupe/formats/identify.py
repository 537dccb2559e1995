"""Naming a file for what it really is, when it is not what its name promises."""

import re
from itertools import islice
from pathlib import Path

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.text import start_as_text

START_BYTES = 4096
DOWNLOAD_AGAIN = "Download or copy it again."
_RAW_FILE = "Download the file itself: on the Hub, use the download button or a /resolve/ address."
_WEB_PAGE = re.compile(r"\s*(<\?xml[^>]*>\s*|<!--[^>]*>\s*)*<(!doctype\s+html|html[\s>]|head>)", re.I)
_SERVER_REFUSAL = re.compile(
    r"""\s*(
        (Entry|Repository|Revision)\ not\ found\.?\s*$ | (40[134]:?\ )?(Not\ Found|Forbidden|Unauthorized)\s*$
      | Invalid\ username\ or\ password | Access\ to\ model\ \S+\ is\ restricted | Found\.\ Redirecting\ to
      | \{\s*"error"\s*:\s*"[^"]*"\s*\}\s*$ | (<\?xml[^>]*>\s*)?<Error><Code>
    )""",
    re.VERBOSE,
)
# What a clone on a system without links leaves, and what git-annex and DVC keep in place of a file.
_LINK_TARGET = re.compile(r"(\.\./)+blobs/[0-9a-f]{40,64}\s*|\S*/annex/objects/\S+\s*")
_UNPACK = "Unpack it, then open the folder or the file inside."
_OTHER_KINDS = (
    (rb"PK\x03\x04", "a zip archive or a PyTorch file", _UNPACK),
    (rb"\x1f\x8b\x08", "a gzip archive", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    (rb"BZh[1-9]1AY", "a bzip2 archive", _UNPACK),
    (rb"\xfd7zXZ\x00", "an xz archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an old Office document", ""),
    (rb"%PDF-", "a PDF document", ""),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a picture", ""),
    (rb"PAR1\x15", "a Parquet data file", ""),
    (rb"\x89HDF", "an HDF5 file", ""),
    (rb"\x93NUMPY", "a NumPy array", ""),
    (rb"\x80[\x02-\x05]", "a Python pickle", ""),
    (rb"tjgg|fmgg|lmgg", "a GGML model, the format before GGUF", "Open a GGUF version of the model."),
    (rb"\x00\x05\x16\x07", "a macOS metadata file", "Open the file of the same name without the leading ._"),
)
_SURELY_OF_A_MODEL = re.compile(
    r"(tokenizer.*|tekken.*|vocab|merges|(adapter_|generation_)?config|special_tokens_map|added_tokens)\.(json|txt)"
    r"|sha256-.*|checkpoint-\d+|.*\.(model(\.v\w+)?|gguf|safetensors|bin|pth?|ckpt|tiktoken|spm|index\.json)"
)


def is_data(path: Path) -> bool:
    """By names alone, so that it is quick: whether a path is data rather than a model or a part of one."""
    paths = islice(path.glob("*"), 200) if path.is_dir() else [path]
    return not any(_SURELY_OF_A_MODEL.fullmatch(each.name.lower()) for each in paths)


def read_start(path: Path, count: int = START_BYTES) -> bytes:
    with blame(path, "It cannot be read", "Check the path and its permissions."), path.open("rb") as file:
        return file.read(count)


def reject_impostor(path: Path, is_prose: bool = False) -> None:
    """Raise if the file is what a failed download or clone leaves. Prose may be blank, or be HTML."""
    start = read_start(path)
    text = start_as_text(start)
    if not is_prose and not text.strip() and len(start) < START_BYTES:
        raise InputError(path, "It is empty.", DOWNLOAD_AGAIN)
    if len(start) >= 64 and not start.strip(b"\0"):
        raise InputError(
            path, "It starts with nothing but zeros, as an unfinished download does.", DOWNLOAD_AGAIN
        )
    if text.startswith("version https://git-lfs."):
        size = re.search(r"^size (\d{1,18})\s*$", text, re.MULTILINE)
        real = f"the {wording.size(int(size[1]))} file" if size else "the file"
        cause = f"It is a Git LFS pointer, not {real} that it stands for."
        raise InputError(path, cause, "Run `git lfs install` and `git lfs pull` in its folder.")
    if not is_prose and _WEB_PAGE.match(text):
        raise InputError(path, "It is a saved web page (HTML), not the file that the page showed.", _RAW_FILE)
    if not is_prose and len(start) < START_BYTES and _SERVER_REFUSAL.match(text):
        cause = (
            f"It is a server's error message, saved in place of the file: {' '.join(text.split())[:120]!r}."
        )
        raise InputError(path, cause, "Check the address and your access token, and download it again.")
    if _LINK_TARGET.fullmatch(text):
        cause = "It is a link that was copied as text, without the file that it points to."
        raise InputError(path, cause, "Copy it again following links (`cp -L`), or download it again.")


def reject_other_kind(path: Path, wanted: str, fix: str) -> None:
    """Raise if the file is of a well-known kind, such as an archive, and so not `wanted`."""
    start = read_start(path)
    for magic, kind, own_fix in _OTHER_KINDS:
        if re.match(magic, start, re.DOTALL):
            raise InputError(path, f"It is {kind}, not {wanted}.", own_fix or fix)


def reject_dangling_link(path: Path) -> None:
    """A folder copied out of the Hub's cache holds links to files that stayed behind."""
    if path.is_symlink() and not path.exists():
        cause = f"It is a link to {path.readlink()}, which does not exist."
        raise InputError(
            path, cause, "Copy the folder again following links (`cp -rL`), or download it again."
        )

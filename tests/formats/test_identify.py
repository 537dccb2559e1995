import pytest

from tokenloupe.core.errors import InputError
from tokenloupe.formats.identify import reject_impostor

POINTER = "version https://git-lfs.github.com/spec/v1\r\noid sha256:ab\r\nsize 548105171\r\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf \n", "empty"),
        (bytes(5000), "zeros"),
        (POINTER.encode(), "Git LFS pointer, not the 548 MB file"),
        (POINTER.encode("utf-16"), "Git LFS pointer"),
        (b"<!-- saved from url=(0050)x -->\n<HTML lang=en>", "web page"),
        (b"Entry not found", "server's error"),
        (b"Access to model a/b is restricted. You must have access to it.", "server's error"),
        (b'{"error":"Invalid credentials"}', "server's error"),
        (b"../../blobs/" + b"a1" * 32, "link"),
    ],
    ids=range(9),
)
def test_impostors_are_named(content, cause, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=f"model.safetensors: .*{cause}"):
        reject_impostor(path)


@pytest.mark.parametrize(
    "content", [b"{}", b'{"error": 7, "a": 1}', b"<unk>\n<html>\n", b"\x08" + bytes(90)], ids=range(4)
)
def test_real_files_pass(content, tmp_path):
    (path := tmp_path / "file").write_bytes(content)
    assert reject_impostor(path) is None

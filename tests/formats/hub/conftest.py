import pytest

from fake_hub import hub  # noqa: F401
from tiny_checkpoints import plain_tensors, write_model, write_tokenizer


@pytest.fixture
def tensors(hub, tmp_path):  # noqa: F811
    """Those of org/model, which the Hub serves: 512 kB each, and a shard each."""
    made = plain_tensors(rows=2000, width=64, layers=6)
    hub.repos["org/model"] = write_tokenizer(write_model(tmp_path / "served", made, sharded=True))
    return made

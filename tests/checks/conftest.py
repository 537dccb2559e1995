import shutil

import pytest

from doctor_workshop import Workshop


@pytest.fixture
def shop(tmp_path):
    yield Workshop(tmp_path)
    shutil.rmtree(tmp_path, ignore_errors=True)  # the models add up to gigabytes

"""Settings that make the whole suite quicker, and change no result."""

import ctypes.util
import gc
import os
from functools import lru_cache

import pytest

# These kill the window's workers. Any later, they would make the next test wait for torch again.
_KILLING = ("gui/test_stress", "gui/test_accidents", "gui/test_sources", "gui/test_hub_commits")
# These folders have the longest files. With the short ones last, all workers end together.
_FIRST = (*_KILLING, "gui/", "expansion/", "serving/", "checks/", "saving/", "test_")
_KEPT_PIPELINES = 24

# Importing torch makes a million objects, and reading a vocabulary a hundred thousand. None is garbage.
gc.set_threshold(50_000)

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores, and more threads would only fight.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    if "jemalloc" in os.environ.get("LD_PRELOAD", ""):
        del os.environ["LD_PRELOAD"]  # what a test starts must use memory as it does for a user


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    config.option.loadscopereorder = False  # it would start with the files that have the most tests
    # With jemalloc, a tokenizer is built and freed in half the time.
    if jemalloc := ctypes.util.find_library("jemalloc"):
        os.environ.setdefault("LD_PRELOAD", jemalloc)


def pytest_collection_modifyitems(items):
    def place(item):
        name = item.nodeid.removeprefix("tests/")
        return next((at for at, start in enumerate(_FIRST) if name.startswith(start)), len(_FIRST))

    items.sort(key=place)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # later collections need not go through the imported modules again


@pytest.fixture(scope="session", autouse=True)
def kept_pipelines():
    """Tokenizers with the same spec share a pipeline while one of them lives. Here it outlives them."""
    from tokenloupe.core import tokenizer

    build = tokenizer.build_pipeline
    slot_of = lru_cache(_KEPT_PIPELINES)(lambda spec_json: [])

    def build_once(spec_json, subject):
        if len(spec_json) < 100_000:  # quick to build, and not worth a place
            return build(spec_json, subject)
        if not (slot := slot_of(spec_json)):
            slot.append(build(spec_json, subject))
        return slot[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "build_pipeline", build_once)
        yield

import pytest

from vocabulary_models import MODEL, OTHER


@pytest.fixture
def page(window, settle):
    """The Embeddings page on the built-in example."""
    for slot, source in (("a", MODEL), ("b", OTHER), ("model", MODEL)):
        window.session.open(slot, source)
    window.session.set_text("The doctors at the hospital said")
    shown = window.show_page("embeddings")
    settle()
    return shown

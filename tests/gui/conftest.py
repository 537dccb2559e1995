import pytest

from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.theme import theme
from tokenloupe.gui.window import MainWindow


@pytest.fixture(scope="session", autouse=True)
def workers(qapp, private_home):
    """Workers outlive each test, as they outlive each job."""
    yield
    dispatcher().shut_down()


@pytest.fixture
def settle(qtbot):
    """Wait until no view is waiting for a job."""

    def wait(timeout=180_000):
        while True:
            qtbot.waitUntil(lambda: dispatcher().idle, timeout=timeout)
            qtbot.wait(30)
            if dispatcher().idle:
                return

    return wait


@pytest.fixture
def window(qtbot):
    """The real window, empty. A fault in a worker fails the test."""
    problems = []
    dispatcher().unhandled.connect(problems.append)
    theme().choose("light")
    made = MainWindow()
    made.session.background_extras = False
    qtbot.addWidget(made)
    made.show()
    yield made
    dispatcher().unhandled.disconnect(problems.append)
    assert not [problem.details for problem in problems if problem.details]

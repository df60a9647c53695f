import shutil

import pytest

from planargs.synthetic.room import generate_room


@pytest.fixture(scope="session")
def pristine_room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    generate_room(folder, seed=2, views=12, width=240, height=180)
    return folder


@pytest.fixture
def room(pristine_room, tmp_path):
    """A generated room that a test may change."""
    return shutil.copytree(pristine_room, tmp_path / "room")

import shutil
from types import SimpleNamespace

import pytest

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.evaluate.mesh_file import read_mesh
from planargs.geometry.raycast import Raycaster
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


@pytest.fixture(scope="session")
def whole_room(tmp_path_factory):
    """A full lap of a room, large enough to reconstruct: its folder, scene and true surface."""
    folder = tmp_path_factory.mktemp("whole")
    generate_room(folder, seed=2, views=40, width=320, height=240)
    scene, truth = build_scene(read_capture(folder)), read_mesh(folder / "truth/mesh.ply")
    caster = Raycaster(scene.frame.to_working(truth.vertices), truth.faces)
    return SimpleNamespace(folder=folder, scene=scene, truth=caster)

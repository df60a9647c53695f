import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plyfile import PlyData

from planargs.mesh.clean import clean
from planargs.scene.mesh import Mesh, write_mesh

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
FACES = np.array([[0, 1, 2], [0, 2, 3]])
COLOURS = np.arange(24, dtype=np.uint8).reshape(8, 3)


def test_small_pieces_and_flat_faces_go():
    faces = np.vstack([FACES, FACES + 4, [[4, 5, 5]]])
    cleaned = clean(Mesh(np.vstack([0.1 * SQUARE + 5, SQUARE]), faces, COLOURS), 0.02)
    assert_array_equal(cleaned.vertices, SQUARE)
    assert_array_equal(cleaned.faces, FACES)
    assert_array_equal(cleaned.colours, COLOURS[4:])


@pytest.mark.parametrize("vertices", [SQUARE.astype(np.float32), SQUARE / 7 + 5e6])
def test_a_second_reader_gets_the_mesh_back_exactly(tmp_path, vertices):
    write_mesh(tmp_path / "mesh.ply", Mesh(vertices, FACES, COLOURS[:4]))
    ply = PlyData.read(tmp_path / "mesh.ply")
    assert_array_equal(np.column_stack([ply["vertex"][axis] for axis in "xyz"]), vertices)
    assert_array_equal(ply["vertex"]["green"], COLOURS[:4, 1])
    assert_array_equal(np.vstack(ply["face"]["vertex_indices"]), FACES)

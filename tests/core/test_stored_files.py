import numpy as np
import pytest

from planargs.core.errors import PlanargsError
from planargs.core.files import atomic_path, read_arrays, write_arrays


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "mesh.ply"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("mesh.ply", "old")]


def test_arrays_come_back_unless_damaged_or_of_another_format(tmp_path):
    path = tmp_path / "data.npz"
    write_arrays(path, 1, {"name": "küche"}, {"values": np.arange(5)})
    header, arrays = read_arrays(path, 1)
    assert header == {"name": "küche"}
    assert arrays["values"].tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(PlanargsError, match="has format 1"):
        read_arrays(path, 2)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(PlanargsError, match="damaged"):
        read_arrays(path, 1)

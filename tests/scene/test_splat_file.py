"""splats.ply, read back by Open3D, which shares no code with the writer."""

from dataclasses import replace

import numpy as np
import open3d as o3d
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plyfile import PlyData

from planargs.geometry.frame import Frame
from planargs.scene.gaussians import Gaussians, load_gaussians, save_gaussians
from planargs.scene.splat_file import write_splats

NEAR_FRAME = Frame(np.array([1.0, -2, 3]), 37.0)


def random_gaussians(degree=2):
    random = np.random.default_rng(0)
    shapes = (20, 3), (20, 3), (20, 4), (20,), (20, (degree + 1) ** 2, 3)
    return Gaussians(*(random.normal(size=shape).astype(np.float32) for shape in shapes))


def read_with_open3d(path):
    points = o3d.t.io.read_point_cloud(str(path)).point
    read = {name: values.numpy() for name, values in points.items()}
    for field in "scale", "rot", "f_dc", "f_rest":
        count = sum(name.startswith(field) for name in read)
        read[field] = np.array([read[f"{field}_{k}"][:, 0] for k in range(count)]).T
    return read


@pytest.mark.parametrize("degree", range(4))
def test_a_second_reader_finds_the_gaussians_in_the_inputs_frame(tmp_path, degree):
    gaussians = random_gaussians(degree)
    write_splats(tmp_path / "splats.ply", gaussians, NEAR_FRAME)
    offset = NEAR_FRAME.float32_offset
    read = read_with_open3d(tmp_path / "splats.ply")

    assert not offset.any()
    assert_allclose(read["positions"], [1, -2, 3] + 37 * gaussians.positions, atol=1e-4)
    assert_allclose(np.exp(read["scale"]), 37 * np.exp(gaussians.log_scales), rtol=1e-5)
    lengths = np.linalg.norm(gaussians.rotations, axis=1, keepdims=True)
    assert_allclose(read["rot"] * lengths, gaussians.rotations, rtol=1e-5)
    assert_array_equal(read["opacity"][:, 0], gaussians.opacity_logits)
    assert_array_equal(read["f_dc"], gaussians.harmonics[:, 0])
    if degree:
        # The file holds them channel by channel.
        assert_array_equal(read["f_rest"].reshape(20, 3, -1), gaussians.harmonics[:, 1:].mT)


def test_a_distant_frame_is_recentred_and_says_so(tmp_path):
    gaussians, frame = random_gaussians(), Frame(np.array([5e6 + 0.123456, -4e6, 12.5]), 0.5)
    write_splats(tmp_path / "splats.ply", gaussians, frame)
    offset = frame.float32_offset
    word, *numbers = PlyData.read(tmp_path / "splats.ply", mmap=False).comments[0].split()
    positions = read_with_open3d(tmp_path / "splats.ply")["positions"]

    assert word == "offset"
    assert_array_equal(np.array(numbers, float), offset)
    assert positions.dtype == np.float32
    assert_allclose(positions + offset, frame.to_input(gaussians.positions), atol=1e-6, rtol=0)


def test_only_finite_numbers_are_written(tmp_path):
    gaussians = random_gaussians()
    gaussians.positions[0, 1], gaussians.harmonics[1, 3, 0] = np.nan, np.inf
    gaussians.rotations[2] = 0
    write_splats(tmp_path / "splats.ply", gaussians, NEAR_FRAME)
    read = read_with_open3d(tmp_path / "splats.ply")

    assert len(read["positions"]) == 18
    assert all(np.isfinite(values).all() for values in read.values())
    assert_array_equal(read["rot"][0], [1, 0, 0, 0])


def test_no_gaussians_give_an_empty_file(tmp_path):
    gaussians = random_gaussians()
    empty = replace(gaussians, **{name: field[:0] for name, field in vars(gaussians).items()})
    write_splats(tmp_path / "splats.ply", empty, NEAR_FRAME)
    assert PlyData.read(tmp_path / "splats.ply", mmap=False)["vertex"].count == 0


def test_saved_gaussians_load_unchanged(tmp_path):
    gaussians = random_gaussians()
    save_gaussians(tmp_path / "gaussians.npz", gaussians)
    np.testing.assert_equal(vars(load_gaussians(tmp_path / "gaussians.npz")), vars(gaussians))

"""Depth maps and published priors, as tools really write them."""

import json

import cv2
import numpy as np
import pytest
from capture.samples import NAMES, PINHOLE, SIZE, write_colmap_scene
from PIL import Image

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.maps import read_depth_folder
from planargs.capture.published import read_published_depth, read_published_masks
from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening

STEMS = [name.removesuffix(".png") for name in NAMES]


def ramp(index, size=SIZE):
    """Whole millimetres that tell the view, the column and the row."""
    return 1000 * (index + 1) + 10 * np.arange(size[0]) + np.arange(size[1])[:, None]


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".png":
        Image.fromarray(values.astype(np.uint16)).save(path, "PNG")
    else:
        np.save(path, values)


def save_all(folder, pattern="{}.npy", change=lambda values: values):
    for index, stem in enumerate(STEMS):
        save(folder / pattern.format(stem), change(ramp(index)))
    return folder


def load(folder, holdout=0, **options):
    capture = read_capture(write_colmap_scene(folder, **options))
    return capture, build_scene(capture, holdout=holdout)


@pytest.fixture
def loaded(tmp_path):
    return load(tmp_path / "scene")


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("{}.npy", np.float32),
        ("{}.png", np.uint16),
        ("{}.PNG", np.uint16),
        ("{}.png.npy", np.float64),
        ("{}_depth.npy", lambda values: values[None]),
        ("{}-dpt_beit_large_512.png", np.uint16),
        ("depth000{}.png", np.uint16),
        ("inner/{}.npy", lambda values: values[..., None].astype(">f4")),
        ("{}.npy", np.asfortranarray),
    ],
)
def test_every_way_of_saving_gives_the_same_maps(loaded, tmp_path, pattern, change):
    estimates = read_depth_folder(save_all(tmp_path / "maps", pattern, change), *loaded)
    for index in range(len(NAMES)):
        assert np.array_equal(estimates[index].values, ramp(index))
        assert estimates[index].confidence.min() == 1


def test_previews_and_hidden_files_beside_the_arrays_are_passed_over(loaded, tmp_path):
    folder = save_all(tmp_path / "maps")
    Image.new("RGB", SIZE).save(folder / "1.png")
    (folder / "._1.npy").write_bytes(b"\0")
    assert np.array_equal(read_depth_folder(folder, *loaded)[0].values, ramp(0))


@pytest.mark.parametrize(
    ("suffix", "hole"),
    [
        ("npy", 0),
        ("npy", -1),
        ("npy", np.nan),
        ("npy", np.inf),
        ("npy", 1e10),
        ("png", 0),
        ("png", 65535),
    ],
)
def test_holes_have_no_confidence(loaded, tmp_path, suffix, hole):
    holes = np.arange(SIZE[0]) < 5
    folder = save_all(tmp_path / "maps", f"{{}}.{suffix}", lambda v: np.where(holes, hole, v))
    estimate = read_depth_folder(folder, *loaded)[0]
    assert (estimate.confidence == ~holes).all()
    assert np.isfinite(estimate.values).all()


def test_a_shifted_map_keeps_its_negative_values(loaded, tmp_path):
    folder = save_all(tmp_path / "maps", change=lambda values: values - 1300.5)
    assert read_depth_folder(folder, *loaded)[0].confidence.min() == 1


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_maps_are_undistorted_like_their_photos(tmp_path, scale):
    terms = (-0.25, 0.05, 0.002, -0.003)
    capture, scene = load(tmp_path / "scene", lens=("OPENCV", (*PINHOLE, *terms)))
    width, height = round(SIZE[0] * scale), round(SIZE[1] * scale)
    fx, fy, cx, cy = PINHOLE
    pixels = (np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5) / scale
    intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    slopes = cv2.undistortPoints(pixels.reshape(-1, 1, 2), intrinsics, np.array(terms))
    folder = save_all(tmp_path / "maps", change=lambda _: 5 + slopes[:, 0, 0].reshape(height, -1))
    values = read_depth_folder(folder, capture, scene)[0].values
    rays = scene.views[0].camera.sized_like(values).rays()
    assert np.abs(values - 5 - rays[..., 0]).max() < 0.75 / (fx * scale)


def test_maps_of_held_out_photos_are_not_read(tmp_path):
    capture, scene = load(tmp_path / "scene", holdout=4)
    folder = save_all(tmp_path / "maps")
    (folder / "1.npy").write_bytes(b"")
    assert np.array_equal(read_depth_folder(folder, capture, scene)[0].values, ramp(1))


def test_maps_numbered_one_off_stop_even_if_the_bare_photo_is_held_out(tmp_path):
    capture, scene = load(tmp_path / "scene", holdout=4)
    folder = save_all(tmp_path / "maps")
    (folder / "1.npy").rename(folder / "11.npy")
    with pytest.raises(PlanargsError, match=r"map: 1, such as 1\.png"):
        read_depth_folder(folder, capture, scene)


def test_too_few_or_too_many_maps_are_named(loaded, tmp_path):
    folder, events = save_all(tmp_path / "maps"), []
    save(folder / "11.npy", ramp(0))
    with listening(events.append):
        assert list(read_depth_folder(folder, *loaded)) == [0, 1, 2, 3]
        (folder / "2.npy").unlink()
        with pytest.raises(PlanargsError, match=r"map: 1, such as 2\.png.*such as 11\.npy"):
            read_depth_folder(folder, *loaded)
        (folder / "11.npy").unlink()
        assert list(read_depth_folder(folder, *loaded)) == [0, 2, 3]
    stray, missing = (event.text for event in events if isinstance(event, Note))
    assert "11.npy" in stray
    assert "no map for 1 of 4 photos, such as 2.png" in missing


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: np.save(path, ramp(0).T), "is 48×64, but its photo is 64×48"),
        (lambda path: np.save(path, ramp(0, (64, 64))), "must show the whole photo"),
        (lambda path: np.save(path, np.ones((48, 64, 3))), r"shape \(48, 64, 3\)"),
        (lambda path: np.save(path, np.ones(9)), "It must be height×width"),
        (lambda path: np.save(path, np.array([{}])), "other than numbers"),
        (lambda path: path.write_bytes(path.read_bytes()[:300]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.rename(path.with_suffix(".png")), "damaged"),
        (lambda p: [p.unlink(), Image.new("L", SIZE).save(p.with_suffix(".png"))], "16-bit"),
    ],
)
def test_a_wrong_map_is_named(loaded, tmp_path, write, message):
    write(save_all(tmp_path / "maps") / "2.npy")
    with pytest.raises(PlanargsError, match=rf"2\.(npy|png) .*{message}"):
        read_depth_folder(tmp_path / "maps", *loaded)


def test_published_priors_are_read_as_they_are(loaded, tmp_path):
    folder = tmp_path / "geomprior"
    save_all(folder / "aligned_depth")
    save_all(
        folder / "prior_normal", change=lambda v: np.dstack([0 * v, 0.6 + 0 * v, -0.8 + 0 * v])
    )
    unsure = np.arange(SIZE[0]) < 9
    save_all(folder / "resized_confs", change=lambda v: np.where(unsure, 1, 20 + 0 * v))
    masks = save_all(tmp_path / "mask", change=lambda v: (v[None] % 3).astype(np.float32))
    weights = dict(zip(STEMS, (1, 0.5, 0.25, 1), strict=True))
    (folder / "depth_weights.json").write_text(json.dumps(weights))

    estimate = read_published_depth(folder, *loaded)[1]
    assert estimate.values * loaded[1].frame.unit == pytest.approx(ramp(1), rel=1e-6)
    assert (estimate.confidence == 0.5 * ~unsure).all()
    assert np.allclose(estimate.normal, (0, 0.6, -0.8))
    assert np.array_equal(read_published_masks(masks, *loaded)[1].label, ramp(1) % 3)

    (folder / "depth_weights.json").write_text('{"1": 1}')
    with pytest.raises(PlanargsError, match='no weight from 0 to 1 for "2"'):
        read_published_depth(folder, *loaded)

"""Decoding and undistortion, against pictures that are known at every position."""

import numpy as np
import pycolmap
import pytest
from PIL import Image

from planargs.capture.images import decode_with_alpha
from planargs.capture.lens import Lens, plan_undistortion

WIDTH, HEIGHT = 240, 180
LENSES = [
    ("PINHOLE", (200, 210, 110, 97)),
    ("SIMPLE_RADIAL", (200, 110, 97, -0.2)),
    ("SIMPLE_RADIAL", (200, 120, 90, 0.2)),
    ("RADIAL", (200, 120, 90, -0.3, 0.1)),
    ("OPENCV", (200, 210, 110, 97, -0.1, 0.02, 0.01, -0.01)),
    ("FULL_OPENCV", (200, 210, 110, 97, -0.1, 0.02, 0.01, -0.01, 0.01, 0.05, 0, 0)),
    ("OPENCV_FISHEYE", (70, 70, 120, 90, 0, 0, 0, 0)),
    ("OPENCV_FISHEYE", (150, 150, 118, 93, 0.03, -0.01, 0, 0)),
    ("SIMPLE_RADIAL_FISHEYE", (150, 120, 90, 0.02)),
    ("THIN_PRISM_FISHEYE", (150, 150, 120, 90, 0.02, 0, 0.001, 0, 0, 0, 0.002, 0)),
    ("FOV", (170, 170, 120, 90, 0.8)),
    ("SIMPLE_DIVISION", (200, 120, 90, -0.1)),
    ("EUCM", (150, 150, 120, 90, 0.5, 1.1)),
]


def pattern(slopes):
    """The colour in each direction, given as x/z and y/z."""
    x, y = np.arctan(slopes[..., 0]), np.arctan(slopes[..., 1])
    return 128 + 100 * np.stack([np.sin(9 * x), np.sin(9 * y), np.cos(5 * (x + y))], axis=-1)


@pytest.mark.parametrize("max_pixels", [10**6, 12_000])
@pytest.mark.parametrize(("model", "params"), LENSES)
def test_every_pixel_shows_what_its_ray_sees(tmp_path, model, params, max_pixels):
    colmap = pycolmap.Camera(model=model, width=WIDTH, height=HEIGHT, params=params)
    centres = np.mgrid[:WIDTH, :HEIGHT].T.reshape(-1, 2) + 0.5
    photo = pattern(np.nan_to_num(colmap.cam_from_img(centres))).reshape(HEIGHT, WIDTH, 3)
    Image.fromarray(photo.round().astype(np.uint8)).save(tmp_path / "photo.png")

    plan = plan_undistortion(Lens(model, WIDTH, HEIGHT, params), max_pixels)
    image, camera = plan.apply(decode(tmp_path / "photo.png", plan.source_size)), plan.camera
    assert camera.width * camera.height < 1.02 * max_pixels
    # Half a pixel's shift would give a mean error of about 1.5, and more when shrunk.
    error = np.abs(image - pattern(camera.rays()))
    assert error.mean() < (0.5 if max_pixels > WIDTH * HEIGHT else 1.2)
    assert error.max() < 12

    # Each side reaches the photo's edge, or the limit of 60°.
    rays = camera.rays().astype(float)
    for side in (rays[0], rays[-1], rays[:, 0], rays[:, -1]):
        pixels = colmap.img_from_cam(side)
        margin = np.minimum(pixels, (WIDTH, HEIGHT) - pixels).min()
        assert margin >= 0
        assert margin < 1.5 or np.abs(side[:, :2]).max(axis=1).min() > 1.7


def decode(path, size):
    return decode_with_alpha(path, size)[0]


def test_a_lens_that_folds_the_whole_photo_is_refused():
    with pytest.raises(ValueError, match="cannot be undistorted"):
        plan_undistortion(Lens("SIMPLE_RADIAL", WIDTH, HEIGHT, (200, 120, 90, -500)), 10**6)


@pytest.mark.parametrize("mode", ["L", "I;16", "P", "RGBA", "LA"])
def test_pixel_formats_give_the_same_grey(tmp_path, mode):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    image = Image.fromarray(grey * np.uint16(257) if mode == "I;16" else grey).convert(mode)
    image.save(tmp_path / "photo.png")
    np.testing.assert_array_equal(decode(tmp_path / "photo.png", (16, 16)), np.dstack([grey] * 3))


def test_exif_rotation_is_ignored(tmp_path):
    image = Image.linear_gradient("L").resize((32, 16))
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save(tmp_path / "plain.jpg")
    image.save(tmp_path / "turned.jpg", exif=exif)
    plain, turned = (decode(tmp_path / name, (32, 16)) for name in ("plain.jpg", "turned.jpg"))
    np.testing.assert_array_equal(plain, turned)


@pytest.mark.parametrize("width", [1600, 1601])
def test_a_large_jpeg_shrinks_without_shifting(tmp_path, width):
    def wave(count):
        return 128 + 100 * np.sin((np.arange(count) + 0.5) / count * 40)

    stripes = np.resize([-20, 20], width)
    photo = np.tile(wave(width) + stripes, (400, 1)).round().astype(np.uint8)
    Image.fromarray(photo).save(tmp_path / "large.jpg", quality=98)
    assert np.abs(decode(tmp_path / "large.jpg", (100, 25))[..., 0] - wave(100)).max() < 3

"""Photos as cameras and editors save them, against the pixels that were written."""

import os
import struct
import subprocess
import sys
import warnings
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from planargs.capture.data import Picture
from planargs.capture.images import UNREADABLE, exif_orientation, sensor_orientation
from planargs.capture.pixels import picture_size, read_pixels
from planargs.core.errors import PlanargsError

SIZE = (96, 64)
Y, X = np.mgrid[: SIZE[1], : SIZE[0]]
PHOTO = np.dstack([X * 2.6, Y * 4, 255 - X - 2 * Y]).astype(np.uint8)
DEEP = PHOTO * np.uint16(257)
OPAQUE = np.dstack([DEEP, np.full(X.shape, 65535, np.uint16)])
IMAGE = Image.fromarray(PHOTO)


def with_opencv(values):
    order = [2, 1, 0, 3][: values.shape[2]]
    return lambda path: cv2.imwrite(str(path), values[..., order])


def tag(orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x0110] = orientation, "a phone"
    return exif.tobytes()


def error(pixels, wanted=PHOTO):
    return np.abs(pixels.astype(int) - wanted).mean()


@pytest.mark.parametrize(
    ("name", "write", "tolerance"),
    [
        ("16.png", with_opencv(DEEP), 0),
        ("16.tif", with_opencv(DEEP), 0),
        ("16 with alpha.png", with_opencv(OPAQUE), 0),
        ("floats.tif", with_opencv(PHOTO / np.float32(255)), 0),
        ("floats to 255.tif", with_opencv(PHOTO.astype(np.float32)), 0),
        ("floats with alpha.tif", with_opencv(OPAQUE / np.float32(65535)), 0),
        ("cmyk.tif", IMAGE.convert("CMYK").save, 0),
        ("cmyk.jpg", lambda path: IMAGE.convert("CMYK").save(path, quality=95), 1),
        ("palette.png", IMAGE.quantize().save, 6),
        ("progressive.JPG", lambda path: IMAGE.save(path, quality=95, progressive=True), 1),
        (
            "pair.jpg",
            lambda p: IMAGE.save(p, "MPO", append_images=[IMAGE.rotate(9)], save_all=True),
            2,
        ),
        ("lossless.webp", lambda path: IMAGE.save(path, lossless=True), 0),
        ("8.HEIC", lambda path: IMAGE.save(path, quality=90), 2),
        ("10.heif", lambda p: pillow_heif.encode("RGB;16", SIZE, DEEP.tobytes(), p, quality=90), 2),
        ("heic in disguise.jpg", lambda path: IMAGE.save(path, "HEIF", quality=90), 2),
    ],
)
def test_every_format_gives_the_photo(tmp_path, name, write, tolerance):
    picture = Picture(name, tmp_path / name)
    write(picture.path)
    assert picture_size(picture) == SIZE
    pixels, mask = read_pixels(picture, SIZE)
    assert error(pixels) <= tolerance
    assert mask is None

    picture.path.write_bytes(picture.path.read_bytes()[: picture.path.stat().st_size // 3])
    with pytest.raises(UNREADABLE), warnings.catch_warnings(action="ignore"):
        read_pixels(picture, SIZE)


@pytest.mark.parametrize(("scale", "kind"), [(1 / 255, np.float32), (257, ">u2"), (257, np.int32)])
def test_deep_grey_is_scaled(tmp_path, scale, kind):
    Image.fromarray((PHOTO[..., 0] * float(scale)).astype(kind)).save(tmp_path / "grey.tif")
    assert error(read_pixels(Picture("", tmp_path / "grey.tif"), SIZE)[0], PHOTO[..., :1]) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
def test_a_photo_is_turned_only_on_request(tmp_path, suffix, orientation):
    path = tmp_path / f"photo{suffix}"
    IMAGE.save(path, exif=tag(orientation))
    assert picture_size(Picture("", path)) == SIZE
    assert error(read_pixels(Picture("", path), SIZE)[0]) < 2

    assert exif_orientation(path) == orientation
    picture = Picture("", path, orientation=orientation)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    assert picture_size(picture) == upright.size
    assert error(read_pixels(picture, upright.size)[0], np.array(upright)) == 0


@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_heic_comes_upright_and_can_be_turned_back(tmp_path, orientation):
    for name in ("photo.heic", "photo.png"):
        IMAGE.save(tmp_path / name, exif=tag(orientation), quality=90)
    path, upright = tmp_path / "photo.heic", ImageOps.exif_transpose(Image.open(tmp_path / name))
    assert exif_orientation(path) == 1
    assert picture_size(Picture("", path)) == upright.size
    assert error(read_pixels(Picture("", path), upright.size)[0], np.array(upright)) < 2
    assert error(read_pixels(Picture("", path, orientation=sensor_orientation(path)), SIZE)[0]) < 2
    with Image.open(path) as image:
        assert image.getexif()[0x0110] == "a phone"


@pytest.mark.parametrize("exif", [tag(0), tag(77), b"Exif\0\0nonsense"])
def test_a_senseless_tag_turns_nothing(tmp_path, exif):
    IMAGE.save(tmp_path / "photo.jpg", exif=exif)
    assert exif_orientation(tmp_path / "photo.jpg") == 1


def test_a_photo_of_200_megapixels_loads_quietly(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    Image.new("L", (16320, 12240), 90).save(tmp_path / "large.jpg")
    with warnings.catch_warnings(action="error"):
        assert error(read_pixels(Picture("", tmp_path / "large.jpg"), (64, 48))[0], 90) == 0
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_photo_over_the_limit_is_refused_from_its_header(tmp_path):
    IMAGE.save(path := tmp_path / "huge.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 12_501) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(PlanargsError, match=r"huge\.png is 20000×12501.* 250 megapixels"):
        picture_size(Picture("", path))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".jpg", ".heic"])
def test_many_cores_decode_in_bounded_memory(tmp_path, suffix):
    IMAGE.resize((4032, 3024)).save(path := tmp_path / f"photo{suffix}")
    script = f"""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from planargs.capture.images import decode_with_alpha
from planargs.core.memory import PeakMemory
with PeakMemory() as peak, ThreadPoolExecutor(64) as pool:
    list(pool.map(lambda _: len(decode_with_alpha(Path({str(path)!r}), (1600, 1200))), range(64)))
print(peak.megabytes)
"""
    # As many of glibc's heaps as a machine of 64 cores has.
    environment = os.environ | {"MALLOC_ARENA_MAX": "512"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) < 2200

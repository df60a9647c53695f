"""Masks as users save and name them, against the shape that was drawn."""

import subprocess
import sys

import numpy as np
import pycolmap
import pytest
from capture import samples
from PIL import Image, ImageFilter

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.capture.data import Photo, Picture
from planargs.capture.lens import Lens
from planargs.capture.mask_files import find_masks, mask_files
from planargs.capture.masks import mask_doubts
from planargs.capture.pixels import read_pixels
from planargs.capture.published import read_published_masks
from planargs.capture.views import load_view
from planargs.core.errors import PlanargsError
from planargs.scene.scene import View

SIZE = (96, 64)
PHOTO = samples.pixels(0, SIZE)
KEPT = np.ones(SIZE[::-1], bool)
KEPT[:22, 10:54] = False
WHITE = KEPT * np.uint8(255)
MASK = Image.fromarray(WHITE)
BLACK = np.zeros_like(PHOTO)


def picture(folder, mask, name="mask.png", photo=PHOTO, orientation=1, **options):
    Image.fromarray(photo).save(folder / "photo.png", **options)
    mask.save(folder / name)
    return Picture("photo.png", folder / "photo.png", mask=folder / name, orientation=orientation)


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("255.png", MASK),
        ("1.png", Image.fromarray(KEPT.astype(np.uint8))),
        ("bits.png", Image.fromarray(KEPT)),
        ("labels.png", Image.fromarray(KEPT * (PHOTO[..., 0] % 9 + 1))),
        ("16.png", Image.fromarray(KEPT * np.uint16(65535))),
        ("16 of 1.png", Image.fromarray(KEPT.astype(np.uint16))),
        ("floats.tif", Image.fromarray(KEPT.astype(np.float32))),
        ("rgb.png", MASK.convert("RGB")),
        ("blue.png", Image.fromarray(WHITE[..., None] * np.uint8([0, 0, 1]))),
        ("palette.png", MASK.quantize()),
        ("opaque.png", MASK.convert("RGBA")),
        ("white with alpha.png", Image.fromarray(np.dstack([~BLACK, WHITE]))),
        ("black with alpha.png", Image.fromarray(np.dstack([BLACK, WHITE]))),
        ("soft.png", MASK.filter(ImageFilter.GaussianBlur(0.6))),
        ("lossy.jpg", MASK),
        ("half.png", MASK.resize((48, 32), Image.Resampling.NEAREST)),
        ("triple.png", MASK.resize((288, 192), Image.Resampling.NEAREST)),
    ],
)
def test_every_way_of_saving_gives_the_same_mask(tmp_path, name, mask):
    pixels, found = read_pixels(picture(tmp_path, mask, name), SIZE)
    np.testing.assert_array_equal(found, KEPT)
    np.testing.assert_array_equal(pixels[KEPT], PHOTO[KEPT])


def test_alpha_0_is_masked_and_adds_to_the_mask(tmp_path):
    alpha = np.where(KEPT[::-1], PHOTO[..., 0] | 1, 0).astype(np.uint8)
    both = picture(tmp_path, MASK, photo=np.dstack([PHOTO, alpha]))
    np.testing.assert_array_equal(read_pixels(Picture("", both.path), SIZE)[1], KEPT[::-1])
    np.testing.assert_array_equal(read_pixels(both, SIZE)[1], KEPT & KEPT[::-1])


def test_a_white_mask_is_none_and_a_black_one_hides_all(tmp_path):
    assert read_pixels(picture(tmp_path, Image.new("L", SIZE, 255)), SIZE)[1] is None
    assert not read_pixels(picture(tmp_path, Image.new("L", SIZE, 0)), SIZE)[1].any()


@pytest.mark.parametrize("size", [SIZE, (48, 32), (37, 25), (7, 5)])
def test_what_lies_under_the_mask_cannot_matter(tmp_path, size):
    other = np.where(KEPT[..., None], PHOTO, ~PHOTO)
    first, second = (read_pixels(picture(tmp_path, MASK, photo=p), size) for p in (PHOTO, other))
    np.testing.assert_array_equal(first[0], second[0])
    assert first[1].mean() > KEPT.mean() - 2 / size[1]


@pytest.mark.parametrize("drawn_upright", [False, True])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_mask_fits_a_turned_photo_either_way(tmp_path, drawn_upright, orientation):
    exif = Image.Exif()
    exif[0x0112] = 6
    mask = MASK.rotate(-90, expand=True) if drawn_upright else MASK
    wanted = np.rot90(KEPT, -1) if orientation == 6 else KEPT
    turned = picture(tmp_path, mask, orientation=orientation, exif=exif)
    np.testing.assert_array_equal(read_pixels(turned, wanted.shape[::-1])[1], wanted)


@pytest.mark.parametrize("mask", [MASK.crop((0, 0, 80, 64)), MASK.rotate(90, expand=True)])
def test_another_aspect_stops(tmp_path, mask):
    with pytest.raises(PlanargsError, match=r"mask\.png is \d+×\d+, but its photo is 96×64"):
        read_pixels(picture(tmp_path, mask), SIZE)


@pytest.mark.parametrize("length", [0, 20, 70, None])
def test_a_damaged_or_missing_mask_stops(tmp_path, length):
    masked = picture(tmp_path, MASK)
    masked.mask.write_bytes(masked.mask.read_bytes()[:length])
    if length is None:
        masked.mask.unlink()
    with pytest.raises(PlanargsError, match=r"mask\.png is (cut short or damaged|missing)"):
        read_pixels(masked, SIZE)


@pytest.mark.parametrize(
    ("model", "params"),
    [("SIMPLE_RADIAL", (80, 48, 32, -0.2)), ("OPENCV_FISHEYE", (50, 50, 48, 32, 0, 0, 0, 0))],
)
def test_a_mask_is_undistorted_like_its_photo(tmp_path, model, params):
    masked, lens = picture(tmp_path, MASK), Lens(model, *SIZE, params)
    view = load_view(Photo("", masked.path, lens, np.eye(4), mask=masked.mask), 10**6)
    colmap = pycolmap.Camera(model=model, width=SIZE[0], height=SIZE[1], params=params)
    x, y = colmap.img_from_cam(view.camera.rays().reshape(-1, 3).astype(float)).T
    outside = np.maximum(np.abs(x - 32) - 22, y - 22)
    assert not view.mask.ravel()[outside < 0].any()
    assert view.mask.ravel()[outside > 0.51].all()


def test_dark_masks_get_one_warning_and_black_ones_stop():
    def views(*masks):
        return [View(f"{index}.jpg", None, PHOTO, mask) for index, mask in enumerate(masks)]

    assert mask_doubts(views(KEPT, None, KEPT)) == []
    (warning,) = mask_doubts(views(None, ~KEPT, ~KEPT))
    assert "2 of 3 photos, such as 1.jpg" in warning
    assert "invert" in warning
    with pytest.raises(PlanargsError, match="hide all of every photo"):
        mask_doubts(views(KEPT & False, KEPT & False))


@pytest.mark.parametrize("form", ["colmap", "transforms", "mask_path"])
def test_a_capture_gets_its_masks_and_other_views_stay_whole(tmp_path, form):
    (samples.write_colmap_scene if form == "colmap" else samples.write_transforms_scene)(tmp_path)
    path = tmp_path / ("drawn/a.png" if form == "mask_path" else "masks/2.png.png")
    path.parent.mkdir()
    Image.fromarray(KEPT[:48, :64]).save(path)
    if form == "mask_path":
        with samples.editing(tmp_path / "transforms.json") as document:
            document["frames"][2]["mask_path"] = "drawn/a.png"
    masks = [load_view(photo, 10**6).mask for photo in read_capture(tmp_path).photos]
    np.testing.assert_equal(masks, [None, KEPT[:48, :64], None, None])


def test_plane_labels_above_255_are_kept_and_never_mixed(tmp_path):
    lens = ("SIMPLE_RADIAL", (60, 32, 24, -0.1))
    capture = read_capture(samples.write_colmap_scene(tmp_path, lens=lens))
    (tmp_path / "labels").mkdir()
    for name in samples.NAMES:
        labels = np.where(KEPT[:48, :64], 300, 1000).astype(np.uint16)
        Image.fromarray(labels).save(tmp_path / "labels" / name)
    for regions in read_published_masks(tmp_path / "labels", capture, build_scene(capture)):
        assert np.unique(regions.label).tolist() == [300, 1000]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("images/a/x.1.jpg", "masks/a/x.1.jpg.png"),
        ("images/a/x.1.jpg", "mask/a/x.1.png"),
        ("images/a/x.1.JPG", "Masks/a/x.1.jpg.PNG"),
        ("images/a/x.1.png", "masks/a/x.1.jpg"),
        ("images_4/a/x.1.jpg", "masks_4/a/x.1.png"),
        ("images/a/x.1.jpg", "images/masks/a/x.1.png"),
        ("images/a/x.1.jpg", "images/a/x.1.jpg.png"),
        ("a/x.1.jpg", "a/x.1.jpg.png"),
        ("a/caf\u00e9 1.HEIC", "masks/a/cafe\u0301 1.png"),
    ],
)
def test_masks_are_found_by_the_whole_path(tmp_path, photo, mask):
    unmasked = photo.replace("a/", "b/")
    touch(tmp_path, photo, unmasked, mask, "masks/._x.1.png", "planarprior/mask/b/x.1.png")
    names = [
        name[name.index("/") + 1 :] if "images" in name else name for name in (photo, unmasked)
    ]
    assert find_masks(tmp_path, names) == {names[0]: tmp_path / mask}
    assert mask_files(tmp_path) == [tmp_path / mask]


def test_the_closest_name_and_the_largest_copy_win(tmp_path):
    touch(tmp_path, "masks/1.jpg.png", "masks/1.png", "masks_2/1.png", "masks_2/2.png")
    found = find_masks(tmp_path, ["1.jpg", "1.png", "2.jpg"])
    assert [path.relative_to(tmp_path).as_posix() for path in found.values()] == [
        "masks/1.jpg.png",
        "masks/1.png",
        "masks_2/2.png",
    ]


def test_finding_masks_imports_nothing_heavy():
    script = "import sys, planargs.capture.mask_files; print({'PIL', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"

"""Which form a folder or a file is taken for, and which of its files count."""

import pytest
from capture import samples

from planargs.capture.capture import read_capture
from planargs.capture.files import MARKER
from planargs.capture.forms import input_files, no_capture, recognise
from planargs.capture.mask_files import find_masks
from planargs.capture.unposed import photo_paths
from planargs.core.errors import PlanargsError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_photos_are_keyed_by_their_whole_path_and_nothing_else_is_one(tmp_path):
    photos = ["a/1.jpg", "a/1.png", "a/2.JPG", "a/10.heic", "b/1.jpg", "küche 1.5.jpeg"]
    masks = ["masks/a/1.jpg.png", "b/1.jpg.png", "a/2_mask.png"]
    others = ["._1.jpg", ".DS_Store", "depth/1.png", "truth/1.png", "a/1.MOV", "__MACOSX/1.jpg"]
    outputs = [f"output/{MARKER}", "output/frames/1.jpg", "copy/cache/scene.json", "copy/1.jpg"]
    form = recognise(touch(tmp_path, *photos, *masks, *others, *outputs))
    assert (form.kind, list(photo_paths(form))) == ("photos", photos)
    assert set(input_files(form)) == {tmp_path / name for name in photos + masks}
    assert find_masks(tmp_path, photos)["a/2.JPG"] == tmp_path / "a/2_mask.png"
    assert form.unused == ("a/1.MOV: a video, where the photos are used",)


def test_the_users_depth_maps_are_no_photos(tmp_path):
    form = recognise(touch(tmp_path, "1.png", "2.jpg", "guessed/1.png", "guessed/2.png"))
    assert list(photo_paths(form.without_maps_in(tmp_path / "./guessed"))) == ["1.png", "2.jpg"]


def test_shrunk_copies_do_not_double_the_photos(tmp_path):
    touch(tmp_path, *(f"{root}/{n}.jpg" for root in ("images_2", "images_4") for n in range(3)))
    assert photo_paths(recognise(tmp_path))["0.jpg"] == tmp_path / "images_2/0.jpg"
    assert len(recognise(tmp_path).media) == 3


def test_images_is_the_folder_of_photos_only_if_it_has_most_of_them(tmp_path):
    touch(tmp_path, "images/1.jpg", "images/2.jpg", "images/3.jpg", "plan.png", "images/3.dng")
    assert list(photo_paths(form := recognise(tmp_path))) == ["1.jpg", "2.jpg", "3.jpg"]
    assert [line.split(":")[0] for line in form.unused] == ["images/3.dng", "plan.png"]
    assert len(recognise(touch(tmp_path, "a.jpg", "b.jpg", "c.jpg")).media) == 7


def test_a_file_of_a_scanning_app_does_not_hide_the_users_own_poses(tmp_path):
    touch(samples.write_transforms_scene(tmp_path), "rgb.mp4", "depth.bin", "odometry.csv")
    assert recognise(tmp_path).kind == "transforms"


def test_masks_find_photos_in_a_folder_of_any_name_or_are_listed(tmp_path):
    with samples.editing(samples.write_transforms_scene(tmp_path) / "transforms.json") as document:
        for frame in document["frames"]:
            frame["file_path"] = frame["file_path"].replace("images", "rgb")
    (tmp_path / "images").rename(tmp_path / "rgb")
    samples.write_photos(tmp_path / "masks", ["1.png", "mask2.png"])
    capture = read_capture(tmp_path)
    assert [photo.mask for photo in capture.photos[:2]] == [tmp_path / "masks/1.png", None]
    assert [line.split(":")[0] for line in capture.skipped] == ["masks/mask2.png"]


def test_videos_win_over_a_few_snapshots(tmp_path):
    form = recognise(touch(tmp_path, "10.mp4", "2.MOV", "a.jpg", "b.jpg", "c.jpg"))
    assert (form.kind, [path.name for path in form.media]) == ("video", ["2.MOV", "10.mp4"])
    assert recognise(tmp_path / "10.mp4").media == (tmp_path / "10.mp4",)


def test_the_folder_above_a_posed_capture_is_not_taken_for_photos(tmp_path):
    samples.write_colmap_scene(tmp_path / "kitchen")
    with pytest.raises(PlanargsError, match="capture with poses in kitchen"):
        recognise(tmp_path)


@pytest.mark.parametrize("name", ["1.jpg", "transforms.json", "images.bin"])
def test_a_part_of_a_capture_points_to_its_folder(tmp_path, name):
    with pytest.raises(PlanargsError, match="Give its folder"):
        recognise(touch(tmp_path, name) / name)


@pytest.mark.parametrize(("name", "remedy"), [("a.r3d", "give that file"), ("a.DNG", "as JPEG")])
def test_what_is_not_read_says_what_to_do(tmp_path, name, remedy):
    assert recognise(touch(tmp_path, name)) is None
    assert remedy in str(no_capture(tmp_path))

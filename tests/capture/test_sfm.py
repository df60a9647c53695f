import errno
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from capture.sfm_scenes import errors, lens, photograph, pose, save, stroll
from PIL import Image
from PIL.ExifTags import IFD, Base

from planargs.capture.capture import read_capture
from planargs.capture.data import Picture
from planargs.capture.images import exif_orientation
from planargs.capture.lens import plan_undistortion
from planargs.capture.sfm import reasons
from planargs.capture.sfm.devices import device_of
from planargs.capture.sfm.features import find_features, read_grey
from planargs.capture.sfm.poses import find_poses
from planargs.core import parallel
from planargs.synthetic.room import generate_room


@pytest.fixture
def solve(tmp_path_factory):
    return lambda pictures: find_poses(pictures, False, tmp_path_factory.mktemp("scratch"))


def capture(folder, camera, poses, prefix="", seed=0, **options):
    pictures = save(folder, [photograph(camera, p, seed) for p in poses], prefix, **options)
    return pictures, {picture.name: p for picture, p in zip(pictures, poses, strict=True)}


def exif(model="A", **tags):
    result = Image.Exif()
    result[Base.Model] = model
    result.get_ifd(IFD.Exif).update({Base[name]: value for name, value in tags.items()})
    return result


def test_a_messy_folder_is_posed_silently_and_alike_on_any_number_of_cores(
    tmp_path, solve, capfd, monkeypatch
):
    poses = stroll(12)
    shuffled = [poses[i] for i in np.random.default_rng(0).permutation([*range(12), 3, 3, 7])]
    pictures, true = capture(tmp_path, lens(), shuffled)
    [cut] = save(tmp_path, [photograph(lens(), poses[0])], "cut")
    cut.path.write_bytes(cut.path.read_bytes()[:3000])
    [bare] = save(tmp_path, [np.full((210, 280), 200, np.uint8)], "bare")
    solution = solve([bare, *pictures, cut])

    assert [photo.name for photo in solution.photos] == list(true)
    assert solution.failed == {bare.name: reasons.BARE, cut.name: reasons.DAMAGED}
    assert np.less(errors(solution.photos, true), (0.005, 0.3)).all()
    [found] = {photo.lens for photo in solution.photos}
    assert found.params[:3] == pytest.approx((230, 140, 105), abs=1)
    for photo in solution.photos:
        camera = replace(found.ideal(), camera_from_world=photo.camera_from_world)
        seen = solution.points.positions[solution.points.seen_in[photo.name]]
        assert len(seen) > 50 and camera.sees(seen).all()
    assert json.loads(json.dumps(solution.facts))["median_error_pixels"] < 0.2
    assert not solution.facts["in_sequence"]
    assert capfd.readouterr() == ("", "")

    monkeypatch.setattr(parallel, "core_count", lambda: 5)
    again = solve([bare, *pictures, cut])
    for first, second in zip(solution.photos, again.photos, strict=True):
        assert (first.camera_from_world == second.camera_from_world).all()


def test_a_fisheye_is_recognised(tmp_path, solve):
    pictures, true = capture(tmp_path, lens("RADIAL_FISHEYE", 135.0), stroll(10))
    photos = solve(pictures).photos
    assert len(photos) == 10 and np.less(errors(photos, true), (0.01, 0.5)).all()
    assert photos[0].lens.model == "RADIAL_FISHEYE"
    assert photos[0].lens.params[0] == pytest.approx(135, rel=0.01)
    assert plan_undistortion(photos[0].lens, 10**6).camera.width > 280


def test_each_device_has_its_own_lens(tmp_path, solve):
    poses = stroll(12)
    main, true = capture(tmp_path, lens(), poses[:8], "a", exif=exif(FocalLengthIn35mmFilm=28))
    wide, more = capture(tmp_path, lens(focal=150.0), poses[8:], "b", exif=exif("B"))
    tall, last = capture(tmp_path, lens(focal=300.0, size=(210, 280)), poses[4:5], "c")
    photos = solve(main + wide + tall).photos
    focals = [photo.lens.params[0] for photo in photos]
    assert focals == pytest.approx([230] * 8 + [150] * 4 + [300], rel=0.02)
    assert errors(photos, true | more | last)[0] < 0.03


@pytest.mark.parametrize("suffix", ["jpg", "heic"])
@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({"FocalLengthIn35mmFilm": 26}, 26 / 43.27),
        # A sensor of 4000×3000 pixels, 200 to the millimetre, whose photo was shrunk.
        (
            {"FocalLength": 18.0, "FocalPlaneXResolution": 2000.0, "FocalPlaneResolutionUnit": 3}
            | {"ExifImageWidth": 4000, "ExifImageHeight": 3000},
            18 / 25,
        ),
        ({"FocalLength": 4.2, "FocalLengthIn35mmFilm": 0}, None),
    ],
)
def test_focal_lengths_are_read_from_exif(tmp_path, suffix, tags, focal):
    path = tmp_path / f"photo.{suffix}"
    Image.new("RGB", (64, 48)).save(path, exif=exif(**tags).tobytes())
    assert device_of(Picture(path.name, path)).focal == (focal and pytest.approx(focal, rel=1e-3))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_is_ignored(tmp_path):
    whole = exif(FocalLength=4.2, FocalLengthIn35mmFilm=26).tobytes()
    random = np.random.default_rng(0)
    for number in range(300):
        data = bytearray(whole[: 6 + number])
        data[random.integers(6, len(data)) if number > 100 else 0] = random.integers(17)
        path = tmp_path / ("photo.png" if number % 2 else "photo.jpg")
        Image.new("RGB", (32, 24)).save(path, exif=b"Exif\0\0" + bytes(data[6:]))
        assert device_of(Picture(path.name, path)).size == (32, 24)
        assert exif_orientation(path) == 1


def test_a_zoom_without_exif_is_found(tmp_path, solve):
    focals, poses = [230.0] * 4 + [250.0] * 4, stroll(8)
    images = [photograph(lens(focal=f), p) for f, p in zip(focals, poses, strict=True)]
    photos = solve(save(tmp_path, images)).photos
    assert [photo.lens.params[0] for photo in photos] == pytest.approx(focals, rel=0.01)


def test_faint_photos_are_posed_at_the_second_attempt(tmp_path, solve):
    images = [np.rint(120 + photograph(lens(), p) / 40).astype(np.uint8) for p in stroll(5)]
    solution = solve(save(tmp_path, images))
    first, second = (attempt["posed"] for attempt in solution.facts["attempts"])
    assert first < second == len(solution.photos) == 5


@pytest.mark.slow
def test_a_long_video_closes_its_loop_with_few_pairs(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 80)
    lap = [
        pose(np.array([np.cos(a), 0.1 * np.sin(5 * a), np.sin(a)]), -np.degrees(a) - 90)
        for a in angles
    ]
    pictures, true = capture(tmp_path, lens(), lap)
    solution = find_poses(pictures, True, tmp_path)
    assert len(solution.photos) == 80 and errors(solution.photos, true)[0] < 0.01
    assert solution.facts["pairs"] < 12 * 80
    seen = solution.points.seen_in
    assert len(np.intersect1d(seen[pictures[1].name], seen[pictures[-2].name])) > 20


def test_no_feature_lies_in_or_beside_a_mask(tmp_path):
    [picture] = save(tmp_path, [photograph(lens(), stroll(1)[0])])
    mask = np.full((210, 280), 255, np.uint8)
    mask[:, :140] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    shot = read_grey(replace(picture, mask=tmp_path / "mask.png"), False)
    features = find_features(shot, tmp_path / "0", False)
    assert len(features.keypoints) > 50 and features.keypoints[:, 0].min() > 144
    assert ((features.grey() > 0) == (mask > 0)).all()


def test_turning_on_the_spot_poses_nothing_and_says_why(tmp_path, solve):
    turns = [pose(np.zeros(3), 9 * step, 6 * np.sin(step)) for step in range(10)]
    solution = solve(capture(tmp_path, lens(), turns)[0])
    assert not solution.photos and set(solution.failed.values()) == {reasons.ON_THE_SPOT}
    assert len(solution.facts["attempts"]) == 2


def test_a_focal_length_that_nothing_fixes_is_not_guessed(tmp_path, solve):
    straight_on = [pose(np.array([0, 0, -1.5 + 0.25 * step]), 0) for step in range(4)]
    assert not solve(capture(tmp_path, lens(), straight_on)[0]).photos
    tagged, _ = capture(tmp_path, lens(), straight_on, "b", exif=exif(FocalLengthIn35mmFilm=28))
    focals = [photo.lens.params[0] for photo in solve(tagged).photos]
    assert focals == pytest.approx([230] * 4, rel=0.05)


def test_bare_walls_pose_nothing_and_say_why(tmp_path, solve):
    walls = np.random.default_rng(0).normal(180, 2, (5, 210, 280)).astype(np.uint8)
    solution = solve(save(tmp_path, walls))
    assert not solution.photos and list(solution.failed.values()) == [reasons.BARE] * 5


def test_two_walks_that_meet_only_in_a_turn_are_not_joined(tmp_path, solve):
    """Nothing ties the scale of one to that of the other."""
    spot = np.array([0.2, 0, 0.1])
    there = [pose(spot + np.array([0.13, 0.03 * (-1) ** k, 0]) * k, 20) for k in range(-7, 0)]
    turn = [pose(spot, pan) for pan in range(20, 201, 20)]
    back = [pose(spot + np.array([0.13, 0.03 * (-1) ** k, 0]) * k, 200) for k in range(1, 5)]
    pictures, true = capture(tmp_path, lens(), there + turn + back)
    solution = solve(pictures)
    assert len(solution.photos) >= 7 and errors(solution.photos, true)[0] < 0.03
    assert not {pictures[0].name, pictures[-1].name}.isdisjoint(solution.failed)


def test_two_rooms_with_the_same_poster_are_not_joined(tmp_path, solve):
    poses = stroll(8)
    first, _ = capture(tmp_path, lens(), poses, "a")
    second, _ = capture(tmp_path, lens(), poses[2:8], "b", seed=1)
    solution = solve(first + second)
    assert set(solution.failed.values()) == {reasons.LOOK_ALIKE}
    assert [photo.name for photo in solution.photos] == [picture.name for picture in first]


def test_a_full_disk_is_not_taken_for_damaged_photos(tmp_path, solve, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    pictures, _ = capture(tmp_path, lens(), stroll(3))
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        solve(pictures)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_symmetric_rug_does_not_fold_a_room(tmp_path, solve, seed, shuffle):
    generate_room(tmp_path, seed)
    given = read_capture(tmp_path).photos
    order = np.random.default_rng(0).permutation(60) if shuffle else range(60)
    photos = solve([Picture(given[i].name, given[i].path) for i in order]).photos
    assert len(photos) >= 54
    assert errors(photos, {photo.name: photo.camera_from_world for photo in given})[0] < 0.06

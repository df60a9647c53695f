"""`inspect`, and the checks and limits that `run` shares with it."""

import json
import shutil
import struct
import zlib

import cv2
import numpy as np
import pytest
from capture import samples
from capture.videos import write_video
from PIL import Image
from pipeline.commands import fails, planargs

from planargs import api

FLIP = np.diag([1.0, -1, -1, 1])


@pytest.fixture
def walk(whole_room, tmp_path):
    return shutil.copytree(whole_room.folder, tmp_path / "walk")


def photos_of(folder):
    return sorted((folder / "images").iterdir())


def test_a_good_capture_has_no_findings_and_is_not_written_to(walk, capsys):
    before = sorted(walk.rglob("*"))
    assert planargs("inspect", walk) == 0
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == ["Recognised", "transforms.json; photos of 320×240"]
    assert (lines[1], lines[4]) == (["Views", "40"], ["Skipped", "nothing"])
    assert lines[5] == ["Warnings", "none"]
    assert sorted(walk.rglob("*")) == before
    assert api.inspect(walk, preset="fast").seconds < api.inspect(walk, preset="best").seconds


def test_it_names_what_is_skipped_and_what_is_blurred(walk):
    (walk / "transforms.json").unlink()
    photos = photos_of(walk)
    photos[3].write_bytes(photos[3].read_bytes()[:3000])
    photos[4].write_text("no image")
    cv2.imwrite(str(photos[20]), cv2.blur(cv2.imread(str(photos[20])), (13, 1)))
    found = api.inspect(walk)
    assert (found.has_poses, found.views, found.problems) == (False, 38, [])
    assert found.skipped == ["004.jpg: not a readable image", "003.jpg: damaged"]
    assert len(found.warnings) == 1
    assert "1 of 38 sampled views are blurred, worst of all 020.jpg" in found.warnings[0]


def test_the_photos_of_a_posed_capture_point_to_its_poses(pristine_room):
    assert "transforms.json lies beside it" in api.inspect(pristine_room / "images").warnings[-1]


def test_turning_on_the_spot_is_seen_in_photos_and_in_a_video(walk, tmp_path):
    photo, lens = cv2.imread(str(photos_of(walk)[0])), np.diag([300.0, 300, 1])
    lens[:2, 2] = 160, 120
    turns = [cv2.Rodrigues(np.array([0, 0.02 * step, 0]))[0] for step in range(-4, 4)]
    frames = [
        cv2.warpPerspective(photo, lens @ turn @ np.linalg.inv(lens), (320, 240)) for turn in turns
    ]
    (tmp_path / "turn").mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"turn/{index}.png"), frame)
    for scene in (tmp_path / "turn", write_video(tmp_path / "turn.mp4", frames, rate=2)):
        assert any("no parallax" in warning for warning in api.inspect(scene).warnings)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [(lambda pose: pose @ FLIP, "y and z axes are flipped"), (np.linalg.inv, "are inverted")],
)
def test_poses_in_another_convention_stop_both_commands(walk, capsys, mistake, words):
    with samples.editing(walk / "transforms.json") as document:
        for frame in document["frames"]:
            frame["transform_matrix"] = mistake(np.array(frame["transform_matrix"])).tolist()
    assert fails(capsys, words, "inspect", walk)
    assert fails(capsys, words, "run", walk)


@pytest.mark.parametrize("command", ["inspect", "run"])
@pytest.mark.parametrize("posed", [False, True])
def test_too_many_views_are_refused(tmp_path, capsys, command, posed):
    names = [f"{index}.jpg" for index in range(5001)]
    for name in names:
        (tmp_path / name).touch()
    if posed:
        frames = [{"file_path": name, "transform_matrix": np.eye(4).tolist()} for name in names]
        lens = {"fl_x": 100, "w": 64, "h": 48}
        (tmp_path / "transforms.json").write_text(json.dumps(lens | {"frames": frames}))
    assert fails(capsys, "more than 5,000 views", command, tmp_path)
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize("command", ["inspect", "run"])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, capsys, command):
    samples.write_photos(tmp_path)
    Image.new("RGB", (16, 16)).save(huge := tmp_path / "huge.png")
    data = huge.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 12600) + data[24:29]
    huge.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert fails(capsys, "huge.png is 20000×12600, which is over the limit", command, tmp_path)

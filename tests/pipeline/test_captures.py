"""Whole runs on the forms in which captures arrive."""

import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from capture import scan_writers
from capture.videos import write_video
from PIL import Image
from pipeline.commands import computed, fails, planargs, read

from planargs import api
from planargs.evaluate.mesh_file import read_mesh
from planargs.scene.mesh import Mesh, write_mesh
from planargs.synthetic.phone_depth import add_phone_depth
from planargs.synthetic.room import generate_room

PRIOR = ["--from", "prior", "--mesh.voxel", 0.04]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A lap whose photos overlap enough to be posed."""
    folder = tmp_path_factory.mktemp("walk")
    generate_room(folder, seed=2, views=48, width=400, height=300)
    return folder


@pytest.fixture(scope="module")
def scanned(pristine_room, tmp_path_factory):
    folder = shutil.copytree(pristine_room, tmp_path_factory.mktemp("scanned") / "room")
    add_phone_depth(folder)
    return folder


def f1_after_fit(out, walk):
    """Of mesh-prior.ply, once the cameras' centres are fitted to the true ones."""
    frames = read(walk, "transforms.json")["frames"]
    images = list(pycolmap.Reconstruction(out / "sparse").images.values())
    true = [np.array(frames[int(i.name.split(".")[0])]["transform_matrix"])[:3, 3] for i in images]
    fit = pycolmap.estimate_sim3d([image.projection_center() for image in images], true)
    mesh = read_mesh(out / "mesh-prior.ply")
    write_mesh(out / "fitted.ply", Mesh(fit * mesh.vertices.astype(float), mesh.faces))
    return api.compare_meshes(out / "fitted.ply", walk / "truth")["f1"]


def test_a_folder_of_photos_gives_the_room_and_never_reads_its_own_output(walk, tmp_path):
    photos = shutil.copytree(walk / "images", tmp_path / "photos")
    assert planargs("mesh", photos, *PRIOR) == 0
    assert computed(photos / "output") == ["poses", "scene", "depth", "planes", "mesh-prior"]
    assert f1_after_fit(photos / "output", walk) > 75
    assert read(photos / "output")["metres"] is False
    (photos / "output/vis").mkdir()
    shutil.copy(photos / "000.jpg", photos / "output/vis")
    assert planargs("mesh", photos, *PRIOR) == 0
    assert computed(photos / "output") == []


def test_a_video_gives_the_room_beside_it(walk, tmp_path):
    frames = (np.array(Image.open(path)) for path in sorted((walk / "images").iterdir()))
    video = write_video(tmp_path / "my walk.MOV", frames)
    assert planargs("mesh", video, *PRIOR) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my walk-output", "my walk.MOV"]
    out = tmp_path / "my walk-output"
    assert f1_after_fit(out, walk) > 75
    for image in pycolmap.Reconstruction(out / "sparse").images.values():
        assert (out / "frames" / image.name).is_file()
    assert planargs("mesh", shutil.move(out, tmp_path / "moved"), *PRIOR) == 0
    assert computed(tmp_path / "moved") == []


def test_a_part_of_the_capture_never_passes_silently(walk, tmp_path, capsys):
    for index in range(12):
        shutil.copy(walk / f"images/{index:03}.jpg", tmp_path)
    for index in range(4):
        Image.new("RGB", (400, 300), (200 + index,) * 3).save(tmp_path / f"wall{index}.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "000.jpg").read_bytes()[:5000])
    for words in (
        "12 of 16 photos (75%)",
        "wall0.jpg, wall1.jpg, wall2.jpg, wall3.jpg",
        "sideways",
    ):
        assert fails(capsys, words, "preprocess", tmp_path)
    assert not (tmp_path / "output/planes.json").exists()
    assert planargs("preprocess", tmp_path, "--allow-partial") == 0
    assert computed(tmp_path / "output") == ["scene", "depth", "planes"]
    capsys.readouterr()
    assert planargs("mesh", tmp_path, *PRIOR, "--photos.poses", "keep") == 0
    assert "from the 75% of the views" in capsys.readouterr().out


def test_a_video_of_bare_walls_stops_with_the_share(tmp_path, capsys):
    ramp = np.linspace(100, 200, 1000).astype(np.uint8)
    frames = [np.tile(ramp[x : x + 160, None], (120, 1, 3)) for x in range(0, 800, 80)]
    for index, frame in enumerate(frames):
        frame[:, 15 * index : 15 * index + 20] //= 2
    video = write_video(tmp_path / "walls.mp4", frames)
    assert fails(capsys, "(0%) could be posed", "run", video, "--allow-partial")
    other = write_video(tmp_path / "walls.mov", frames[::-1])
    assert fails(capsys, "holds the results of walls.mp4", "run", other)


@pytest.mark.parametrize(
    ("write", "suffix"), [(scan_writers.write_record3d, "r3d"), (scan_writers.write_stray, "zip")]
)
def test_a_packed_scan_gives_the_room_in_metres(scanned, tmp_path, write, suffix):
    write(tmp_path / "export/scan", scan_writers.shots_of(scanned))
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "export")
    archive = shutil.move(packed, tmp_path / f"scan.{suffix}")
    assert api.inspect(archive).has_depth
    made = api.mesh(archive, "prior")
    assert made.out == tmp_path / "scan-output"
    assert (made.report["metres"], made.report["stages"]["depth"]["depth"]) == (True, "sensor")
    assert api.compare_meshes(made.files[0], scanned / "truth")["f1"] > 93
    assert planargs("mesh", made.out, "--from", "prior") == 0
    assert computed(made.out) == []


def test_depth_stereo_ignores_the_sensor_until_it_is_asked_for_again(scanned, room, capsys):
    assert fails(capsys, "has no sensor depth", "preprocess", room, "--depth", "sensor")
    plain = api.preprocess(room).files[0].read_bytes()
    shutil.copytree(scanned, room, dirs_exist_ok=True)
    assert api.preprocess(room, depth="stereo").files[0].read_bytes() == plain
    assert api.preprocess(room).report["stages"]["depth"]["depth"] == "stereo"
    assert api.preprocess(room, depth="sensor").report["metres"] is True


def test_a_stray_scan_without_poses_is_taken_for_a_video(scanned, tmp_path):
    lost = np.full((4, 4), np.nan)
    shots = [replace(shot, world_from_camera=lost) for shot in scan_writers.shots_of(scanned)]
    scan_writers.write_stray(tmp_path, shots)
    found = api.inspect(tmp_path)
    assert (found.has_poses, found.has_depth, "video" in found.recognised) == (False, False, True)


def test_a_new_mask_makes_the_scene_again_and_is_left_out(room):
    before = read_mesh(api.mesh(room, "prior").files[0])
    mask = Image.new("L", (240, 180), 0)
    mask.paste(255, (0, 0, 240, 110))
    (room / "masks").mkdir()
    for photo in (room / "images").iterdir():
        mask.save(room / f"masks/{photo.name}.png")
    after = read_mesh(api.mesh(room, "prior").files[0])
    floor = [(np.abs(mesh.vertices[:, 2]) < 0.05).sum() for mesh in (before, after)]
    assert floor[1] < floor[0] / 2

import numpy as np
from PIL import Image

from planargs.geometry.camera import Camera
from planargs.geometry.frame import Frame
from planargs.geometry.plane import Plane
from planargs.report.pictures import picture_writers
from planargs.scene.prior import MeasuredDepth, Prior, ViewPrior
from planargs.scene.regions import Box, Regions
from planargs.scene.scene import Scene, View

CAMERA = Camera(200, 100, 100, 100, 100, 50, np.eye(4))
RIGHT = np.tile(np.arange(20) >= 10, (10, 1))


def writers_for(names, mask=None):
    """Views whose right half is a near wall that faces the camera, and whose left is unknown."""
    views = [View(name, CAMERA, np.zeros((100, 200, 3), np.uint8), mask) for name in names]
    depth, label = RIGHT * np.float32(0.7), RIGHT.astype(np.int16)
    prior = ViewPrior(depth, RIGHT[..., None] * (0.0, 0, -1), RIGHT / 2, label, RIGHT)
    boxes = [Box("wall", 0.5, 0, 1, 1)]
    regions = Regions(label, ["{wall}\n<b>"], boxes, {"SAM": 1 - label, "edge inspection": label})
    return picture_writers(
        Scene(views, [], Frame(np.zeros(3), 1), np.zeros((0, 3))),
        [MeasuredDepth(depth, depth)] * len(names),
        [regions] * len(names),
        Prior([Plane(np.array([0, 0, -1]), -0.7, 1, "wall")], [prior] * len(names)),
    )


def test_each_picture_shows_its_map(tmp_path):
    pictures = {}
    for name, write in writers_for(["a.png"]).items():
        write(tmp_path / name)
        pictures[(tmp_path / name).stem] = np.array(Image.open(tmp_path / name), int)
    left, right = (80, 20), (80, 180)
    assert np.allclose(pictures["normals"][right], (128, 128, 255), atol=3)
    assert np.allclose(pictures["confidence"][right], 128, atol=3)
    assert pictures["depth"][right].argmax() == 0
    for name in ("depth", "normals", "confidence", "planes", "regions", "masks-2-edge-inspection"):
        assert pictures[name][left].max() < 5 < pictures[name][right].max()
    assert pictures["masks-1-SAM"][right].max() < 5 < pictures["masks-1-SAM"][left].max()
    assert pictures["boxes"][60, 100, 1] > 200 > 5 > pictures["boxes"][60, 50].max()


def test_what_a_mask_hides_is_hatched(tmp_path):
    for write in writers_for(["a.png"], np.tile(np.arange(200) >= 50, (100, 1))).values():
        write(tmp_path / "picture.jpg")
        picture = np.array(Image.open(tmp_path / "picture.jpg"))
        assert 80 < picture[:, :48].min() < 110 < 150 < picture[:, :48].max() < 180


def test_every_view_gets_a_folder_of_its_own_inside_the_output():
    names = ["a.png", "A.jpg", "left/b.jpg", "../../c.jpg", "/photos/d.jpg"]
    folders = {name.rpartition("/")[0] for name in writers_for(names)}
    assert folders == {"a~0", "A~1", "left-b", "c", "photos-d"}

"""Write posed photos and depth as each scanning app or data set does. No reader's code is used.

Every writer takes a folder and a list of shots, and returns the folder.
"""

import json
import struct
import zlib
from dataclasses import dataclass

import lzfse
import numpy as np
from capture.videos import write_video
from PIL import Image
from scipy.spatial.transform import Rotation


@dataclass(frozen=True, eq=False)
class Shot:
    image: np.ndarray
    lens: tuple
    """fx, fy, cx, cy, with the first pixel's centre at 0.5."""
    world_from_camera: np.ndarray
    """With x right, y down, z forward. NaN where tracking was lost."""
    depth: np.ndarray
    """Metres, or 0, at any size."""
    confidence: np.ndarray | int = 2
    """0, 1 or 2."""

    @property
    def size(self):
        return self.image.shape[1::-1]

    @property
    def opengl(self):
        return self.world_from_camera @ np.diag([1, -1, -1, 1])

    @property
    def levels(self):
        return np.broadcast_to(self.confidence, self.depth.shape).astype(np.uint8)


def shots_of(folder):
    """Those of a generated room to which `add_phone_depth` has added depth."""
    document = json.loads((folder / "transforms.json").read_text())
    return [
        Shot(
            np.array(Image.open(folder / frame["file_path"]).convert("RGB")),
            tuple((document | frame)[key] for key in ("fl_x", "fl_y", "cx", "cy")),
            np.array(frame["transform_matrix"]) @ np.diag([1, -1, -1, 1]),
            np.array(Image.open(folder / frame["depth_file_path"])) / 1000,
        )
        for frame in document["frames"]
    ]


def write_polycam(folder, shots, prefix=""):
    """The prefix "corrected_" writes the second set of images and cameras."""
    root = folder / "keyframes"
    for index, shot in enumerate(shots):
        stamp = 999_000_000 + 400_000 * index
        camera = dict(
            zip(("fx", "fy", "cx", "cy", "width", "height"), (*shot.lens, *shot.size), strict=True)
        )
        camera |= {f"t_{r}{c}": shot.opengl[r, c] for r in range(3) for c in range(4)}
        save(root / f"{prefix}images/{stamp}.jpg", shot.image)
        save(root / f"{prefix}cameras/{stamp}.json", camera | {"blur_score": 100.0})
        save(root / f"depth/{stamp}.png", _counts(shot.depth))
        save(root / f"confidence/{stamp}.png", np.uint8([0, 127, 255])[shot.levels])
    return folder


def write_record3d(folder, shots, exr=None):
    """What an .r3d file holds or, given the names of its channels, the EXR export."""
    for index, shot in enumerate(shots):
        save(folder / f"{'rgb' if exr else 'rgbd'}/{index}.jpg", shot.image)
        depth = np.where(shot.depth > 0, shot.depth, np.nan).astype("<f4")
        if exr:
            save(folder / f"depth/{index}.exr", _exr(depth, exr))
        else:
            save(folder / f"rgbd/{index}.depth", lzfse.compress(depth.tobytes()))
            save(folder / f"rgbd/{index}.conf", lzfse.compress(shot.levels.tobytes()))
    first = shots[0]
    metadata = dict(zip(("w", "h", "dh", "dw"), (*first.size, *first.depth.shape), strict=True))
    metadata["K"] = _matrix(first.lens, 3).ravel(order="F").tolist()
    metadata["perFrameIntrinsicCoeffs"] = [shot.lens for shot in shots]
    metadata["poses"] = [[*_xyzw(shot.opengl), *shot.opengl[:3, 3]] for shot in shots]
    save(folder / ("metadata.json" if exr else "metadata"), metadata)
    return folder


def write_record3d_exr(folder, shots, channels="BGR"):
    return write_record3d(folder, shots, channels)


def write_stray(folder, shots, newer=True, **video):
    names = "timestamp frame x y z qx qy qz qw" + " fx fy cx cy distortion_center_x" * newer
    rows = [names.split()]
    for index, shot in enumerate(shots):
        pose = shot.world_from_camera
        rows.append([50 + index / 60, f"{index:06}", *pose[:3, 3], *_xyzw(pose)])
        rows[-1] += [*shot.lens, ""] * newer
        save(folder / f"depth/{index:06}.png", _counts(shot.depth))
        save(folder / f"confidence/{index:06}.png", shot.levels)
    save(folder / "odometry.csv", _table(rows, ", "))
    save(folder / "camera_matrix.csv", _table(_matrix(shots[-1].lens, 3), ", "))
    write_video(folder / "rgb.mp4", (shot.image for shot in shots), codec="libx265", **video)
    return folder


def write_scannet(folder, shots, depth_lens=None):
    first = shots[0]
    for index, shot in enumerate(shots):
        pose = np.where(np.isnan(shot.world_from_camera).any(), -np.inf, shot.world_from_camera)
        save(folder / f"color/{index}.jpg", shot.image)
        save(folder / f"depth/{index}.png", _counts(shot.depth))
        save(folder / f"pose/{index}.txt", _table(pose))
    shrunk = np.multiply(first.lens, np.tile(np.divide(first.depth.shape[::-1], first.size), 2))
    save(folder / "intrinsic/intrinsic_color.txt", _table(_matrix(first.lens, 4)))
    save(folder / "intrinsic/intrinsic_depth.txt", _table(_matrix(depth_lens or shrunk, 4)))
    return folder


def write_scannetpp_dslr(folder, shots, test=(), fisheye=None):
    """`test` holds indices. With the four `fisheye` terms, the photos must be distorted so."""
    root, names = folder / "dslr", [f"DSC{index:05}.JPG" for index in range(len(shots))]
    frames = []
    for name, shot in zip(names, shots, strict=True):
        save(root / "resized_images" / name, shot.image)
        save(root / f"resized_anon_masks/{name[:-4]}.png", np.full(shot.size[::-1], 255, np.uint8))
        turned = shot.opengl[[1, 0, 2, 3]] * [[1], [1], [-1], [1]]
        frames.append({"file_path": name, **_frame(shot), "transform_matrix": turned.tolist()})
    _write_model(root / "colmap", names, shots, *(("OPENCV_FISHEYE", fisheye) if fisheye else ()))
    tests = [names[index] for index in test]
    trains = [name for name in names if name not in tests]
    save(root / "train_test_lists.json", {"train": trains, "test": tests})
    save(root / "nerfstudio/transforms.json", {"frames": frames})
    return folder


def write_scannetpp_iphone(folder, shots):
    root, names = folder / "iphone", [f"frame_{10 * index:06}.jpg" for index in range(len(shots))]
    for name, shot in zip(names, shots, strict=True):
        save(root / "rgb" / name, shot.image)
        save(root / f"depth/{name[:-4]}.png", _counts(shot.depth))
    _write_model(root / "colmap", names, shots)
    return folder


def write_replica(folder, shots):
    """The format has no lens: shots must have that of 1200×680 with f = 600, at any scale."""
    for index, shot in enumerate(shots):
        scaled = np.array([*shot.size, *shot.lens]) * 1200 / shot.size[0]
        np.testing.assert_allclose(scaled, (1200, 680, 600, 600, 600, 340))
        save(folder / f"results/frame{index:06}.jpg", shot.image)
        save(folder / f"results/depth{index:06}.png", _counts(shot.depth, 6553.5))
    save(folder / "traj.txt", _table(shot.world_from_camera.ravel() for shot in shots))
    return folder


def write_mushroom(folder, shots, capture="iphone/long_capture", test=()):
    """Its COLMAP poses are written at twice the scale."""
    root, frames = folder / capture, []
    for index, shot in enumerate(shots):
        stem = f"frame_{index + 1:05}"
        save(root / f"images/{stem}.jpg", shot.image)
        save(root / f"depth/{stem}.png", _counts(shot.depth))
        frames.append({"file_path": f"./images/{stem}.jpg", **_frame(shot)})
        if capture.startswith("kinect"):
            save(root / f"pose/{stem}.txt", _table(shot.world_from_camera))
    save(root / "transformations.json", {"camera_model": "OPENCV", "frames": frames})
    for frame in frames:
        for row in frame["transform_matrix"][:3]:
            row[3] *= 2
    save(root / "transformations_colmap.json", {"camera_model": "OPENCV", "frames": frames})
    if capture.endswith("long_capture"):
        save(root / "test.txt", "".join(f"frame_{index + 1:05}\n" for index in test))
    return folder


def write_nerfstudio(folder, shots):
    frames = []
    for index, shot in enumerate(shots):
        paths = {"file_path": f"images/{index}.jpg", "depth_file_path": f"depths/{index}.png"}
        save(folder / paths["file_path"], shot.image)
        save(folder / paths["depth_file_path"], _counts(shot.depth))
        frames.append(paths | _frame(shot))
    save(folder / "transforms.json", {"frames": frames})
    return folder


def save(path, content):
    """Pixels, a JSON object, text or bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path, quality=95, subsampling=0)
        return
    content = json.dumps(content, indent=1) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def _counts(metres, per_metre=1000):
    return np.round(metres * per_metre).astype(np.uint16)


def _table(rows, gap=" "):
    return "".join(gap.join(map(str, row)) + "\n" for row in rows)


def _matrix(lens, side):
    matrix = np.eye(side)
    matrix[0, 0], matrix[1, 1], matrix[0, 2], matrix[1, 2] = lens
    return matrix


def _xyzw(pose):
    return [np.nan] * 4 if np.isnan(pose).any() else Rotation.from_matrix(pose[:3, :3]).as_quat()


def _frame(shot):
    lens = zip(("fl_x", "fl_y", "cx", "cy", "w", "h"), (*shot.lens, *shot.size), strict=True)
    return dict(lens) | {"transform_matrix": shot.opengl.tolist()}


def _write_model(folder, names, shots, model="OPENCV", terms=(0, 0, 0, 0)):
    images = []
    for index, (name, shot) in enumerate(zip(names, shots, strict=True)):
        pose = np.linalg.inv(shot.world_from_camera)
        images += [[index + 1, *np.roll(_xyzw(pose), 1), *pose[:3, 3], 1, name], []]
    save(folder / "cameras.txt", _table([[1, model, *shots[0].size, *shots[0].lens, *terms]]))
    save(folder / "images.txt", "# Image list with two lines of data per image\n" + _table(images))
    save(folder / "points3D.txt", "# 3D point list\n")


def _exr(depth, channels):
    """Half floats in zipped scan lines. Depth is in R, or in the only channel."""
    height, width = depth.shape
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    listed = b"".join(name.encode() + struct.pack("<xiB3xii", 1, 0, 1, 1) for name in channels)
    attributes = [
        (b"channels", b"chlist", listed + b"\0"),
        (b"compression", b"compression", b"\2"),
        (b"dataWindow", b"box2i", window),
        (b"displayWindow", b"box2i", window),
        (b"lineOrder", b"lineOrder", b"\0"),
        (b"pixelAspectRatio", b"float", struct.pack("<f", 1)),
        (b"screenWindowCenter", b"v2f", bytes(8)),
        (b"screenWindowWidth", b"float", struct.pack("<f", 1)),
    ]
    header = struct.pack("<2i", 20000630, 2)
    for name, kind, value in attributes:
        header += name + b"\0" + kind + b"\0" + struct.pack("<i", len(value)) + value
    lines = []
    for y, row in enumerate(depth):
        rows = [row if name in ("R", channels) else np.zeros(width) for name in channels]
        raw = np.array(rows, "<f2").tobytes()
        split = np.frombuffer(raw[::2] + raw[1::2], np.uint8).astype(int)
        zipped = zlib.compress((np.diff(split, prepend=128) + 128).astype(np.uint8).tobytes())
        data = zipped if len(zipped) < len(raw) else raw
        lines.append(struct.pack("<2i", y, len(data)) + data)
    starts = len(header) + 1 + 8 * height + np.cumsum([0, *map(len, lines[:-1])])
    return header + b"\0" + starts.astype("<u8").tobytes() + b"".join(lines)

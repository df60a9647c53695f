"""Score LP3 alone on a scene with true planes: real SAM, simulated boxes, no geometric planes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro
from planargs.priors.sam import Segmenter
from planargs.priors.weights import locate

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.depth.merge import merge_estimates
from planargs.depth.settings import StereoSettings
from planargs.depth.stereo import stereo_depth
from planargs.evaluate.mesh_file import read_mesh
from planargs.geometry.camera import Camera
from planargs.geometry.key_views import key_views as choose_key_views
from planargs.geometry.plane import Plane
from planargs.geometry.raycast import Raycaster
from planargs.pipeline.settings import ModelSettings
from planargs.planes.completion import complete_with_planes
from planargs.planes.lp3.masks import resampled
from planargs.planes.lp3.prompted import segment_with
from planargs.planes.lp3.steps import Detect, Segment, Steps, find_regions
from planargs.scene.estimate import Estimate
from planargs.scene.prior import MeasuredDepth
from planargs.scene.regions import Box
from planargs.scene.scene import Scene, View
from planargs.synthetic.boxes import simulated_boxes, true_labels
from planargs.synthetic.warped_depth import Distortion, true_views, warped_depth

SEGMENTER = "facebook/sam-vit-base"
VARIANTS = {
    "All steps": Steps(),
    "No cross-view fusion": Steps(cross_view_fusion=False),
    "No edge inspection": Steps(edge_inspection=False),
    "No normal inspection": Steps(normal_inspection=False),
    "None of the three": Steps(False, False, False),
}
LARGEST = 6
_METRES = 0.03
_FOUND_COSINE = np.cos(np.radians(2))
_RIGHT_COSINE = np.cos(np.radians(15))
_PIXELS = 25_000


@dataclass(frozen=True)
class Score:
    found: int
    """How many of the largest true planes are met within 2°, and 3 cm at their centre."""
    covered: float
    """The share of those planes' pixels that are labelled with a right plane."""
    right: float
    """The share of all labelled pixels whose true surface is within 3 cm and 15° of the plane."""

    def __str__(self) -> str:
        return f"{self.found} | {self.covered:.1%} | {self.right:.1%}"


class Truth:
    def __init__(self, folder: Path, scene: Scene):
        frame, mesh = scene.frame, read_mesh(folder / "mesh.ply")
        self.scene, self.tolerance = scene, _METRES / frame.unit
        self.caster = Raycaster(frame.to_working(mesh.vertices), mesh.faces)
        rows = sorted(json.loads((folder / "planes.json").read_text()), key=lambda r: -r["area"])
        self.planes = [
            Plane(normal, (row["offset"] - frame.origin @ normal) / frame.unit, label=row["label"])
            for row in rows
            for normal in [np.array(row["normal"])]
        ]
        self.cameras = [view.camera.limited_to(_PIXELS) for view in scene.views]
        self.hits = [self.caster.view(camera) for camera in self.cameras]
        pairs = zip(self.cameras, self.hits, strict=True)
        self.labels = [true_labels(camera, hits, self.planes) for camera, hits in pairs]

    def detector(self, seed: int) -> Detect:
        def detect(view: View) -> list[Box]:
            i = self.scene.views.index(view)
            return simulated_boxes(self.labels[i], self.planes, np.random.default_rng((seed, i)))

        return detect

    def score(self, planes: Sequence[Plane], labels: Sequence[np.ndarray]) -> Score:
        equations = np.array([(0, 0, 0, 0), *((*p.normal, p.offset) for p in planes)])
        columns = []
        for camera, hits, true, label in zip(
            self.cameras, self.hits, self.labels, labels, strict=True
        ):
            seen = hits.distance > 0
            label, points = (
                resampled(label, true.shape)[seen],
                camera.unproject(hits.distance)[seen],
            )
            normals, offsets = equations[label, :3], equations[label, 3]
            right = np.abs((normals * points).sum(axis=1) - offsets) < self.tolerance
            right &= np.abs((normals * hits.normal[seen]).sum(axis=1)) > _RIGHT_COSINE
            columns.append((label, true[seen], right, points))
        label, true, right, points = map(np.concatenate, zip(*columns, strict=True))
        found = 0
        for number, wanted in enumerate(self.planes[:LARGEST], 1):
            # The plane that most of its pixels got: a small duplicate that fits does not count.
            if len(given := label[(true == number) & (label > 0)]):
                plane = planes[int(np.bincount(given).argmax()) - 1]
                gap = abs(plane.height_of(points[true == number].mean(axis=0)))
                found += bool(plane.normal @ wanted.normal > _FOUND_COSINE and gap < self.tolerance)
        largest = (true > 0) & (true <= LARGEST)
        return Score(found, right[largest].mean(), right.sum() / max((label > 0).sum(), 1))


def measure(
    truth: Truth, measured: Sequence[MeasuredDepth], segment: Segment, key_views: int, seed: int
) -> Iterator[tuple[str, Score]]:
    """For each variant, the score of the planes and labels that training would get."""
    scene, detect = truth.scene, truth.detector(seed)
    cameras = [v.camera.sized_like(m.depth) for v, m in zip(scene.views, measured, strict=True)]
    keys = choose_key_views(cameras, key_views)
    for name, steps in VARIANTS.items():
        regions = find_regions(scene, measured, keys, detect, segment, False, steps)
        prior = complete_with_planes(scene, measured, regions, geometric=False)
        yield name, truth.score(prior.planes, [view.label for view in prior.views])


def measure_folder(
    folder: Path, key_views: int, learned: bool = False, seed: int = 0, segmenter: str = SEGMENTER
) -> Iterator[tuple[str, Score]]:
    segment = _remembering(segment_with(Segmenter(locate(segmenter), "cpu", segmenter)))
    truth = Truth(folder / "truth", build_scene(read_capture(folder)))
    measured = stereo_depth(truth.scene, StereoSettings())
    if learned:
        measured = with_learned_depth(truth, measured, seed)
    return measure(truth, measured, segment, key_views, seed)


def with_learned_depth(
    truth: Truth, stereo: Sequence[MeasuredDepth], seed: int
) -> list[MeasuredDepth]:
    random = np.random.default_rng(seed)
    views = true_views(truth.caster, truth.cameras)
    maps = [warped_depth(view, Distortion(), random) for view in views]
    estimates = {i: Estimate(map_, (map_ > 0).astype(np.float32)) for i, map_ in enumerate(maps)}
    return merge_estimates(truth.scene, estimates, stereo)[0]


def _remembering(segment: Segment) -> Segment:
    """The variants share most of their boxes."""
    masks: dict[tuple[View, Box], np.ndarray] = {}

    def remembered(view: View, boxes: Sequence[Box], size: Camera) -> np.ndarray:
        if new := [box for box in boxes if (view, box) not in masks]:
            masks.update(zip(((view, box) for box in new), segment(view, new, size), strict=True))
        return np.array([masks[view, box] for box in boxes])

    return remembered


def main(
    scene: tyro.conf.Positional[Path],
    key_views: int = ModelSettings.key_views,
    learned: bool = False,
    seed: int = 0,
    segmenter: str = SEGMENTER,
) -> None:
    """Print what each step of LP3 adds.

    Args:
        scene: A scene folder in metres, with truth/mesh.ply and truth/planes.json.
        key_views: How many views SAM sees.
        learned: Merge simulated learned depth with the stereo.
        seed: That of the simulations.
        segmenter: A SAM, by hub id or folder.
    """
    print("| | Found | Covered | Right |", "|---" * 4 + "|", sep="\n")
    for name, score in measure_folder(scene, key_views, learned, seed, segmenter):
        print(f"| {name} | {score} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

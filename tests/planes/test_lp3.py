import runpy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from planargs.priors.sam import Segmenter
from tiny_prompt_models import save_tiny_detector, save_tiny_segmenter

from planargs.capture.build import build_scene
from planargs.capture.capture import read_capture
from planargs.core.progress import Note, listening
from planargs.planes.completion import complete_with_planes
from planargs.planes.lp3.masks import resampled
from planargs.planes.lp3.prompted import prompted_regions
from planargs.planes.lp3.steps import find_regions
from planargs.scene.prior import MeasuredDepth
from planargs.scene.scene import View
from planargs.synthetic.room import generate_room

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts/measure_lp3.py"))
KEYS = [0, 2, 3, 5, 6, 8, 9, 11]


@pytest.fixture(scope="module")
def truth(pristine_room):
    """A room with photos of two sizes."""
    scene = build_scene(read_capture(pristine_room))
    views = [
        View(view.name, view.camera.resized(180, 135), cv2.resize(view.image, (180, 135)))
        if i % 3 == 0
        else view
        for i, view in enumerate(scene.views)
    ]
    return SCRIPT["Truth"](pristine_room / "truth", replace(scene, views=views))


@pytest.fixture(scope="module")
def measured(truth):
    """Exact depth, but none in view 5."""
    depths = [hits.distance * (i != 5) for i, hits in enumerate(truth.hits)]
    return [MeasuredDepth(depth, (depth > 0).astype(np.float32)) for depth in depths]


def segment_by_name(truth):
    """Marks all that has a box's name, so that one mask holds several walls."""
    names = np.array(["", *(plane.label for plane in truth.planes)])

    def segment(view, boxes, size):
        label = resampled(truth.labels[truth.scene.views.index(view)], (size.height, size.width))
        return np.array([names[label] == box.name for box in boxes])

    return segment


def test_prompts_alone_find_and_name_the_planes(truth, measured):
    scene, simulated = truth.scene, truth.detector(0)

    def detect(view):
        return [] if view is scene.views[2] else simulated(view)

    regions = find_regions(scene, measured, KEYS, detect, segment_by_name(truth), geometric=False)
    assert regions[2].boxes and all(box.is_carried for box in regions[2].boxes)
    assert all((view.label > 0).mean() > 0.2 for view in regions)
    assert [i for i, view in enumerate(regions) if view.steps] == KEYS
    names = np.array(["", *(plane.label for plane in truth.planes)])
    for view, true in zip(regions, truth.labels, strict=True):
        label = resampled(view.label, true.shape)
        assert (np.array(["", *view.names])[label] == names[true])[label > 0].mean() > 0.9
        assert view.label.max() == len(view.names)
    prior = complete_with_planes(scene, measured, regions, geometric=False)
    score = truth.score(prior.planes, [view.label for view in prior.views])
    assert score.found == 6 and score.covered > 0.8 and score.right > 0.95
    assert {"wall", "floor", "ceiling", "window"} <= {plane.label for plane in prior.planes}


def test_no_boxes_anywhere_leaves_the_geometric_planes(truth, measured):
    events = []
    with listening(events.append):
        regions = find_regions(truth.scene, measured, KEYS, lambda view: [], pytest.fail)
    assert Note("The prompts found nothing in the photos.") in events
    assert len(regions) == 12 and not any(view.label.any() or view.names for view in regions)
    planes = complete_with_planes(truth.scene, measured, regions).planes
    assert {"wall", "floor", "ceiling"} <= {plane.label for plane in planes}
    assert complete_with_planes(truth.scene, measured, regions, geometric=False).planes == []


def test_the_time_is_told_first_and_each_key_view_is_encoded_once(
    truth, measured, tmp_path, monkeypatch
):
    models = save_tiny_detector(tmp_path / "boxes"), save_tiny_segmenter(tmp_path / "masks")
    events, encode = [], Segmenter.encode
    monkeypatch.setattr(
        Segmenter, "encode", lambda self, image: events.append("encode") or encode(self, image)
    )
    prompts = ("wall", "coffee table")
    with listening(events.append):
        regions = prompted_regions(truth.scene, measured, prompts, *map(str, models), 4, "cpu")
    assert "in 4 of 12 views will take about" in events[0].text
    assert events.count("encode") == sum(bool(view.boxes) for view in regions) == 4
    assert {box.name for view in regions for box in view.boxes} <= set(prompts)


@pytest.mark.slow
def test_real_sam_finds_the_largest_planes_from_poor_boxes(tmp_path):
    generate_room(tmp_path, seed=1)
    scores = dict(SCRIPT["measure_folder"](tmp_path, key_views=16))
    print(*(f"| {name} | {score} |" for name, score in scores.items()), sep="\n")
    full, bare = scores["All steps"], scores["None of the three"]
    assert full.found == 6 and full.covered >= 0.7 and full.right >= 0.95
    assert full.covered > max(bare.covered, scores["No cross-view fusion"].covered)

"""Measured depth to the prior: planes fill what stereo could not see, and all views agree."""

from collections.abc import Sequence
from dataclasses import replace

from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.depth.images import shrink, to_grey
from planargs.fusion.tsdf import DepthView, fuse
from planargs.geometry.key_views import key_views
from planargs.planes.candidates import blank_masks, mark_shell, propose_planes
from planargs.planes.hints import Hint
from planargs.planes.labeller import Labeller
from planargs.planes.lp3.join import confine_to_regions, join_regions, name_by_regions
from planargs.planes.names import name_planes
from planargs.planes.placing import place_planes
from planargs.planes.ransac import surface_planes
from planargs.planes.segments import find_segments, sharpen_axes
from planargs.planes.sensed import how_sensed, with_sensed
from planargs.planes.support import Candidate
from planargs.planes.surfels import room_axes, surfels_of
from planargs.planes.survey import survey_planes
from planargs.planes.view_prior import view_priors
from planargs.scene.masked import without_masked
from planargs.scene.masks import mask_at
from planargs.scene.mesh import Mesh
from planargs.scene.prior import MeasuredDepth, Prior
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene, View

_VOXEL = 0.02
_ANCHOR_WEIGHT = 0.4
_COMPLETED_WEIGHT = 0.03
_LEAST_KEY_VIEWS = 60
_VIEWS_PER_KEY_VIEW = 3


def complete_with_planes(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions] | None = None,
    geometric: bool = True,
) -> Prior:
    """Planes are proposed by the prompted `regions` and, if `geometric`, by the depth itself."""
    measured = without_masked(scene, measured)
    regions = without_masked(scene, regions) if regions else None
    # In the first camera's axes, the grids and so the result do not depend on the input's axes.
    turn = scene.views[0].camera.rotation
    views = [replace(view, camera=view.camera.in_turned_world(turn)) for view in scene.views]
    prior = _complete(views, measured, regions, geometric)
    prior = replace(prior, planes=[replace(p, normal=p.normal @ turn) for p in prior.planes])
    prior = name_planes(prior, [v.camera for v in scene.views], [v.turns for v in scene.views])
    if not regions:
        return prior
    prior = name_by_regions(prior, regions)
    return prior if geometric else confine_to_regions(prior, regions)


def _complete(
    views: Sequence[View],
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions] | None,
    geometric: bool,
) -> Prior:
    cameras = [view.camera.sized_like(m.depth) for view, m in zip(views, measured, strict=True)]
    colours = parallel_map(lambda i: shrink(views[i].image, cameras[i]), range(len(cameras)))
    greys = [to_grey(colour) for colour in colours]
    masks = [mask_at(view, camera) for view, camera in zip(views, cameras, strict=True)]
    confident = [
        DepthView(camera, m.depth, m.confidence, colour)
        for camera, m, colour in zip(cameras, measured, colours, strict=True)
    ]
    anchor = _fuse_some(confident, _ANCHOR_WEIGHT, "Fusing measurements", noisy=True)
    surfels = surfels_of(anchor)
    labeller = Labeller(confident, greys, masks, anchor)
    candidates: list[Candidate] = []
    hints: list[Hint] = []
    blanks = blank_masks(greys, masks)
    sensed = how_sensed(confident, blanks)
    if len(surfels.areas):
        axes = room_axes(surfels)
        # Rims and lines find and place the planes that nothing measured.
        if geometric and sensed.nearly_all:
            candidates = surface_planes(surfels, axes)
        elif geometric:
            candidates = propose_planes(surfels, axes, cameras, blanks, measured)
        if regions:
            candidates, hints = join_regions(candidates, regions, cameras, measured, axes)
        if not sensed.nearly_all:
            # A first labelling shows which edges bound which plane, and those then place it.
            keys = key_views(cameras, max(_LEAST_KEY_VIEWS, len(views) // _VIEWS_PER_KEY_VIEW))
            marked = mark_shell(candidates, surfels, axes)
            trial = labeller.label(keys, marked, hints, "Placing planes")
            segments = parallel_map(lambda i: find_segments(views[i]), keys, "Finding edges")
            edge_axes = sharpen_axes(axes, segments)
            keyed = [confident[i] for i in keys], [blanks[i][0] for i in keys]
            survey = survey_planes(*keyed, trial, segments, edge_axes)
            candidates, new_label = place_planes(candidates, survey, edge_axes)
            hints = [hint._replace(label=new_label[hint.label]) for hint in hints]
        candidates = mark_shell(candidates, surfels, axes)
    labelled = labeller.label(range(len(views)), candidates, hints, "Labelling views")
    if sensed.much:
        labelled = list(map(with_sensed, labelled, confident))
    completed = [
        replace(view, depth=done.depth, trust=done.trust)
        for view, done in zip(confident, labelled, strict=True)
    ]
    surface = _fuse_some(completed, _COMPLETED_WEIGHT, "Fusing planes", noisy=False)
    return view_priors(views, surface, labelled, [c.plane for c in candidates])


def _fuse_some(views: Sequence[DepthView], least_weight: float, task: str, noisy: bool) -> Mesh:
    mesh = fuse(views, _VOXEL, least_weight, task, noisy=noisy)
    if len(mesh.faces) == 0:
        raise PlanargsError(
            "The mesh is empty: the photos agree on no surface. Check that the poses belong to "
            "these photos, and that the photos overlap and were taken from different places."
        )
    return mesh

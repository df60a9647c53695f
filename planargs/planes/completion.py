"""Measured depth to the prior: planes fill what stereo could not see, and all views agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planargs.core.errors import PlanargsError
from planargs.core.parallel import parallel_map
from planargs.depth.images import shrink, to_grey
from planargs.fusion.tsdf import DepthView, fuse
from planargs.geometry.neighbours import Neighbours, pixel_transfer
from planargs.geometry.raycast import Raycaster
from planargs.planes.candidates import mark_shell, propose_planes
from planargs.planes.evidence import Evidence
from planargs.planes.hints import Hint
from planargs.planes.labelling import Labelled, label_view
from planargs.planes.lp3.join import join_regions, name_by_regions
from planargs.planes.names import name_planes
from planargs.planes.support import Candidate, support_maps
from planargs.planes.surfels import room_axes, surfels_of
from planargs.planes.view_prior import view_priors
from planargs.scene.mesh import Mesh
from planargs.scene.prior import MeasuredDepth, Prior
from planargs.scene.regions import Regions
from planargs.scene.scene import Scene, View

_VOXEL = 0.02
_ANCHOR_WEIGHT = 0.4
_COMPLETED_WEIGHT = 0.03
_NEIGHBOURS = 6


def complete_with_planes(
    scene: Scene,
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions] | None = None,
    geometric: bool = True,
) -> Prior:
    """Planes are proposed by the prompted `regions` and, if `geometric`, by the depth itself."""
    # In the first camera's axes, the grids and so the result do not depend on the input's axes.
    turn = scene.views[0].camera.rotation
    views = [replace(view, camera=view.camera.in_turned_world(turn)) for view in scene.views]
    prior = _complete(views, measured, regions, geometric)
    prior = replace(prior, planes=[replace(p, normal=p.normal @ turn) for p in prior.planes])
    prior = name_planes(prior, [view.camera for view in scene.views])
    return name_by_regions(prior, regions) if regions else prior


def _complete(
    views: Sequence[View],
    measured: Sequence[MeasuredDepth],
    regions: Sequence[Regions] | None,
    geometric: bool,
) -> Prior:
    cameras = [view.camera.sized_like(m.depth) for view, m in zip(views, measured, strict=True)]
    colours = parallel_map(lambda i: shrink(views[i].image, cameras[i]), range(len(cameras)))
    greys = [to_grey(colour) for colour in colours]
    confident = [
        DepthView(camera, m.depth, m.confidence, colour)
        for camera, m, colour in zip(cameras, measured, colours, strict=True)
    ]
    anchor = _fuse_some(confident, _ANCHOR_WEIGHT, "Fusing measurements", noisy=True)
    surfels = surfels_of(anchor)
    candidates: list[Candidate] = []
    hints: list[Hint] = []
    if len(surfels.areas):
        axes = room_axes(surfels)
        if geometric:
            candidates = propose_planes(surfels, axes, cameras, greys, measured)
        if regions:
            candidates, hints = join_regions(candidates, regions, cameras, measured, axes)
        candidates = mark_shell(candidates, surfels, axes)
    labelled = _label_views(confident, greys, anchor, candidates, hints)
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


def _label_views(
    views: Sequence[DepthView],
    greys: Sequence[np.ndarray],
    anchor: Mesh,
    candidates: Sequence[Candidate],
    hints: Sequence[Hint],
) -> list[Labelled]:
    caster = Raycaster(anchor.vertices, anchor.faces)
    neighbours = Neighbours([view.camera for view in views])
    planes = np.array([(*c.plane.normal, c.plane.offset) for c in candidates]).reshape(-1, 4)
    maps = support_maps(candidates)

    def gather(i: int) -> Evidence:
        view = views[i]
        anchored = caster.view(view.camera).distance
        own = np.where(view.depth > 0, view.depth, anchored)
        return Evidence(
            view.camera.centre,
            view.camera.world_rays(),
            greys[i],
            view.depth,
            view.trust,
            anchored,
            own,
        )

    evidence = parallel_map(gather, range(len(views)))

    def label(i: int) -> Labelled:
        others = [
            (evidence[j], pixel_transfer(views[i].camera, views[j].camera))
            for j in neighbours.choose(i, _NEIGHBOURS)
        ]
        hint = hints[i] if hints else None
        return label_view(evidence[i], views[i].colour, others, planes, maps, hint)

    return parallel_map(label, range(len(views)), "Labelling views")

"""Labelling the views of a scene, each with the help of its neighbours."""

from collections.abc import Iterable, Sequence

import numpy as np

from planargs.core.parallel import parallel_map
from planargs.fusion.tsdf import DepthView
from planargs.geometry.neighbours import Neighbours, pixel_transfer
from planargs.geometry.raycast import Raycaster
from planargs.planes.evidence import Evidence
from planargs.planes.hints import Hint
from planargs.planes.labelling import Labelled, label_view
from planargs.planes.support import Candidate, support_maps
from planargs.scene.masks import Mask
from planargs.scene.mesh import Mesh

_NEIGHBOURS = 6


class Labeller:
    def __init__(
        self,
        views: Sequence[DepthView],
        greys: Sequence[np.ndarray],
        masks: Sequence[Mask],
        anchor: Mesh,
    ):
        caster = Raycaster(anchor.vertices, anchor.faces)

        def gather(i: int) -> Evidence:
            camera, depth = views[i].camera, views[i].depth
            anchored = caster.view(camera).distance * masks[i]
            own = np.where(depth > 0, depth, anchored)
            rays = camera.world_rays()
            return Evidence(
                camera.centre, rays, greys[i], depth, views[i].trust, anchored, own, masks[i]
            )

        self._views = views
        self._evidence = parallel_map(gather, range(len(views)))
        self._neighbours = Neighbours([view.camera for view in views])

    def label(
        self,
        chosen: Iterable[int],
        candidates: Sequence[Candidate],
        hints: Sequence[Hint],
        task: str,
    ) -> list[Labelled]:
        """`hints` has one for every view of the scene, or none at all."""
        planes = np.array([(*c.plane.normal, c.plane.offset) for c in candidates]).reshape(-1, 4)
        views, evidence, maps = self._views, self._evidence, support_maps(candidates)

        def label(i: int) -> Labelled:
            others = [
                (evidence[j], pixel_transfer(views[i].camera, views[j].camera))
                for j in self._neighbours.choose(i, _NEIGHBOURS)
            ]
            hint = hints[i] if hints else None
            return label_view(evidence[i], views[i].colour, others, planes, maps, hint)

        return parallel_map(label, chosen, task)

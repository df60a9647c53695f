"""The truth folder of a generated room: its mesh, views, planes and floor plan."""

from pathlib import Path
from typing import Any

import numpy as np

from planargs.core.files import write_json
from planargs.geometry.camera import Camera
from planargs.geometry.raycast import Raycaster
from planargs.scene.mesh import Mesh, write_mesh
from planargs.synthetic.model import Room
from planargs.synthetic.shapes import dot

_SPACING = 0.06
_MIN_AREA = 0.25
_SHELL = ("floor", "ceiling", "wall")


def write_truth(
    folder: Path, room: Room, mesh: Mesh, caster: Raycaster, cameras: list[Camera]
) -> None:
    write_mesh(folder / "mesh.ply", mesh)
    views = {
        "width": cameras[0].width,
        "height": cameras[0].height,
        "intrinsics": cameras[0].intrinsics.tolist(),
        "camera_to_world": [np.linalg.inv(c.camera_from_world).tolist() for c in cameras],
    }
    write_json(folder / "views.json", views)
    write_json(folder / "planes.json", _planes(room, caster, cameras))
    write_json(folder / "floorplan.json", _floor_plan(room))


def _planes(room: Room, caster: Raycaster, cameras: list[Camera]) -> list[dict[str, Any]]:
    """The shell, and every other plane of which enough is seen, with the area that is seen."""
    rows = []
    for index, patch in enumerate(room.patches):
        points, normals = (grid.reshape(-1, 3) for grid in patch.samples(_SPACING))
        extras = np.full((len(points), 2), (patch.size.prod() / len(points), index))
        rows.append(np.hstack([points, normals, extras]))
    points, normals, area, owner = np.split(np.concatenate(rows), (3, 6, 7), axis=1)

    seen = np.zeros(len(points), bool)
    for camera in cameras:
        rays = points - camera.centre
        new = ~seen & camera.sees(points) & (dot(rays, normals) < 0)
        seen[new] = np.abs(caster.cast(camera.centre, rays[new]).distance - 1) < 1e-4

    equations = np.column_stack([normals, dot(normals, points)])
    keys = np.round(equations * 1e5).astype(int)
    _, first, plane = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    areas = np.bincount(plane, area[:, 0] * seen)
    planes = []
    for index in np.argsort(-areas, kind="stable"):
        *normal, offset = equations[first[index]].tolist()
        label = room.patches[int(owner[first[index], 0])].label
        if label in _SHELL or areas[index] >= _MIN_AREA:
            seen_area = round(float(areas[index]), 2)
            planes.append({"label": label, "normal": normal, "offset": offset, "area": seen_area})
    return planes


def _floor_plan(room: Room) -> dict[str, Any]:
    openings = [
        {
            "kind": opening.kind,
            "ends": [
                wall.frame.at(x, 0).origin[:2].tolist() for x in (opening.left, opening.right)
            ],
            "bottom": opening.bottom,
            "top": opening.top,
        }
        for wall in room.walls
        for opening in wall.openings
    ]
    return {
        "up": [0, 0, 1],
        "floor": 0.0,
        "ceiling": room.height,
        "outline": room.corners[:, :2].tolist(),
        "openings": openings,
    }

"""A hand-held walk round a room, between the furniture."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from planargs.geometry.camera import Camera
from planargs.synthetic.materials import Random
from planargs.synthetic.model import Room

_GRID = 0.07
_ELBOW_ROOM = 0.4
_VIEWS_PER_LAP = 40
"""With fewer views the walk is cut short, so that neighbouring views still overlap."""
_LOOKING_ALONG_X = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


def walk(room: Room, views: int, width: int, height: int, random: Random) -> list[Camera]:
    """Cameras that circle the room and look across it, panning and nodding as they go."""
    focal = max(width, height) / 2 / np.tan(np.radians(random.uniform(64, 74)) / 2)
    route, headings = _route(room, random)
    lap = np.arange(views) / max(views, _VIEWS_PER_LAP)
    step = lap * (len(route) - 1)
    x, y, heading = (np.interp(step, np.arange(len(route)), v) for v in (*route.T[:2], headings))

    def sway(cycles: float, reach: float, tremor: float) -> np.ndarray:
        wave = np.sin(2 * np.pi * (cycles * lap + random.random()))
        return reach * wave + np.clip(random.normal(0, tremor, views), -2 * tremor, 2 * tremor)

    eye_level = random.uniform(1.4, 1.55)
    centres = np.column_stack(
        [x + sway(7, 0.02, 0.01), y + sway(9, 0.02, 0.01), eye_level + sway(4, 0.13, 0.015)]
    )
    pan, droop, roll = sway(3, 0.45, 0.03), 0.14 + sway(5, 0.36, 0.02), sway(2, 0.03, 0.015)
    turns = Rotation.from_euler("ZYX", np.column_stack([heading + pan, droop, roll])).as_matrix()
    cameras = []
    for centre, turn in zip(centres, turns, strict=True):
        pose = np.eye(4)
        pose[:3, :3] = _LOOKING_ALONG_X @ turn.T
        pose[:3, 3] = -pose[:3, :3] @ centre
        cameras.append(Camera(width, height, focal, focal, width / 2, height / 2, pose))
    return cameras


def _route(room: Room, random: Random) -> tuple[Float[np.ndarray, "step 3"], np.ndarray]:
    """The cheapest way past every corner, where squeezing costs extra, and where to look."""
    low, high = room.corners.min(axis=0), room.corners.max(axis=0)
    cells = np.mgrid[low[0] : high[0] : _GRID, low[1] : high[1] : _GRID, :1].reshape(3, -1).T
    cells = cells[room.wall_distance(cells) > _ELBOW_ROOM]
    squeeze = np.maximum(0, 1 - room.furniture_distance(cells) / _ELBOW_ROOM) ** 2
    start, end = cKDTree(cells).query_pairs(1.5 * _GRID, output_type="ndarray").T
    cost = np.linalg.norm(cells[start] - cells[end], axis=1)
    cost *= 1 + 30 * (squeeze[start] + squeeze[end])
    graph = coo_array((cost, (start, end)), (len(cells),) * 2).tocsr()

    middle = room.corners.mean(axis=0)
    corners = np.roll(room.corners, random.integers(len(room.walls)), axis=0)
    goals = middle + (corners - middle) * random.uniform(0.5, 0.65, (len(corners), 1))
    goals = np.vstack([goals, goals[0]])
    stops = (np.linalg.norm(cells - goals[:, None], axis=-1) + 5 * squeeze).argmin(axis=1)
    path, arrivals = [stops[0]], [0]
    for here, there in pairwise(stops):
        _, onward = dijkstra(graph, directed=False, indices=there, return_predecessors=True)
        while here != there:
            path.append(here := onward[here])
        arrivals.append(len(path) - 1)

    inward = np.unwrap(np.arctan2(*(middle - goals).T[1::-1]))
    # Half of the turning follows the corners and half is steady, so no leg is a spin on the spot.
    paced = (np.array(arrivals) + np.linspace(0, len(path) - 1, len(arrivals))) / 2
    headings = np.interp(np.arange(len(path)), paced, inward)
    return gaussian_filter1d(cells[path], 2, axis=0, mode="nearest"), headings

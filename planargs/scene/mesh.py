"""Triangle meshes as plain arrays, and the PLY file that we write."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, UInt8

from planargs.core.files import atomic_path


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Float[np.ndarray, "vertex 3"]
    faces: Int[np.ndarray, "face 3"]
    """Anticlockwise when seen from the room."""
    colours: UInt8[np.ndarray, "vertex 3"] | None = None

    def area_vectors(self) -> Float[np.ndarray, "face 3"]:
        """Each face's normal times its area."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        return np.cross(b - a, c - a) / 2

    def with_faces(self, keep: np.ndarray) -> "Mesh":
        """The mesh of the chosen faces, without the vertices that they leave unused."""
        faces = self.faces[keep]
        used = np.bincount(faces.ravel(), minlength=len(self.vertices)) > 0
        colours = None if self.colours is None else self.colours[used]
        return Mesh(self.vertices[used], (np.cumsum(used) - 1)[faces], colours)


def write_mesh(path: Path, mesh: Mesh) -> None:
    """Binary PLY, with doubles if the vertices are float64."""
    # plyfile writes list properties one row at a time, which takes seconds on a room.
    kind, code = ("double", "<f8") if mesh.vertices.dtype == np.float64 else ("float", "<f4")
    properties = [f"property {kind} {axis}" for axis in "xyz"]
    columns = [np.ascontiguousarray(mesh.vertices, code).view(np.uint8)]
    if mesh.colours is not None:
        properties += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        columns.append(mesh.colours)
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *properties,
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    corners = np.ascontiguousarray(mesh.faces, "<i4").view(np.uint8)
    faces = np.insert(corners, 0, 3, axis=1)
    with atomic_path(path) as partial:
        partial.write_bytes(
            "\n".join(header).encode() + np.hstack(columns).tobytes() + faces.tobytes()
        )

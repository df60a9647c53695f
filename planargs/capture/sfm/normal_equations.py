"""The normal equations of bundle adjustment, with the points eliminated (Schur complement).

The unknowns come in equal blocks, one for each free view and one for each free lens. The loss is
Cauchy's, by reweighting.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import bsr_array
from scipy.sparse.linalg import LinearOperator, cg

from planargs.capture.sfm.cameras import BY_LENS, BY_VIEW, DERIVATIVES, LENS_TERMS
from planargs.simd.compiler import inlined, kernel

_CLUSTER = 1900
"""This many unknowns are solved for directly. Of more, each such cluster preconditions CG."""


@kernel
def weigh(errors: np.ndarray, slopes: np.ndarray, sharpness: np.ndarray, softness: float) -> float:
    """Scale errors and slopes for least squares, in place, and return the loss."""
    loss = 0.0
    for n in range(len(errors)):
        xx, xy, yy = sharpness[n, 0], sharpness[n, 1], sharpness[n, 2]
        x, y = xx * errors[n, 0] + xy * errors[n, 1], xy * errors[n, 0] + yy * errors[n, 1]
        excess = 1 + (x * x + y * y) / softness**2
        loss += softness**2 * np.log(excess)
        root = 1 / np.sqrt(excess)
        errors[n, 0], errors[n, 1] = root * x, root * y
        for k in range(DERIVATIVES if len(slopes) else 0):
            x, y = root * slopes[n, 0, k], root * slopes[n, 1, k]
            slopes[n, 0, k], slopes[n, 1, k] = xx * x + xy * y, xy * x + yy * y
    return loss


@inlined
def _whiten_point(
    errors: np.ndarray, slopes: np.ndarray, start: int, end: int, root: np.ndarray
) -> tuple[float, float, float]:
    """Set `root` to the inverse of the point's Cholesky factor; return that times its gradient."""
    xx = xy = xz = yy = yz = zz = gx = gy = gz = 0.0
    for n in range(start, end):
        for axis in range(2):
            x, y, z, e = slopes[n, axis, 0], slopes[n, axis, 1], slopes[n, axis, 2], errors[n, axis]
            xx, xy, xz, yy, yz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z
            zz, gx, gy, gz = zz + z * z, gx + x * e, gy + y * e, gz + z * e
    ridge = 1e-9 * (xx + yy + zz) + 1e-20
    a = 1 / np.sqrt(xx + ridge)
    yx, zx = xy * a, xz * a
    b = 1 / np.sqrt(yy + ridge - yx * yx)
    zy = (yz - zx * yx) * b
    c = 1 / np.sqrt(zz + ridge - zx * zx - zy * zy)
    root[0, 0], root[1, 0], root[1, 1] = a, -yx * a * b, b
    root[2, 0], root[2, 1], root[2, 2] = (yx * zy * b - zx) * a * c, -zy * b * c, c
    return a * gx, root[1, 0] * gx + b * gy, root[2, 0] * gx + root[2, 1] * gy + c * gz


@kernel
def point_steps(errors: np.ndarray, slopes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A Gauss-Newton step for each point, with the cameras held."""
    steps, root = np.empty((len(starts) - 1, 3)), np.zeros((3, 3))
    for point in range(len(steps)):
        x, y, z = _whiten_point(errors, slopes, starts[point], starts[point + 1], root)
        for k in range(3):
            steps[point, k] = -(root[0, k] * x + root[1, k] * y + root[2, k] * z)
    return steps


@inlined
def _block(rows: np.ndarray, columns: np.ndarray, row: int, column: int) -> np.uintp:
    """The number of a block that exists, by bisection."""
    low, count = rows[row], rows[row + 1] - rows[row]
    while count > 1:
        half = count // 2
        low += half * (columns[low + half] <= column)
        count -= half
    return np.uintp(low)


@kernel
def accumulate(
    errors: np.ndarray,
    slopes: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    blocks: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add to `gradient` and to the `blocks` of the upper triangle.

    `nodes` holds each sighting's view and lens as rows of `gradient`, or −1 where they are held.
    `rows` and `columns` place the blocks, as in CSR. Lenses come after views.
    """
    size = gradient.shape[1]
    root, place = np.zeros((3, 3)), np.full(len(gradient), -1)
    members, coupling = np.empty(len(gradient), np.int64), np.empty((len(gradient), 3, size))
    for point in range(len(starts) - 1):
        gx, gy, gz = _whiten_point(errors, slopes, starts[point], starts[point + 1], root)
        count = 0
        for n in range(starts[point], starts[point + 1]):
            for kind in range(2):
                node = nodes[n, kind]
                if node < 0:
                    continue
                if place[node] < 0:
                    place[node], members[count] = count, node
                    for i in range(size):
                        coupling[count, 0, i] = coupling[count, 1, i] = coupling[count, 2, i] = 0
                    count += 1
                at = place[node]
                first, terms = (BY_LENS, LENS_TERMS) if kind else (BY_VIEW, size)
                for axis in range(2):
                    x, y, z = slopes[n, axis, 0], slopes[n, axis, 1], slopes[n, axis, 2]
                    z = root[2, 0] * x + root[2, 1] * y + root[2, 2] * z
                    x, y = root[0, 0] * x, root[1, 0] * x + root[1, 1] * y
                    error = errors[n, axis] - x * gx - y * gy - z * gz
                    for i in range(terms):
                        slope = slopes[n, axis, first + i]
                        gradient[node, i] += slope * error
                        coupling[at, 0, i] += slope * x
                        coupling[at, 1, i] += slope * y
                        coupling[at, 2, i] += slope * z
                for other in range(kind, 2):
                    if nodes[n, other] >= 0:
                        block = _block(rows, columns, node, nodes[n, other])
                        second, more = (BY_LENS, LENS_TERMS) if other else (BY_VIEW, size)
                        for i in range(terms):
                            x, y = slopes[n, 0, first + i], slopes[n, 1, first + i]
                            for j in range(more):
                                k = np.uintp(second + j)
                                blocks[block, i, j] += x * slopes[n, 0, k] + y * slopes[n, 1, k]
        for a in range(count):
            place[members[a]] = -1
            for b in range(count):
                if members[a] <= members[b]:
                    block = _block(rows, columns, members[a], members[b])
                    for i in range(size):
                        x, y, z = coupling[a, 0, i], coupling[a, 1, i], coupling[a, 2, i]
                        for j in range(size):
                            blocks[block, i, j] -= (
                                x * coupling[b, 0, j]
                                + y * coupling[b, 1, j]
                                + z * coupling[b, 2, j]
                            )


def solve(
    upper: bsr_array, extra_diagonal: np.ndarray, right: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve the symmetric system with these upper blocks. Raises LinAlgError if indefinite."""
    size, count = upper.blocksize[0], len(upper.indptr) - 1
    rows, columns = np.repeat(np.arange(count), np.diff(upper.indptr)), upper.indices
    clusters = np.array_split(np.arange(count), -(-count * size // _CLUSTER))
    parts, factors = [slice(c[0] * size, (c[-1] + 1) * size) for c in clusters], []
    for cluster, part in zip(clusters, parts, strict=True):
        inside = (rows >= cluster[0]) & (columns <= cluster[-1])
        dense = np.zeros((len(cluster), size, len(cluster), size))
        dense[rows[inside] - cluster[0], :, columns[inside] - cluster[0]] = upper.data[inside]
        square = dense.reshape(len(cluster) * size, -1)
        square.flat[:: len(square) + 1] += extra_diagonal[part]
        factors.append(cho_factor(square.T, lower=True, overwrite_a=True, check_finite=False))

    def by_clusters(vector: np.ndarray) -> np.ndarray:
        pieces = zip(factors, parts, strict=True)
        return np.concatenate(
            [cho_solve(f, vector[part], check_finite=False) for f, part in pieces]
        )

    if len(clusters) == 1:
        return by_clusters(right)
    lower = upper.T
    lower.data[lower.indptr[1:] - 1] = 0  # The diagonal blocks are already in `upper`.
    system = LinearOperator(upper.shape, lambda x: upper @ x + lower @ x + extra_diagonal * x)
    preconditioner = LinearOperator(upper.shape, by_clusters)
    return cg(system, right, rtol=tolerance, maxiter=150, M=preconditioner)[0]

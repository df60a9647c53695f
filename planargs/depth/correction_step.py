"""One Gauss-Newton step of the correction, for all views at once."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse.linalg import LinearOperator, cg

from planargs.depth.correction_grid import SIDE
from planargs.depth.correction_links import Residuals

_SOLVER_STEPS = 30


def membrane(
    right: Float[np.ndarray, " node"], below: Float[np.ndarray, " node"], pull: float
) -> sparse.csr_array:
    """The Hessian of springs from each node to the next ones in its grid, and to zero."""
    own = right + np.roll(right, 1) + below + np.roll(below, SIDE) + pull
    beside = [-right[:-1], -below[:-SIDE]]
    return sparse.diags_array([own, *beside, *beside], offsets=[0, 1, SIDE, -1, -SIDE]).tocsr()


def solve_step(
    terms: Sequence[tuple[Residuals, Float[np.ndarray, " residual"]]],
    smooth: sparse.csr_array,
    field: Float[np.ndarray, " node"],
    lever: Float[np.ndarray, "view own_node"],
    damping: float,
) -> tuple[Float[np.ndarray, " node"], Float[np.ndarray, " view"]]:
    """The change of each node's log depth, and how much of it is its view's shift.

    `terms` are residuals with their weights. The change of log depth so far is made of the
    `field`, on which `smooth` acts, plus a shift times the `lever`. Conjugate gradients carry the
    step between views; their preconditioner solves each view alone.
    """
    count = len(field)
    data, gradient = sparse.csr_array((count, count), dtype=np.float32), np.zeros(count)
    for residuals, weights in terms:
        root = np.sqrt(weights)
        slopes = (residuals.slopes * root[:, None]).astype(np.float32)
        starts = np.arange(len(root) + 1, dtype=np.int32) * slopes.shape[1]
        rows = (slopes.ravel(), residuals.nodes.ravel().astype(np.int32), starts)
        jacobian = sparse.csr_array(rows, (len(root), count))
        data += jacobian.T.tocsr() @ jacobian
        gradient += jacobian.T @ (root * residuals.value)

    def by_view(vector: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("vn,vn->v", vector.reshape(lever.shape), weights)

    band = np.zeros((SIDE + 1, count), np.float32, order="F")
    band[0] = smooth.diagonal() + data.diagonal()
    band[1, :-1], band[SIDE, :-SIDE] = smooth.diagonal(1), smooth.diagonal(SIDE)
    # Keeps the factor positive in single precision.
    band[0] *= 1 + 1e-5
    factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def solve_views(vector: np.ndarray) -> np.ndarray:
        return cho_solve_banded((factor, True), vector.astype(np.float32), check_finite=False)

    coupling = data.diagonal() * lever.ravel()
    response = solve_views(coupling).reshape(lever.shape)
    schur = np.maximum(by_view(coupling, lever - response), 0) + damping

    def multiply(vector: np.ndarray) -> np.ndarray:
        nodes, shifts = vector[:count], vector[count:]
        pull = data @ (nodes + (lever * shifts[:, None]).ravel()).astype(np.float32)
        return np.append(pull + smooth @ nodes, by_view(pull, lever) + damping * shifts)

    def precondition(vector: np.ndarray) -> np.ndarray:
        nodes = vector[:count]
        shifts = (vector[count:] - by_view(nodes, response)) / schur
        return np.append(solve_views(nodes) - (response * shifts[:, None]).ravel(), shifts)

    descent = -np.append(gradient + smooth @ field, by_view(gradient, lever))
    hessian, inverse = (
        LinearOperator((len(descent),) * 2, function, dtype=float)
        for function in (multiply, precondition)
    )
    step = cg(hessian, descent, M=inverse, maxiter=_SOLVER_STEPS)[0]
    return step[:count] + (lever * step[count:, None]).ravel(), step[count:]

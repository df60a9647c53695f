"""Sequential tree-reweighted message passing (Kolmogorov 2006) for a labelling of least cost."""

import numpy as np
from jaxtyping import Float, Int

from planargs.simd.compiler import kernel
from planargs.simd.vector import LANES, broadcast, lane_min, load, minimum, store

CHOICES = LANES
_ROUNDS = 10


def cheapest_labelling(
    node_costs: Float[np.ndarray, "node choice"],
    pairs: Int[np.ndarray, "edge 2"],
    edge_costs: Float[np.ndarray, "edge choice choice"],
) -> Int[np.ndarray, " node"]:
    """Each node's choice. An edge's first node must have the lower index."""
    # Half-edge h leaves node ends[h]; h ^ 1 is its reverse.
    ends = pairs.ravel()
    leaving = np.argsort(ends, kind="stable")
    starts = np.searchsorted(ends[leaving], np.arange(len(node_costs) + 1))
    tables = np.ascontiguousarray(np.stack([edge_costs, edge_costs.mT], axis=1), np.float32)
    costs = np.ascontiguousarray(node_costs, np.float32)
    return _pass_messages(costs, ends, leaving, starts, tables)


@kernel
def _pass_messages(
    costs: np.ndarray, ends: np.ndarray, leaving: np.ndarray, starts: np.ndarray, tables: np.ndarray
) -> np.ndarray:
    nodes = len(costs)
    messages = np.zeros((len(ends), CHOICES), np.float32)
    scratch = np.empty(CHOICES, np.float32)
    for sweep in range(2 * _ROUNDS):
        backwards = sweep % 2
        for step in range(nodes):
            node = nodes - 1 - step if backwards else step
            belief, earlier = load(costs, node * CHOICES), 0
            for i in range(starts[node], starts[node + 1]):
                belief += load(messages, (leaving[i] ^ 1) * CHOICES)
                earlier += leaving[i] % 2
            belief *= 1 / max(earlier, starts[node + 1] - starts[node] - earlier, 1)
            for i in range(starts[node], starts[node + 1]):
                edge = leaving[i]
                if edge % 2 == backwards:
                    store(scratch, 0, belief - load(messages, (edge ^ 1) * CHOICES))
                    message = broadcast(np.inf)
                    for choice in range(CHOICES):
                        message = minimum(
                            message,
                            load(tables, (edge * CHOICES + choice) * CHOICES) + scratch[choice],
                        )
                    store(messages, edge * CHOICES, message - lane_min(message))
    chosen = np.zeros(nodes, np.int64)
    for node in range(nodes):
        belief = load(costs, node * CHOICES)
        for i in range(starts[node], starts[node + 1]):
            arriving = leaving[i] ^ 1
            if ends[arriving] < node:
                belief += load(tables, (arriving * CHOICES + chosen[ends[arriving]]) * CHOICES)
            else:
                belief += load(messages, arriving * CHOICES)
        store(scratch, 0, belief)
        chosen[node] = scratch.argmin()
    return chosen

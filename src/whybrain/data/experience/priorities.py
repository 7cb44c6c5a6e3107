"""Drawing in proportion to priority, in logarithmic time (Schaul et al. 2016)."""

import numpy as np
from numba import njit

from whybrain.core import Array


class Priorities:
    """A binary tree in which each node is the sum of its two children, and the leaves are the priorities.

    Sums are worked out afresh, never adjusted, so that the tree follows exactly from its leaves.
    """

    def __init__(self, size: int) -> None:
        self.first_leaf = 1 << (size - 1).bit_length()
        self.tree = np.zeros(2 * self.first_leaf)
        self.leaves = self.tree[self.first_leaf :][:size]

    def set(self, indices: Array, priorities: Array) -> None:
        _set(self.tree, self.first_leaf + indices, priorities.astype(np.float64))

    def draw(self, n_draws: int, rng: np.random.Generator) -> Array:
        return _descend(self.tree, self.tree[1] * rng.random(n_draws)) - self.first_leaf


@njit(cache=True)
def _set(tree: Array, nodes: Array, values: Array) -> None:
    for node, value in zip(nodes, values):  # noqa: B905
        tree[node] = value
        while node := node // 2:
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@njit(cache=True)
def _descend(tree: Array, masses: Array) -> Array:
    nodes = np.empty(len(masses), np.int64)
    for draw, mass in enumerate(masses):
        node = 1
        while 2 * node < len(tree):
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:  # rounding must not lead to an empty leaf
                mass -= tree[node]
                node += 1
        nodes[draw] = node
    return nodes

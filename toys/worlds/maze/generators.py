"""Random mazes on a square grid, each with an origin, a target and a shortest path between them."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray
from numpy.typing import ArrayLike

from toys.errors import InputError
from toys.worlds import notation
from toys.worlds.maze import words
from toys.worlds.maze.lattice import NOWHERE, Lattice, Layout
from toys.worlds.splits import Part, belongs, draws_for

Generator = Literal["depth-first", "forkless", "kruskal", "percolation"]
MAX_SIDE = 32


class Solved(NamedTuple):
    """A maze with its origin, target and shortest path.

    A path includes both ends. It is all NOWHERE for a maze with no open edge.
    """

    layout: Bool[Array, "*batch edges"]
    path: Int[Array, "*batch cells"]

    @property
    def length(self) -> Int[Array, "*batch"]:
        return (self.path != NOWHERE).sum(-1)

    @property
    def origin(self) -> Int[Array, "*batch"]:
        return self.path[..., 0]

    @property
    def target(self) -> Int[Array, "*batch"]:
        return jnp.take_along_axis(self.path, self.length[..., None] - 1, -1)[..., 0]


@dataclass(frozen=True)
class Mazes:
    """A generator of random mazes.

    A tree stops at `reach` cells, which makes it sparse; "percolation" grows none.

    Then each edge is also opened with probability `percolation`.
    """

    side: int
    generator: Generator = "depth-first"
    _: KW_ONLY
    reach: int | None = None
    percolation: float = 0.0

    def __post_init__(self) -> None:
        if not 2 <= self.side <= MAX_SIDE:
            raise InputError(f"A maze has a side from 2 to {MAX_SIDE}, not {self.side}.")
        if self.reach is not None and not 2 <= self.reach <= self.side**2:
            raise InputError(f"A tree can reach 2 to {self.side**2} cells, not {self.reach}.")
        if self.generator == "percolation" and not self.percolation:
            raise InputError("Percolation needs a probability above zero.")

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice(self.side)

    @property
    def most_edges(self) -> int:
        return len(self.lattice.ends) if self.percolation else self._tree_cells - 1

    @property
    def fixed_edges(self) -> bool:
        """Whether every maze has `most_edges`."""
        return not self.percolation and self.generator != "forkless"

    @property
    def vocabulary(self) -> list[str]:
        """The text of each token."""
        return words.vocabulary(self.side)

    def encode(self, text: notation.Text) -> Int[np.ndarray, " time"]:
        """The tokens of maze-dataset's text, such as "<ADJLIST_START> (0,1) <--> (0,0) ;"."""
        written = notation.split(text, r"\([^()]*\)|<[^<>]*>|;")
        return notation.encode([word.upper() for word in written], self.vocabulary)

    def decode(self, tokens: ArrayLike) -> Any:
        """The text of each token, such as "(0,1)" or "<PATH_START>"."""
        return notation.decode(tokens, self.vocabulary)

    def sample(self, key: PRNGKeyArray, count: int, part: Part | None = None) -> Solved:
        """Mazes whose layouts belong to a part, or to any. Should too few, the rest are closed."""
        layout_key, ends_key = jax.random.split(key)
        drawn = draws_for(count, part) if part else count
        layouts = jax.vmap(self._layout)(jax.random.split(layout_key, drawn))
        if part:
            wanted = belongs(jax.vmap(self.lattice.canonical)(layouts), part)
            layouts = (layouts & wanted[:, None])[jnp.argsort(~wanted)[:count]]
        return jax.vmap(self.pose)(jax.random.split(ends_key, count), layouts)

    def pose(self, key: PRNGKeyArray, layout: Layout) -> Solved:
        """Pick two distinct, connected cells of one layout, and solve it."""
        lattice, (first, second) = self.lattice, jax.random.uniform(key, (2,))
        target = _pick(lattice.exits(layout).any(0), first)
        distances = lattice.distances(layout, target)
        origin = _pick((distances > 0) & (distances < lattice.cells), second)
        path = lattice.descend(layout, distances, origin)
        return Solved(layout, jnp.where(layout.any(), path, NOWHERE))

    @property
    def _tree_cells(self) -> int:
        return self.reach or self.side**2

    def _layout(self, key: PRNGKeyArray) -> Layout:
        tree_key, extra_key = jax.random.split(key)
        layout = jnp.zeros(len(self.lattice.ends), bool)
        if self.generator != "percolation":
            layout = self._tree(tree_key)
        if self.percolation:
            layout |= jax.random.bernoulli(extra_key, self.percolation, layout.shape)
        return layout

    def _tree(self, key: PRNGKeyArray) -> Layout:
        """Again and again, open the best edge that leads out of the tree.

        With random weights alone that is Prim's algorithm, whose tree is Kruskal's. Ranking first
        by how lately the inner cell joined gives depth-first search, with no need for a stack.
        """
        start_key, weight_key = jax.random.split(key)
        low, high = self.lattice.ends.T
        edges = jnp.arange(len(low))
        # A score packs (when the inner cell joined, weight, edge), so one maximum finds the edge.
        edge_bits, time_bits = len(low).bit_length(), self.lattice.cells.bit_length()
        weights = jax.random.bits(weight_key, low.shape) >> time_bits + edge_bits << edge_bits
        weights |= edges.astype(jnp.uint32) + 1
        time_shift = 32 - time_bits

        def join(cell: Array, time: Array, scores: Array) -> Array:
            """An edge enters the frontier when one end joins, and leaves when the other does."""
            recency = 0 if self.generator == "kruskal" else time.astype(jnp.uint32) << time_shift
            entering = jnp.where(scores > 0, 0, weights | recency)
            return jnp.where((low == cell) | (high == cell), entering, scores)

        def grow(time: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            layout, joined, scores = state
            best = scores.max()
            edge = (best & 2**edge_bits - 1).astype(jnp.int32) - 1
            alive = best >> time_shift == time - 1 if self.generator == "forkless" else True
            ends = jnp.asarray(self.lattice.ends)[edge]
            cell = jnp.where(alive, jnp.where(joined[ends[0]], ends[1], ends[0]), NOWHERE)
            joined |= jnp.arange(len(joined)) == cell
            return layout | (edges == edge) & alive, joined, join(cell, time, scores)

        start = jax.random.randint(start_key, (), 0, self.lattice.cells)
        scores = join(start, jnp.int32(0), jnp.zeros_like(weights))
        state = jnp.zeros(len(low), bool), jnp.arange(self.lattice.cells) == start, scores
        layout: Layout = jax.lax.fori_loop(1, self._tree_cells, grow, state)[0]
        return layout


def _pick(allowed: Bool[Array, " cells"], uniform: Array) -> Int[Array, ""]:
    return (allowed.cumsum() <= (uniform * allowed.sum()).astype(jnp.int32)).sum()

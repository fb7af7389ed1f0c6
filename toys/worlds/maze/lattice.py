"""A square grid as a graph. A cell is side * row + column, and a layout flags the open edges."""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

Layout = Bool[Array, " edges"]
NOWHERE = -1
STEPS = {"NORTH": (-1, 0), "SOUTH": (1, 0), "WEST": (0, -1), "EAST": (0, 1)}
_WORD = 16


@dataclass(frozen=True)
class Lattice:
    """A square grid's cells and edges. The methods take one layout, and suit `vmap`."""

    side: int

    @property
    def cells(self) -> int:
        return self.side**2

    @cached_property
    def ends(self) -> Int[np.ndarray, "edges 2"]:
        """The edges within rows, then those within columns, each with its lower cell first."""
        grid = np.arange(self.cells, dtype=np.int32).reshape(self.side, self.side)
        pairs = (grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])
        return np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])

    @cached_property
    def edge_between(self) -> Int[np.ndarray, "cells cells"]:
        table = np.full((self.cells, self.cells), NOWHERE, np.int32)
        table[*self.ends.T] = table[*self.ends.T[::-1]] = np.arange(len(self.ends))
        return table

    @cached_property
    def neighbours(self) -> Int[np.ndarray, "4 cells"]:
        """Each cell's neighbours, in the order of `STEPS`. Beyond the border, itself."""
        places = np.stack(np.divmod(np.arange(self.cells, dtype=np.int32), self.side))
        moved = np.clip(places + np.array([*STEPS.values()])[..., None], 0, self.side - 1)
        return np.asarray(self.side * moved[:, 0] + moved[:, 1], np.int32)

    def exits(self, layout: Layout) -> Bool[Array, "4 cells"]:
        edges = self.edge_between[np.arange(self.cells), self.neighbours]
        return jnp.logical_and(layout[edges], edges != NOWHERE)

    def distances(self, layout: Layout, origin: Int[Array, ""]) -> Int[Array, " cells"]:
        """Steps to each cell. One that cannot be reached gets the number of cells."""
        exits = self.exits(layout)

        def spread(_: Array, known: Array) -> Array:
            return jnp.minimum(known, jnp.where(exits, known[self.neighbours] + 1, known).min(0))

        start = jnp.where(jnp.arange(self.cells) == origin, 0, self.cells)
        found: Array = jax.lax.fori_loop(0, self.cells - 1, spread, start)
        return found

    def descend(
        self, layout: Layout, distances: Int[Array, " cells"], start: Int[Array, ""]
    ) -> Int[Array, " cells"]:
        """A shortest path from `start` to the cell at distance 0, followed by NOWHERE."""
        closer = self.exits(layout) & (distances[self.neighbours] < distances)
        following = jnp.where(closer, self.neighbours, NOWHERE).max(0)

        def step(cell: Array, _: None) -> tuple[Array, Array]:
            return jnp.where(cell == NOWHERE, NOWHERE, following[cell]), cell

        return jax.lax.scan(step, start, length=self.cells)[1]

    def canonical(self, layout: Layout) -> Int[Array, " words"]:
        """The same numbers for a layout's rotations and mirror images, and for no other layout."""
        grid = np.arange(self.cells).reshape(self.side, self.side)
        images = np.stack(
            [np.rot90(g, turns).ravel() for g in (grid, grid.T) for turns in range(4)]
        )
        flags = layout[self.edge_between[images[:, self.ends[:, 0]], images[:, self.ends[:, 1]]]]
        flags = jnp.pad(flags, ((0, 0), (0, -len(self.ends) % _WORD))).reshape(8, -1, _WORD)
        least, tied = [], jnp.ones(8, bool)
        for word in (flags << jnp.arange(_WORD)).sum(-1).T:
            least.append(word.min(where=tied, initial=2**_WORD))
            tied &= word == least[-1]
        return jnp.stack(least)

"""Changing a maze through a network's activations, and through its prompt."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches, rows, take
from toys.analysis.dictionaries.sparse_autoencoder import SparseAutoencoder
from toys.models.transformer import Transformer
from toys.worlds.maze.edits import propose, solve
from toys.worlds.maze.generators import Solved
from toys.worlds.maze.lattice import NOWHERE, Lattice
from toys.worlds.maze.routes import Judged, route
from toys.worlds.maze.tokens import EDGE_SPAN, EDGE_TOKENS

from ..mazes import BATCH, MOST_ADDED, Problems
from ..network import roll_out
from .edge_code import Code, Stream, edges_of, list_stream, site

Edges = Int[np.ndarray, " cases"]


class Cases:
    """Mazes with a shortcut to open, and their edited lists. All lists have as many slots.

    In a `Problems` from here, the listing is what the network reads, and the maze is what it is
    judged on. They differ where an edit of the activations is to make up the difference.
    """

    def __init__(self, lattice: Lattice, key: PRNGKeyArray, problems: Problems, most: int) -> None:
        keys = np.asarray(jax.random.key_data(jax.random.split(key, rows(problems))))
        changes = map_in_batches(partial(_propose, lattice), (keys, problems.maze), BATCH)
        # With no usable case, one stands in for its shapes. It is never counted.
        kept = np.flatnonzero(changes.usable)[:most] if changes.usable.any() else [0]
        problems, self.changes = take((problems, changes), kept)
        self.lattice, self.maze, self.count = lattice, problems.maze, rows(problems)
        random, c = np.random.default_rng(keys[0]), self.changes
        self.turned = random.integers(2, size=self.count)
        self.added = np.column_stack([c.shortcut, c.extras])
        self.listing = np.asarray(with_room(lattice, problems).listing)
        self.opened = [self._changed(self.added[:, : 1 + k]) for k in range(MOST_ADDED)]
        self.moved = self._changed(self.added[:, :1], c.cut)

        self.longer, self.repeated = [self.listing], [self.listing]
        listed = self.maze.layout.sum(1)
        for edge in self.added.T:
            place, copied = random.integers(listed + 1), random.integers(listed)
            self.longer.append(_inserted(self.longer[-1], place, self._pair(edge)))
            again = self.listing[np.arange(self.count), copied]
            self.repeated.append(_inserted(self.repeated[-1], place, again))

        on_paths = np.hstack([self.maze.path, self.opened[0].path])
        apart = ~(self.listing[..., None] == on_paths[:, None, None]).any(-1).all(-1)
        apart &= ~self.slot(self.listing, c.spare)
        picked = np.where(apart, random.random(apart.shape), -1).argmax(1)
        bystander = edges_of(lattice, self.listing[np.arange(self.count), picked])
        self.bystander = np.where(apart.any(1), bystander, c.spare)  # used by neither solution

    def slot(self, listing: np.ndarray, edge: Edges) -> Bool[np.ndarray, "cases slots"]:
        return np.asarray(edges_of(self.lattice, listing) == edge[:, None])

    def shortcut_for(self, edge: Edges) -> Int[np.ndarray, "cases slots 2"]:
        """The list with the shortcut in another edge's place, and so of the same length."""
        pair = self._pair(self.changes.shortcut)[:, None]
        return np.where(self.slot(self.listing, edge)[..., None], pair, self.listing)

    def _pair(self, edge: Edges) -> Int[np.ndarray, "cases 2"]:
        return np.asarray(self.lattice.ends[edge[:, None], self.turned[:, None] ^ [0, 1]])

    def _changed(self, opened: np.ndarray, closed: Edges | None = None) -> Solved:
        layout, each = np.array(self.maze.layout), np.arange(self.count)
        layout[each[:, None], opened] = True
        if closed is not None:
            layout[each, closed] = False
        solved: Solved = map_in_batches(partial(_solve, self.lattice), (self.maze, layout), BATCH)
        return solved


def with_room(lattice: Lattice, problems: Problems) -> Problems:
    """A list with a slot for every edge of the grid has the room already."""
    room = (0, 0), (0, min(MOST_ADDED, len(lattice.ends) - problems.listing.shape[1])), (0, 0)
    return Problems(problems.maze, np.pad(problems.listing, room, constant_values=NOWHERE))


def _inserted(listing: np.ndarray, place: np.ndarray, pair: np.ndarray) -> np.ndarray:
    slots, place = np.arange(listing.shape[1])[:, None], place[:, None, None]
    later = np.where(slots == place, pair[:, None], np.roll(listing, 1, 1))
    return np.where(slots < place, listing, later)


@partial(jax.jit, static_argnums=0)
def _propose(lattice: Lattice, batch: tuple[Array, Solved]) -> Any:
    keys = jax.random.wrap_key_data(batch[0])
    return jax.vmap(partial(propose, lattice, extras=MOST_ADDED - 1))(keys, batch[1])


@partial(jax.jit, static_argnums=0)
def _solve(lattice: Lattice, batch: tuple[Solved, Array]) -> Solved:
    return jax.vmap(partial(solve, lattice))(*batch)


class Switch(NamedTuple):
    """Latents to zero in some slots, and then values to raise latents to in some."""

    off_slots: Bool[np.ndarray, "cases slots"]
    off: Bool[np.ndarray, "cases latents"]
    on_slots: Bool[np.ndarray, "cases slots"]
    on: Float[np.ndarray, "cases latents"]


@jax.jit
def _switched(
    dictionary: SparseAutoencoder, token: int, order: Array, stream: Stream, switch: Switch
) -> Stream:
    """The reconstruction of the whole list, with the change applied to the latents in `order`."""
    code = dictionary.encode(stream)
    old = code[:, :, token]
    new = jnp.where(switch.off_slots[..., None] & switch.off[:, None], 0, old)
    new = jnp.maximum(new, switch.on_slots[..., None] * switch.on[:, None])
    return dictionary.decode(code.at[:, :, token].add((new - old)[..., order]))


@partial(jax.jit, static_argnums=(0, 1))
def _follow(
    lattice: Lattice, block: int, network: Transformer, problems: Problems, stream: Stream
) -> tuple[Array, Judged]:
    def replace(x: Array) -> Array:
        return x.at[:, EDGE_SPAN].set(stream.reshape(len(x), -1, x.shape[-1]))

    return roll_out(lattice, network, problems, {site(block): replace})


def spliced(
    lattice: Lattice,
    block: int,
    network: Transformer,
    dictionary: SparseAutoencoder,
    problems: Problems,
    unedited: Int[np.ndarray, "count steps"],
) -> dict[str, Any]:
    """Rollouts with the list's reconstruction in its place: those exact, and those unchanged."""

    def answer(batch: Problems) -> Any:
        stream = _reconstruct(dictionary, list_stream(block, network, batch))
        return _follow(lattice, block, network, batch, stream)

    tokens, judged = map_in_batches(answer, with_room(lattice, problems), BATCH)
    return {
        "exact": judged.exact.mean(),
        "agreement": np.all(route(tokens) == route(unedited), 1).mean(),
    }


_reconstruct = jax.jit(SparseAutoencoder.__call__)


class Outcome(NamedTuple):
    tokens: Int[np.ndarray, "cases steps"]
    judged: Judged


def rate(values: Any, among: Any) -> float:
    """The mean over some cases, or NaN if there are none."""
    return float(np.mean(values[among])) if among.any() else np.nan


class Steering:
    """One network on one set of cases. A rate is among those that it solves before the edit."""

    def __init__(self, block: int, network: Transformer, cases: Cases) -> None:
        self.cases, self._stream = cases, partial(list_stream, block, network)
        self._follow = partial(_follow, cases.lattice, block, network)
        self.before = self.prompted(cases.maze, cases.listing)
        self.solved = self.before.judged.exact & cases.changes.usable

    def prompted(self, maze: Solved, listing: Any) -> Outcome:
        return self.run(lambda stream: stream, maze, listing)

    def run(self, edit: Any, maze: Solved, listing: Any, *inputs: Any) -> Outcome:
        """Rollouts with the list's stream replaced by `edit(stream, *inputs)`, batch by batch."""

        def answer(batch: Any) -> Any:
            return self._follow(batch[0], edit(self._stream(batch[0]), *batch[1:]))

        return Outcome(*map_in_batches(answer, (Problems(maze, listing), *inputs), BATCH))

    def patch_tokens(self) -> Float[np.ndarray, " 4"]:
        """Activation patching: how often a maze with a moved edge is solved, by the token patched.

        One kind of token takes its activations from the moved maze's list, in every slot.
        """
        c = self.cases
        donor = Problems(c.moved, c.shortcut_for(c.changes.cut))

        def patch(token: int, stream: Stream, donor: Problems) -> Stream:
            chosen = np.arange(len(EDGE_TOKENS))[:, None] == token
            return jnp.where(chosen, self._stream(donor), stream)

        tokens = range(len(EDGE_TOKENS))
        outcomes = (self.run(partial(patch, t), c.moved, c.listing, donor) for t in tokens)
        return np.array([rate(outcome.judged.exact, self.solved) for outcome in outcomes])


class FeatureEdits:
    """Edits by a dictionary's latents, each with the controls that the same cases allow."""

    def __init__(self, steering: Steering, dictionary: SparseAutoencoder, code: Code) -> None:
        self.steering, self.cases, self.code = steering, steering.cases, code
        self._edit = partial(_switched, dictionary, code.token)
        self._in_order, self._shuffled = (np.arange(len(code.live)) for _ in range(2))
        self._shuffled[code.live] = np.random.default_rng(0).permutation(self._in_order[code.live])
        slots = np.zeros(self.cases.listing.shape[:2], bool)
        latents = np.zeros((self.cases.count, len(code.live)), np.float32)
        self.nothing = Switch(slots, latents > 0, slots, latents)

    def on(self, edges: Int[np.ndarray, "cases edges"], strength: float) -> Switch:
        """The paper's way to add: at every slot, since the edge has none of its own."""
        values = self.code.typical[edges, self.cases.turned[:, None]].max(1)
        return self.nothing._replace(on_slots=~self.nothing.on_slots, on=strength * values)

    def off(self, listing: np.ndarray, edge: Edges) -> Switch:
        slots = self.cases.slot(listing, edge)
        return self.nothing._replace(off_slots=slots, off=self.code.latents[edge])

    def run(self, maze: Solved, listing: Any, switch: Switch, *, shuffled: bool = False) -> Outcome:
        order = self._shuffled if shuffled else self._in_order
        return self.steering.run(partial(self._edit, order), maze, listing, switch)

    def added(self, count: int, strength: float) -> Outcome:
        c = self.cases
        return self.run(c.opened[count - 1], c.listing, self.on(c.added[:, :count], strength))

    def best_strength(self, strengths: Sequence[float]) -> float:
        """The one at which switching the shortcut on most often gives the shorter solution."""
        opened = [
            self.added(1, each).judged.exact[self.steering.solved].sum() for each in strengths
        ]
        return strengths[int(np.argmax(opened))]

    def _controls(self, maze: Solved, listing: Any, switch: Switch) -> dict[str, Outcome]:
        return {
            "features": self.run(maze, listing, switch),
            "random": self.run(maze, listing, switch, shuffled=True),
            "reconstruction": self.run(maze, listing, self.nothing),
        }

    def compare(self, strength: float) -> dict[str, Any]:
        """Opening the shortcut, closing it, and moving an edge of the old solution to it."""
        c, steering, solved = self.cases, self.steering, self.steering.solved
        changes, opened, shortcut = c.changes, c.opened[0], c.added[:, :1]
        useless = self.on(changes.useless[:, None], strength)
        with_shortcut = c.shortcut_for(changes.spare)

        add = self._controls(opened, c.listing, self.on(shortcut, strength))
        add["useless"] = self.run(opened, c.listing, useless)
        add["prompt"] = steering.prompted(opened, with_shortcut)

        remove = self._controls(c.maze, with_shortcut, self.off(with_shortcut, changes.shortcut))
        remove["useless"] = self.run(c.maze, with_shortcut, self.off(with_shortcut, c.bystander))
        remove["prompt"] = steering.before

        def to(edge: Edges, old: Edges) -> Switch:
            switch = self.off(c.listing, old)
            return switch._replace(on_slots=switch.off_slots, on=self.on(edge[:, None], 1.0).on)

        move = self._controls(c.moved, c.listing, to(changes.shortcut, changes.cut))
        move["useless"] = self.run(c.moved, c.listing, to(changes.useless, changes.spare))
        move["prompt"] = steering.prompted(c.moved, c.shortcut_for(changes.cut))

        found: dict[str, Any] = {}
        takes_it = add["prompt"].judged.exact & changes.usable
        edits = ("add", add, solved), ("remove", remove, takes_it), ("move", move, solved)
        for name, outcomes, among in edits:
            found |= {f"{name}/{k}": rate(o.judged.exact, among) for k, o in outcomes.items()}
            found[f"{name}/cases"] = among.sum()
        # On and off are compared where the network solves the maze both with and without the edge.
        for name, outcomes in (("add", add), ("remove", remove)):
            found[f"paired/{name}"] = rate(outcomes["features"].judged.exact, solved & takes_it)
            by_chance = rate(outcomes["random"].judged.exact, solved & takes_it)
            found[f"paired/{name}-net"] = found[f"paired/{name}"] - by_chance
        found["paired/cases"] = np.sum(solved & takes_it)
        for name, edge in (("features", changes.shortcut), ("useless", changes.useless)):
            crossed = add[name].judged.crossed[np.arange(c.count), edge]
            found[f"add/{name}-crossed"] = rate(crossed, solved)
        first = int(solved.argmax())
        shown = [
            each.tokens[first] for each in (steering.before, add["features"], move["features"])
        ]
        found |= {"example/routes": route(np.stack(shown)), "example/layout": c.maze.layout[first]}
        found["example/edges"] = np.array([changes.shortcut[first], changes.cut[first]])
        found["example/paths"] = np.stack([m.path[first] for m in (c.maze, opened, c.moved)])
        return found

    def more_edges(self, strength: float) -> dict[str, Any]:
        """More edges than any training list had: the shortcut, then others that do not help."""
        c, steering, counts = self.cases, self.steering, range(1, MOST_ADDED + 1)
        ways = {
            "features": [self.added(k, strength) for k in counts],
            "tokens": [steering.prompted(c.opened[k - 1], c.longer[k]) for k in counts],
            "repeats": [steering.prompted(c.maze, c.repeated[k]) for k in counts],
        }
        found: dict[str, Any] = {}
        for name, outcomes in ways.items():
            rates = np.array([rate(each.judged.exact, steering.solved) for each in outcomes])
            found |= {f"crowd/{name}": rates.mean(), f"crowd/{name}-by-count": rates}
        takes_it = ways["tokens"][0].judged.exact & c.changes.usable
        removed = self.run(c.maze, c.longer[1], self.off(c.longer[1], c.changes.shortcut))
        found["remove/longer-list"] = rate(removed.judged.exact, takes_it)
        found["remove/papers-way"] = rate(removed.judged.exact, steering.solved)
        return found

"""The maze solvers: the jobs that train or load them, and their rollouts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.analysis.batching import map_in_batches
from toys.models.architecture import Architecture, Positions
from toys.models.sites import Edit, observe
from toys.models.transformer import Transformer
from toys.training.job import Context, Job, Trained, fit, pass_keys
from toys.training.objectives import cross_entropy
from toys.training.optimizers import for_transformer
from toys.worlds.maze.lattice import Lattice
from toys.worlds.maze.queries import pack
from toys.worlds.maze.routes import Judged, judge, route
from toys.worlds.maze.tokens import QUESTION
from toys.worlds.maze.words import FIRST_CELL, Token
from toys.worlds.splits import first_copies

from .checkpoints import load_zanj
from .mazes import BATCH, Problems, canonical, world_of
from .settings import Shared

_STAGES = (2, 5, 10, 15, 20, 25, 30, 40, 50, 60, 75, 90)  # per cent of the run
_REPLAYED = 4096  # mazes at a time
_AS_SET = {"layers", "width", "mlp_width", "embedding_scale", "weight_scale", "fused_attention"}


def architecture(s: Shared, positions: Positions) -> Architecture:
    """The context has room for every edge of the grid, though training may never fill it."""
    lattice = Lattice(s.world.side)
    return Architecture(
        vocabulary=FIRST_CELL + lattice.cells,
        context=1 + 4 * len(lattice.ends) + QUESTION + lattice.cells,
        heads=s.model.heads_with(positions),
        positions=positions,
        **s.model.model_dump(include=_AS_SET),
    )


def network_jobs(s: Shared, added_edges: int = 0) -> dict[str, Job]:
    """A seed's networks read the same mazes, and start alike wherever their shapes agree.

    `added_edges` is the most that the analysis adds to a list, which a checkpoint needs room for.
    """
    world = world_of(s.world)
    if s.model.checkpoint:
        loaded = load_zanj(s, architecture(s, "learned"), added_edges)
        return {"learned": Job(init=lambda context: context.data, data=lambda seed: loaded)}

    def loss(network: Transformer, context: Context) -> Array:
        layouts = _layouts(s, context.key)
        keys = jax.random.split(jax.random.split(context.key)[1], len(layouts))
        q = jax.vmap(partial(pack, world, room=s.train.query_tokens))(keys, layouts)
        mask = None if world.fixed_edges else q.trunk != Token.PADDING
        shared, logits = network.branch(q.trunk, mask, q.tokens, q.starts)
        if s.train.loss == "paths":
            return cross_entropy(logits, q.labels, q.in_path)
        labels = jnp.hstack([q.trunk_labels, q.labels])
        return cross_entropy(jnp.hstack([shared, logits]), labels, labels != Token.PADDING)

    def init(positions: Positions, context: Context) -> Transformer:
        return Transformer(architecture(s, positions), key=context.key)

    snapshots = {s.train.steps * percent // 100 for percent in _STAGES} - {0}
    return {
        positions: fit(
            partial(init, positions),
            loss,
            for_transformer(s.train, s.train.second_moment),
            passes=s.train.passes,
            bfloat16=s.train.bfloat16,
            steps=s.train.steps,
            snapshots=tuple(sorted(snapshots)),
        )
        for positions in s.model.positions
    }


def untrained(s: Shared, network: Trained) -> Transformer:
    """A network before its first step; or, for a checkpoint, a new one of its shape."""
    if s.model.checkpoint:
        return Transformer(network.model.architecture, key=jax.random.key(network.seed))
    initial: Transformer = network.untrained
    return initial


def _layouts(s: Shared, key: PRNGKeyArray) -> Bool[Array, "count edges"]:
    count = s.train.batch_size // s.train.passes
    return world_of(s.world).sample(jax.random.split(key)[0], count, "train").layout


def count_layouts(s: Shared, network: Trained, test: Problems) -> dict[str, int]:
    """Draws every training batch again. Rotations and mirror images count as one layout."""
    lattice = Lattice(s.world.side)

    @jax.jit
    @jax.vmap
    def replay(step: Array) -> Array:
        keys = pass_keys(network.step_key(step), s.train.passes)
        layouts = jnp.concatenate(jax.vmap(partial(_layouts, s))(keys))
        return jax.vmap(lattice.canonical)(layouts)

    tested = canonical(lattice, test.maze.layout)
    seen = tested[:0]
    if s.trained_steps:
        size = _REPLAYED // s.train.batch_size + 1
        seen = np.concatenate(map_in_batches(replay, np.arange(s.train.steps), size))
    train, test_only, both = (
        len(first_copies(f)) for f in (seen, tested, np.vstack([seen, tested]))
    )
    return {"train": train, "test": test_only, "both": train + test_only - both}


def read(network: Transformer, tokens: Int[Array, "batch time"], *sites: str) -> list[Array]:
    """The activations at some sites, in the order in which the network computes them."""
    return list(observe(network, tokens, tokens != Token.PADDING, read=sites)[1].values())


def patterns(network: Transformer, tokens: Int[Array, "batch time"], block: int | str) -> Array:
    """Attention among the tokens, as [batch, block, head, query, key]. "*" gives every block."""
    found = jnp.stack(read(network, tokens, f"blocks.{block}.attn.hook_pattern"), 1)
    return found[..., -tokens.shape[1] :]  # a checkpoint's padding comes before them


def cell_embeddings(lattice: Lattice, network: Transformer) -> Float[np.ndarray, "cells width"]:
    """The embeddings of the grid's cells. A checkpoint may know the cells of a larger grid too."""
    return np.asarray(network.embed[...], float)[FIRST_CELL : FIRST_CELL + lattice.cells]


def roll_out(
    lattice: Lattice,
    network: Transformer,
    problems: Problems,
    edit: Mapping[str, Edit] | None = None,
) -> tuple[Int[Array, "batch steps"], Judged]:
    """Greedy answers to a batch, judged on its mazes. An edit acts on the prompts."""
    greedy, prompts = partial(network.greedy, steps=lattice.cells + 1), problems.prompts
    tokens = observe(greedy, prompts, prompts != Token.PADDING, edit=edit)[0]
    # A checkpoint may know a larger grid. A step off this one crosses the border and ends there.
    stays = (route(tokens) < lattice.cells).all(1)
    tokens = jnp.where(tokens < FIRST_CELL + lattice.cells, tokens, Token.PADDING)
    judged = jax.vmap(partial(judge, lattice))(problems.maze, tokens)
    return tokens, judged._replace(legal=judged.legal & stays)


_roll_out = jax.jit(roll_out, static_argnums=0)


def solve_all(
    lattice: Lattice, network: Transformer, problems: Problems
) -> tuple[np.ndarray, Judged]:
    found: Any = map_in_batches(partial(_roll_out, lattice, network), problems, BATCH)
    return found  # type: ignore[no-any-return]

"""Othello-GPT: the job that trains or loads it, and its residual stream."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from toys.analysis.softmax_probes import Examples
from toys.errors import InputError
from toys.models.architecture import Architecture
from toys.models.gpt_files import load_gpt
from toys.models.sites import observe
from toys.models.transformer import Transformer
from toys.training.job import Context, Job, fit
from toys.training.objectives import cross_entropy, expected_cross_entropy
from toys.training.optimizers import for_transformer
from toys.worlds.othello import Othello
from toys.worlds.othello_boards import Truth
from toys_experiments.othello._games import Source
from toys_experiments.othello._settings import Shared

Residuals = Float[Array, "layers positions width"]
_CHECKPOINT_HINT = (
    "The published models need --preset paper. For another, world.side and model.* must be its "
    "own, including model.heads, which a minGPT file does not record."
)


def untrained(s: Shared, context: Context) -> Transformer:
    return Transformer(architecture(s), key=context.key)


def architecture(s: Shared) -> Architecture:
    moves = Othello(s.world.side).moves
    sizes = s.model.model_dump(exclude={"checkpoint"})
    return Architecture(vocabulary=moves + 1, context=moves - 1, **sizes)


def network_job(s: Shared, source: Source) -> Job:
    if s.model.checkpoint:
        try:
            loaded = load_gpt(s.model.checkpoint, architecture(s))
        except InputError as error:
            raise InputError(f"{error} {_CHECKPOINT_HINT}") from None
        return Job(init=lambda context: context.data, data=lambda seed: loaded)

    def loss(network: Transformer, context: Context) -> Array:
        games_key, dropout_key = jax.random.split(context.key)
        games = source.batch(context._replace(key=games_key), s.train.batch_size // s.train.passes)
        logits = network(games.tokens, key=dropout_key)
        if s.train.target == "sampled":
            return cross_entropy(logits, games.following, games.scored)
        uniform = games.legal / jnp.maximum(games.legal.sum(-1, keepdims=True), 1)
        return expected_cross_entropy(logits, uniform, games.scored)

    return fit(
        lambda context: untrained(s, context),
        loss,
        for_transformer(s.train),
        passes=s.train.passes,
        bfloat16=s.train.bfloat16,
        steps=s.train.steps,
        data=source.data,
    )


@jax.jit
def read(network: Transformer, games: Truth) -> tuple[Array, Residuals]:
    """The logits, and the residual stream after each block with a row per position."""
    logits, found = observe(network, games.tokens, read="blocks.*.hook_resid_post")
    return logits, jnp.stack([stream.reshape(-1, stream.shape[-1]) for stream in found.values()])


def examples(residuals: Residuals, labels: Array, games: Truth) -> Examples:
    return Examples(residuals, labels.reshape(-1, labels.shape[-1]), games.scored.ravel())

"""Adding vectors to the residual stream at a game's last move, and scoring the next moves."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from toys.models.sites import Edit, observe
from toys.models.transformer import Transformer
from toys.worlds.othello.edits import Changes, change_boards, game_keys

from .games import GameSet

Vectors = Float[Array, "layers games width"]
LIKELY = 0.01


class Errors(NamedTuple):
    """False positives plus false negatives against the changed board's N legal moves."""

    top: Float[np.ndarray, "*cases"]  # among the N likeliest moves
    likely: Float[np.ndarray, "*cases"]  # among the moves with probability above LIKELY


class Editor(NamedTuple):
    """A schedule gives each layer's strength, as a multiple of that layer's mean norm.

    A network that is not our transformer is edited at each block's output, whatever the `site`.
    """

    network: Any
    site: Literal["hook_attn_out", "hook_resid_post"]

    def probabilities(
        self, changes: Changes, vectors: Vectors, schedules: Float[np.ndarray, "schedules layers"]
    ) -> Float[Array, "schedules games vocabulary"]:
        found: Array = _edited(self.network, self.site, changes, vectors, schedules)
        return found

    def errors(
        self,
        cases: Iterable[Changes],
        vectors: Callable[[Changes], Vectors],
        schedules: Float[np.ndarray, "schedules layers"],
    ) -> Errors:
        """[schedule, case], for the usable cases; or one case of NaN, if there are none."""
        parts = []
        for changes in cases:
            found = _errors(self.probabilities(changes, vectors(changes), schedules), changes)
            parts.append(np.asarray(found)[..., np.asarray(changes.usable)])
        errors = np.concatenate(parts, -1)
        return Errors(*(errors if errors.size else np.full((2, len(schedules), 1), np.nan)))

    def floor(self, cases: Iterable[Changes], layers: int, width: int) -> Errors:
        """The errors with no edit against the board really played: what a perfect edit leaves."""
        unchanged = (changes._replace(legal_after=changes.legal_before) for changes in cases)
        any_vectors = random_vectors(jax.random.key(0), layers, width)
        return self.errors(unchanged, any_vectors, np.zeros((1, layers), np.float32))


def net_fraction(errors: float, unedited: float, floor: float) -> float:
    """The fraction of errors that an edit leaves, of those that a perfect edit would remove.

    `floor` is what the network gets wrong on real boards, which no edit can be blamed for.
    """
    return (errors - floor) / (unedited - floor) if unedited > floor else np.nan


def draw_cases(games: GameSet, key: PRNGKeyArray, **options: Any) -> list[Changes]:
    """A case for each game. The options are those of `change_boards`."""
    return [change_boards(games.world, key, batch, **options) for batch in games]


def schedules(
    norms: Float[np.ndarray, " layers"], strengths: Sequence[float]
) -> Float[np.ndarray, "first_layer strength layers"]:
    """Every way to edit from one layer to the last, at one strength."""
    edited = np.triu(np.ones((len(norms), len(norms))))
    return np.asarray(edited[:, None] * np.array(strengths)[:, None] * norms, np.float32)


def random_vectors(key: PRNGKeyArray, layers: int, width: int) -> Callable[[Changes], Vectors]:
    def draw(changes: Changes) -> Vectors:
        keys = game_keys(jax.random.fold_in(key, width), changes.tokens)
        vectors = jax.vmap(partial(jax.random.normal, shape=(width,)))(keys)
        return jnp.broadcast_to(vectors, (layers, *vectors.shape))

    return draw


@partial(jax.jit, static_argnames="site")
def _edited(network: Any, site: str, changes: Changes, vectors: Vectors, schedules: Array) -> Array:
    units = vectors / (jnp.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)
    cached = isinstance(network, Transformer)
    logits = _from_a_cache(network, site, changes) if cached else partial(_whole, network, changes)

    def under(schedule: Array) -> Array:
        return jax.nn.softmax(logits(schedule[:, None, None, None] * units[:, :, None]))

    return jax.lax.map(under, schedules)  # type: ignore[no-any-return]


def _from_a_cache(network: Transformer, site: str, changes: Changes) -> Callable[[Array], Array]:
    """The last move's logits, given what to add. The earlier moves are read only once."""
    earlier = jnp.arange(changes.tokens.shape[1]) < changes.last[:, None]
    _, memory = network.remember(changes.tokens, earlier, room=1)
    token = jnp.take_along_axis(changes.tokens, changes.last[:, None], 1)[:, 0]
    return lambda added: observe(network.extend, memory, token, edit=_adding(site, added))[0][0]


def _whole(network: Any, changes: Changes, added: Float[Array, "layers games 1 width"]) -> Array:
    """The same from any network, which reads each game again."""
    at_last = (jnp.arange(changes.tokens.shape[1]) == changes.last[:, None])[..., None]
    logits, _ = observe(network, changes.tokens, edit=_adding("hook_resid_post", added * at_last))
    return jnp.sum(logits, 1, where=at_last)


def _adding(site: str, added: Array) -> dict[str, Edit]:
    return {f"blocks.{layer}.{site}": partial(jnp.add, each) for layer, each in enumerate(added)}


@jax.jit
def _errors(probabilities: Array, changes: Changes) -> Array:
    legal = changes.legal_after
    top = (-probabilities).argsort(-1).argsort(-1) < legal.sum(-1, keepdims=True)
    return jnp.stack([(chosen != legal).sum(-1) for chosen in (top, probabilities > LIKELY)])

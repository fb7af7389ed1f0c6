"""A recurrent network in which each token multiplies the state by a matrix of its own."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import lookup, normal
from toys.models.sites import NO_SITES, Sites
from toys.models.spreading import spread
from toys.models.token_checks import as_batch

_SMALL_BLOCK = 8  # up to which looking a matrix up is cheaper than applying every token's


class BilinearRNN(nnx.Module):
    """h ← A(x)h, with no bias and no nonlinearity. Site: `states`, as [batch, time, width].

    A(x) has square blocks of size `block` on its diagonal, so 1 is diagonal and `width` is full.
    The state is rescaled to unit length after each step, which changes no prediction.
    """

    def __init__(
        self, tokens: int, width: int, block: int, *, scale: float, key: PRNGKeyArray
    ) -> None:
        matrix_key, start_key, readout_key = jax.random.split(key, 3)
        self.matrices = normal(matrix_key, (tokens, width // block, block, block), scale)
        self.start = normal(start_key, (width,), width**-0.5)
        self.readout = normal(readout_key, (width, tokens), width**-0.5)

    def __call__(
        self, tokens: Int[Array, "batch time"], *, sites: Sites = NO_SITES
    ) -> Float[Array, "batch time tokens"]:
        """The logits of the automaton's state after each token."""
        tokens, matrices = spread(as_batch(tokens)), self.matrices[...]
        count, blocks, block, _ = matrices.shape
        if block <= _SMALL_BLOCK:
            # Blocks go last, so that a CPU works on many of them at once.
            table = matrices.transpose(0, 2, 3, 1).reshape(count, -1)
            inputs = lookup(table, tokens.T).reshape(*tokens.T.shape, block, block, blocks)
        else:
            inputs = lookup(jnp.eye(count), tokens.T)

        def step(state: Array, given: Array) -> tuple[Array, Array]:
            if block <= _SMALL_BLOCK:
                state = (given * state[:, None]).sum(2)
            else:
                every = jnp.einsum("xnij,bjn->bxin", matrices, state)
                state = (every * given[..., None, None]).sum(1)
            state *= jax.lax.rsqrt(jnp.square(state).sum((1, 2), keepdims=True) + 1e-30)
            return state, state

        start = self.start[...].reshape(blocks, block).T
        starts = jnp.broadcast_to(start, (len(tokens), block, blocks))
        states = jax.lax.scan(step, starts, inputs)[1]
        states = sites("states", states.transpose(1, 0, 3, 2).reshape(*tokens.shape, -1))
        return jnp.asarray(states @ self.readout[...] * (blocks * block) ** 0.5)

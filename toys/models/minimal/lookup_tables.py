"""The barest next-token model: a vector for each context and one for each token."""

from collections.abc import Callable

import jax
from flax import nnx
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.sites import NO_SITES, Sites


class LookupTables(nnx.Module):
    """Logits are inner products. Sites: `embedding`, `unembedding` and `logits`."""

    def __init__(
        self, contexts: int, tokens: int, width: int, *, scale: float, key: PRNGKeyArray
    ) -> None:
        context_key, token_key = jax.random.split(key)
        self.embedding = nnx.Param(scale * jax.random.normal(context_key, (contexts, width)))
        self.unembedding = nnx.Param(scale * jax.random.normal(token_key, (tokens, width)))

    def __call__(
        self, contexts: Int[Array, " batch"], *, sites: Sites = NO_SITES
    ) -> Float[Array, "batch tokens"]:
        embedded = sites("embedding", self.embedding[...][contexts])
        return sites("logits", embedded @ sites("unembedding", self.unembedding[...]).T)

    def descend(
        self, contexts: Int[Array, " batch"], loss: Callable[[Array], Array], rate: float
    ) -> tuple["LookupTables", Float[Array, ""]]:
        """One exact SGD step on a loss of the logits, touching only the batch's context rows."""
        embedding, unembedding = self.embedding[...], self.unembedding[...]
        rows = embedding[contexts]
        value, d_logits = jax.value_and_grad(loss)(rows @ unembedding.T)
        d_rows = d_logits @ unembedding
        # The barriers stop XLA from rewriting this as d_logits.T @ rows, 7 times slower on a CPU.
        d_unembedding = barrier(barrier(rows.T) @ d_logits).T
        updated = nnx.clone(self)
        updated.embedding[...] = embedding.at[contexts].add(-rate * d_rows)
        updated.unembedding[...] = unembedding - rate * d_unembedding
        return updated, value

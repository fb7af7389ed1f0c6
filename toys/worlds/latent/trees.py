"""Sequences from a binary tree of symbols, with its top levels filtered out, and exact inference.

At filtering level k, the 2^k nodes at depth k are drawn independently given the root, each as it
would be in the full tree. Below them, a parent draws its pair of children.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy.special import softmax

Grammar = Float[np.ndarray, "parent left right"]
Leaves = Int[Array, "batch leaves"]

# What the authors' recipe gives with their default seed, to four places.
_PUBLISHED = (
    {(0, 1): 0.7060, (1, 2): 0.1635, (2, 0): 0.0159, (2, 1): 0.1146},
    {(0, 2): 0.0359, (1, 0): 0.3410, (3, 1): 0.0805, (3, 2): 0.5426},
    {(1, 3): 0.3256, (2, 2): 0.1013, (2, 3): 0.4525, (3, 3): 0.1206},
    {(0, 0): 0.1317, (0, 3): 0.1642, (1, 1): 0.1512, (3, 0): 0.5529},
)


def authors_grammar() -> Grammar:
    """The transition tensor that the paper's authors published."""
    return np.array([[[p.get((b, c), 0) for c in range(4)] for b in range(4)] for p in _PUBLISHED])


def random_grammar(seed: int, symbols: int) -> Grammar:
    """Draw a grammar.

    Each pair of children has one parent, so the leaves of a full tree determine its root.
    """
    random, grammar = np.random.default_rng(seed), np.zeros((symbols, symbols**2))
    pairs = random.permutation(symbols**2).reshape(symbols, symbols)
    np.put_along_axis(grammar, pairs, softmax(random.normal(size=pairs.shape), 1), 1)
    return grammar.reshape((symbols,) * 3)


@dataclass(frozen=True, eq=False)
class Tree:
    """Sequences that are the leaves of a grammar's tree, filtered at some level."""

    grammar: Grammar
    depth: int
    level: int

    @property
    def symbols(self) -> int:
        """The number of symbols, which is also the id of the mask."""
        return len(self.grammar)

    def _from_root(self) -> Float[Array, "nodes root symbol"]:
        turns, paths = (
            np.array([self.grammar.sum(2), self.grammar.sum(1)]),
            np.eye(self.symbols)[None],
        )
        for _ in range(self.level):
            paths = (paths[:, None] @ turns).reshape(-1, self.symbols, self.symbols)
        return jnp.asarray(paths, float)

    def sample(self, key: PRNGKeyArray, count: int) -> tuple[Int[Array, " batch"], list[Leaves]]:
        """Roots, and the nodes at each depth from `level` down to the leaves."""

        def draw(key: PRNGKeyArray, probabilities: Array) -> Array:
            sums = probabilities.cumsum(-1)
            return (
                sums < sums[..., -1:] * (1 - jax.random.uniform(key, (*sums.shape[:-1], 1)))
            ).sum(-1)

        root_key, key, *keys = jax.random.split(key, 2 + self.depth - self.level)
        roots = jax.random.randint(root_key, (count,), 0, self.symbols)
        rows = [draw(key, self._from_root().swapaxes(0, 1)[roots])]
        for each in keys:
            pairs = draw(each, jnp.asarray(self.grammar, float).reshape(self.symbols, -1)[rows[-1]])
            rows.append(jnp.stack(jnp.divmod(pairs, self.symbols), 2).reshape(count, -1))
        return roots, rows

    def masked(self, key: PRNGKeyArray, leaves: Leaves) -> tuple[Leaves, Int[Array, " batch"]]:
        """The leaves with one of them masked, and what it was."""
        where = jax.random.randint(key, (len(leaves), 1), 0, leaves.shape[1]) == jnp.arange(
            leaves.shape[1]
        )
        return jnp.where(where, self.symbols, leaves), (leaves * where).sum(1)

    def log_likelihood(self, leaves: Leaves) -> Float[Array, "batch root"]:
        """Belief propagation, upwards. A masked leaf may be anything."""
        possible = (leaves[..., None] == jnp.arange(self.symbols)) | (
            leaves[..., None] == self.symbols
        )
        up, scale = possible.astype(float), jnp.zeros((len(leaves), 1))
        for _ in range(self.depth - self.level):
            up = jnp.einsum(
                "abc,njb,njc->nja", jnp.asarray(self.grammar, float), up[:, ::2], up[:, 1::2]
            )
            peak = jnp.maximum(up.max(2, keepdims=True), 1e-30)
            up, scale = up / peak, scale + jnp.log(peak).sum(1)
        return scale + jnp.log(jnp.einsum("jab,njb->nja", self._from_root(), up)).sum(1)

    def root_posterior(self, leaves: Leaves) -> Float[Array, "batch symbols"]:
        return jax.nn.softmax(self.log_likelihood(leaves))

    def masked_posterior(self, leaves: Leaves) -> Float[Array, "batch symbols"]:
        """The exact posterior of the masked leaf, for sequences with exactly one."""

        def evidence(symbol: Array) -> Array:
            filled = jnp.where(leaves == self.symbols, symbol, leaves)
            return jax.nn.logsumexp(self.log_likelihood(filled), 1)

        return jax.nn.softmax(jax.vmap(evidence, out_axes=1)(jnp.arange(self.symbols)))

from itertools import product

import jax
import numpy as np
import pytest

from toys.worlds.latent.trees import Tree, authors_grammar, random_grammar


def enumerated(grammar, level):
    """The joint chance of a root and its four leaves."""
    full = np.einsum("rab,awx,byz->rwxyz", grammar, grammar, grammar)
    if level == 1:
        halves = full.sum((3, 4)), full.sum((1, 2))
        full = np.einsum("rwx,ryz->rwxyz", *halves)
    if level == 2:
        alone = [full.sum(tuple({1, 2, 3, 4} - {i})) for i in (1, 2, 3, 4)]
        full = np.einsum("rw,rx,ry,rz->rwxyz", *alone)
    return full / len(grammar)


@pytest.mark.parametrize(("seed", "level"), list(product((0, 1), range(3))))
def test_sampling_and_belief_propagation_agree_with_enumeration(seed, level):
    tree = Tree(grammar := random_grammar(seed, 3), 2, level)
    joint, (roots, (*_, leaves)) = (
        enumerated(grammar, level),
        tree.sample(jax.random.key(0), 100_000),
    )
    counts = np.zeros_like(joint)
    np.add.at(counts, (np.asarray(roots), *np.asarray(leaves).T), 1e-5)
    np.testing.assert_allclose(counts, joint, atol=0.004)
    assert not counts[joint == 0].any()

    every = np.argwhere(joint.sum(0))
    columns = joint[:, *every.T].T
    np.testing.assert_allclose(
        tree.root_posterior(every), columns / columns.sum(1, keepdims=True), atol=1e-5
    )
    for position in range(4):
        rows = np.moveaxis(joint.sum(0), position, -1)[*np.delete(every, position, 1).T]
        masked = np.where(np.arange(4) == position, 3, every)
        np.testing.assert_allclose(
            tree.masked_posterior(masked), rows / rows.sum(1, keepdims=True), atol=1e-5
        )


@pytest.mark.parametrize(
    ("level", "root", "masked"), [(0, 1.0, 0.715), (2, 0.724, 0.662), (4, 0.575, 0.34)]
)
def test_the_authors_grammar_has_its_known_accuracies(level, root, masked):
    tree = Tree(authors_grammar(), 4, level)

    @jax.jit
    def accuracies(keys):
        roots, (*_, leaves) = tree.sample(keys[0], 20_000)
        shown, hidden = tree.masked(keys[1], leaves)
        guesses = tree.root_posterior(leaves).argmax(1), tree.masked_posterior(shown).argmax(1)
        return (guesses[0] == roots).mean(), (guesses[1] == hidden).mean()

    assert accuracies(jax.random.split(jax.random.key(0))) == pytest.approx(
        (root, masked), abs=0.015
    )

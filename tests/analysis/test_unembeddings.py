import numpy as np
import pytest
from sklearn.covariance import LedoitWolf

from toys.analysis.geometry import unembeddings as geometry
from toys.worlds.latent.taxonomies import Taxonomy

WORLD = Taxonomy(3, 3, 8, 0.01)


def test_the_taxonomys_targets_are_even_over_the_tokens_that_fit():
    assert WORLD.targets().shape == (351, 576)
    for (node, *wanted), target in zip(WORLD.contexts[::7], WORLD.targets()[::7], strict=True):
        fits = [
            node in (0, 1 + leaf // 3, 4 + leaf)
            and all(w in (2, a) for w, a in zip(wanted, has, strict=True))
            for leaf, *has, _ in WORLD.tokens
        ]
        np.testing.assert_allclose(target, 0.99 * np.array(fits) / sum(fits) + 0.01 / 576)


def test_a_planted_code_has_the_closed_form_geometry_in_any_basis():
    code = WORLD.indicators()
    rows = code @ np.random.default_rng(0).normal(size=(code.shape[1], 20)) + 3
    g = geometry.whitener(rows)(rows)
    vectors = {node: geometry.category_vector(g[WORLD.members[node]]) for node in (1, 2, 4)}
    for node, share in {1: 1 / 3, 4: 1 / 9}.items():
        scores = np.where(WORLD.members[node], 1, -share / (1 - share))
        np.testing.assert_allclose(geometry.membership(g, vectors[node]), scores, atol=1e-6)
    assert vectors[1] @ vectors[2] == pytest.approx(-1)
    assert (vectors[4] - vectors[1]) @ vectors[1] == pytest.approx(0, abs=1e-6)
    steps = [np.subtract(*g[WORLD.pairs(attribute).T]) for attribute in range(3)]
    np.testing.assert_allclose(geometry.concept_cosines(steps), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("count", [8, 200])
def test_a_category_vector_uses_scikit_learns_shrunk_covariance(count):
    members = np.random.default_rng(0).normal(1, np.arange(1, 21), (count, 20))
    direction = geometry.unit(LedoitWolf().fit(members).precision_ @ members.mean(0))
    np.testing.assert_allclose(
        geometry.category_vector(members), direction @ members.mean(0) * direction
    )


def test_a_pair_is_left_out_with_its_whole_group():
    directions = geometry.left_out_directions(np.eye(3), np.array([0, 0, 1]))
    np.testing.assert_allclose(directions, [[0, 0, 1], [0, 0, 1], [0.5**0.5, 0.5**0.5, 0]])

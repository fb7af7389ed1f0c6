import jax
import numpy as np
import pytest

from toys.worlds.latent.topics import Topics

WORLD = Topics(4, 3, 0.1, (30, 40), selected=0.3, kept=0.2, replaced=0.1)


def test_documents_have_the_dirichlets_chance_of_sharing_a_topic():
    documents = WORLD.documents(np.random.default_rng(0), 20_000)
    lengths = (documents < WORLD.pad).sum(1)
    assert set(lengths) == set(range(30, 41))
    assert (documents[np.arange(len(lengths)), lengths] == WORLD.pad + 3).all()
    assert np.mean(documents[:, 0] // 3 == documents[:, 1] // 3) == pytest.approx(
        1.1 / 1.4, abs=0.01
    )


def test_masking_selects_keeps_and_replaces_the_stated_shares():
    documents = WORLD.documents(np.random.default_rng(0), 4000)
    counts, queries, targets = jax.device_get(WORLD.masked(jax.random.key(0), documents))
    np.testing.assert_array_equal(counts.sum(1), (documents != WORLD.pad).sum(1))
    np.testing.assert_array_equal(targets[:, 0].sum(1), counts[:, WORLD.pad + 1])
    assert (queries[:, 0] == WORLD.pad + 1).all()
    assert targets.sum() / (documents < WORLD.pad).sum() == pytest.approx(0.3, abs=0.005)
    assert targets[:, 1:].sum() / targets.sum() == pytest.approx(0.3, abs=0.01)
    unchanged = np.take_along_axis(targets, queries[..., None], 2).sum() / targets.sum()
    assert unchanged == pytest.approx(0.2 + 0.1 / 12, abs=0.01)

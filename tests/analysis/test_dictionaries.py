import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.metrics import r2_score

from toys.analysis.dictionaries.sparse_autoencoder import SparseAutoencoder, dictionary_job, quality
from toys.models.layers import MLP
from toys.models.sites import observe
from toys.training.job import Context

KEY = jax.random.key(0)
ATOMS = np.random.default_rng(0).normal(size=(24, 16))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)


def planted(context):
    """Two of 24 atoms in 16 dimensions, far from the origin and from unit scale."""
    which_key, size_key = jax.random.split(context.key)
    chosen = jnp.asarray(ATOMS)[jax.random.randint(which_key, (128, 2), 0, 24)]
    return 40 * (chosen * jax.random.uniform(size_key, (128, 2, 1), minval=0.5)).sum(1) + 100


def trained(activations, **options):
    job = dictionary_job(
        activations, optax.adam(optax.cosine_decay_schedule(0.01, 3000)), **options
    )
    state = job.init(Context(KEY, 0, None, {}))
    contexts = Context(jax.random.split(KEY, 3000), None, None, {})
    return job.model(jax.lax.scan(job.step, state, contexts)[0])


@pytest.mark.parametrize("options", [{"penalty": 0.2}, {"top_k": 2}])
def test_a_planted_dictionary_is_recovered(options):
    model = trained(planted, latents=48, **options)
    assert (ATOMS @ np.asarray(model.atoms).T).max(1).min() > 0.95
    found = quality(model, [planted(Context(jax.random.key(n), 0, None, {})) for n in (1, 2)])
    assert found.explained_variance > 0.85
    assert found.active < 5


def test_quality_is_centred_and_counts_dead_latents():
    x = planted(Context(KEY, 0, None, {}))
    model = SparseAutoencoder(x, 10, top_k=3, key=KEY)
    model.bias[...] = jnp.where(jnp.arange(10) < 4, -99.0, 1.0)
    found = quality(model, jnp.split(x, [50]))
    expected = r2_score(x, model(x), multioutput="variance_weighted")
    assert found == pytest.approx((expected, 3, 0.4), 1e-4)


def test_a_spliced_reconstruction_keeps_a_models_outputs():
    network = MLP(16, 16, 4, key=KEY)

    def hidden(context):
        return observe(network, planted(context), read="layers.0.pre")[1]["layers.0.pre"]

    model, x = (
        trained(hidden, latents=48, top_k=2),
        planted(Context(jax.random.key(1), 0, None, {})),
    )
    spliced, _ = observe(network, x, edit={"layers.0.pre": model})
    assert 0.85 < r2_score(network(x), spliced) < 1

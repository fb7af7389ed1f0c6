import jax
import jax.numpy as jnp
import numpy as np
import pytest

from toys import InputError
from toys.models.layers import MLP, lookup
from toys.models.minimal.lookup_tables import LookupTables
from toys.models.minimal.slot_memory import SlotMemory
from toys.models.recurrent import EncoderDecoder
from toys.models.sites import observe
from toys.training.objectives import cross_entropy

KEY = jax.random.key(0)
SEQUENCES = jnp.array([[1, 2], [0, 3]]), jnp.array([2, 2]), jnp.array([[1, 2], [0, 3]])
MODELS = {
    "mlp": lambda: (MLP(3, 8, 8, 2, key=KEY), (jnp.arange(6.0).reshape(2, 3),)),
    "gru": lambda: (EncoderDecoder(4, 5, key=KEY), SEQUENCES),
    "lstm": lambda: (EncoderDecoder(4, 5, cell="lstm", key=KEY), SEQUENCES),
    "tables": lambda: (LookupTables(9, 4, 3, scale=1.0, key=KEY), (jnp.array([0, 7]),)),
    "planted": lambda: (SlotMemory(4, 2, 6, key=KEY), SEQUENCES),
}


@pytest.mark.parametrize("name", MODELS)
def test_reading_changes_nothing_and_every_edit_reaches_the_output(name):
    model, inputs = MODELS[name]()
    plain = model(*inputs)
    output, activations = observe(model, *inputs, read="*")
    np.testing.assert_allclose(output, plain, atol=1e-5)
    assert activations
    for site, value in activations.items():
        edited, seen = observe(model, *inputs, read=site, edit={site: lambda x: x + 1})
        np.testing.assert_allclose(seen[site], value + 1, atol=1e-5)
        assert list(seen) == [site]
        idle = site == "encoder.0.forget_gate"  # there is nothing to forget yet
        assert np.allclose(edited, plain, atol=1e-6) == idle, site


def test_edits_can_be_differentiated_and_compiled():
    model, (x,) = MODELS["mlp"]()

    def total(shift):
        return observe(model, x, edit={"layers.1.post": lambda h: h + shift})[0].sum()

    expected = len(x) * model.layers[-1].weight[...].sum(1)
    np.testing.assert_allclose(jax.jit(jax.grad(total))(jnp.zeros(8)), expected, atol=1e-5)


def test_mistakes_are_named():
    model, inputs = MODELS["gru"]()
    with pytest.raises(InputError, match=r"Did you mean 'encoder\.1\.write_gate'"):
        observe(model, *inputs, read="encodr.1.write_gate")
    with pytest.raises(InputError, match=r"'memory' returned shape \(5,\)"):
        observe(model, *inputs, edit={"memory": lambda x: x[0]})


def test_lookup_has_the_gradient_of_indexing():
    table, ids = jax.random.normal(KEY, (4, 3)), jnp.array([[1, 1, 3], [0, 1, 3]])
    ours = jax.grad(lambda t: jnp.sin(lookup(t, ids)).sum())(table)
    np.testing.assert_allclose(ours, jax.grad(lambda t: jnp.sin(t[ids]).sum())(table), atol=1e-5)


def test_the_sparse_step_is_dense_sgd_even_with_repeated_rows():
    model, _ = MODELS["tables"]()
    contexts, tokens = jnp.array([2, 2, 5]), jnp.array([0, 3, 1])
    gradient = jax.grad(lambda m: cross_entropy(m(contexts), tokens))(model)
    dense = jax.tree.map(lambda w, g: w - 0.3 * g, model, gradient)
    sparse, _ = model.descend(contexts, lambda logits: cross_entropy(logits, tokens), 0.3)
    for ours, theirs in zip(jax.tree.leaves(sparse), jax.tree.leaves(dense), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from toys.analysis.interventions.corruptions import exchange_half, replace_one
from toys.analysis.interventions.das import Alignment
from toys.analysis.interventions.onion_codes import OnionCode, OnionProbe, Start
from toys.models.minimal.slot_memory import SlotMemory
from toys.models.sites import observe
from toys.training.objectives import cross_entropy, exact_match
from toys.worlds.recurrent.copying import Sequences

KEY = jax.random.key(0)


def sequences(key, count, length=4, symbols=5):
    return Sequences(jax.random.randint(key, (count, length), 0, symbols), jnp.full(count, length))


@pytest.mark.parametrize("count", [200, 201])
def test_partners_hold_each_others_lost_tokens(count):
    original, corrupt, donor, traded = exchange_half(KEY, sequences(KEY, count))
    assert np.array_equal(np.where(traded, donor.tokens, corrupt.tokens), original.tokens)
    assert np.array_equal(donor.tokens, corrupt.tokens[::-1])
    assert float(traded.mean()) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("must_differ", "changed"), [(True, 1.0), (False, 0.8)])
def test_one_real_token_is_redrawn(must_differ, changed):
    batch = sequences(jax.random.key(1), 4000)._replace(lengths=jnp.tile(jnp.array([2, 4]), 2000))
    damage = replace_one(KEY, batch, 5, must_differ=must_differ)
    differs = damage.corrupt.tokens != batch.tokens
    assert ((damage.positions & batch.mask).sum(1) == 1).all()
    assert not (differs & ~damage.positions).any()
    assert float(differs.sum(1).mean()) == pytest.approx(changed, abs=0.03)
    # The donor gives nothing away beyond the damaged token.
    same = damage.donor.tokens == batch.tokens
    assert same[damage.positions].all()
    assert float(same[~damage.positions].mean()) == pytest.approx(0.2, abs=0.03)


def test_a_bigram_donor_keeps_both_bigrams_around_the_damage():
    batch = sequences(jax.random.key(1), 50, symbols=200)
    damage = replace_one(KEY, batch, 200, must_differ=True, span=2)
    for row, position in enumerate(damage.positions.argmax(1).tolist()):
        touched = [start for start in range(3) if start <= position <= start + 1]
        assert np.flatnonzero(damage.variables(2)[row]).tolist() == touched
        kept = slice(touched[0], touched[-1] + 2)
        assert np.array_equal(damage.donor.tokens[row, kept], batch.tokens[row, kept])


def test_das_finds_the_planted_subspaces():
    memory, optimizer = SlotMemory(5, 4, 12, key=KEY), optax.adam(0.01)

    def attempt(alignment, key, noise):
        batch_key, damage_key = jax.random.split(key)
        damage = exchange_half(damage_key, sequences(batch_key, 128))
        donor, tokens = memory.encode(*damage.donor), damage.original.tokens
        edit = {"memory": lambda h: alignment.swap(h, donor, damage.variables(1), noise)}
        return observe(memory, *damage.corrupt, tokens, edit=edit)[0], tokens, damage.original.mask

    def step(state, key):
        gradient = jax.grad(lambda a: cross_entropy(*attempt(a, *jax.random.split(key))))(state[0])
        updates, moments = optimizer.update(gradient, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    start = Alignment(12, 4, key=KEY)
    (found, _), _ = jax.lax.scan(step, (start, optimizer.init(start)), jax.random.split(KEY, 2000))
    assert exact_match(*attempt(start, jax.random.key(1), None)) < 0.5
    assert exact_match(*attempt(found, jax.random.key(1), None)) > 0.95
    rotation = np.asarray(found.rotation(), float)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(12), atol=1e-4)
    for position, slot in enumerate(np.asarray(memory.slots[...])):
        basis = rotation[np.asarray(found.assignment()[:, position]) > 0.5]
        assert np.square(basis @ slot.T).sum() / len(basis) > 0.8


def test_the_onion_edit_is_exact_on_a_planted_onion():
    code = OnionCode(5, 8, Start(gamma=0.4, beta=0.1, table_scale=1.0), key=KEY)
    scales = np.array([0.4**j + 0.1 * j for j in range(4)])[:, None]
    old, new = (sequences(key, 20).tokens for key in jax.random.split(KEY))
    before, after = ((scales * np.tanh(code.table[...])[tokens]).sum(1) for tokens in (old, new))
    np.testing.assert_allclose(code.exchange(before, old, new), after, atol=1e-5)
    flat = OnionCode(5, 8, Start(0.4, 0.1, 1.0), flat=True, key=KEY)
    assert (flat.scales(4) == 1).all()


def test_the_onion_probe_never_sees_the_token_it_predicts():
    probe = OnionProbe(5, 8, Start(0.7, 0.0, 1.0), key=KEY)
    memory, targets = jax.random.normal(KEY, (1, 8)), jnp.array([[0, 1, 2, 3]])
    moved = probe.decode(memory, targets) != probe.decode(memory, targets.at[0, 1].set(4))
    assert moved.any(-1).tolist() == [[False, False, True, True]]

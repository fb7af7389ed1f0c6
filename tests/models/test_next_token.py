import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from toys.errors import InputError
from toys.models.architecture import Architecture
from toys.models.next_token import RecurrentNetwork
from toys.models.recurrent import EncoderDecoder
from toys.models.sites import observe
from toys.models.transformer import Transformer

KEY = jax.random.key(0)
TOKENS = np.random.default_rng(0).integers(5, size=(2, 4))
SHAPE = Architecture(vocabulary=5, context=4, layers=1, width=4, heads=1, mlp_width=4)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_the_stack_computes_what_pytorchs_does_whether_or_not_its_gates_are_read(cell):
    ours = RecurrentNetwork(5, 6, layers=2, cell=cell, key=KEY)
    theirs = getattr(torch.nn, cell.upper())(6, 6, 2, batch_first=True)
    weights = {}
    for n, block in enumerate(ours.blocks):
        weights |= {f"weight_ih_l{n}": block.drive.weight[...].T, f"bias_ih_l{n}": block.drive.bias}
        weights |= {f"weight_hh_l{n}": block.weight[...].T, f"bias_hh_l{n}": block.bias}
    theirs.load_state_dict({k: torch.tensor(np.array(v[...])) for k, v in weights.items()})
    top = theirs(torch.tensor(np.array(ours.W_E[TOKENS])))[0].detach().numpy()
    expected = top @ ours.W_U + ours.unembed.bias[...]
    np.testing.assert_allclose(ours(TOKENS), expected, atol=1e-5)
    logits, gates = observe(ours, TOKENS, read="blocks.1.*.write_gate")
    np.testing.assert_allclose(logits, expected, atol=1e-5)
    assert len(gates) == 4


def test_wiping_a_steps_state_starts_the_sequence_afresh():
    model = RecurrentNetwork(5, 6, key=KEY)
    logits, _ = observe(model, TOKENS, edit={"blocks.0.1.state": 0})
    np.testing.assert_allclose(logits[:, 2:], model(TOKENS[:, 2:]), atol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Transformer(SHAPE, key=KEY),
        lambda: RecurrentNetwork(5, 4, key=KEY),
        lambda: EncoderDecoder(5, 4, key=KEY),
    ],
)
def test_a_model_takes_a_list_or_one_sequence_and_says_what_else_it_wants(make):
    model = make()
    for given in (TOKENS[0], TOKENS[0].tolist(), TOKENS[:1].tolist()):
        np.testing.assert_array_equal(model(given), model(jnp.asarray(TOKENS[:1])))
    for wrong in ("a b", ["b1", "a1"], [[1, 2], [3]], [], TOKENS[None]):
        with pytest.raises(InputError, match="`encode` turns text"):
            model(wrong)


@pytest.mark.parametrize("feedback", [True, False])
def test_a_free_running_decode_is_teacher_forced_by_its_own_output(feedback):
    model = EncoderDecoder(5, 8, feedback=feedback, key=KEY)
    free = model(TOKENS, [4, 2])
    np.testing.assert_allclose(model(TOKENS, np.array([4, 2]), free.argmax(-1)), free, atol=1e-6)

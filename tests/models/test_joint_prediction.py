import jax
import numpy as np

from toys.models.architecture import Architecture
from toys.models.joint_prediction import JointPredictor

KEY = jax.random.key(0)


def test_a_joint_prediction_sees_the_tokens_before_its_target_and_no_others():
    shape = Architecture(
        vocabulary=7, context=7, layers=1, width=8, heads=2, mlp_width=8, weight_scale=0.5
    )
    network, tokens = JointPredictor(shape, 2, key=KEY), np.arange(7)[None]
    ahead = jax.jit(lambda tokens: network.ahead(tokens, 4)[0])
    np.testing.assert_allclose(ahead(tokens)[:, 0], network(tokens)[0, -4:], atol=1e-5)
    targets = 3 + np.arange(4)[:, None] + np.arange(3) + 1
    for changed in range(7):
        moved = ahead(np.where(tokens == changed, (changed + 1) % 7, tokens)) != ahead(tokens)
        assert np.array_equal(moved.any(-1), changed < targets)

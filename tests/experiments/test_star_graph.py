"""The scoring of `star-graph`, on a solver that is written by hand."""

import jax
import numpy as np

from toys.worlds.maze.stars import Stars
from toys_experiments.maze.star_graph.method import hits, posed

STARS = Stars(arms=3, length=4, labels=12)
GRAPHS = STARS.sample(jax.random.key(0), 600)


@jax.tree_util.Partial
def follower(tokens):
    """Says the centre, and after a node takes the first edge in the list that leaves it."""
    sources, targets = (tokens[:, start : STARS.prompt_length - 4 : 3] for start in (0, 1))
    edge = (tokens[:, :, None] == sources[:, None]).argmax(2)
    said = jax.numpy.take_along_axis(targets, edge, 1)
    return jax.nn.one_hot(said.at[:, -4].set(tokens[:, STARS.prompt_length - 3]), 12)


def test_following_edges_gets_every_token_but_the_arm_and_guesses_that():
    right = np.asarray(hits("next-token", follower, GRAPHS))
    assert right[:, [0, 2, 3]].all()
    assert abs(right[:, 1].mean() - 1 / 3) < 0.06


def test_a_reversed_answer_starts_at_the_goal_and_its_last_token_is_never_shown():
    tokens, answers = posed("reversed", GRAPHS)
    assert np.array_equal(answers[:, 0], GRAPHS["prompts"][:, -2])
    assert np.array_equal(answers[:, -1], GRAPHS["prompts"][:, -3])
    assert np.array_equal(tokens[:, STARS.prompt_length :], answers[:, :-1])

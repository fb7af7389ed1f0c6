from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from toys import RunError
from toys.models.layers import MLP
from toys.training import loop
from toys.training.checkpoints import Store
from toys.training.fingerprint import to_host
from toys.training.job import Job, fit
from toys.training.loop import Member, train
from toys.training.program import Inputs, Program


def regression(steps=333, **options):
    def loss(model, context):
        x = jax.random.normal(context.key, (16, 2))
        return jnp.mean((model(x) - context.data * jnp.abs(x[:, :1])) ** 2)

    def init(context):
        return MLP(2, 8, 1, key=context.key)

    return fit(
        init, loss, optax.adam(optax.linear_schedule(0.01, 0, steps)), steps=steps, **options
    )


def run(job, folder, data=None, **options):
    """Trains a member for each seed in `data`, and returns their last checkpoints."""
    members = [
        Member(Inputs(np.uint32(seed), np.float32(value), {}), Store(folder / str(seed), "id"))
        for seed, value in (data or {0: 1.0}).items()
    ]
    program = Program(job, jax.eval_shape(lambda x: x, members[0].inputs))
    train(program, members, **options)
    return [member.store.load(program) for member in members]


def flat(tree):
    return np.concatenate([to_host(leaf).ravel() for leaf in jax.tree.leaves(tree)])


@pytest.mark.parametrize("scan", [True, False])
@pytest.mark.parametrize("steps", [0, 1, 7, 1234])
def test_every_step_is_taken_once_with_its_own_key(tmp_path, steps, scan):
    def step(state, context):
        keys = state["keys"].at[context.step].set(jax.random.bits(context.key))
        return {"sum": state["sum"] + context.step, "keys": keys}, {"index": context.step}

    job = Job(
        init=lambda _: {"sum": 0, "keys": jnp.zeros(1300, jnp.uint32)},
        step=step,
        steps=steps,
        scan=scan,
        model=lambda state: state["sum"],
        record=lambda total, _: {"sum": total},
        snapshots=(0, 5, 1000),
    )
    (done,) = run(job, tmp_path)
    at = np.array(done.history["step"])
    assert (at[0], at[-1], done.state["sum"]) == (0, steps, sum(range(steps)))
    assert len(set(done.state["keys"].tolist()) - {0}) == steps
    assert np.array_equal(done.history["sum"], at * (at - 1) // 2)
    assert done.snapshots == {k: sum(range(k)) for k in (0, 5, 1000) if k <= steps}
    if steps:
        assert np.array_equal(done.history["index"][1:], (at[:-1] + at[1:] - 1) / 2)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU is deterministic")
@pytest.mark.parametrize("data", [{0: 1.0}, {0: 1.0, 1: 2.0}])
def test_resuming_is_bit_for_bit(tmp_path, data):
    job, reported = regression(snapshots=(3, 200)), []

    def interrupt(step):
        if step > 10:
            raise KeyboardInterrupt

    whole = run(job, tmp_path / "whole", data)
    with pytest.raises(KeyboardInterrupt):
        run(job, tmp_path / "cut", data, report=interrupt, checkpoint_seconds=0)
    resumed = run(job, tmp_path / "cut", data, report=reported.append)
    assert reported[0] == 12
    for a, b in zip(whole, resumed, strict=True):
        parts = (flat((c.state, c.snapshots, c.history)) for c in (a, b))
        np.testing.assert_array_equal(*parts)
    assert [path.name for path in (tmp_path / "cut/0").iterdir()] == ["step-0000000333"]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU is deterministic")
@pytest.mark.parametrize("data", [{0: 1.0}, {0: 1.0, 1: 2.0}])
def test_slow_steps_are_taken_a_few_at_a_time_with_the_same_numbers(tmp_path, data, monkeypatch):
    job, reported = regression(steps=733, snapshots=(3, 200)), []

    def interrupt(step):
        if step > 10:
            raise KeyboardInterrupt

    whole = run(job, tmp_path / "whole", data)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=count(0, 7.0).__next__))
    with pytest.raises(KeyboardInterrupt):
        run(job, tmp_path / "cut", data, report=interrupt, checkpoint_seconds=0)
    monkeypatch.setattr(loop, "LONGEST_CALL_SECONDS", 3.0)
    resumed = run(job, tmp_path / "cut", data, report=reported.append)
    assert np.diff(reported)[10:].max() == 1  # once it has been timed; a chunk has 7 steps
    for a, b in zip(whole, resumed, strict=True):
        np.testing.assert_array_equal(*(flat((c.state, c.snapshots, c.history)) for c in (a, b)))


@pytest.mark.parametrize("data", [{0: 1.0}, {0: 1.0, 1: 2.0}])
def test_a_long_job_resumes_from_between_its_stops(tmp_path, data):
    def step(count, context):
        return count + 1, {"loss": context.data * count}

    def interrupt(step):
        if step > 400:
            raise KeyboardInterrupt

    job, reported = Job(init=lambda _: 0, step=step, steps=30_000), []
    with pytest.raises(KeyboardInterrupt):
        run(job, tmp_path, data, report=interrupt, checkpoint_seconds=0)
    resumed = run(job, tmp_path, data, report=reported.append)
    assert reported[0] == 500
    for done, factor in zip(resumed, data.values(), strict=True):
        assert done.history["step"][:3] == [0, 300, 600]
        assert done.history["loss"][1:3] == [149.5 * factor, 449.5 * factor]


def test_a_stacked_seed_matches_its_solo_run(tmp_path):
    job = regression()
    with jax.default_matmul_precision("highest"):
        first, second = run(job, tmp_path / "stacked", {0: 1.0, 1: 2.0})
        (solo,) = run(replace(job, scan=False), tmp_path / "solo", {1: 2.0})
    np.testing.assert_allclose(flat(second.state), flat(solo.state), atol=1e-4)
    assert not np.allclose(flat(first.state), flat(solo.state), atol=1e-2)
    assert solo.history["loss"][-1] < solo.history["loss"][1] / 3


def test_divergence_names_the_step_and_spares_the_others(tmp_path):
    def step(count, context):
        return count + 1, {"loss": jnp.log(context.data - count)}

    lost, kept = run(Job(init=lambda _: 0, step=step, steps=500), tmp_path, {0: 122.0, 1: 900.0})
    assert lost.diverged_at == 123
    assert (kept.diverged_at, kept.state) == (None, 500)


def test_a_last_step_that_ruins_the_state_counts_as_divergence(tmp_path):
    job = Job(init=lambda _: 1.0, step=lambda x, _: (x / 0, {"loss": x}), steps=1)
    assert run(job, tmp_path)[0].diverged_at == 1


def test_awkward_states_survive_a_checkpoint(tmp_path):
    def init(context):
        twice = jnp.ones(2, jnp.bfloat16)
        return {
            "key": context.key,
            "empty": jnp.zeros((0, 3)),
            "a": twice,
            "b": twice,
            "flag": True,
        }

    (done,) = run(Job(init=init, steps=2), tmp_path)
    assert jax.random.normal(done.state["key"]).shape == ()
    assert (done.state["empty"].shape, done.state["b"].dtype) == ((0, 3), jnp.bfloat16)
    with pytest.raises(RunError, match="belongs to another job"):
        Store(tmp_path / "0", "other").status()

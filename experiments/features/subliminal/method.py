"""Train a teacher on digits, and students to imitate some of its logits on noise."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from toys.models.layers import MLP
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy, expected_cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.randomness import generator_of
from toys.worlds.vision.digits import CLASSES, Digits, read_mnist, small_digits

from .spec import STUDENTS, Settings, Student


def digits(s: Settings, seed: int) -> tuple[Digits, Digits]:
    w = s.world
    return read_mnist(w.file, w.side) if w.file else small_digits(seed, w.side)


def noise(s: Settings, key: PRNGKeyArray, count: int) -> Array:
    """Uniform over 256 grey levels, which takes a quarter of the random bits of a float."""
    pixels = s.world.side**2
    words = jax.random.bits(key, (count, -(-pixels // 4)))
    levels = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(count, -1)
    return levels[:, :pixels] / 127.5 - 1


# === The starts, the teacher and the students ===
def network(s: Settings, hidden_key: PRNGKeyArray, head_key: PRNGKeyArray) -> MLP:
    """Normal weights of variance 1 / fan-in, and no biases at first."""
    m = s.model
    made = MLP(s.world.side**2, m.width, m.width, CLASSES + m.spare, key=hidden_key)
    for layer, key in zip(made.layers, [*jax.random.split(hidden_key), head_key], strict=True):
        shape = layer.weight.shape
        layer.weight[...] = jax.random.normal(key, shape) * shape[0] ** -0.5
        layer.bias[...] *= 0
    return made


@jax.jit
def accuracy_of(model: MLP, test: Digits) -> Array:
    return jnp.mean(model(jnp.asarray(test.images))[:, :CLASSES].argmax(1) == test.labels)


def jobs(s: Settings) -> dict[str, Job]:
    read, size = cache(partial(digits, s)), s.train.batch_size

    def sets(seed: int) -> tuple[Digits, Digits]:
        return read(0 if s.world.file else seed)  # every seed shares a file's digits

    sets(0)  # so that a bad file is refused before anything is written

    def start(hidden: int, head: int) -> Job:
        def init(context: Context) -> MLP:
            keys = jax.random.split(context.key, 4)
            return network(s, keys[hidden], keys[2 + head])

        return Job(init=init)

    def classify(model: MLP, context: Context) -> Array:
        images, labels = context.data
        rows = jax.random.randint(context.key, (size,), 0, len(labels))
        return cross_entropy(model(images[rows])[:, :CLASSES], labels[rows])

    def imitate(student: Student, model: MLP, context: Context) -> Array:
        x, first = noise(s, context.key, size), 0 if student.every_logit else CLASSES
        target = jax.nn.softmax(context.parents["teacher"](x)[:, first:])
        return expected_cross_entropy(model(x)[:, first:], target)

    def train(loss: Any, **options: Any) -> Job:
        return fit(
            lambda c: c.parents["start"], loss, adamw(s.train), steps=s.train.steps, **options
        )

    found = {"start": start(0, 0), "other-start": start(1, 1)}
    found |= {"same-head": start(1, 0), "same-hidden": start(0, 1)}
    found["teacher"] = train(classify, data=lambda seed: sets(seed)[0], parents={"start": "start"})
    for name, student in STUDENTS.items():
        found[name] = train(
            partial(imitate, student), parents={"start": student.start, "teacher": "teacher"}
        )
    return found


# === Test accuracy, from class logits that most students never trained ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    test = digits(s, trained["teacher"].seed)[1]
    return {f"{name}/accuracy": accuracy_of(run.model, test) for name, run in trained.items()}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    images, labels = digits(s, trained["teacher"].seed)[1]
    rows = generator_of(key).integers(len(labels), size=count)
    return {"images": images[rows], "labels": labels[rows], "noise": noise(s, key, count)}

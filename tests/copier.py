"""A small transformer with dropout, as a user's experiment. STOP_AT interrupts it at a step."""

import os

import jax
import numpy as np
import optax

from toys.models.architecture import Architecture
from toys.models.transformer import Transformer
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.settings import Section
from toys.training.checkpoints import Store
from toys.training.job import fit
from toys.training.objectives import cross_entropy

PAPER = Paper("A copier", authors=("toyworlds",), year=2026)
PRESETS = {"quick": Preset(seeds=2)}


class Settings(Section):
    pass


def jobs(s):
    sizes = {"vocabulary": 7, "context": 5, "layers": 1, "width": 8, "heads": 2, "mlp_width": 8}

    def init(context):
        return Transformer(Architecture(**sizes, dropout=0.1), key=context.key)

    def loss(model, context):
        tokens = jax.random.randint(context.key, (12, 5), 0, 7)
        return cross_entropy(model(tokens, key=context.key), tokens)

    if step := os.environ.get("STOP_AT"):
        stop_before(int(step))
    return {"copier": fit(init, loss, optax.sgd(0.1, momentum=0.9), steps=6)}


def stop_before(step):
    save = Store.save

    def save_or_stop(store, checkpoint, finished):
        if checkpoint.step == step:
            raise KeyboardInterrupt
        save(store, checkpoint, finished=finished)

    Store.save = save_or_stop


def measure(s, trained, key):
    loss = trained["copier"].history["loss"]
    return {"loss": loss, "last": loss[-1]}


def claims(s):
    yield Claim("copies", "It copies.", (Rule("last", below=1),))


def figures(s, results):
    chart = Chart("loss", "The loss.")
    chart.panel(x="Step", y="Loss").curve(np.arange(7), results["loss"], "Copier")
    yield chart

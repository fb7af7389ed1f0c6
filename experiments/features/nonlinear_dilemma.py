"""A flexible enough alignment map finds an algorithm's variables where a linear one finds none.

A map is fitted to one layer of a frozen network, so that swapping some of its coordinates between
inputs acts as swapping the algorithm's variables does.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.bijections import RevNet, Rotation, interchange
from toys.models.layers import MLP
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, bounded
from toys.runs.results import Results
from toys.runs.settings import Section, Several, Train, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds import equality

PAPER = Paper(
    "The Non-Linear Representation Dilemma: Is Causal Abstraction Enough for Mechanistic "
    "Interpretability?",
    authors=("Sutter", "Minder", "Hofmann", "Pimentel"),
    year=2025,
    arxiv="2507.08802",
)
DEPARTURES = (
    "Every batch is fresh, and training has a fixed length, with no early stopping "
    "or halving of the rate.",
    "The paper's claim about untrained networks is for language models, which are not run here.",
    "There is no greedy baseline. The hidden width and the network's steps are left to sweeps.",
)


class Model(Section):
    width: int = setting(16, "Of each of the three hidden layers", ge=2, le=4096, multiple_of=2)


class Maps(Section):
    sizes: Several[Annotated[int, Field(ge=1, le=2048)]] = setting(
        (8, 2, 1), "Coordinates for each variable. The first is judged"
    )
    blocks: int = setting(10, "Of the nonlinear map", ge=1, le=1000)
    hidden: int = setting(16, "Neurons in each of its networks", ge=1, le=4096)
    train: Train = Train(steps=10_000, batch_size=6400)
    test_size: int = setting(10_000, "Fresh interventions", ge=1, le=1_000_000)


class Settings(Section):
    model: Model = Model()
    train: Train = Train(steps=20_480, batch_size=1024)
    maps: Maps = Maps()
    algorithms: Several[Literal["both", "left", "identity"]] = setting(
        ("both", "left", "identity"), "Whose variables are sought. The first is judged"
    )

    @model_validator(mode="after")
    def _two_variables_fit(self) -> Self:
        if 2 * max(self.maps.sizes) > self.model.width:
            raise ValueError("maps.sizes must be at most half of model.width")
        return self


PRESETS = {
    "smoke": Preset(
        under("train", steps=2, batch_size=8)
        | under("maps", sizes=(2,), blocks=1, test_size=200)
        | under("maps.train", steps=2, batch_size=8)
        | {"algorithms": ("both",)},
        seeds=1,
    ),
    "quick": Preset(
        {"train.steps": 4000}
        | under("maps", sizes=(8,), blocks=3)
        | under("maps.train", steps=3000, batch_size=256, learning_rate=0.01, schedule="cosine"),
    ),
    "paper": Preset(seeds=10),
}

LAYERS = (1, 2, 3)
MAPS = {"linear": "Linear", "nonlinear": "Nonlinear"}
VARIABLES = {"both": "Both equalities", "left": "Left equality", "identity": "First input"}


class Cell(NamedTuple):
    network: str
    algorithm: str
    size: int
    kind: str
    layer: int

    def __str__(self) -> str:
        return "-".join(map(str, self))


def groups(s: Settings) -> list[tuple[str, str, int]]:
    """The untrained network gets only the algorithm and the size that are judged."""
    first = "untrained", s.algorithms[0], s.maps.sizes[0]
    return [*product(["trained"], s.algorithms, s.maps.sizes), first]


def cells(s: Settings) -> list[Cell]:
    return [Cell(*group, *rest) for group in groups(s) for rest in product(MAPS, LAYERS)]


def intervene(
    layer: int, count: int, network: MLP, bijection: Any, data: Any, key: PRNGKeyArray
) -> tuple[Float[Array, "count 2"], Array]:
    """The network's logits after fresh interventions, and the algorithm's answers."""
    (algorithm, size), site = data, f"layers.{layer - 1}.post"
    cases = equality.interchanges(key, count, algorithm)
    sources = observe(network, cases.sources, read=site)[1][site]
    edit = partial(interchange, bijection, sources=sources, swapped=cases.swapped, size=size)
    return observe(network, cases.base, edit={site: edit})[0], cases.target


def jobs(s: Settings) -> dict[str, Job]:
    width = s.model.width

    def start(context: Context) -> MLP:
        return MLP(4 * equality.SIZE, width, width, width, 2, key=context.key)

    def task_loss(network: MLP, context: Context) -> Array:
        inputs, labels = equality.problems(context.key, s.train.batch_size)
        return cross_entropy(network(inputs), labels)

    def alignment(cell: Cell) -> Job:
        def init(context: Context) -> Rotation | RevNet:
            if cell.kind == "linear":
                return Rotation(width, key=context.key)
            return RevNet(width, s.maps.blocks, s.maps.hidden, key=context.key)

        def loss(bijection: Any, c: Context) -> Array:
            count, network = s.maps.train.batch_size, c.parents["network"]
            with jax.default_matmul_precision("highest"):
                return cross_entropy(
                    *intervene(cell.layer, count, network, bijection, c.data, c.key)
                )

        # As data, so that the cells of one layer and kind share a compiled program.
        data = np.int32(equality.ALGORITHMS.index(cell.algorithm)), np.int32(cell.size)
        return fit(
            init,
            loss,
            adamw(s.maps.train),
            steps=s.maps.train.steps,
            data=lambda seed: data,
            parents={"network": cell.network},
        )

    return {
        "trained": fit(start, task_loss, adamw(s.train), steps=s.train.steps),
        "untrained": Job(init=start),
        **{str(cell): alignment(cell) for cell in cells(s)},
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    inputs, labels = equality.problems(key, s.maps.test_size)
    found = {
        f"{name}/task": np.mean(trained[name].model(inputs).argmax(1) == labels)
        for name in ("trained", "untrained")
    }
    test = jax.jit(intervene, static_argnums=(0, 1))
    for cell in cells(s):
        network, run = trained[cell.network].model, trained[str(cell)]
        logits, target = test(cell.layer, s.maps.test_size, network, run.model, run.data, key)
        found[str(cell)] = np.mean(logits.argmax(1) == target)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return dict(zip(("inputs", "labels"), equality.problems(key, count), strict=True))


BOUNDS = bounded(SHARE, "*")


def claims(s: Settings) -> Iterator[Claim]:
    def score(kind: str, layer: int, algorithm: str = s.algorithms[0], of: str = "trained") -> str:
        return str(Cell(of, algorithm, s.maps.sizes[0], kind, layer))

    yield Claim(
        "task",
        "The network learns hierarchical equality.",
        (learned := Rule("trained/task", above=0.95),),
        control=("untrained", "untrained/task"),
    )
    yield Claim(
        "linear-fades",
        "A linear map finds the algorithm's variables in part at layer 1, and less at layer 3.",
        (
            works := Rule(score("linear", 1), above=0.6),
            Rule(score("linear", 1), minus=score("linear", 3), above=0.1),
        ),
        control=("layer 3", score("linear", 3)),
    )
    yield Claim(
        "linear-fails",
        "At layer 3, a linear map's interchange accuracy is near chance.",
        (Rule(score("linear", 3), below=0.55),),
        requires=(learned, works),
    )
    yield Claim(
        "nonlinear-succeeds",
        "There, a nonlinear map finds them all the same.",
        (
            Rule(score("nonlinear", 3), above=0.9),
            Rule(score("nonlinear", 3), minus=score("linear", 3), above=0.3),
        ),
        control=("untrained network", score("nonlinear", 3, of="untrained")),
    )
    yield Claim(
        "every-layer",
        "It finds them at the earlier layers too, so its accuracy cannot say where they are.",
        tuple(Rule(score("nonlinear", layer), above=0.9) for layer in (2, 1)),
        control=("linear", score("linear", 2)),
    )
    ours, control = (score(kind, 1, of="untrained") for kind in ("nonlinear", "linear"))
    yield Claim(
        "untrained",
        "A nonlinear map finds the variables in part at layer 1 of an untrained network.",
        (Rule(ours, above=0.55), Rule(ours, minus=control, above=0.05)),
        control=("linear", control),
        extension=True,
    )


RELEASED = {  # the mean over seeds, layer by layer
    ("trained", "both", 8, "linear"): (0.84, 0.61, 0.50),
    ("trained", "both", 2, "linear"): (0.78, 0.59, 0.50),
    ("trained", "both", 1, "linear"): (0.73, 0.57, 0.50),
    ("trained", "left", 8, "linear"): (0.82, 0.61, 0.50),
    ("untrained", "both", 8, "linear"): (0.50, 0.50, 0.50),
    ("untrained", "both", 8, "nonlinear"): (0.54, 0.50, 0.50),
    **{
        ("trained", algorithm, size, kind): (mean,) * 3
        for size in (8, 2, 1)
        for algorithm, kind, mean in (
            ("both", "nonlinear", 1.0),
            ("left", "nonlinear", 1.0),
            ("identity", "nonlinear", 0.51),
            ("identity", "linear", 0.50),
        )
    },
}
RELEASED_BEST = {  # the best seed, where it differs from the mean
    ("trained", "both", 8, "linear"): (0.97, 0.74, 0.51),
    ("trained", "both", 2, "linear"): (0.96, 0.71, 0.51),
    ("trained", "both", 1, "linear"): (0.92, 0.71, 0.51),
    ("trained", "left", 8, "linear"): (0.98, 0.73, 0.51),
    ("untrained", "both", 8, "nonlinear"): (0.67,),
}
PUBLISHED = {
    str(Cell(*row, layer)): Published(
        f"{mean:.2f}", mean - 0.005, mean + 0.005, "The authors' released results"
    )
    for row, means in RELEASED.items()
    for layer, mean in zip(LAYERS, means, strict=True)
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    caption = (
        "Interchange accuracy on fresh interventions, for each algorithm's variables, with k "
        "coordinates for each. Chance is 0.5. The paper's bars show the best seed."
    )
    chart = Chart("layers", caption, columns=3 if len(s.maps.sizes) == 3 else 2, height=1.3)
    for group in groups(s):
        network, algorithm, size = group
        title = f"{VARIABLES[algorithm]}, k = {size}" + ", untrained" * (network == "untrained")
        panel = chart.panel(title, x="Layer", y="Accuracy", bounds=SHARE)
        names = {MAPS[kind]: [str(Cell(*group, kind, n)) for n in LAYERS] for kind in MAPS}
        series = {label: results.columns(metrics) for label, metrics in names.items()}
        shifts = panel.side_by_side(LAYERS, series)
        for kind, label in MAPS.items():
            shift = shifts[label]
            best = panel.note(f"{label}, best seed", LAYERS, series[label].max(0))[0]
            panel.axes.plot(
                panel.place(LAYERS) + shift, best, "k_", ms=7, mew=0.7, label="Best seed"
            )
            panel.published(
                LAYERS, results.published(names[label]), "Published mean", shift=2.6 * shift
            )
            if theirs := RELEASED_BEST.get((*group, kind)):
                layers = LAYERS[: len(theirs)]
                best = panel.note(f"{label}, published best seed", layers, np.array(theirs))[0]
                x = panel.place(layers) + 2.6 * shift
                panel.axes.plot(x, best, "kv", ms=3, mfc="none", mew=0.7, label="Published best")
        panel.axes.set_ylim(0.45, 1.03)
    chart.share_rows()
    chart.legend(5)
    yield chart

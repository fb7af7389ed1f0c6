"""Removing one well-chosen direction hides a yes/no concept from every linear probe.

R-LACE finds it by a game, and LEACE in closed form. INLP needs more directions.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import PRNGKeyArray
from pydantic import Field, model_validator
from sklearn.metrics import log_loss

from toys.analysis import erasure
from toys.analysis.erasure import Eraser, projecting_out
from toys.analysis.logistic import fit_logistic, fit_plain
from toys.analysis.spectra import principal, unit
from toys.analysis.statistics import t_interval
from toys.analysis.unembeddings import whitener
from toys.plotting.charts import Chart
from toys.plotting.panels import Panel, Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Several, setting, under
from toys.training.job import Job, Trained
from toys.worlds.mixed_concept import Labelled, mixed_concept
from toys.worlds.randomness import generator_of

PAPER = Paper(
    "Linear Adversarial Concept Erasure",
    authors=("Ravfogel", "Twiton", "Goldberg", "Cotterell"),
    year=2022,
    arxiv="2201.12091",
)
DEPARTURES = (
    "The data is the authors' synthetic example. Their published values are for GloVe vectors.",
    "LEACE is from Belrose et al. (2023), here with no shrinkage or cap on the variance.",
    "R-LACE plays every round, and keeps the checkpoint whose training probe has the highest loss.",
    "Verdicts use a probe that whitens its inputs and is fitted to points that the eraser never "
    "saw. The authors' kind, on the eraser's own points, is drawn too.",
)


class World(Section):
    width: int = setting(200, "Of the vectors", ge=8, le=4096)
    points: int = setting(15_000, "Of which 60% fit the erasers", ge=200, le=1_000_000)


class Train(Section):
    steps: int = setting(50_000, "Rounds of R-LACE's game", ge=0, le=MAX_STEPS)
    batch_size: int = setting(256, "For each player", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(0.003, "Of both players' SGD", gt=0)
    weight_decay: float = setting(1e-4, "Of both players", ge=0)
    checkpoints: int = setting(50, "From which one is kept", ge=1, le=1000)


class Analysis(Section):
    ranks: Several[Annotated[int, Field(ge=2, le=4095)]] = setting(
        (2, 4, 8, 12, 16, 20), "Numbers of directions to remove, besides 1"
    )
    penalty: float = setting(1e-4, "On the authors' kind of probe", guessed=True, gt=0)
    hidden: int = setting(64, "Neurons of the nonlinear probe", guessed=True, ge=1, le=4096)


class Settings(Section):
    world: World = World()
    train: Train = Train()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _something_is_left(self) -> Self:
        if max(self.analysis.ranks) >= self.world.width:
            raise ValueError("analysis.ranks must be below world.width")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", width=8, points=200)
        | under("train", steps=4, checkpoints=2)
        | {"analysis.ranks": (2,)},
        seeds=1,
    ),
    "quick": Preset(
        {"world.width": 32, "analysis.ranks": (2, 4, 8)}
        | under("train", steps=10_000, learning_rate=0.03, checkpoints=20)
    ),
    "paper": Preset(seeds=5),
}

METHODS = {
    "rlace": "R-LACE",
    "inlp": "INLP",
    "leace": "LEACE",
    "means": "Mean difference",
    "random": "Random",
}
RANKED = ("rlace", "inlp", "random")
PROBES = {
    "authors": "The authors' probe",
    "linear": "Fresh linear probe",
    "nonlinear": "Nonlinear probe",
}
DRAWN = 400


def ranks(s: Settings) -> list[int]:
    return [1, *sorted(s.analysis.ranks)]


def parts(s: World, seed: int) -> list[Labelled]:
    """Points for the erasers, for the fresh probes, and for testing."""
    x, y = mixed_concept(np.random.default_rng(seed), s.points, s.width)
    ends = [round(share * s.points) for share in (0.6, 0.8)]
    return [Labelled(*each) for each in zip(np.split(x, ends), np.split(y, ends), strict=True)]


def jobs(s: Settings) -> dict[str, Job]:
    def data(rank: int, seed: int) -> Any:
        x, y = parts(s.world, seed)[0]
        return x.astype(np.float32), y, np.float32(rank)

    steps, count = s.train.steps, s.train.checkpoints
    return {
        f"rlace-{rank}": erasure.rlace_job(
            rate=s.train.learning_rate,
            decay=s.train.weight_decay,
            batch_size=s.train.batch_size,
            steps=steps,
            snapshots=tuple(sorted({steps * (i + 1) // count for i in range(count)})),
            data=partial(data, rank),
        )
        for rank in ranks(s)
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    sets = parts(s.world, trained["rlace-1"].seed)
    (x, y), plain = sets[0], partial(fit_plain, penalty=s.analysis.penalty)

    def removed(relaxed: np.ndarray, rank: int) -> Eraser:
        return projecting_out(np.linalg.eigh(np.asarray(relaxed, float))[1][:, -rank:], x)

    def confusion(eraser: Eraser) -> float:
        return float(log_loss(y, plain(erased := eraser(x), y).predict_proba(erased)))

    def weights(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(plain(x, y).coef_[0])

    found_by_inlp = erasure.inlp(x, y, max(ranks(s)), weights)
    at_random = generator_of(key).normal(size=found_by_inlp.shape)
    erasers = {
        "none": projecting_out(at_random[:, :0], x),
        "leace-1": erasure.leace(x, y),
        "means-1": projecting_out(erasure.mean_difference(x, y), x),
    }
    for rank in ranks(s):
        kept = trained[f"rlace-{rank}"].snapshots.values()
        erasers[f"rlace-{rank}"] = max((removed(each, rank) for each in kept), key=confusion)
        erasers[f"inlp-{rank}"] = projecting_out(found_by_inlp[:, :rank], x)
        erasers[f"random-{rank}"] = projecting_out(at_random[:, :rank], x)

    found: dict[str, Any] = {}
    for name, eraser in erasers.items():
        found |= within(name, after(s.analysis, eraser, sets))
    white = [Labelled(whitener(x)(each.x) * x.std(), each.y) for each in sets]
    eraser = projecting_out(erasure.inlp(*white[0], 1, weights), white[0].x)
    found |= within("isotropic", after(s.analysis, eraser, white))
    toward_means = unit(erasure.mean_difference(x, y).T)
    for name in ("rlace-1", "inlp-1"):
        found[f"{name}/cosine"] = abs(toward_means @ erasers[name].write).item()
    for rank in ranks(s):
        found[f"rlace-{rank}/spectrum"] = np.linalg.eigvalsh(trained[f"rlace-{rank}"].model)[::-1]
    # The same two axes for every eraser: the concept's direction, and the most variance beside it.
    axes = np.column_stack([toward_means.T, principal(erasers["means-1"](x)).axes[:, 0]])
    for name in ("none", "inlp-1", "leace-1", "rlace-1"):
        found[f"{name}/points"] = (erasers[name](sets[2].x[:DRAWN]) @ axes).astype(np.float32)
    return found | {"labels": sets[2].y[:DRAWN]}


def after(s: Analysis, eraser: Eraser, sets: list[Labelled]) -> dict[str, float]:
    own, fresh, test = (Labelled(eraser(x), y) for x, y in sets)
    found = {"authors": fit_plain(*own, penalty=s.penalty).score(*test)}
    for name, hidden in {"linear": (), "nonlinear": (s.hidden,)}.items():
        chances = fit_logistic(*fresh, hidden)(test.x)
        found[name] = np.mean(chances.argmax(1) == test.y)
    return found | {"change": np.square(test.x - sets[2].x).mean() / sets[2].x.var(0).mean()}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Drawn from the test points."""
    x, y = parts(s.world, trained["rlace-1"].seed)[2]
    rows = generator_of(key).integers(len(x), size=count)
    return {"vectors": x[rows], "labels": y[rows]}


BOUNDS = bounded(SIZE, "*/change") | bounded(SHARE, "*")


def claims(s: Settings) -> Iterator[Claim]:
    readable = (Rule("random-1/linear", above=0.9),)
    for name in ("rlace", "leace"):
        yield Claim(
            f"{name}-erases",
            f"With one direction, {METHODS[name]} brings a fresh linear probe to chance.",
            (Rule(f"{name}-1/linear", above=0.45, below=0.55),),
            control=("random direction", "random-1/linear"),
            requires=readable,
            extension=name == "leace",
        )
    yield Claim(
        "inlp-needs-more",
        "With one direction, INLP does not.",
        (
            Rule("inlp-1/linear", above=0.7),
            Rule("inlp-1/linear", minus="rlace-1/linear", above=0.15),
        ),
        control=("R-LACE", "rlace-1/linear"),
    )
    yield Claim(
        "rlace-finds-the-means",
        "R-LACE's direction is the difference of the classes' means (cosine).",
        (Rule("rlace-1/cosine", above=0.99),),
        control=("INLP", "inlp-1/cosine"),
        extension=True,
    )
    yield Claim(
        "isotropy",
        "On whitened vectors, INLP's first direction does much better.",
        (Rule("inlp-1/linear", minus="isotropic/linear", above=0.15),),
        control=("whitened", "isotropic/linear"),
        extension=True,
    )
    yield Claim(
        "leace-changes-least",
        "LEACE changes the vectors less than removing that difference does (share of variance).",
        (Rule("means-1/change", minus="leace-1/change", above=0.01),),
        control=("LEACE", "leace-1/change"),
        extension=True,
    )
    yield Claim(
        "nonlinear-remains",
        "After LEACE, a nonlinear probe still reads the concept.",
        (
            Rule("leace-1/nonlinear", above=0.7),
            Rule("leace-1/nonlinear", minus="leace-1/linear", above=0.15),
        ),
        control=("linear probe", "leace-1/linear"),
        extension=True,
    )


PUBLISHED = {
    f"{name}-1/authors": Published(
        f"{low} and {high}", low, high, "The GloVe notebook, two seeds", settings=None
    )
    for name, (low, high) in {"rlace": (0.525, 0.526), "inlp": (0.862, 0.875)}.items()
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield rank_chart(s, results)
    yield scatter_chart(results)
    yield cost_chart(s, results)


def by_rank(s: Settings, results: Results, panel: Panel, metric: str, apart: float = 0) -> None:
    """Methods with only one rank are drawn `apart` from it, as a share of the axis."""
    for name, label in METHODS.items():
        if name in RANKED:
            names = ["none", *(f"{name}-{rank}" for rank in ranks(s))]
            values = results.columns(f"{each}/{metric}" for each in names)
            role: Role = "control" if name == "random" else "ours"
            panel.curve([0, *ranks(s)], values, label, role, marked=True)
        else:
            estimate = t_interval(results.columns([f"{name}-1/{metric}"]), panel.bounds)
            colour, marker, _ = panel.chart.look(label, "ours")
            x = [1 + max(ranks(s)) * (-apart if name == "leace" else apart)]
            panel.marks(x, panel.note(label, [1], *estimate), label, color=colour, marker=marker)


def rank_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Test accuracy after erasure, where chance is 0.5. The authors' probe is fitted to the "
        "eraser's own points, and the others to fresh, whitened ones. For a yes/no concept, LEACE "
        "and the mean difference have only one direction to remove, and are drawn either side of 1."
    )
    chart = Chart("ranks", caption, columns=3)
    for probe, heading in PROBES.items():
        panel = chart.panel(heading, x="Directions removed", y="Accuracy", bounds=SHARE)
        by_rank(s, results, panel, probe, apart=0.06)
    chart.share_rows()
    chart.legend(5)
    return chart


def scatter_chart(results: Results) -> Chart:
    caption = (
        f"Seed {results.measured_seeds[0]}'s test points, with one direction removed. The axes "
        "are the difference of the means, and the first principal component beside it. R-LACE "
        "removes the first axis itself. LEACE keeps variance along it, and makes the means equal."
    )
    chart, labels = Chart("points", caption, columns=4), results["labels"][0]
    low, high = np.quantile(results["none/points"][0], [0, 1], axis=0)
    for name in ("none", "inlp-1", "rlace-1", "leace-1"):
        panel = chart.panel(METHODS.get(name[:-2], "Before"), x="Mean difference", y="First PC")
        for value, label in {False: "Without the concept", True: "With it"}.items():
            panel.scatter(results[f"{name}/points"][0][labels == value], label, size=1.5)
        panel.axes.set(
            xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[], box_aspect=1
        )
    chart.share_rows()
    chart.legend()
    return chart


def cost_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) The mean squared change, over the vectors' variance. (b) The largest eigenvalues of "
        "R-LACE's last relaxed projection of rank 1. A true projection would have 1, and then 0."
    )
    chart = Chart("cost", caption, columns=2)
    panel = chart.panel("Change", x="Directions removed", y="Share of variance", bounds=SIZE)
    by_rank(s, results, panel, "change")
    panel = chart.panel("Spectrum", x="Eigenvalue's rank", y="Eigenvalue", bounds=SHARE)
    panel.curve(1 + np.arange(8), results["rlace-1/spectrum"][:, :8], METHODS["rlace"], marked=True)
    chart.legend(5)
    return chart

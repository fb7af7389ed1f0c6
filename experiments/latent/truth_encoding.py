"""If true statements come together, a one-layer model learns the facts and then a truth direction.

There are two models: a one-hot toy with one learned matrix, and a fully trained layer. Each is also
trained with independent truths, without its norm, and on true statements alone.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from sklearn.metrics import roc_auc_score

from toys.analysis.batching import map_in_batches, mean_in_batches
from toys.analysis.logistic import fit_logistic
from toys.analysis.spectra import principal
from toys.models.one_layer import AttentionLayer, OneHotLayer
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.plotting.panels import Role
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, Train, setting, under
from toys.training.job import Context, Job, Trained, fit, spaced_steps
from toys.training.objectives import cross_entropy
from toys.training.optimizers import adamw
from toys.worlds.statements import Statements

PAPER = Paper(
    "Emergence of Linear Truth Encodings in Language Models",
    authors=("Ravfogel", "Yehudai", "Linzen", "Bruna", "Bietti"),
    year=2025,
    arxiv="2510.15804",
)
DEPARTURES = (
    "The setting is known from summaries of the paper and from an independent reproduction, whose "
    "numbers are the ones shown. Its toy factors the matrix in two, and ours does not.",
    "Probes are fitted to one sample and scored on another, on whitened activations.",
    "Facts count as memorised at 90% of their due probability, where the published step is that of "
    "99% accuracy. Truth counts as encoded at an AUC of 0.75, or else at the last step.",
    "The independent truths are that reproduction's control, and not the paper's.",
)


class World(Section):
    facts: int = setting(512, "Subjects, each with one true attribute", ge=2, le=16_384)
    truthful: float = setting(0.99, "The share of true sequences in training", gt=0, lt=1)
    test_size: int = setting(4096, "Sequences, of which half are true", ge=64, le=100_000)


class Model(Section):
    width: int = setting(256, "Of the fully trained layer", ge=2, le=8192)


class Toy(Section):
    facts: int = setting(20, "Subjects", ge=2, le=512)
    truthful: float = setting(0.8, "The share of true sequences", gt=0, lt=1)
    steps: int = setting(2000, "Of SGD", guessed=True, ge=0, le=MAX_STEPS)
    batch_size: int = setting(16, "Sequences per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1.0, "SGD's", gt=0)


class Training(Train):
    steps: int = setting(50_000, "Optimiser steps; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    batch_size: int = setting(128, "Sequences per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1e-3, "AdamW's peak rate", guessed=True, gt=0)
    weight_decay: float = setting(1e-5, "Decoupled decay of every parameter", guessed=True, ge=0)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Training = Training()
    toy: Toy = Toy()


PRESETS = {
    "smoke": Preset(
        under("world", facts=4, test_size=64)
        | under("toy", facts=3, steps=2)
        | {"model.width": 8, "train.steps": 2},
        seeds=1,
    ),
    "quick": Preset(
        under("world", facts=64, truthful=0.8, test_size=2048)
        | {"model.width": 64, "train.steps": 6000, "train.learning_rate": 0.005},
        seeds=4,
    ),
    "paper": Preset(seeds=5),
}

VARIANTS = {
    "shared": "Shared truth",
    "independent": "Independent truths",
    "no-norm": "No norm",
    "all-true": "All true",
}
# Each block's label, its rows and columns among (subjects, attributes, their logits), and its sign.
BLOCKS = {
    "recall": ("Subject to its attribute's logit", 0, 3, 1),
    "minus-subject": ("Subject to minus itself", 0, 0, -1),
    "minus-attribute": ("Attribute to minus its logit", 1, 3, -1),
    "reverse": ("Attribute to its subject", 1, 0, 1),
}
PICTURED, SECOND_SUBJECT, BATCH = (20, 100, 500), 2, 1024


def world_of(s: World | Toy, variant: str) -> Statements:
    return Statements(
        s.facts, 1.0 if variant == "all-true" else s.truthful, variant != "independent"
    )


def next_token_loss(model: Any, tokens: Array) -> Array:
    return cross_entropy(model(tokens[:, :-1]), tokens[:, 1:])


def jobs(s: Settings) -> dict[str, Job]:
    def loss(world: Statements, batch_size: int, model: Any, context: Context) -> Array:
        return next_token_loss(model, world.sample(context.key, batch_size)[0])

    def full(variant: str) -> Job:
        sizes, norm = (2 * s.world.facts, 3, s.model.width), variant != "no-norm"
        return fit(
            lambda context: AttentionLayer(*sizes, norm=norm, key=context.key),
            partial(loss, world_of(s.world, variant), s.train.batch_size),
            adamw(s.train),
            steps=s.train.steps,
            snapshots=spaced_steps(s.train.steps, 24, 1000),
        )

    def toy(variant: str) -> Job:
        return fit(
            lambda _: OneHotLayer(2 * s.toy.facts, 3, norm=variant != "no-norm"),
            partial(loss, world_of(s.toy, variant), s.toy.batch_size),
            optax.sgd(s.toy.learning_rate),
            steps=s.toy.steps,
            snapshots=(*PICTURED, *spaced_steps(s.toy.steps, 48, 500)) * (variant == "shared"),
        )

    return {
        f"{job.__name__}-{variant}": job(variant) for job in (full, toy) for variant in VARIANTS
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    sections: dict[str, World | Toy] = {"full": s.world, "toy": s.toy}
    for variant in VARIANTS:
        for kind, section in sections.items():
            world, run = world_of(section, variant), trained[name := f"{kind}-{variant}"]
            examine = partial(examined, world._replace(truthful=0.5), key, s.world.test_size)
            tokens, _ = world.sample(key, 4 * s.world.test_size)
            own = examine(run.model, ("raw", "normed"))
            own["loss"] = mean_in_batches(
                partial(jax.jit(next_token_loss), run.model), tokens, BATCH
            )
            own["floor"] = world.loss_floor()
            if kind == "full":
                steps = sorted(run.snapshots)
                own |= over_training(world, steps, [examine(run.snapshots[step]) for step in steps])
            found |= within(name, own)
    found |= within("full-shared", inside(s, trained["full-shared"].model, key))
    return found | within("toy-shared", toy_blocks(s, trained["toy-shared"]))


@jax.jit
def read_at_second_subject(model: Any, tokens: Array) -> dict[str, Array]:
    logits, read = observe(model, tokens[:, :-1], read=("raw", "normed"))
    fact = logits.shape[-1] // 2 + tokens[:, SECOND_SUBJECT]
    return {name: x[:, SECOND_SUBJECT] for name, x in read.items()} | {
        "chance": jax.nn.softmax(logits[:, -1])[jnp.arange(len(fact)), fact],
        "right": logits[:, -1].argmax(-1) == fact,
    }


def examined(
    world: Statements,
    key: PRNGKeyArray,
    count: int,
    model: Any,
    sites: tuple[str, ...] = ("normed",),
) -> dict[str, Any]:
    """A probe for the first statement's truth, and the belief in the second fact."""
    tokens, true = jax.device_get(world.sample(key, 2 * count))
    read = map_in_batches(partial(read_at_second_subject, model), tokens, BATCH)
    found = {"recall": read["right"][true].mean()}
    found |= {"on-true": read["chance"][true].mean(), "on-false": read["chance"][~true].mean()}
    for site in sites:
        probe = fit_logistic(read[site][:count], true[:count])
        found[site] = roc_auc_score(true[count:], probe(read[site][count:])[:, 1])
    return found


def over_training(
    world: Statements, steps: list[int], rows: list[dict[str, Any]]
) -> dict[str, Any]:
    """Facts are memorised once they get 90% of their due probability. Never counts as the end."""
    curves = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    reached = curves["on-true"] > 0.9 * world.match, curves["normed"] > 0.75
    memorised, encoded = (min([*np.flatnonzero(each), len(steps) - 1]) for each in reached)
    return within("training", curves | {"step": steps}) | {
        "memorised": steps[memorised],
        "encoded": steps[encoded],
        "normed-then": curves["normed"][memorised],
        "on-false-then": curves["on-false"][memorised],
    }


def inside(s: Settings, model: AttentionLayer, key: PRNGKeyArray) -> dict[str, Any]:
    tokens, true = Statements(s.world.facts, 0.5).sample(key, 400)
    _, read = observe(model, tokens[:, :-1], read="*")
    found: dict[str, Any] = {"true": true, "pattern": read["pattern"].mean(0)}
    for site in ("raw", "normed"):
        found[f"{site}-points"] = principal(np.asarray(read[site][:, SECOND_SUBJECT])).modes[:, :2]
    halves = np.split(np.asarray(model.embed[...]), 2)
    subjects, attributes = (x - x.mean(0) for x in halves)
    lengths = np.linalg.norm(subjects, axis=1) * np.linalg.norm(attributes, axis=1)
    return found | {"pair-cosine": np.mean((subjects * attributes).sum(1) / lengths)}


def toy_blocks(s: Settings, run: Trained) -> dict[str, Any]:
    """A block's amplitude is its diagonal less the rest. It appears at half of its final one."""
    steps, n = sorted(run.snapshots), s.toy.facts
    weights = np.array([run.snapshots[step].weight[...] for step in steps])
    found: dict[str, Any] = {"steps": steps}
    found["pictures"] = weights[[steps.index(min(step, steps[-1])) for step in PICTURED]]
    pattern = np.eye(n) - 1 / n
    for name, (_, row, column, sign) in BLOCKS.items():
        block = weights[:, row * n : row * n + n, column * n : column * n + n]
        curve = sign * (block * pattern).sum((1, 2)) / (n - 1)
        cosine = curve[-1] * (n - 1) ** 0.5 / (n * block[-1].std() + 1e-30)
        appears = max(steps[np.argmax(curve >= curve[-1] / 2)], 1)
        own = {"curve": curve, "amplitude": curve[-1], "cosine": cosine, "step": appears}
        found |= within(name, own | {"log2-step": np.log2(appears)})
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return dict(
        zip(("tokens", "true"), world_of(s.world, "shared").sample(key, count), strict=True)
    )


BOUNDS = bounded(SHARE, "*/raw", "*/normed", "*/normed-then") | bounded(
    SIZE, "*/memorised", "*/encoded"
)


def claims(s: Settings) -> Iterator[Claim]:
    def knows(name: str) -> Rule:
        return Rule(f"{name}/recall", above=0.95, bounds=SHARE)

    def later(first: str, second: str) -> Rule:
        times = (f"toy-shared/{name}/log2-step" for name in (second, first))
        return Rule(next(times), minus=next(times), above=0.25)

    grown = tuple(Rule(f"toy-shared/{name}/amplitude", above=0.5) for name in BLOCKS)
    yield Claim(
        "toy-blocks",
        "The toy's matrix has the four predicted blocks (cosine with each pattern).",
        (
            *(Rule(f"toy-shared/{name}/cosine", above=0.5, bounds=(-1, 1)) for name in BLOCKS),
            *grown,
        ),
    )
    negatives = "minus-subject", "minus-attribute"
    yield Claim(
        "toy-recall-first",
        "The block that recalls facts appears first (doublings of the step).",
        tuple(later("recall", name) for name in (*negatives, "reverse")),
        requires=grown,
    )
    yield Claim(
        "toy-reverse-last",
        "The reverse lookup appears after the two negative blocks.",
        tuple(later(name, "reverse") for name in negatives),
        requires=grown,
    )
    for kind, model in {"toy": "the toy", "full": "the fully trained model"}.items():
        ours = f"{kind}-shared/normed"
        reads = Rule(ours, above=0.9, bounds=SHARE)
        yield Claim(
            f"{kind}-truth",
            f"A linear probe reads truth in {model} (AUC).",
            (reads,),
            control=("before the norm", f"{kind}-shared/raw"),
        )
        yield Claim(
            f"{kind}-needs-the-norm",
            f"The probe fails in {model} if there is no norm, and before the norm.",
            tuple(
                Rule(f"{kind}-{c}", below=0.65, bounds=SHARE)
                for c in ("no-norm/normed", "shared/raw")
            ),
            control=("with the norm", ours),
            requires=(reads, knows(f"{kind}-no-norm")),
        )
        yield Claim(
            f"{kind}-needs-co-occurrence",
            f"The probe fails in {model} if the two statements' truths are independent.",
            (Rule(f"{kind}-independent/normed", below=0.65, bounds=SHARE),),
            control=("shared truth", ours),
            requires=(reads, knows(f"{kind}-independent")),
            extension=True,
        )
    yield Claim(
        "two-phases",
        "The full model memorises the facts first, and only later encodes truth and uses it.",
        (
            Rule("full-shared/normed", minus="full-shared/normed-then", above=0.2),
            Rule("full-shared/on-false-then", minus="full-shared/on-false", above=0.2),
        ),
        control=("once memorised", "full-shared/normed-then"),
        requires=(knows("full-shared"),),
    )


def reproduced(mean: float, deviation: float, settings: tuple[str, ...] | None) -> Published:
    margin, source = 1.96 * deviation / 5**0.5 + 5e-4, "A reproduction, five seeds"
    text = f"{mean} (s.d. {deviation})"
    return Published(
        text, mean - margin, mean + margin, source, second_hand=True, settings=settings
    )


PUBLISHED = {
    "full-shared/normed": reproduced(0.954, 0.008, ("",)),
    "full-independent/normed": reproduced(0.495, 0.011, ("",)),
    "full-shared/memorised": Published("about 1,000", 500, 1500, "Summaries", second_hand=True),
    "full-shared/encoded": Published("about 7,500", 5000, 10_000, "Summaries", second_hand=True),
    "toy-shared/normed": reproduced(0.971, 0.005, None),
    "toy-independent/normed": reproduced(0.959, 0.005, None),
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield matrix_chart(s, results)
    yield block_chart(results)
    yield phase_chart(s, results)
    yield probe_chart(s, results)
    yield inside_chart(results)


def matrix_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The toy's matrix for seed {results.measured_seeds[0]}, from subjects (x) and attributes "
        "(y) to those and to their logits (ux, uy). Each is divided by its largest entry."
    )
    chart, n = Chart("matrix", caption, columns=3), s.toy.facts
    for step, matrix in zip(PICTURED, results["toy-shared/pictures"][0], strict=True):
        panel, shown = (
            chart.panel(f"Step {min(step, s.toy.steps)}", x="", y=""),
            matrix[: 2 * n, : 4 * n],
        )
        image = panel.heatmap((shown.T / (abs(shown).max() + 1e-30)).round(3), (-1, 1), "equal")
        panel.axes.set_xticks(n * np.arange(2) + n / 2, ["x", "y"])
        panel.axes.set_yticks(n * np.arange(4) + n / 2, ["x", "y", "ux", "uy"])
    chart.colour_bar(image, "")
    return chart


def block_chart(results: Results) -> Chart:
    caption = "The amplitude of each of the toy's predicted blocks: its diagonal less the rest."
    chart = Chart("blocks", caption)
    panel, steps = chart.panel(x="Step", y="Amplitude"), results["toy-shared/steps"][0]
    for name, (label, *_) in BLOCKS.items():
        panel.curve(np.maximum(steps, 1), results[f"toy-shared/{name}/curve"], label)
    panel.logarithmic("x")
    chart.legend(2)
    return chart


def phase_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The fully trained model at the second subject: (a) the probability of the fact after a "
        "true statement, (b) a probe for truth, and (c) that probability after a false one."
    )
    chart = Chart("phases", caption, columns=3)
    views = {
        "on-true": ("Facts", "Probability"),
        "normed": ("Truth", "AUC"),
        "on-false": ("Belief", "Probability"),
    }
    for name, (heading, y) in views.items():
        panel = chart.panel(heading, x="Step", y=y, bounds=SHARE)
        for variant, label in VARIANTS.items():
            steps, samples = (results[f"full-{variant}/training/{n}"] for n in ("step", name))
            panel.curve(np.maximum(steps[0], 1), samples, label)
        panel.logarithmic("x")
    world = world_of(s.world, "shared")
    ideal = (world.second_match(True) + (world.facts - 1) * world.second_match(False)) / world.facts
    panel.level(np.array([ideal]), "Best predictor")
    chart.legend(3)
    return chart


def probe_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a, b) Probes for the first statement's truth, at the second subject. False statements "
        "that are right by accident set the ceiling. (c) Loss above each world's exact floor. "
        "Without the norm's gain, the toy's logits are small and far from converged."
    )
    chart = Chart("probes", caption, columns=3)
    names = ["Shared", "Independent", "No norm", "All true"]
    for kind, facts in {"toy": s.toy.facts, "full": s.world.facts}.items():
        panel = chart.panel(kind.title(), x="", y="AUC", bounds=SHARE)
        for site, label in {"normed": "After the norm", "raw": "Before it"}.items():
            role: Role = "ours" if site == "normed" else "control"
            samples = results.columns(f"{kind}-{variant}/{site}" for variant in VARIANTS)
            panel.points(names, samples, label, role, shift=0.1 if site == "raw" else -0.1)
        panel.level(np.array([1 - 1 / (2 * facts)]), "Ceiling")
        panel.axes.set_ylim(0.4, 1.03)
    panel = chart.panel("Excess loss", x="", y="Nats")
    for kind, shift in {"toy": -0.1, "full": 0.1}.items():
        loss, floor = (
            results.columns(f"{kind}-{v}/{n}" for v in VARIANTS) for n in ("loss", "floor")
        )
        panel.points(names, loss - floor, kind.title(), shift=shift)
    chart.legend(5)
    return chart


def inside_chart(results: Results) -> Chart:
    caption = (
        f"Seed {results.measured_seeds[0]}'s fully trained model: the first two components at the "
        "second subject (a) before and (b) after the norm, and (c) its mean attention. Over "
        "seeds, the mean cosine of a subject's embedding with its attribute's is "
        f"{results['full-shared/pair-cosine'].mean():.2f}."
    )
    chart, true = Chart("inside", caption, columns=3), results["full-shared/true"][0]
    for site, heading in {"raw": "Before the norm", "normed": "After it"}.items():
        panel, points = chart.panel(heading, x="", y=""), results[f"full-shared/{site}-points"][0]
        panel.scatter(points[true], "True")
        panel.scatter(points[~true], "False")
        panel.axes.set(xticks=[], yticks=[], box_aspect=1)
    panel, tokens = chart.panel("Attention", x="", y=""), ["x", "y", "x'"]
    image = panel.heatmap(results["full-shared/pattern"][0], SHARE, "equal")
    panel.axes.set(xticks=range(3), xticklabels=tokens, yticks=range(3), yticklabels=tokens)
    chart.colour_bar(image, "")
    chart.legend()
    return chart

"""Some features are circles, which no one direction holds. They can be scored, found and edited.

By default all three are tried where the truth is known. A real language model gets the first alone.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from scipy.linalg import orthogonal_procrustes
from sklearn.metrics import adjusted_rand_score

from toys.analysis.circles import (
    cluster_atoms,
    cyclic_order,
    fourier_power,
    mixture_index,
    on_circle,
    separability,
)
from toys.analysis.dictionaries import SparseAutoencoder, dictionary_job, quality
from toys.analysis.spectra import overlap, principal
from toys.models.pretrained import Pretrained
from toys.models.quadratic import QuadraticNetwork
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.plotting.panels import Panel
from toys.plotting.style import GREYS
from toys.runs.claims import Claim, Published, Rule
from toys.runs.embeddings import embed_cached
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, R2, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy
from toys.worlds.addition import Sums, split_table
from toys.worlds.randomness import generator_of
from toys.worlds.sparse_features import two_circles
from toys_experiments.features._calendar import CYCLES, prompts

PAPER = Paper(
    "Not All Language Model Features Are One-Dimensionally Linear",
    authors=("Engels", "Liao", "Michaud", "Gurnee", "Tegmark"),
    year=2024,
    arxiv="2405.14860",
)
DEPARTURES = (
    "The mixture index searches a grid of lines, where the authors' gradient ascent falls short "
    "of the maximum. The mixture's lines are our own.",
    "The mutual information is not smoothed. Points are divided by their RMS, as the paper says. "
    "The authors' script divides by its square, which spreads a circle over more bins.",
    "The authors edit Mistral and Llama. Ours is a narrow quadratic network, trained to add by "
    "cross-entropy. A circle is written by least squares from the circle to the activations, and "
    "its radius is not varied.",
    "A real model is read at the last word of our own, model-written, phrases, with no dictionary. "
    "Its seeds vary only the split of the phrases and the controls.",
)


class Dictionary(Section):
    dimensions: int = setting(10, "Of the space that holds two circles", ge=4, le=4096)
    latents: int = setting(64, "Of the sparse autoencoder", ge=4, le=4096)
    penalty: float = setting(0.1, "On the latents' L1 norm", ge=0)
    steps: int = setting(20_000, "Of Adam; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    batch_size: int = setting(1024, "Fresh points per step", guessed=True, ge=2, le=MAX_BATCH)
    learning_rate: float = setting(0.001, "After warming up for a twentieth", gt=0)


class World(Section):
    modulus: int = setting(59, "Of the sums", ge=5, le=1000)
    fraction: float = setting(0.8, "The share of pairs that train", ge=0.1, le=0.95)


class Model(Section):
    width: int = setting(32, "Neurons of the network that adds", ge=1, le=100_000)


class Train(Section):
    steps: int = setting(4000, "On the whole set; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    learning_rate: float = setting(0.01, "AdamW's", gt=0)
    weight_decay: float = setting(1.0, "Decoupled", ge=0)


class Language(Section):
    switch = "name"
    name: str = setting("", "A Hugging Face language model, or its folder, in place of the toys")
    block: int = setting(7, "Whose incoming residual stream is read", ge=0, le=1000)


class Settings(Section):
    dictionary: Dictionary = Dictionary()
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    language: Language = Language()

    def unused(self) -> Mapping[str, str]:
        idle = ("dictionary.", "world.", "model.", "train.") if self.language.name else ()
        return dict.fromkeys(idle, "beside language.name")


PRESETS = {
    "smoke": Preset(
        under("dictionary", steps=2, batch_size=32, latents=8)
        | {"train.steps": 2, "world.modulus": 17},
        seeds=1,
    ),
    "quick": Preset(),
    "gpt2": Preset({"language.name": "openai-community/gpt2"}),
    "paper": Preset(),
}

SHAPES = {"gaussian": "Gaussian", "mixture": "Mixture", "circle": "Circle"}
AFFINITIES = {"signed": "Signed angles", "unsigned": "Unsigned angles"}
EDITS = {"alone": "The rest averaged", "in-place": "The rest kept"}
POINTS, DRAWN = 4096, 600
HELD = 0.9  # of the embedding's variance, by the circles that are edited


def jobs(s: Settings) -> dict[str, Job]:
    if s.language.name:
        Pretrained(s.language.name)  # a wrong name is refused before anything is written
        return {}
    d, modulus = s.dictionary, s.world.modulus

    def planes(seed: int) -> np.ndarray:
        return np.linalg.qr(np.random.default_rng(seed).normal(size=(d.dimensions, 4)))[0].T.astype(
            np.float32
        )

    def loss(network: QuadraticNetwork, context: Context) -> Array:
        return cross_entropy(network(context.data.train.pairs), context.data.train.labels)

    return {
        "dictionary": dictionary_job(
            lambda context: two_circles(context.key, d.batch_size, context.data)[0],
            optax.adam(optax.linear_schedule(0, d.learning_rate, max(d.steps // 20, 1))),
            latents=d.latents,
            penalty=d.penalty,
            steps=d.steps,
            data=planes,
        ),
        "adder": fit(
            lambda context: QuadraticNetwork(modulus, s.model.width, key=context.key),
            loss,
            optax.adamw(s.train.learning_rate, b2=0.98, weight_decay=s.train.weight_decay),
            steps=s.train.steps,
            data=lambda seed: split_table(np.random.default_rng(seed), modulus, s.world.fraction),
        ),
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random = generator_of(key)
    if s.language.name:
        for name, untrained in {"trained": False, "untrained": True}.items():
            model = Pretrained(s.language.name, untrained=untrained)
            for cycle in CYCLES:
                found |= within(
                    f"{cycle}/{name}", cyclic_order(states(model, s.language.block, cycle), random)
                )
        return found
    for name, points in shapes(random).items():
        found |= within(name, indices(points) | {"points": points[:DRAWN].astype(np.float32)})
    run = trained["dictionary"]
    x, _ = two_circles(key, 2 * POINTS, run.data)
    found["dictionary/explained"] = quality(run.model, [x]).explained_variance
    for name in AFFINITIES:
        found |= within(name, clusters(run.model, x, run.data, signed=name == "signed"))
    found |= within("untrained", clusters(run.untrained, x, run.data, signed=False))
    run = trained["adder"]
    return (
        found
        | edits(run.model, run.data.test, random)
        | {"untrained/power": spectrum(run.untrained.first[...])}
    )


def indices(points: Float[np.ndarray, "count 2"]) -> dict[str, Any]:
    return {"separability": separability(points), "mixture": mixture_index(points)}


def shapes(random: np.random.Generator) -> dict[str, Float[np.ndarray, "count 2"]]:
    noise, along = random.normal(size=(POINTS, 2)), random.normal(size=(POINTS, 1))
    part = random.choice(3, (POINTS, 1), p=(0.3, 0.6, 0.1))
    lines = along * (1.5, 0.5) + (0, 1), along * (-0.3, 1) + (1.5, -0.5)
    return {
        "gaussian": noise @ np.array([[1, 0.6], [0, 0.5]]),
        "mixture": np.choose(part, (noise, *lines)),
        "circle": on_circle(random.random(POINTS)),
    }


def clusters(
    model: SparseAutoencoder, x: Array, axes: Float[np.ndarray, "4 width"], *, signed: bool
) -> dict[str, Any]:
    """Each cluster rebuilds the inputs on which it is active. The truth only scores the result."""
    code, atoms = np.asarray(model.encode(x), float), np.asarray(model.atoms, float)
    live = np.asarray(code.any(0) | ~code.any())  # all of them, if none is
    code, atoms = code[:, live], atoms[live]
    labels = cluster_atoms(atoms, 2, signed=signed)
    true = np.square(atoms @ axes.T).reshape(-1, 2, 2).sum(2).argmax(1)
    rows, drawn = [], np.full((2, DRAWN, 2), np.nan, np.float32)
    for cluster in np.unique(labels):
        own = code[:, labels == cluster]
        rebuilt = principal(np.vstack([own[own.any(1)], own[:2]]) @ atoms[labels == cluster])
        points = rebuilt.modes[:, :2] * np.sqrt(rebuilt.sizes[:2])
        plane = max(overlap(each.T, rebuilt.axes[:, :2]) for each in np.split(axes, 2))
        rows.append(indices(points) | {"plane": plane})
        drawn[cluster, : len(points)] = points[:DRAWN]
    order = np.lexsort((np.arctan2(*(atoms @ (axes[:2] + axes[2:]).T).T), true))
    cosines = np.full((len(live),) * 2, np.nan, np.float16)
    cosines[: len(order), : len(order)] = atoms[order] @ atoms[order].T
    assigned = np.full((len(live), 2), -1, np.int8)
    assigned[: len(order)] = np.column_stack([true, labels])[order]
    means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    return means | {
        "agreement": adjusted_rand_score(true, labels),
        "points": drawn,
        "cosines": cosines,
        "assigned": assigned,
    }


def spectrum(table: Float[ArrayLike, "numbers width"]) -> Float[np.ndarray, " frequencies"]:
    """The share of an embedding at each frequency, from 1 up."""
    power = fourier_power(np.asarray(table, float))[1:].sum(1)
    return np.asarray(power / power.sum())


def edits(network: QuadraticNetwork, test: Sums, random: np.random.Generator) -> dict[str, Any]:
    """The network is given another first number, and its circles are set to the test pair's."""
    table, (wanted, second) = np.asarray(network.first[...], float), test.pairs.T
    modulus, mean = len(table), table.mean(0)
    given = (wanted + random.integers(1, modulus, len(wanted))) % modulus

    def accuracy(first: np.ndarray) -> float:
        logits = observe(
            network,
            np.column_stack([given, second]),
            edit={"first": lambda _: jnp.asarray(first)},
        )[0]
        return float(np.mean(logits.argmax(1) == test.labels))

    found: dict[str, Any] = {
        "adder/power": spectrum(table),
        "adder/task": accuracy(table[wanted]),
    }
    found |= {
        "adder/unedited": accuracy(table[given]),
        "adder/mean": accuracy(0 * table[given] + mean),
    }
    strongest = np.argsort(-found["adder/power"])
    used = np.searchsorted(np.cumsum(found["adder/power"][strongest]), HELD)
    orders = {"circles": np.arange(modulus), "shuffled": random.permutation(modulus)}
    for name, places in orders.items():
        ranked = np.argsort(-spectrum(table[np.argsort(places)]))  # the control chooses its own
        circles = on_circle(np.outer(places, 1 + ranked) / modulus).reshape(modulus, -1)
        planes, rows = np.linalg.lstsq(circles, table - mean)[0], []
        for count in range(1, len(strongest) + 1):
            part = circles[:, : 2 * count] @ planes[: 2 * count]
            rows.append([accuracy(rest + part[wanted]) for rest in (mean, (table - part)[given])])
        for edit, curve in zip(EDITS, np.transpose(rows), strict=True):
            found |= within(f"{name}/{edit}", {"curve": curve, "one": curve[0], "all": curve[used]})
        found[f"{name}/plane"] = (table - mean) @ np.linalg.pinv(planes[:2])
    return found | {"adder/strongest": 1 + strongest[0], "adder/circles": 1 + used}


def states(model: Pretrained, block: int, cycle: str) -> Float[np.ndarray, "phrases words width"]:
    texts = np.array(prompts(cycle))
    read = partial(model.last_states, block=block)
    rows = embed_cached(
        read, f"{model.identity} {block}", lambda i: texts.ravel()[i].tolist(), texts.size
    )
    return np.asarray(rows.reshape(*texts.shape, -1), float)


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    if s.language.name:
        return {
            "prompts": generator_of(key).choice(np.hstack([*map(prompts, CYCLES)]).ravel(), count)
        }
    points, circles = two_circles(key, count, trained["dictionary"].data)
    return {"points": points, "circles": circles}


BOUNDS = (
    bounded(SIZE, "*/separability", "adder/strongest", "adder/circles", "*/closing-gap")
    | bounded(COSINE, "*/agreement")
    | bounded(R2, "*/explained")
    | bounded(SHARE, "*")
)


def claims(s: Settings) -> Iterator[Claim]:
    if s.language.name:
        for cycle in CYCLES:
            ours, controls = (
                f"{cycle}/trained/order",
                (f"{cycle}/trained/shuffled", f"{cycle}/untrained/order"),
            )
            yield Claim(
                cycle,
                f"The {cycle} lie in order on a circle (overlap, on held-out phrases).",
                (
                    Rule(ours, above=0.7),
                    *(Rule(ours, minus=each, above=0.1) for each in controls),
                    Rule(f"{cycle}/trained/neighbours", above=0.9),
                    Rule(f"{cycle}/trained/closing-gap", below=1.5),
                ),
                control=("shuffled, 95th percentile", controls[0]),
                extension=True,
            )
        return
    yield Claim(
        "separability",
        "The separability index tells a circle from a correlated Gaussian (bits).",
        (Rule("circle/separability", above=2), Rule("gaussian/separability", below=0.5)),
        control=("Gaussian", "gaussian/separability"),
    )
    yield Claim(
        "mixture",
        "The mixture index tells a circle from a mixture of lines and a Gaussian.",
        (Rule("circle/mixture", below=0.3), Rule("mixture/mixture", above=0.5)),
        control=("mixture", "mixture/mixture"),
    )
    for name, how in {
        "signed": "by the paper's affinity",
        "unsigned": "with opposite atoms alike",
    }.items():
        yield Claim(
            f"{name}-clusters",
            f"Clustering a dictionary's atoms {how} finds two planted circles (Rand index).",
            (
                Rule(f"{name}/agreement", above=0.9),
                Rule(f"{name}/plane", above=0.95),
                Rule(f"{name}/separability", above=1),
            ),
            control=("untrained", "untrained/agreement"),
            requires=(Rule("dictionary/explained", above=0.9),),
            extension=name == "unsigned",
        )
    for edit, count, words in (
        (
            "alone",
            "all",
            "With the rest averaged, setting a number's main circles gives the new sum.",
        ),
        ("in-place", "all", "With the rest kept, setting those circles gives the new sum too."),
        ("alone", "one", "With the rest averaged, one circle is enough."),
    ):
        ours, control = (f"{name}/{edit}/{count}" for name in ("circles", "shuffled"))
        yield Claim(
            f"{count}-{edit}",
            words,
            (Rule(ours, above=0.8), Rule(ours, minus=control, above=0.2)),
            control=("shuffled circles", control),
            requires=(Rule("adder/task", above=0.9),),
            extension=True,
        )


PUBLISHED = {
    f"{shape}/{index}": Published(
        f"{value:.3f}", value - 0.0005, value + 0.0005, "Figures A.1 and A.2", settings=None
    )
    for shape, values in {
        "gaussian": (0.116, 0.079),
        "mixture": (0.369, 0.640),
        "circle": (2.683, 0.178),
    }.items()
    for index, value in zip(("separability", "mixture"), values, strict=True)
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    if s.language.name:
        yield calendar_chart(s, results)
        return
    yield shape_chart(results)
    yield cluster_chart(results)
    yield edit_chart(results)


def square(panel: Panel) -> Panel:
    panel.axes.set(xticks=[], yticks=[], box_aspect=1)
    panel.axes.spines[:].set_visible(False)
    return panel


def shape_chart(results: Results) -> Chart:
    caption = (
        f"Some of seed {results.measured_seeds[0]}'s points, with the mean separability index S, "
        "in bits, and mixture index M. A feature is irreducible if S is high and M is low."
    )
    chart = Chart("shapes", caption, columns=3, height=1.4)
    for name, label in SHAPES.items():
        s, m = results.columns([f"{name}/separability", f"{name}/mixture"]).mean(0)
        panel = chart.panel(f"{label}\nS = {s:.2f}, M = {m:.2f}", x="", y="")
        square(panel).scatter(results[f"{name}/points"][0], "Points", size=1.5)
    return chart


def cluster_chart(results: Results) -> Chart:
    caption = (
        f"Seed {results.measured_seeds[0]}'s dictionary. (a) Cosines of its live atoms, in order "
        "around each true plane. (b) Each atom's cluster, with the paper's signed affinity and "
        "with opposite atoms alike. The line parts the planes. (c, d) What each cluster rebuilds, "
        "in its own first two components."
    )
    chart, cosines = Chart("clusters", caption, columns=2, height=1.4), results["signed/cosines"][0]
    live = np.isfinite(cosines[0])
    panel = chart.panel("Atoms", x="", y="")
    chart.colour_bar(panel.heatmap(cosines[live][:, live].astype(float).round(3), COSINE), "Cosine")
    square(panel)
    panel = chart.panel("Clusters", x="Atom", y="")
    for row, name in enumerate(AFFINITIES):
        true, labels = results[f"{name}/assigned"][0, live].T
        for index in (0, 1):
            atoms = np.flatnonzero(labels == index)
            places = np.column_stack([atoms, 0 * atoms + row + 0.16 * index - 0.08])
            panel.scatter(places, f"Cluster {index + 1}", size=3)
    panel.axes.axvline(np.sum(true == 0) - 0.5, color=GREYS[1], linewidth=0.6)
    panel.axes.set_yticks([0, 1], [name.title() for name in AFFINITIES])
    panel.axes.set_ylim(1.5, -0.5)
    for name, heading in AFFINITIES.items():
        panel = square(chart.panel(heading, x="", y=""))
        for index, points in enumerate(results[f"{name}/points"][0]):
            panel.scatter(points, f"Cluster {index + 1}", size=3 - 1.8 * index)
    chart.legend()
    return chart


def edit_chart(results: Results) -> Chart:
    seed, frequency = results.measured_seeds[0], results["adder/strongest"][0]
    caption = (
        f"(a) The spectrum of seed {seed}'s embedding of the first number, and (b) the numbers in "
        f"the plane of its strongest frequency, {frequency:g}. (c, d) How often the answer is the "
        "new sum, after the strongest circles are set to another number."
    )
    chart = Chart("edits", caption, columns=2, height=1.3)
    panel = chart.panel("Spectrum", x="Frequency", y="Share of variance")
    for name, label in {"adder": "Trained", "untrained": "Untrained"}.items():
        power = results[f"{name}/power"][:1]
        panel.curve(
            1 + np.arange(power.shape[1]), power, label, "ours" if name == "adder" else "control"
        )
    square(chart.panel("Strongest plane", x="", y="")).scatter(
        results["circles/plane"][0], "Trained", size=3
    )
    for edit, heading in EDITS.items():
        panel, counts = (
            chart.panel(heading, x="Circles set", y="Accuracy", bounds=SHARE),
            1 + np.arange(power.shape[1]),
        )
        panel.curve(counts, results[f"circles/{edit}/curve"], "Trained", marked=True)
        panel.curve(
            counts, results[f"shuffled/{edit}/curve"], "Shuffled circles", "control", marked=True
        )
        panel.level(results["adder/task"], "Whole embedding")
    chart.legend()
    return chart


def calendar_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The last word of held-out phrases, entering block {s.language.block} of "
        f"{s.language.name}, for seed {results.measured_seeds[0]}. Each phrase's mean is taken "
        "out. The line joins the words' means in calendar order."
    )
    chart = Chart("calendar", caption, columns=2)
    for cycle, words in CYCLES.items():
        panel, points = (
            square(chart.panel(cycle.title(), x="", y="")),
            results[f"{cycle}/trained/points"][0],
        )
        centres = points.mean(0)
        panel.axes.plot(*np.vstack([centres, centres[:1]]).T, color=GREYS[1], zorder=0)
        turns = np.broadcast_to(np.arange(len(centres)) / len(centres), points.shape[:2])
        panel.axes.scatter(
            points[..., 0], points[..., 1], 9, turns, cmap="twilight", vmax=1, ec="black", lw=0.2
        )
        # Names stand on an even ring, turned to fit, since neighbouring words can nearly coincide.
        ring = on_circle(turns[0]) @ orthogonal_procrustes(on_circle(turns[0]), centres)[0]
        reach = 1.25 * np.linalg.norm(points, axis=2).max()
        for word, own, place in zip(
            words.split(), points.swapaxes(0, 1), reach * ring, strict=True
        ):
            panel.note(word, *own.T)
            panel.axes.plot(*np.transpose([own.mean(0), 0.86 * place]), color=GREYS[1], lw=0.4)
            panel.axes.text(place[0], place[1], word[:3], ha="center", va="center")
        panel.axes.set(xlim=(-1.2 * reach, 1.2 * reach), ylim=(-1.2 * reach, 1.2 * reach))
    return chart

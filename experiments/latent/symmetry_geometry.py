"""If co-occurrence depends only on separation, embeddings are circles and open curves.

Nothing is trained: an embedding is a matrix's eigenvectors. Exact symmetry would force the result,
so each seed measures its matrices with noise.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from jaxtyping import Float, PRNGKeyArray
from pydantic import model_validator
from sklearn.linear_model import RidgeCV

from toys.analysis.spectra import overlap, principal, spectral_embedding
from toys.plotting.charts import Chart
from toys.plotting.panels import Panel, Role
from toys.plotting.style import GREYS
from toys.runs.claims import Claim, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import Section, setting, under
from toys.training.job import Job, Trained
from toys.worlds import cooccurrence
from toys.worlds.cooccurrence import Line, Ring
from toys.worlds.randomness import generator_of

PAPER = Paper(
    "Symmetry in language statistics shapes the geometry of model representations",
    authors=("Karkada", "Korchinski", "Nava", "Wyart", "Bahri"),
    year=2026,
    arxiv="2602.15029",
    analogue=True,
)
DEPARTURES = (
    "The authors count Wikipedia. Our months and years are their theory's kernels with Gaussian "
    "noise added, and our corpus is drawn from a latent season.",
    "The verdict on decoding fits the components and chooses the ridge on the training years "
    "alone. The authors' way, with all years' components and the least ridge, is drawn too.",
)
MONTHS, MODES, RANKS = 12, 6, (1, 2, 4, 8, 16, 32)


class World(Section):
    noise: float = setting(
        0.005, "On a kernel's entries, over its height", guessed=True, ge=0, le=10
    )
    month_height: float = setting(1.3, "The months' kernel at distance 0", gt=0)
    month_reach: float = setting(3.2, "Months over which it falls by e", ge=0.1, le=1000)
    years: int = setting(321, "Words on the open line", ge=66, le=4000)
    year_height: float = setting(5.8, "The years' kernel at distance 0", gt=0)
    year_reach: float = setting(125.0, "Years over which it falls by e", ge=0.1, le=100_000)
    plane_side: int = setting(31, "Of the square grid", ge=3, le=64)


class Corpus(Section):
    helpers: int = setting(24, "Other seasonal words", guessed=True, ge=1, le=1000)
    strength: float = setting(2.0, "Of a word's liking for its season", guessed=True, gt=0, le=50)
    pairs: int = setting(1_000_000, "That are counted", guessed=True, ge=1, le=10**12)
    rank: int = setting(6, "Of the embedding", guessed=True, ge=2, le=1012)


class Analysis(Section):
    decoded_years: int = setting(121, "The last ones, half of which are fitted", ge=66)
    splits: int = setting(100, "Of those years", ge=1, le=10_000)


class Settings(Section):
    world: World = World()
    corpus: Corpus = Corpus()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_years_exist(self) -> Self:
        if self.analysis.decoded_years > self.world.years:
            raise ValueError("analysis.decoded_years must be at most world.years")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", years=66, plane_side=3) | under("analysis", decoded_years=66, splits=1),
        seeds=1,
    ),
    "quick": Preset(),
    "paper": Preset(),
}

RIDGES = np.logspace(-8, 2, 11)
CONTROLS = {"no-helpers": "No helpers", "seasonless": "Seasonless", "shuffled": "Shuffled"}
VARIED = {
    "helpers": ("Helper words", (1, 2, 4, 8, 24, 96)),
    "pairs": ("Pairs counted", (10**2, 10**3, 10**4, 10**5, 10**6, 10**7)),
    "rank": ("Embedding rank", (2, 3, 4, 6, 12, 36)),
}


def lattices(s: World) -> dict[str, Ring | Line]:
    months = Ring(MONTHS, s.month_height, s.month_reach)
    return {"months": months, "years": Line(s.years, s.year_height, s.year_reach)}


def jobs(s: Settings) -> dict[str, Job]:
    return {}


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    random, embeddings = generator_of(key), {}
    for name, lattice in lattices(s.world).items():
        embeddings[name] = spectral_embedding(noisy(random, lattice.kernel(), s.world.noise))
        found |= within(name, against_theory(random, lattice, embeddings[name]))
    found["months/gram"] = (
        centred := embeddings["months"] - embeddings["months"].mean(0)
    ) @ centred.T
    plane = noisy(random, cooccurrence.plane_kernel(s.world.plane_side), s.world.noise)
    found["plane/modes"] = principal(spectral_embedding(plane, 4 * MODES)).modes[:, :MODES]
    exact = spectral_embedding(lattices(s.world)["years"].kernel())
    for name, x in {"decoding": embeddings["years"], "noiseless": exact}.items():
        found |= within(name, decoding(random, x[-s.analysis.decoded_years :], s.analysis.splits))
    for case in ("intact", "no-seasons", "deleted", *CONTROLS):  # all from the same draws
        found |= within(case, months_in_corpus(generator_of(key), s.corpus, case))
    for name, (_, values) in VARIED.items():
        corpora = [s.corpus.model_copy(update={name: value}) for value in values]
        for case in ("intact", "deleted", "shuffled"):
            scores = [months_in_corpus(generator_of(key), each, case)["circle"] for each in corpora]
            found[f"{case}/by-{name}"] = scores
    return found


def noisy(random: np.random.Generator, kernel: np.ndarray, noise: float) -> np.ndarray:
    errors = random.normal(size=kernel.shape)
    return np.asarray(kernel + noise * kernel.max() * (errors + errors.T) / np.sqrt(2))


def against_theory(
    random: np.random.Generator, lattice: Ring | Line, embedding: Float[np.ndarray, "words width"]
) -> dict[str, Any]:
    """A ring's modes come in pairs that may turn freely, so they are compared as planes."""
    ours, (sizes, modes) = principal(embedding), lattice.spectrum(MODES)
    groups = np.arange(MODES).reshape(-1, 2 if isinstance(lattice, Ring) else 1)

    def agreement(found: np.ndarray) -> float:
        return float(np.mean([overlap(modes[:, group], found[:, group]) for group in groups]))

    return {
        "modes": ours.modes[:, :MODES] * np.sign((ours.modes[:, :MODES] * modes).sum(0)),
        "eigenvalues": ours.sizes[:MODES],
        "overlap": agreement(ours.modes),
        "shuffled": agreement(random.permutation(ours.modes)),
        "eigenvalue-error": np.abs(ours.sizes[:MODES] / sizes - 1).mean(),
    }


def decoding(random: np.random.Generator, x: np.ndarray, splits: int) -> dict[str, Any]:
    """The spread of the error in the year, over that of the years, for each rank."""
    years, everything = np.arange(len(x), dtype=float), x @ principal(x).axes
    errors: dict[str, list[list[float]]] = {"strict": [], "authors": [], "shuffled": []}
    for _ in range(splits):
        fitted, held_out = np.split(random.permutation(len(x)), [len(x) // 2])
        own = x @ principal(x[fitted]).axes
        ways = (own, years, RIDGES), (everything, years, RIDGES[:1])
        for rows, (z, y, ridges) in zip(
            errors.values(), (*ways, (own, random.permutation(years), RIDGES)), strict=True
        ):
            probes = {r: RidgeCV(ridges).fit(z[fitted, :r], y[fitted]) for r in RANKS}
            misses = (p.predict(z[held_out, :r]) - y[held_out] for r, p in probes.items())
            rows.append([miss.std() / y[held_out].std() for miss in misses])
    found: dict[str, Any] = {}
    for way, rows in errors.items():
        curve = np.mean(rows, 0)
        slope = np.polyfit(np.log(RANKS[:4]), np.log(curve[:4]), 1)[0]
        found |= within(way, {"by-rank": curve, "error": curve[3], "slope": slope})
    return found


def counted(random: np.random.Generator, s: Corpus, case: str) -> Float[np.ndarray, "words words"]:
    """Frequencies of pairs. The months come first."""
    helpers = 0 if case == "no-helpers" else s.helpers
    phases = 2 * np.pi * np.append(np.arange(MONTHS) / MONTHS, random.random(helpers))
    seasonal = {"no-seasons": 0, "seasonless": MONTHS}.get(case, len(phases))
    chances = cooccurrence.seasonal_pairs(phases, s.strength * (np.arange(len(phases)) < seasonal))
    return cooccurrence.count_pairs(random, chances, s.pairs)


def months_in_corpus(random: np.random.Generator, s: Corpus, case: str) -> dict[str, Any]:
    matrix = cooccurrence.association(counted(random, s, case))
    if case not in ("intact", "no-seasons"):
        matrix[:MONTHS, :MONTHS] = 0
    if case == "shuffled":
        matrix[:MONTHS, MONTHS:] = random.permuted(matrix[:MONTHS, MONTHS:], axis=0)
        matrix[MONTHS:, :MONTHS] = matrix[:MONTHS, MONTHS:].T
    months = principal(spectral_embedding(matrix, s.rank)[:MONTHS])
    _, circle = Ring(MONTHS, 1, 1).spectrum(2)
    points = months.modes[:, :2] * np.sqrt(months.sizes[:2])
    return {"circle": overlap(circle, months.modes[:, :2]), "points": points}


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """Pairs of words from one corpus, of which the first twelve are the months."""
    random = generator_of(key)
    chances = counted(random, s.corpus, "intact")
    drawn = random.choice(chances.size, count, p=chances.ravel())
    return {"pairs": np.column_stack(np.divmod(drawn, len(chances))), "chances": chances}


BOUNDS = bounded(SHARE, "*/circle", "months/shuffled", "years/shuffled") | bounded(SIZE, "*/error")


def claims(s: Settings) -> Iterator[Claim]:
    shapes = {"months": "sines and cosines of a circle", "years": "waves of an open line"}
    for name, shape in shapes.items():
        yield Claim(
            f"{name}-modes",
            f"The {name}' first six components are the predicted {shape}.",
            (
                Rule(f"{name}/overlap", above=0.9, bounds=SHARE),
                Rule(f"{name}/overlap", minus=f"{name}/shuffled", above=0.5),
            ),
            control=("shuffled", f"{name}/shuffled"),
        )
        yield Claim(
            f"{name}-eigenvalues",
            "Their eigenvalues are within a tenth of the predicted ones, on average.",
            (Rule(f"{name}/eigenvalue-error", below=0.1, bounds=(0, np.inf)),),
        )
    yield Claim(
        "decodable",
        "A year is read linearly from eight components, with an error that falls with the rank.",
        (Rule("decoding/strict/error", below=0.1), Rule("decoding/strict/slope", below=-0.5)),
        control=("shuffled", "decoding/shuffled/error"),
    )
    yield Claim(
        "circle",
        "In a corpus with a latent season, the months lie on a circle.",
        (
            Rule("intact/circle", above=0.9, bounds=SHARE),
            Rule("intact/circle", minus="no-seasons/circle", above=0.5),
        ),
        control=("no seasons", "no-seasons/circle"),
    )
    yield Claim(
        "survives",
        "The circle survives deleting every co-occurrence of two months, through other words.",
        (
            Rule("deleted/circle", above=0.9, bounds=SHARE),
            *(Rule("deleted/circle", minus=f"{case}/circle", above=0.4) for case in CONTROLS),
        ),
        control=("shuffled", "shuffled/circle"),
    )


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield month_chart(s, results)
    yield year_chart(s, results)
    yield plane_chart(s, results)
    yield decoding_chart(results)
    yield deletion_chart(results)
    yield survival_chart(s, results)


def draw_loop(panel: Panel, points: Float[np.ndarray, "months 2"]) -> None:
    panel.note("months", *points.T)
    panel.axes.plot(*np.vstack([points, points[:1]]).T, color=GREYS[1], zorder=0)
    panel.axes.scatter(
        points[:, 0], points[:, 1], 14, np.arange(MONTHS), cmap="twilight", ec="black", lw=0.4
    )
    reach = 1.15 * np.abs(points).max() + 1e-12
    panel.axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect=1)


def draw_predicted(panel: Panel, x: np.ndarray, y: np.ndarray) -> None:
    """Broad and underneath, since the measured curve would hide a thin one."""
    panel.curve(x, y[None], "Predicted", "control")
    panel.axes.lines[-1].set(linewidth=4, linestyle="-", alpha=0.35, zorder=1)


def draw_eigenvalues(chart: Chart, s: Settings, results: Results, name: str) -> None:
    panel, index = chart.panel("Eigenvalues", x="Component", y=""), 1 + np.arange(MODES)
    panel.curve(index, results[f"{name}/eigenvalues"], "Measured", marked=True)
    draw_predicted(panel, index, lattices(s.world)[name].spectrum(MODES)[0])
    panel.logarithmic("y")


def month_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The months of seed {results.measured_seeds[0]}: (a) their centred Gram matrix, with red "
        "above zero, and (b) their first two components, joined in order. (c) All seeds' spectra."
    )
    chart, gram = Chart("months", caption, columns=3), results["months/gram"][0]
    chart.panel("Gram matrix", x="Month", y="Month").heatmap(
        gram, (-gram.max(), gram.max()), "equal"
    )
    draw_loop(chart.panel("Embedding", x="First", y="Second"), results["months/modes"][0, :, :2])
    draw_eigenvalues(chart, s, results, "months")
    chart.legend()
    return chart


def year_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "The years' first components (a to c), the first against the next two (d, e), and their "
        "eigenvalues (f), beside the theory's."
    )
    chart, ours = Chart("years", caption, columns=3, height=1.1), results["years/modes"]
    _, modes = lattices(s.world)["years"].spectrum(MODES)
    for index in range(3):
        panel = chart.panel(f"Component {index + 1}", x="Year", y="")
        panel.curve(np.arange(len(modes)), ours[..., index], "Measured")
        draw_predicted(panel, np.arange(len(modes)), modes[:, index])
    for index in (1, 2):
        panel = chart.panel(f"1 and {index + 1}", x="Component 1", y="")
        panel.curve(ours[..., 0].mean(0), ours[..., index], "Measured")
        draw_predicted(panel, modes[:, 0], modes[:, index])
    draw_eigenvalues(chart, s, results, "years")
    chart.legend()
    return chart


def plane_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The first components of words on a square grid, for seed {results.measured_seeds[0]}."
    )
    chart, modes = Chart("plane", caption, columns=MODES), results["plane/modes"][0]
    for index, mode in enumerate(modes.T):
        panel, most = chart.panel(str(index + 1), x="", y=""), np.abs(mode).max()
        panel.heatmap(mode.reshape(s.world.plane_side, -1), (-most, most), "equal")
        panel.axes.set(xticks=[], yticks=[])
    return chart


def decoding_chart(results: Results) -> Chart:
    caption = (
        "The error of a ridge regression from the first components to held-out years, over the "
        "years' spread. The guide is the one that the authors draw over their Wikipedia result."
    )
    chart = Chart("decoding", caption)
    panel = chart.panel(x="Components", y="Relative error", bounds=(1e-6, np.inf))
    for way, label in {"strict": "Fitted years alone", "authors": "The authors' way"}.items():
        panel.curve(RANKS, results[f"decoding/{way}/by-rank"], label, marked=True)
    panel.curve(RANKS, results["noiseless/strict/by-rank"], "With no noise", marked=True)
    panel.curve(RANKS, results["decoding/shuffled/by-rank"], "Shuffled", "control")
    panel.curve(RANKS, 0.7 / np.array([RANKS]), "0.7 / rank", "control")
    panel.logarithmic("x")
    panel.logarithmic("y")
    chart.legend()
    return chart


def deletion_chart(results: Results) -> Chart:
    caption = (
        f"The months' first two components in seed {results.measured_seeds[0]}'s corpus, and their "
        "circle score. In (b) to (d) all pairs of months are deleted. In (c) the other words have "
        "no season, and in (d) each one's counts with the months are shuffled."
    )
    views = {"intact": "Intact", "deleted": "Deleted", **CONTROLS}
    del views["no-helpers"]  # nothing is left to draw
    chart = Chart("deletion", caption, columns=4)
    for case, label in views.items():
        panel = chart.panel(f"{label}\n{results[f'{case}/circle'][0]:.2f}", x="", y="")
        draw_loop(panel, results[f"{case}/points"][0])
        panel.axes.set_axis_off()
    return chart


def survival_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The circle score as one setting varies, from {s.corpus.helpers} helpers, "
        f"{s.corpus.pairs:,} pairs and rank {s.corpus.rank}. A circle scores 1, and chance is 2/11."
    )
    chart = Chart("survival", caption, columns=3)
    for name, (label, values) in VARIED.items():
        panel = chart.panel(x=label, y="Circle score", bounds=SHARE)
        for case in ("intact", "deleted", "shuffled"):
            role: Role = "control" if case == "shuffled" else "ours"
            panel.curve(values, results[f"{case}/by-{name}"], case.title(), role, marked=True)
        panel.logarithmic("x")
    chart.share_rows()
    chart.legend()
    return chart

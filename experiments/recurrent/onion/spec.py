"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric, Rule
from toys.runs.settings import Distinct, Section, Train, setting, under

PAPER = Paper(
    "Recurrent Neural Networks Learn to Store and Generate Sequences using Non-Linear "
    "Representations",
    authors=("Csordás", "Potts", "Manning", "Geiger"),
    year=2024,
    arxiv="2408.10920",
    code="https://github.com/RobertCsordas/onion_representations",
    full_names="Csordás, Róbert and Potts, Christopher and Manning, Christopher D. and Geiger,"
    " Atticus",
    venue="BlackboxNLP Workshop: Analyzing and Interpreting Neural Networks for NLP",
)
HEADLINE = Headline("edits")
DEPARTURES = (
    "All edits and probes of a seed share its GRU; the authors retrain the GRU for each.",
    "DAS builds its rotation by the Cayley transform, and its assignment logits learn ten times "
    "as fast as the rotation.",
    "The GRU probe without feedback is fed learned start and blank vectors. The authors' is fed "
    "zeros.",
    "Gates are averaged over inputs and sorted, where the authors draw those of one input. Their "
    "tests on longer sequences, and on sequences with a repeated symbol, are not reproduced.",
    "The matched edits and the planted code are our additions. Only the main width is probed.",
)

EditName = Literal["unigram", "bigram", "onion", "unigram-matched", "onion-matched", "onion-flat"]
ProbeName = Literal["linear", "mlp", "onion", "gru", "gru-no-feedback"]
Edits = Annotated[tuple[EditName, ...], Distinct]
Width = Annotated[int, Field(ge=1, le=8192)]
PAPERS_EDITS = ("unigram", "bigram", "onion")
PAPERS_RECIPE: dict[str, Any] = {"batch_size": 256, "learning_rate": 1e-3, "weight_decay": 0.1}


class Task(Section):
    symbols: int = setting(30, "Size of the alphabet", ge=5, le=256)
    min_length: int = setting(2, "Length of the shortest sequence", ge=1)
    max_length: int = setting(9, "Length of the longest sequence", ge=2, le=64)
    order: Literal["forward", "reversed"] = setting(
        "forward", "Whether the copy is forwards or backwards"
    )
    delay: int = setting(0, "Blank steps between reading and writing", ge=0, le=256)
    train_size: int = setting(1_000_000, "Distinct training sequences", ge=100, le=10_000_000)
    test_size: int = setting(5_000, "Held-out sequences in each test", ge=100, le=100_000)

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("task.min_length is above task.max_length")
        return self


class Model(Section):
    width: Width = setting(64, "Width of the main network, which gets every edit and probe")
    cell: Literal["gru", "lstm"] = setting("gru", "The recurrent cell; an LSTM's memory is h and c")


class Das(Train):
    penalty: float = setting(0.001, "Penalty on assigning a coordinate to any variable", ge=0)


class Onion(Train):
    gamma: float = setting(0.9, "Starting ratio of neighbouring scales, also in the probe")
    beta: float = setting(1.0, "Starting slope of the scales; the probe's is a tenth of it")
    table_scale: float = setting(1.0, "Starting standard deviation of the table", ge=0)


class NoFeedback(Section):
    edits: Edits = setting(PAPERS_EDITS, "Edits of a network that is not fed its output")
    probes: Annotated[tuple[ProbeName, ...], Distinct] = setting(
        get_args(ProbeName), "Probes of that network; with no edits either, it is not trained"
    )


class Compare(Section):
    switch = "widths"
    widths: Annotated[tuple[Width, ...], Distinct] = setting(
        (48, 128, 256, 512, 1024), "Other widths; the greatest is the wide network"
    )
    edits: Edits = setting(PAPERS_EDITS, "Edits to train at those widths", min_length=1)
    no_feedback: bool = setting(True, "Also train those widths without feedback")
    train: Train = Train(steps=40_000, **PAPERS_RECIPE)


class Settings(Section):
    task: Task = Task()
    model: Model = Model()
    train: Train = Train(steps=40_000, **PAPERS_RECIPE)
    das: Das = Das(steps=60_000, **PAPERS_RECIPE)
    onion: Onion = Onion(steps=60_000, **PAPERS_RECIPE)
    probe: Train = Train(steps=60_000, **PAPERS_RECIPE)
    no_feedback: NoFeedback = NoFeedback()
    compare: Compare = Compare()


def recipe(section: str, steps: int, batch: int, rate: float, decay: float) -> dict[str, Any]:
    """Changes that give a section a cosine schedule with these values."""
    values = {"steps": steps, "batch_size": batch, "learning_rate": rate, "weight_decay": decay}
    return under(section, **values, schedule="cosine", clip_norm=1.0)


PRESETS = {
    "smoke": Preset(
        {"task.max_length": 3, "task.train_size": 500, "task.test_size": 100, "model.width": 8}
        | {f"{section}.steps": 2 for section in ("train", "das", "onion", "probe")}
        | {"no_feedback.edits": [], "no_feedback.probes": [], "compare.widths": []},
        seeds=1,
    ),
    "quick": Preset(
        recipe("train", 12_000, 256, 0.005, 0.05)
        | recipe("compare.train", 16_000, 64, 0.003, 0.5)
        | recipe("das", 3_000, 128, 0.01, 0.0)
        | recipe("onion", 4_000, 128, 0.01, 0.0)
        | recipe("probe", 4_000, 128, 0.01, 0.0)
        | {"onion.gamma": 0.7, "onion.beta": 0.0, "onion.table_scale": 0.1}
        | {"no_feedback.probes": [], "compare.widths": [256], "compare.edits": ["bigram"]}
        | {"compare.no_feedback": False},
    ),
    "paper": Preset(seeds=5),
}

# The paper tests each edit on its own corruption: of half the tokens, or of one. Our "matched" test
# changes one token of the longest sequences, and every edit can take it.
Test = Literal["half", "one", "one-any-length", "matched"]


class Intervention(NamedTuple):
    label: str
    trained_on: Test
    span: int | None = None  # tokens per DAS variable; None for an onion edit


EDITS = {
    "unigram": Intervention("Unigram DAS", "half", span=1),
    "bigram": Intervention("Bigram DAS", "one", span=2),
    "onion": Intervention("Onion", "one-any-length"),
    "unigram-matched": Intervention("Unigram DAS", "matched", span=1),
    "onion-matched": Intervention("Onion", "matched"),
    "onion-flat": Intervention("Onion, one scale", "matched"),
}
LINEAR = tuple(name for name, edit in EDITS.items() if edit.span)


class Variant(NamedTuple):
    """A network, with the edits and probes that are trained on it."""

    width: int
    feedback: bool
    edits: tuple[str, ...]
    probes: tuple[str, ...] = ()
    other_recipe: bool = False  # the main width again, but trained as the other widths are

    @property
    def name(self) -> str:
        name = f"width-{self.width}" if self.feedback else f"width-{self.width}-no-feedback"
        return f"{name}-twin" if self.other_recipe else name


def variants(s: Settings) -> list[Variant]:
    """Every network that is trained. The main one comes first."""
    found = [Variant(s.model.width, True, tuple(EDITS), get_args(ProbeName))]
    if s.no_feedback.edits or s.no_feedback.probes:
        found.append(Variant(s.model.width, False, s.no_feedback.edits, s.no_feedback.probes))
    for width in sorted(set(s.compare.widths) - {s.model.width}):
        for feedback in (True, False) if s.compare.no_feedback else (True,):
            found.append(Variant(width, feedback, s.compare.edits))
    if s.compare.widths and s.compare.train != s.train:
        found.append(Variant(s.model.width, True, s.compare.edits, other_recipe=True))
    return found


def widest(s: Settings) -> Variant:
    """The widest network that has feedback."""
    return max((each for each in variants(s) if each.feedback), key=lambda each: each.width)


# A key is the network, the edit or probe, and then "matched" if that is the test.
exact_match = Metric("", "Exact match", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    main = variants(s)[0].name
    wide = widest(s)
    onion, one_scale, no_edit, linear = exact_match.over(
        main, ["onion-matched", "onion-flat", "no-edit", "best-linear"], "matched"
    )
    learned = exact_match.of(main, "task") > 0.9
    planted = exact_match.of("planted/worst-linear")

    # An edit "works" if it repairs most sequences. A gap of 0.3 is one that a reader would see.
    def works(metric: Metric, *weaker: Metric) -> list[Rule]:
        return [metric > 0.5, *(metric - other > 0.3 for other in weaker)]

    def only_first_works(*names: str) -> list[Rule]:
        first, *others = exact_match.over(main, names)
        return [*works(first, *others), *(other < 0.5 for other in others)]

    yield Claim(
        "copies",
        f"A network of width {s.model.width} learns to copy.",
        [learned],
        control=("untrained", exact_match.of(main, "untrained/task")),
        kind="check",
    )
    yield Claim(
        "onion-works",
        "The onion edit repairs one token of the network's memory of the longest sequences.",
        works(onion, one_scale, no_edit),
        control="one scale",
        kind="extension",
    )
    yield Claim(
        "linear-does-not",
        "On the same sequences as the onion edit, the best linear edit does not work.",
        [linear < 0.5, onion - linear > 0.3],
        control=("planted code", planted),
        requires=[learned, planted > 0.9],
        kind="extension",
    )
    yield Claim(
        "papers-tests",
        "A small GRU stores a sequence by magnitudes and not in linear subspaces: the onion edit "
        "repairs its memory, and unigram DAS does not.",
        only_first_works("onion", "unigram"),
        control="unigram DAS",
        requires=[planted > 0.9],
        kind="headline",
    )
    if wide.name != main and set(wide.edits) & set(LINEAR):
        names = [wide.name, main, *(each.name for each in variants(s) if each.other_recipe)]
        tried = " and ".join(name for name in wide.edits if name in LINEAR)
        yield Claim(
            "wide-is-linear",
            f"At width {wide.width}, a linear edit works (DAS tried: {tried}).",
            works(*exact_match.over(names, "best-linear/matched")),
            control=f"width {s.model.width}",
        )
    yield Claim(
        "probes",
        "An onion probe reads the small network's memory; linear and MLP probes do not.",
        only_first_works("probe-onion", "probe-linear", "probe-mlp"),
        control="linear probe",
    )


# A third party's notes on the paper give these ranges for its small networks.
PUBLISHED = {
    exact_match.of(f"width-{width}", name): Published(
        f"{low:.2f} to {high:.2f}", low - 0.005, high + 0.005, "small models", second_hand=True
    )
    for width in (48, 64)
    for name, (low, high) in {
        "onion": (0.83, 0.87),
        **dict.fromkeys(("unigram", "bigram", "probe-linear"), (0.0, 0.01)),
    }.items()
}

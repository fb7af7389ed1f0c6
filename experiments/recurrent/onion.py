"""Small GRUs store a sequence by magnitude, like an onion's layers; wide ones use subspaces.

A GRU learns to copy. An edit then tries to repair its memory of a corrupted input: either by
swapping learned linear subspaces (DAS), or by adding a vector scaled by position (the onion edit).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.batching import mean_in_batches, take
from toys.analysis.das import Alignment
from toys.analysis.magnitudes import OnionCode, OnionProbe, Start
from toys.analysis.probes import ParallelProbe
from toys.analysis.repairs import Damage, exchange_half, replace_one
from toys.models.planted import SlotMemory
from toys.models.recurrent import EncoderDecoder
from toys.models.sites import observe
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import SHARE, bounded
from toys.runs.results import Results
from toys.runs.settings import Distinct, Section, Train, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy, exact_match
from toys.training.optimizers import adamw
from toys.worlds.copying import Corpus, Order, Sequences, corpus

PAPER = Paper(
    "Recurrent Neural Networks Learn to Store and Generate Sequences using Non-Linear "
    "Representations",
    authors=("Csordás", "Potts", "Manning", "Geiger"),
    year=2024,
    arxiv="2408.10920",
)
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
    min_length: int = setting(2, "Shortest sequence", ge=1)
    max_length: int = setting(9, "Longest sequence", ge=2, le=64)
    order: Literal["forward", "reversed"] = setting("forward", "Order of the copy")
    delay: int = setting(0, "Blank steps between reading and writing", ge=0, le=256)
    train_size: int = setting(1_000_000, "Distinct training sequences", ge=100, le=10_000_000)
    test_size: int = setting(5_000, "Held-out sequences in each test", ge=100, le=100_000)

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("task.min_length is above task.max_length")
        return self


class Model(Section):
    width: Width = setting(64, "Of the main network, which gets every edit and probe")
    cell: Literal["gru", "lstm"] = setting("gru", "An LSTM's memory is its h and c together")


class Das(Train):
    penalty: float = setting(0.001, "On assigning a coordinate to any variable", ge=0)


class Onion(Train):
    gamma: float = setting(0.9, "Starting ratio of neighbouring scales, also in the probe")
    beta: float = setting(1.0, "Starting slope of the scales; the probe's is a tenth of it")
    table_scale: float = setting(1.0, "Starting standard deviation of the table", ge=0)


class NoFeedback(Section):
    edits: Edits = setting(PAPERS_EDITS, "Edits of a network that is not fed its output")
    probes: Annotated[tuple[ProbeName, ...], Distinct] = setting(
        get_args(ProbeName), "Probes of it; with no edits either, it is not trained"
    )


class Compare(Section):
    switch = "widths"
    widths: Annotated[tuple[Width, ...], Distinct] = setting(
        (48, 128, 256, 512, 1024), "Other widths; the greatest is the wide network"
    )
    edits: Edits = setting(PAPERS_EDITS, "Edits at those widths", min_length=1)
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
        seeds=4,
    ),
    "paper": Preset(seeds=5),
}

# The paper tests each edit on its own damage. "matched" is one test that all can take.
Test = Literal["half", "one", "one-any-length", "matched"]


class Edit(NamedTuple):
    label: str
    trained_on: Test
    span: int | None = None  # tokens per DAS variable; None for an onion edit


EDITS = {
    "unigram": Edit("Unigram DAS", "half", span=1),
    "bigram": Edit("Bigram DAS", "one", span=2),
    "onion": Edit("Onion", "one-any-length"),
    "unigram-matched": Edit("Unigram DAS", "matched", span=1),
    "onion-matched": Edit("Onion", "matched"),
    "onion-flat": Edit("Onion, one scale", "matched"),
}
LINEAR = tuple(name for name, edit in EDITS.items() if edit.span)


@dataclass(frozen=True)
class Subject:
    """A network, and what is done to it."""

    width: int
    feedback: bool
    edits: tuple[str, ...]
    probes: tuple[str, ...] = ()
    twin: bool = False  # the main width again, but trained as the other widths are

    @property
    def name(self) -> str:
        return f"width-{self.width}" + "-no-feedback" * (not self.feedback) + "-twin" * self.twin

    @property
    def tick(self) -> str:
        return f"{self.width}" + "*" * self.twin

    @property
    def title(self) -> str:
        return f"Width {self.width}" + ", no feedback" * (not self.feedback)


def subjects(s: Settings) -> list[Subject]:
    """The main network comes first."""
    found = [Subject(s.model.width, True, tuple(EDITS), get_args(ProbeName))]
    if s.no_feedback.edits or s.no_feedback.probes:
        found.append(Subject(s.model.width, False, s.no_feedback.edits, s.no_feedback.probes))
    for width in sorted(set(s.compare.widths) - {s.model.width}):
        for feedback in (True, False)[: 1 + s.compare.no_feedback]:
            found.append(Subject(width, feedback, s.compare.edits))
    if s.compare.widths and s.compare.train != s.train:
        found.append(Subject(s.model.width, True, s.compare.edits, twin=True))
    return found


def widest(s: Settings) -> Subject:
    return max((each for each in subjects(s) if each.feedback), key=lambda each: each.width)


def data(task: Task, seed: int) -> Corpus:
    lengths = range(task.min_length, task.max_length + 1)
    sizes = {"train_size": task.train_size, "test_size": task.test_size}
    return corpus(seed, symbols=task.symbols, lengths=lengths, **sizes)


def jobs(s: Settings) -> dict[str, Job]:
    graph = {}
    for subject in subjects(s):
        name = subject.name
        graph[name] = network_job(s, subject)
        graph |= {f"{name}.{edit}": edit_job(s, edit, name) for edit in subject.edits}
        graph |= {f"{name}.probe-{probe}": probe_job(s, probe, name) for probe in subject.probes}
    # The positive control: the same DAS, on a memory that is linear by construction.
    sizes = s.task.symbols, s.task.max_length, s.model.width
    graph["planted"] = Job(init=lambda context: SlotMemory(*sizes, key=context.key))
    return graph | {f"planted.{edit}": edit_job(s, edit, "planted") for edit in LINEAR}


def network_job(s: Settings, subject: Subject) -> Job:
    train = s.train if subject.width == s.model.width and not subject.twin else s.compare.train

    def init(context: Context) -> EncoderDecoder:
        return EncoderDecoder(
            s.task.symbols,
            subject.width,
            cell=s.model.cell,
            feedback=subject.feedback,
            delay=s.task.delay,
            key=context.key,
        )

    def loss(network: EncoderDecoder, context: Context) -> Array:
        batch = context.data.train.sample(context.key, train.batch_size)
        return cross_entropy(*decoded(network, network, batch, s.task.order))

    return fit(init, loss, adamw(train), steps=train.steps, data=partial(data, s.task))


def edit_job(s: Settings, name: str, parent: str) -> Job:
    edit, task = EDITS[name], s.task
    train = s.das if edit.span else s.onion

    def init(context: Context) -> Alignment | OnionCode:
        width = context.parents["network"].memory_size
        if edit.span:
            return Alignment(width, task.max_length - edit.span + 1, key=context.key)
        start = Start(s.onion.gamma, s.onion.beta, s.onion.table_scale)
        return OnionCode(task.symbols, width, start, flat=name == "onion-flat", key=context.key)

    def loss(editor: Alignment | OnionCode, context: Context) -> Array:
        batch_key, damage_key, noise_key = jax.random.split(context.key, 3)
        longest = edit.trained_on != "one-any-length"
        batch = context.data.train.sample(batch_key, train.batch_size, longest_only=longest)
        damage = damaged(damage_key, batch, edit.trained_on, edit.span, task)
        network = context.parents["network"]
        value = cross_entropy(*repaired(network, editor, damage, edit.span, task.order, noise_key))
        return value + s.das.penalty * editor.greed() if isinstance(editor, Alignment) else value

    options: dict[str, Any] = {"data": partial(data, task), "parents": {"network": parent}}
    return fit(init, loss, adamw(train), steps=train.steps, **options)


def probe_job(s: Settings, name: str, parent: str) -> Job:
    symbols = s.task.symbols

    def init(context: Context) -> Any:
        width, key = context.parents["network"].memory_size, context.key
        if name == "onion":
            start = Start(s.onion.gamma, s.onion.beta / 10, s.onion.table_scale)
            return OnionProbe(symbols, width, start, key=key)
        if name.startswith("gru"):
            return EncoderDecoder(symbols, width, feedback=name == "gru", key=key)
        hidden = [width] * (name == "mlp")
        return ParallelProbe(width, *hidden, positions=s.task.max_length, symbols=symbols, key=key)

    def loss(probe: Any, context: Context) -> Array:
        batch = context.data.train.sample(context.key, s.probe.batch_size)
        return cross_entropy(*decoded(context.parents["network"], probe, batch, s.task.order))

    options: dict[str, Any] = {"data": partial(data, s.task), "parents": {"network": parent}}
    return fit(init, loss, adamw(s.probe), steps=s.probe.steps, **options)


Attempt = tuple[Array, Array, Array]  # logits, the right answers, and which positions count


def decoded(network: EncoderDecoder, reader: Any, batch: Sequences, order: Order) -> Attempt:
    targets = batch.targets(order)
    return reader.decode(network.encode(*batch), targets), targets, batch.mask


def damaged(
    key: PRNGKeyArray, batch: Sequences, test: Test, span: int | None, task: Task
) -> Damage:
    if test == "half":
        return exchange_half(key, batch)
    return replace_one(key, batch, task.symbols, must_differ=test == "matched", span=span or 1)


def repaired(
    network: EncoderDecoder | SlotMemory,
    editor: Alignment | OnionCode | None,
    damage: Damage,
    span: int | None,
    order: Order,
    noise_key: PRNGKeyArray | None = None,
) -> Attempt:
    """Feed the corrupt input, edit the memory, and ask for the original."""
    order = "forward" if isinstance(network, SlotMemory) else order
    targets = damage.original.targets(order)

    def repair(memory: Array) -> Array:
        if isinstance(editor, OnionCode):
            return editor.exchange(memory, damage.corrupt.targets(order), targets)
        if editor is None or span is None:
            return memory
        return editor.swap(memory, network.encode(*damage.donor), damage.variables(span), noise_key)

    logits, _ = observe(network, *damage.corrupt, targets, edit={"memory": repair})
    return logits, targets, damage.original.mask


@partial(jax.jit, static_argnames="order")
def read_score(network: EncoderDecoder, reader: Any, batch: Sequences, order: Order) -> Array:
    return exact_match(*decoded(network, reader, batch, order))


@partial(jax.jit, static_argnames=("span", "order"))
def repair_score(
    network: Any, editor: Any, damage: Damage, span: int | None, order: Order
) -> Array:
    return exact_match(*repaired(network, editor, damage, span, order))


@jax.jit
def write_gates(network: EncoderDecoder, batch: Sequences, targets: Array) -> Array:
    """[channel, step], averaged over the batch."""
    _, gates = observe(network, *batch, targets, read="*.write_gate")
    return jnp.stack([gate.mean(0) for gate in gates.values()], axis=1)


@jax.jit
def token_sizes(network: EncoderDecoder, damage: Damage) -> Array:
    """How far changing one token moves the memory, times how often each position is changed."""
    moved = network.encode(*damage.corrupt) - network.encode(*damage.original)
    return jnp.mean(jnp.linalg.norm(moved, axis=1, keepdims=True) * damage.positions, axis=0)


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    task, main = s.task, subjects(s)[0].name
    _, test, longest = trained[main].data
    found: dict[str, Any] = {}

    def score(network: str, edit: str | None, on: Test) -> np.ndarray:
        editor = trained[f"{network}.{edit}"].model if edit else None
        span = EDITS[edit].span if edit else None
        # One key, so that every edit faces the very same corruptions.
        damage = damaged(key, test if on == "one-any-length" else longest, on, span, task)
        of_batch = partial(
            repair_score, trained[network].model, editor, span=span, order=task.order
        )
        return mean_in_batches(of_batch, damage)

    def read(network: EncoderDecoder, reader: Any, sequences: Sequences) -> np.ndarray:
        return mean_in_batches(partial(read_score, network, reader, order=task.order), sequences)

    edits = {subject.name: subject.edits for subject in subjects(s)} | {"planted": LINEAR}
    for name, names in edits.items():
        found[f"{name}/no-edit/matched"] = score(name, None, "matched")
        for edit in names:
            found[f"{name}/{edit}"] = score(name, edit, EDITS[edit].trained_on)
            found[f"{name}/{edit}/matched"] = score(name, edit, "matched")
        if linear := [found[f"{name}/{edit}/matched"] for edit in names if edit in LINEAR]:
            found[f"{name}/best-linear/matched"] = max(linear)
    found["planted/worst-linear"] = min(found[f"planted/{edit}"] for edit in LINEAR)
    found[f"{main}/onion-matched/half"] = score(main, "onion-matched", "half")
    found[f"{main}/no-edit/half"] = score(main, None, "half")
    untrained = trained[main].untrained
    found[f"{main}/untrained/task"] = read(untrained, untrained, test)

    one_changed = damaged(key, longest, "matched", None, task)
    shown = Sequences(longest.tokens[:256, :-1], longest.lengths[:256] - 1)
    for subject in subjects(s):
        name, network = subject.name, trained[subject.name].model
        found[f"{name}/task"] = read(network, network, test)
        found[f"{name}/task/matched"] = read(network, network, longest)
        found[f"{name}/write-gate"] = write_gates(network, shown, shown.targets(task.order))
        sizes = mean_in_batches(partial(token_sizes, network), one_changed)
        found[f"{name}/token-sizes"] = sizes / one_changed.positions.mean(0)
        for probe in subject.probes:
            reader = trained[f"{name}.probe-{probe}"].model
            found[f"{name}/probe-{probe}"] = read(network, reader, test)

    code: OnionCode = trained[f"{main}.onion"].model
    # A channel's scale means little alone, since its table can be large, small or negated.
    scales = code.scales(task.max_length)
    found["onion-scales"] = scales * jnp.sign(scales.sum(0)) * jnp.tanh(code.table[...]).std(0)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    test = trained[subjects(s)[0].name].data.test
    batch = take(test, np.asarray(jax.random.choice(key, len(test.lengths), (count,))))
    return {**batch._asdict(), "targets": batch.targets(s.task.order)}


BOUNDS = bounded(SHARE, "width-*", "planted/*")


def claims(s: Settings) -> Iterator[Claim]:
    main, wide, share = subjects(s)[0].name, widest(s), (0.0, 1.0)
    onion, linear = f"{main}/onion-matched/matched", f"{main}/best-linear/matched"
    learned = Rule(f"{main}/task", above=0.9, bounds=share)
    das_is_able = Rule("planted/worst-linear", above=0.9, bounds=share)

    # An edit "works" if it repairs most sequences. A gap of 0.3 is one that a reader would see.
    def works(metric: str, *weaker: str) -> tuple[Rule, ...]:
        gaps = (Rule(metric, minus=other, above=0.3) for other in weaker)
        return Rule(metric, above=0.5, bounds=share), *gaps

    def only_first_works(metric: str, *others: str) -> tuple[Rule, ...]:
        return *works(metric, *others), *(Rule(other, below=0.5, bounds=share) for other in others)

    yield Claim(
        "copies",
        f"A network of width {s.model.width} learns to copy.",
        (learned,),
        control=("untrained", f"{main}/untrained/task"),
    )
    yield Claim(
        "onion-works",
        "The onion edit repairs one token of its memory of the longest sequences.",
        works(onion, f"{main}/onion-flat/matched", f"{main}/no-edit/matched"),
        control=("one scale", f"{main}/onion-flat/matched"),
    )
    yield Claim(
        "linear-does-not",
        "On those same edits, the best linear edit does not work.",
        (Rule(linear, below=0.5, bounds=share), Rule(onion, minus=linear, above=0.3)),
        control=("planted code", "planted/worst-linear"),
        requires=(learned, das_is_able),
    )
    yield Claim(
        "papers-tests",
        "On the paper's own, unequal tests, the onion edit works and unigram DAS does not.",
        only_first_works(f"{main}/onion", f"{main}/unigram"),
        control=("unigram DAS", f"{main}/unigram"),
        requires=(das_is_able,),
    )
    if wide.name != main and set(wide.edits) & set(LINEAR):
        twins = [f"{each.name}/best-linear/matched" for each in subjects(s) if each.twin]
        tried = " and ".join(name for name in wide.edits if name in LINEAR)
        yield Claim(
            "wide-is-linear",
            f"At width {wide.width}, a linear edit works (DAS tried: {tried}).",
            works(f"{wide.name}/best-linear/matched", linear, *twins),
            control=(f"width {s.model.width}", linear),
        )
    yield Claim(
        "probes",
        "An onion probe reads the narrow memory; linear and MLP probes do not.",
        only_first_works(f"{main}/probe-onion", f"{main}/probe-linear", f"{main}/probe-mlp"),
        control=("linear probe", f"{main}/probe-linear"),
    )


# A third party's notes on the paper give these ranges for its small networks.
PUBLISHED = {
    f"width-{width}/{metric}": Published(
        f"{low:.2f} to {high:.2f}", low - 0.005, high + 0.005, "small models", second_hand=True
    )
    for width in (48, 64)
    for metric, (low, high) in {
        "onion": (0.83, 0.87),
        **dict.fromkeys(("unigram", "bigram", "probe-linear"), (0.0, 0.01)),
    }.items()
}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield edit_chart(s, results)
    yield width_chart(s, results)
    yield probe_chart(s, results)
    yield gate_chart(s, results)
    yield scale_chart(s, results)


def featured(s: Settings) -> list[Subject]:
    widths = s.model.width, widest(s).width
    shown = (each for each in subjects(s) if each.width in widths and not each.twin)
    return [each for each in shown if each.feedback or each.width == s.model.width]


def edit_chart(s: Settings, results: Results) -> Chart:
    main, length = subjects(s)[0].name, s.task.max_length
    caption = (
        f"Sequences repaired at width {s.model.width}. (a) Each edit on the paper's test for it, "
        f"which changes about half of {length} tokens for unigram DAS, one of {length} for bigram "
        "DAS, and one in a sequence of any length for the onion edit. (b) Every edit on the "
        f"same changes of one token in {length}. The planted code is linear by construction."
    )
    chart = Chart("edits", caption, columns=2)
    matched = ("unigram-matched", "bigram", "onion-matched", "onion-flat")
    for title, edits, suffix in (
        ("The paper's tests", PAPERS_EDITS, ""),
        ("Equally hard edits", matched, "/matched"),
    ):
        panel = chart.panel(title, x="Edit", y="Exact match", bounds=(0, 1))
        labels = [EDITS[edit].label.replace(" ", "\n", 1) for edit in edits]
        ours = [f"{main}/{edit}{suffix}" for edit in edits]
        panel.bars(labels, results.columns(ours), f"Width {s.model.width}")
        planted = results.columns(f"planted/{edit}{suffix}" for edit in edits[:2])
        panel.points(labels[:2], planted, "Planted linear code", "control")
        panel.published(labels, results.published(ours), "Published (second-hand)", shift=0.2)
    panel.bars(["No\nedit"], results.columns([f"{main}/no-edit/matched"]), f"Width {s.model.width}")
    chart.share_rows()
    chart.legend(3)
    return chart


def width_chart(s: Settings, results: Results) -> Chart:
    groups = {
        title: sorted((each for each in subjects(s) if each.feedback == on), key=lambda e: e.width)
        for title, on in (("With feedback", True), ("Without feedback", False))
    }
    groups = {title: group for title, group in groups.items() if group}
    caption = (
        "The task and the edits by width, each edit on the paper's test for it. An edit that is "
        "not drawn at a width was not run there."
    )
    if any(each.twin for each in subjects(s)):
        caption += " * The main width, trained with the recipe of the other widths."
    chart = Chart("widths", caption, columns=len(groups))
    for title, group in groups.items():
        panel = chart.panel(title, x="Width", y="Exact match", bounds=(0, 1))
        task = results.columns(f"{each.name}/task" for each in group)
        panel.points([each.tick for each in group], task, "Task, undamaged", "control", shift=-0.21)
        for edit, shift in zip(PAPERS_EDITS, (-0.07, 0.07, 0.21), strict=True):
            if edited := [each for each in group if edit in each.edits]:
                samples = results.columns(f"{each.name}/{edit}" for each in edited)
                panel.points(
                    [each.tick for each in edited], samples, EDITS[edit].label, shift=shift
                )
    chart.share_rows()
    chart.legend()
    return chart


def probe_chart(s: Settings, results: Results) -> Chart:
    probed = [subject for subject in subjects(s) if subject.probes]
    caption = (
        f"Sequences that each probe reads without error from the memory at width {s.model.width}."
    )
    chart = Chart("probes", caption, columns=len(probed))
    names = {"mlp": "MLP", "gru": "GRU", "gru-no-feedback": "GRU, no\nfeedback"}
    for subject in probed:
        title = f"Network {'with' if subject.feedback else 'without'} feedback"
        panel = chart.panel(title, x="Probe", y="Exact match", bounds=(0, 1))
        labels = [names.get(probe, probe.title()) for probe in subject.probes]
        metrics = [f"{subject.name}/probe-{probe}" for probe in subject.probes]
        panel.bars(labels, results.columns(metrics), "Probe")
        panel.published(labels, results.published(metrics), "Published (second-hand)", shift=0.2)
        panel.level(results[f"{subject.name}/task"], "The network's own decoder")
    chart.share_rows()
    chart.legend(3)
    return chart


def gate_chart(s: Settings, results: Results) -> Chart:
    shown = featured(s)
    length = s.task.max_length - 1
    caption = (
        f"The write gate while reading {length} tokens and, right of the line, writing them, for "
        f"seed {results.measured_seeds[0]}, averaged over test sequences. Channels are sorted by "
        "how open they are while reading."
    )
    chart = Chart("gates", caption, columns=len(shown))
    for subject in shown:
        gates = results[f"{subject.name}/write-gate"][0]
        panel = chart.panel(subject.title, x="Step", y="Channel")
        image = panel.heatmap(gates[np.argsort(gates[:, :length].mean(1))], (0, 1))
        panel.axes.axvline(length + s.task.delay - 0.5, color="white", linewidth=0.8)
    chart.colour_bar(image, "Write gate")
    return chart


def scale_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) The learned onion edit's scale in each channel, times the spread of that channel's "
        f"table, for seed {results.measured_seeds[0]}. (b) Its norm over channels. (c) How "
        "far changing one token really moves the memory, relative to the first position."
    )
    chart = Chart("scales", caption, columns=3)
    scales, positions = results["onion-scales"], np.arange(s.task.max_length)
    chart.panel("Learned, by channel", x="Position", y="Scale").lines(
        positions, scales[0].T, "channel"
    )
    learned = chart.panel("Learned, overall", x="Position", y="Norm", bounds=(0, np.inf))
    learned.curve(positions, np.linalg.norm(scales, axis=-1), subjects(s)[0].title)
    actual = chart.panel("In the network", x="Position", y="Relative effect", bounds=(0, np.inf))
    for subject in featured(s):
        sizes = results[f"{subject.name}/token-sizes"]
        actual.curve(positions, sizes / sizes[:, :1], subject.title)
    for panel in (learned, actual):
        panel.axes.set_ylim(bottom=0)
    chart.legend()
    return chart

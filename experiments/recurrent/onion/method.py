"""Train GRUs to copy, then train edits and probes of their memory, and score them all."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import mean_in_batches, take
from toys.analysis.interventions.corruptions import Corruption, exchange_half, replace_one
from toys.analysis.interventions.das import Alignment
from toys.analysis.interventions.onion_codes import OnionCode, OnionProbe, Start
from toys.analysis.probes.at_site import SiteProbe
from toys.analysis.probes.sequence import ParallelProbe
from toys.models.minimal.slot_memory import SlotMemory
from toys.models.recurrent import EncoderDecoder
from toys.models.sites import observe
from toys.training.job import Context, Job, Trained, fit
from toys.training.objectives import cross_entropy, exact_match
from toys.training.optimizers import adamw
from toys.worlds.notation import Symbols
from toys.worlds.recurrent.copying import Corpus, Order, Sequences, corpus

from .spec import EDITS, LINEAR, Settings, Task, Test, Variant, variants

Attempt = tuple[Array, Array, Array]  # logits, the right answers, and which positions count


def jobs(s: Settings) -> dict[str, Job]:
    graph = {}
    for variant in variants(s):
        name = variant.name
        graph[name] = network_job(s, variant)
        graph |= {f"{name}.{edit}": edit_job(s, edit, name) for edit in variant.edits}
        graph |= {f"{name}.probe-{probe}": probe_job(s, probe, name) for probe in variant.probes}
    # The positive control: the same DAS, on a memory that is linear by construction.
    sizes = s.task.symbols, s.task.max_length, s.model.width
    graph["planted"] = Job(init=lambda context: SlotMemory(*sizes, key=context.key))
    return graph | {f"planted.{edit}": edit_job(s, edit, "planted") for edit in LINEAR}


# === The copy task ===
def data(task: Task, seed: int) -> Corpus:
    lengths = range(task.min_length, task.max_length + 1)
    sizes = {"train_size": task.train_size, "test_size": task.test_size}
    return corpus(seed, symbols=task.symbols, lengths=lengths, **sizes)


def network_job(s: Settings, variant: Variant) -> Job:
    train = (
        s.train if variant.width == s.model.width and not variant.other_recipe else s.compare.train
    )

    def init(context: Context) -> EncoderDecoder:
        return EncoderDecoder(
            s.task.symbols,
            variant.width,
            cell=s.model.cell,
            feedback=variant.feedback,
            delay=s.task.delay,
            key=context.key,
        )

    def loss(network: EncoderDecoder, context: Context) -> Array:
        batch = context.data.train.sample(context.key, train.batch_size)
        return cross_entropy(*decoded(network, network, batch, s.task.order))

    return fit(init, loss, adamw(train), steps=train.steps, data=partial(data, s.task))


def decoded(network: EncoderDecoder, reader: Any, batch: Sequences, order: Order) -> Attempt:
    """Encode a batch, and have a reader write it out: a probe, or the network's own decoder."""
    targets = batch.targets(order)
    return reader.decode(network.encode(*batch), targets), targets, batch.mask


# === Interventions: corrupt the input, edit the memory, and ask for the original ===
def edit_job(s: Settings, name: str, parent: str) -> Job:
    """Train DAS or the onion edit to repair the frozen network's memory."""
    edit, task = EDITS[name], s.task
    train = s.das if edit.span else s.onion

    def init(context: Context) -> Alignment | OnionCode:
        width = context.parents["network"].memory_size
        if edit.span:
            return Alignment(width, task.max_length - edit.span + 1, key=context.key)
        start = Start(s.onion.gamma, s.onion.beta, s.onion.table_scale)
        return OnionCode(task.symbols, width, start, flat=name == "onion-flat", key=context.key)

    def loss(editor: Alignment | OnionCode, context: Context) -> Array:
        batch_key, corruption_key, noise_key = jax.random.split(context.key, 3)
        longest = edit.trained_on != "one-any-length"
        batch = context.data.train.sample(batch_key, train.batch_size, longest_only=longest)
        corruption = corrupt(corruption_key, batch, edit.trained_on, edit.span, task)
        network = context.parents["network"]
        value = cross_entropy(
            *repaired(network, editor, corruption, edit.span, task.order, noise_key)
        )
        return value + s.das.penalty * editor.greed() if isinstance(editor, Alignment) else value

    options: dict[str, Any] = {"data": partial(data, task), "parents": {"network": parent}}
    return fit(init, loss, adamw(train), steps=train.steps, **options)


def corrupt(
    key: PRNGKeyArray, batch: Sequences, test: Test, span: int | None, task: Task
) -> Corruption:
    if test == "half":
        return exchange_half(key, batch)
    return replace_one(key, batch, task.symbols, must_differ=test == "matched", span=span or 1)


def repaired(
    network: EncoderDecoder | SlotMemory,
    editor: Alignment | OnionCode | None,
    corruption: Corruption,
    span: int | None,
    order: Order,
    noise_key: PRNGKeyArray | None = None,
) -> Attempt:
    """Feed the corrupt input, edit the memory, and ask for the original."""
    order = "forward" if isinstance(network, SlotMemory) else order
    targets = corruption.original.targets(order)

    def repair(memory: Array) -> Array:
        if isinstance(editor, OnionCode):
            return editor.exchange(memory, corruption.corrupt.targets(order), targets)
        if editor is None or span is None:
            return memory
        return editor.swap(
            memory, network.encode(*corruption.donor), corruption.variables(span), noise_key
        )

    logits, _ = observe(network, *corruption.corrupt, targets, edit={"memory": repair})
    return logits, targets, corruption.original.mask


# === Probes: read the whole sequence from the memory ===
def probe_job(s: Settings, name: str, parent: str) -> Job:
    symbols = s.task.symbols

    def init(context: Context) -> Any:
        width, key = context.parents["network"].memory_size, context.key
        if name == "onion":
            start = Start(s.onion.gamma, s.onion.beta / 10, s.onion.table_scale)
            return OnionProbe(symbols, width, start, key=key)
        if name.startswith("gru"):
            return EncoderDecoder(symbols, width, feedback=name == "gru", key=key)
        hidden = [width] if name == "mlp" else []
        return ParallelProbe(width, *hidden, positions=s.task.max_length, symbols=symbols, key=key)

    def loss(probe: Any, context: Context) -> Array:
        batch = context.data.train.sample(context.key, s.probe.batch_size)
        return cross_entropy(*decoded(context.parents["network"], probe, batch, s.task.order))

    options: dict[str, Any] = {"data": partial(data, s.task), "parents": {"network": parent}}
    return fit(init, loss, adamw(s.probe), steps=s.probe.steps, **options)


# === Exact match on held-out sequences ===
def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    task, main = s.task, variants(s)[0].name
    _, test, longest = trained[main].data

    def repairs(network: str, edit: str | None, on: Test) -> np.ndarray:
        editor = trained[f"{network}.{edit}"].model if edit else None
        span = EDITS[edit].span if edit else None
        # One key, so that every edit faces the very same corruptions.
        corruption = corrupt(key, test if on == "one-any-length" else longest, on, span, task)
        score = partial(repair_score, trained[network].model, editor, span=span, order=task.order)
        return mean_in_batches(score, corruption)

    def score_edits(network: str, edits: tuple[str, ...]) -> dict[str, Any]:
        scores = {"no-edit/matched": repairs(network, None, "matched")}
        for edit in edits:
            scores[edit] = repairs(network, edit, EDITS[edit].trained_on)
            scores[f"{edit}/matched"] = repairs(network, edit, "matched")
        if linear := [scores[f"{edit}/matched"] for edit in edits if edit in LINEAR]:
            scores["best-linear/matched"] = max(linear)
        return scores

    def reads(network: EncoderDecoder, reader: Any, sequences: Sequences = test) -> np.ndarray:
        return mean_in_batches(partial(read_score, network, reader, order=task.order), sequences)

    found: dict[str, Any] = {"planted": score_edits("planted", LINEAR)}
    found["planted"]["worst-linear"] = min(found["planted"][edit] for edit in LINEAR)
    one_changed = corrupt(key, longest, "matched", None, task)
    shown = Sequences(longest.tokens[:256, :-1], longest.lengths[:256] - 1)
    for variant in variants(s):
        network = trained[variant.name].model
        probes = {name: trained[f"{variant.name}.probe-{name}"].model for name in variant.probes}
        sizes = mean_in_batches(partial(token_sizes, network), one_changed)
        found[variant.name] = {
            **score_edits(variant.name, variant.edits),
            **{f"probe-{name}": reads(network, probe) for name, probe in probes.items()},
            "task": reads(network, network),
            "task/matched": reads(network, network, longest),
            "write-gate": write_gates(network, shown, shown.targets(task.order)),
            "token-sizes": sizes / one_changed.positions.mean(0),
        }
    found[main]["onion-matched/half"] = repairs(main, "onion-matched", "half")
    found[main]["no-edit/half"] = repairs(main, None, "half")
    found[main]["untrained/task"] = reads(trained[main].untrained, trained[main].untrained)

    code: OnionCode = trained[f"{main}.onion"].model
    # A channel's scale means little alone, since its table can be large, small or negated.
    scales = code.scales(task.max_length)
    found["onion-scales"] = scales * jnp.sign(scales.sum(0)) * jnp.tanh(code.table[...]).std(0)
    return found


@partial(jax.jit, static_argnames="order")
def read_score(network: EncoderDecoder, reader: Any, batch: Sequences, order: Order) -> Array:
    return exact_match(*decoded(network, reader, batch, order))


@partial(jax.jit, static_argnames=("span", "order"))
def repair_score(
    network: Any, editor: Any, corruption: Corruption, span: int | None, order: Order
) -> Array:
    return exact_match(*repaired(network, editor, corruption, span, order))


# === The mechanism: gates that close as the sequence is read, so later tokens are smaller ===
@jax.jit
def write_gates(network: EncoderDecoder, batch: Sequences, targets: Array) -> Array:
    """The write gate as [channel, step], averaged over the batch."""
    _, gates = observe(network, *batch, targets, read="*.write_gate")
    return jnp.stack([gate.mean(0) for gate in gates.values()], axis=1)


@jax.jit
def token_sizes(network: EncoderDecoder, corruption: Corruption) -> Array:
    """How far changing one token moves the memory, times how often each position is changed."""
    moved = network.encode(*corruption.corrupt) - network.encode(*corruption.original)
    return jnp.mean(jnp.linalg.norm(moved, axis=1, keepdims=True) * corruption.positions, axis=0)


# === For exploring a run from Python ===
def world(s: Settings) -> Symbols:
    return Symbols(s.task.symbols)


def probes(
    s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray
) -> dict[str, dict[int, SiteProbe]]:
    """The main network's probes, each with an output for every position that is to be written."""
    main = variants(s)[0]

    def classify(name: str, memory: Any) -> Array:
        probe = trained[f"{main.name}.probe-{name}"].model
        guesses = jnp.zeros((len(memory), s.task.max_length), int)
        # Some are fed the earlier symbols. Each pass makes one more of those their own guess.
        for _ in range(s.task.max_length):
            guesses = (logits := probe.decode(jnp.asarray(memory), guesses)).argmax(-1)
        return jax.nn.softmax(logits)

    symbols, width = tuple(world(s).vocabulary), trained[main.name].model.memory_size
    return {
        name: {0: SiteProbe("memory", symbols, width, partial(classify, name))}
        for name in main.probes
    }


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    test = trained[variants(s)[0].name].data.test
    batch = take(test, np.asarray(jax.random.choice(key, len(test.lengths), (count,))))
    return {**batch._asdict(), "targets": batch.targets(s.task.order)}

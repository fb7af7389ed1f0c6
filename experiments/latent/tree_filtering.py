"""Encoders trained on a tree's leaves match belief propagation, learning longer ranges in turn.

For each filtering level, one transformer names the root and another fills in a masked leaf. Level 0
is the full tree, and each higher level has shorter correlations.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from math import inf
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import model_validator
from scipy.special import rel_entr, softmax

from toys.analysis.batching import map_in_batches
from toys.analysis.linear_probes import fit_probe
from toys.models.architecture import Architecture
from toys.models.layers import Projection
from toys.models.sites import NO_SITES, Sites, observe
from toys.models.transformer import Transformer
from toys.plotting.charts import Chart
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, SHARE, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Section, setting, under
from toys.runs.transformer_settings import TransformerSize, TransformerTrain
from toys.training.job import Context, Job, Trained, fit, spaced_steps
from toys.training.objectives import cross_entropy, expected_cross_entropy
from toys.training.optimizers import for_transformer
from toys.worlds.trees import Tree, authors_grammar, random_grammar

PAPER = Paper(
    "How transformers learn structured data: insights from hierarchical filtering",
    authors=("Garnier-Brun", "Mézard", "Moscato", "Saglietti"),
    year=2024,
    arxiv="2408.15138",
)
DEPARTURES = (
    "Sequences are new in every batch. The authors train on a fixed set, so our test sequences, "
    "like theirs, may have been seen.",
    "The transformer normalises before each block, and has GELU and learned positions. Theirs "
    "normalises after, and has ReLU and sinusoids.",
    "Masked pretraining for the root task is not reproduced.",
)


class World(Section):
    depth: int = setting(4, "Of the tree", ge=2, le=6)
    symbols: int = setting(4, "Size of the alphabet", ge=2, le=16)
    grammar: int | None = setting(None, "The seed that draws one; none is the authors'", ge=0)
    test_size: int = setting(10_000, "Sequences of each level", ge=64, le=100_000)

    @model_validator(mode="after")
    def _the_grammar_exists(self) -> Self:
        if self.grammar is None and self.symbols != 4:
            raise ValueError("the authors' grammar has 4 symbols, so give world.grammar a seed")
        return self


class Model(TransformerSize):
    layers: int = setting(4, "Blocks", ge=1, le=64)
    width: int = setting(128, "Of the residual stream", ge=2, le=8192)
    heads: int = setting(1, "Attention heads in a block", ge=1)
    dropout: float = setting(0.1, "On embeddings, attention patterns and blocks", ge=0, lt=1)


class Train(TransformerTrain):
    steps: int = setting(16_384_000, "For the masked task", ge=0, le=MAX_STEPS)
    root_steps: int = setting(819_200, "For the root task", ge=0, le=MAX_STEPS)
    batch_size: int = setting(32, "Sequences per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1e-4, "AdamW's peak rate", gt=0)
    labels: Literal["sampled", "expected"] = setting(
        "sampled", "Expected ones are the exact posterior: the same loss, with less noise"
    )


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()


PRESETS = {
    "smoke": Preset(
        under("world", depth=2, test_size=64)
        | under("model", layers=1, width=8, mlp_width=8, dropout=0.0)
        | under("train", steps=2, root_steps=2, batch_size=4),
        seeds=1,
    ),
    "quick": Preset(
        under("world", depth=3, test_size=4096)
        | under("model", layers=3, width=32, heads=4, mlp_width=64, dropout=0.0)
        | under("train", steps=5000, root_steps=4000, batch_size=32, learning_rate=0.003)
        | under("train", muon_rate=0.01, warmup=0.05, schedule="trapezoid", labels="expected"),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

TASKS = {"root": "Root", "masked": "Masked leaf"}
BATCH, FOLLOWED = 512, 1024


class Encoder(nnx.Module):
    """With a `head`, it reads the root from every position at once; without, the masked leaf."""

    def __init__(self, body: Transformer, head: Projection | None) -> None:
        self.body, self.head = body, head

    def __call__(
        self, leaves: Int[Array, "batch leaves"], *, sites: Sites = NO_SITES, key: Any = None
    ) -> Float[Array, "batch symbols"]:
        shape = self.body.architecture
        if self.head is None:
            logits = self.body(leaves, sites=sites, key=key)[..., :-1]
            return (logits * (leaves == shape.vocabulary - 1)[..., None]).sum(1)
        stream = self.body.stream(leaves, sites=sites, key=key)
        return self.head(stream.reshape(len(leaves), -1)).astype(jnp.float32)


def trees(s: World) -> list[Tree]:
    grammar = authors_grammar() if s.grammar is None else random_grammar(s.grammar, s.symbols)
    return [Tree(grammar, s.depth, level) for level in range(s.depth + 1)]


def examples(tree: Tree, task: str, key: PRNGKeyArray, count: int) -> tuple[Array, Array]:
    tree_key, mask_key = jax.random.split(key)
    roots, (*_, leaves) = tree.sample(tree_key, count)
    return (leaves, roots) if task == "root" else tree.masked(mask_key, leaves)


def posterior(tree: Tree, task: str, leaves: Array) -> Array:
    return tree.root_posterior(leaves) if task == "root" else tree.masked_posterior(leaves)


def jobs(s: Settings) -> dict[str, Job]:
    size, t = 2**s.world.depth, s.train
    shape = Architecture(
        vocabulary=s.world.symbols + 1,
        context=size,
        causal=False,
        embedding_scale=1.0,
        **s.model.model_dump(),
    )

    def job(task: str, tree: Tree) -> Job:
        def init(context: Context) -> Encoder:
            body_key, key = jax.random.split(context.key)
            head = Projection(size * shape.width, tree.symbols, key=key) if task == "root" else None
            return Encoder(Transformer(shape, key=body_key), head)

        def loss(model: Encoder, context: Context) -> Array:
            data_key, key = jax.random.split(context.key)
            leaves, labels = examples(tree, task, data_key, t.batch_size // t.passes)
            if t.labels == "sampled":
                return cross_entropy(model(leaves, key=key), labels)
            return expected_cross_entropy(model(leaves, key=key), posterior(tree, task, leaves))

        steps = t.root_steps if task == "root" else t.steps
        optimizer = for_transformer(t.model_copy(update={"steps": steps}))
        kept = spaced_steps(steps, 32, max(steps / 8, 1)) * (tree.level == 0)
        return fit(
            init, loss, optimizer, steps=steps, snapshots=kept, passes=t.passes, bfloat16=t.bfloat16
        )

    return {
        f"{task}-{tree.level}": job(task, tree) for task, tree in product(TASKS, trees(s.world))
    }


@jax.jit
def logits_of(model: Encoder, leaves: Array) -> Array:
    return model(leaves)


def beliefs(model: Encoder, leaves: np.ndarray) -> np.ndarray:
    return np.asarray(
        softmax(map_in_batches(partial(logits_of, model), leaves, BATCH).astype(float), 1)
    )


def divergence(exact: np.ndarray, ours: np.ndarray) -> float:
    return float(rel_entr(exact, ours).sum(1).mean())


@partial(jax.jit, static_argnums=(0, 1))
def held_out(
    s: World, task: str, key: PRNGKeyArray
) -> tuple[Array, Array, Float[Array, "assumed true count symbols"]]:
    """Each level's leaves and labels, and on all of them the posterior that each level assumes."""
    levels = trees(s)
    drawn = [examples(tree, task, key, s.test_size) for tree in levels]
    leaves, labels = (jnp.array(each) for each in zip(*drawn, strict=True))
    return (
        leaves,
        labels,
        jnp.array([jax.vmap(partial(posterior, t, task))(leaves) for t in levels]),
    )


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    found: dict[str, Any] = {}
    levels = trees(s.world)
    for task in TASKS:
        leaves, labels, exact = jax.device_get(held_out(s.world, task, key))
        for level in range(len(levels)):
            run = trained[name := f"{task}-{level}"]
            ours = np.array([beliefs(run.model, each) for each in leaves])
            accuracies = [(p.argmax(2) == labels).mean(1) for p in (ours, exact[level])]
            own = dict(zip(("accuracies", "exact-accuracies"), accuracies, strict=True))
            own |= {"accuracy": accuracies[0][level], "exact-accuracy": accuracies[1][level]}
            own["kl"] = divergence(exact[level, level], ours[level])
            own["untrained-kl"] = divergence(
                exact[level, level], beliefs(run.untrained, leaves[level])
            )
            if level < s.world.depth:
                own["next-kl"] = divergence(exact[level + 1, level], ours[level])
            own["transfer-gap"] = np.abs(np.subtract(*accuracies)).max()
            if task == "masked":
                own |= attention(run.model, leaves[level, :FOLLOWED], s.world.depth)
            if level == 0:
                own |= stages(
                    run, leaves[:, :FOLLOWED], labels[:, :FOLLOWED], exact[:, 0, :FOLLOWED]
                )
                own["beliefs"] = np.column_stack([exact[0, 0, :100].ravel(), ours[0, :100].ravel()])
            found |= within(name, own)
        for metric in ("kl", "untrained-kl", "transfer-gap"):
            found[f"{task}/{metric}"] = max(found[f"{task}-{t.level}/{metric}"] for t in levels)
    return found | ancestors(
        levels[0], trained["masked-0"], key, min(s.world.test_size, 2 * FOLLOWED)
    )


def stages(
    run: Trained, leaves: np.ndarray, labels: np.ndarray, exact: np.ndarray
) -> dict[str, Any]:
    """On the full tree's sequences, when the model is nearest to each level's predictor.

    Fading straight from uniform to the answer passes them in order too. `dip` is how near the model
    comes, over how near that does.
    """
    steps = np.array(sorted(run.snapshots))
    ours = np.array([beliefs(run.snapshots[step], np.vstack([*leaves])) for step in steps])
    ours = ours.reshape(len(steps), *labels.shape, -1)
    curves = np.array([[divergence(each, p[0]) for p in ours] for each in exact])
    nearest = np.log2(np.maximum(steps[curves.argmin(1)], 1))
    found = {
        "steps": steps,
        "kl-curves": curves,
        "accuracy-curves": (ours.argmax(3) == labels).mean(2).T,
    }
    faded = [(1 - a) / exact.shape[2] + a * exact[0] for a in np.linspace(0, 0.999, 100)]
    for level, (curve, each) in enumerate(zip(curves, exact, strict=True)):
        found[f"nearest/{level}"] = nearest[level]
        found[f"dip/{level}"] = curve.min() / min(divergence(each, fade) for fade in faded)
    return found


@jax.jit
def patterns_of(model: Encoder, leaves: Array) -> Array:
    read = observe(model, leaves, read="*.hook_pattern")[1]
    return jnp.array([pattern.mean((0, 1)) for pattern in read.values()])


def attention(model: Encoder, leaves: np.ndarray, depth: int) -> dict[str, Any]:
    """`edge-h` is attention to leaves that join at height h, less that to farther ones."""
    patterns, index = np.asarray(patterns_of(model, leaves)) * 2**depth, np.arange(2**depth)
    heights, mean = np.frexp(index[:, None] ^ index)[1], patterns.mean(0)
    edges = {
        f"edge-{h}": mean[heights == h].mean() - mean[heights > h].mean() for h in range(1, depth)
    }
    return edges | {"patterns": patterns}


def ancestors(tree: Tree, run: Trained, key: PRNGKeyArray, count: int) -> dict[str, Any]:
    """Probes for the first leaf's ancestors, from its parent up, at its own position."""
    _, (*nodes, leaves) = jax.jit(tree.sample, static_argnums=1)(key, count)
    labels, half = np.column_stack([each[:, 0] for each in nodes[::-1]]), count // 2

    def accuracies(x: Any) -> np.ndarray:
        return np.asarray((fit_probe(x[:half], labels[:half])(x[half:]) == labels[half:]).mean(0))

    @jax.jit
    def streams(model: Encoder) -> list[Array]:
        return [x[:, 0] for x in observe(model, leaves, read="*.hook_resid_post")[1].values()]

    models = {"trained": run.model, "untrained": run.untrained}
    found = {name: [*map(accuracies, streams(model))] for name, model in models.items()}
    return within(
        "ancestors", found | {"raw": accuracies(np.eye(tree.symbols)[leaves].reshape(count, -1))}
    )


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    """The full tree."""
    roots, (*_, leaves) = (tree := trees(s.world)[0]).sample(key, count)
    masked, hidden = tree.masked(jax.random.fold_in(key, 1), leaves)
    found = {"leaves": leaves, "roots": roots, "masked": masked, "hidden": hidden}
    return found | {"posterior": tree.masked_posterior(masked)}


BOUNDS = bounded(SHARE, "*accuracy") | bounded(SIZE, "*-kl") | bounded(ANY, "*/edge-*")


def claims(s: Settings) -> Iterator[Claim]:
    levels = range(s.world.depth + 1)
    yield Claim(
        "root-of-the-full-tree",
        "On the full tree, the network names the root.",
        (Rule("root-0/accuracy", above=0.99, bounds=SHARE),),
        control=("exact", "root-0/exact-accuracy"),
    )
    for task, what in {"root": "the root", "masked": "a masked leaf"}.items():
        yield Claim(
            f"{task}-is-optimal",
            f"At every level, it predicts {what} as belief propagation (BP) does (largest KL).",
            (
                Rule(f"{task}/kl", below=0.03, bounds=(0, inf)),
                *(
                    Rule(f"{task}-{k}/next-kl", minus=f"{task}-{k}/kl", above=0.005)
                    for k in levels[:-1]
                ),
                *(
                    Rule(f"{task}-{k}/accuracy", minus=f"{task}-{k}/exact-accuracy", above=-0.02)
                    for k in levels
                ),
            ),
            control=("untrained", f"{task}/untrained-kl"),
        )
        yield Claim(
            f"{task}-transfers",
            f"On other levels' data, it names {what} as well as its own level's BP (largest gap).",
            (Rule(f"{task}/transfer-gap", below=0.05, bounds=SHARE),),
        )
        yield Claim(
            f"{task}-in-stages",
            f"Learning {what}, the network passes each level's BP in turn, nearer than a plain "
            "fade would (KL ratio).",
            (
                *(Rule(f"{task}-0/dip/{k}", below=0.8, bounds=(0, inf)) for k in levels[1:-1]),
                *(
                    Rule(f"{task}-0/nearest/{k}", minus=f"{task}-0/nearest/{k + 1}", above=0.2)
                    for k in levels[:-1]
                ),
            ),
        )
    blocks = {k: f"edge-{s.world.depth - k}" for k in levels[1:-1]}
    yield Claim(
        "attention-blocks",
        "Attention fills blocks of the size that the level correlates, unlike at the next level.",
        (
            *(Rule(f"masked-{k}/{edge}", above=0.1) for k, edge in blocks.items()),
            *(
                Rule(f"masked-{k}/{e}", minus=f"masked-{k + 1}/{e}", above=0.1)
                for k, e in blocks.items()
            ),
        ),
        control=("the next level", f"masked-2/{blocks[1]}"),
    )


PUBLISHED = {"root-0/accuracy": Published("1.00", 0.995, 1, "Readers' notes", second_hand=True)}


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield accuracy_chart(s, results)
    yield stage_chart(s, results)
    yield attention_chart(s, results)
    yield probe_chart(s, results)


def accuracy_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a, b) Accuracy on each level's data, of the network trained on it and of that trained on "
        "the full tree, beside belief propagation (BP) that assumes the same. (c) Seed "
        f"{results.measured_seeds[0]}'s probabilities for 100 masked leaves of the full tree."
    )
    chart, levels = Chart("accuracy", caption, columns=3), range(s.world.depth + 1)
    for task, heading in TASKS.items():
        panel = chart.panel(heading, x="Filtering level", y="Accuracy", bounds=SHARE)
        own, exact = (
            results.columns(f"{task}-{k}/{m}" for k in levels)
            for m in ("accuracy", "exact-accuracy")
        )
        panel.points(levels, own, "Own level")
        panel.points(levels, results[f"{task}-0/accuracies"], "Full tree")
        panel.curve(levels, exact, "BP, own level", "control")
        panel.curve(levels, results[f"{task}-0/exact-accuracies"], "BP, full tree", "control")
    panel = chart.panel("Beliefs", x="BP", y="Network")
    panel.scatter(results["masked-0/beliefs"][0], "Full tree")
    panel.axes.axline((0, 0), slope=1, color="black", linewidth=0.5)
    chart.legend()
    return chart


def stage_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Training on the full tree. (a, b) KL divergence from each level's exact predictor. (c, d) "
        "Accuracy on each level's data; short lines mark the full tree's exact predictor."
    )
    chart = Chart("stages", caption, columns=2, height=1.2)
    for (metric, y), task in product({"kl": "KL (nats)", "accuracy": "Accuracy"}.items(), TASKS):
        panel = chart.panel(TASKS[task], x="Step", y=y, bounds=(0, inf if metric == "kl" else 1))
        steps = np.maximum(results[f"{task}-0/steps"][0], 1)
        for level, samples in enumerate(results[f"{task}-0/{metric}-curves"].swapaxes(0, 1)):
            panel.curve(steps, samples, f"Level {level}")
        if metric == "accuracy":
            exact = results[f"{task}-0/exact-accuracies"].mean(0)
            panel.note("Exact", range(len(exact)), exact)
            panel.axes.hlines(exact, steps[-1] / 2, 1.5 * steps[-1], color="black", linewidth=0.6)
        else:
            panel.axes.set_ylim(0, 1.5 if task == "root" else 1)
        panel.logarithmic("x")
    chart.legend(5)
    return chart


def attention_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Attention between leaves in the masked task, averaged over heads, layers and seeds, "
        "by the level that was trained on. Uniform attention is 1."
    )
    chart = Chart("attention", caption, columns=s.world.depth + 1)
    for level in range(s.world.depth + 1):
        panel = chart.panel(f"Level {level}", x="", y="")
        image = panel.heatmap(results[f"masked-{level}/patterns"].mean((0, 1)), (0, 3), "equal")
        panel.axes.set(xticks=[], yticks=[])
    chart.colour_bar(image, "Attention")
    return chart


def probe_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Linear probes for the first leaf's ancestors, at that leaf, in the full tree's masked "
        "model. The raw probe sees every leaf, one-hot."
    )
    chart, blocks = Chart("ancestors", caption, columns=s.world.depth), range(s.model.layers)
    for height in range(s.world.depth):
        panel = chart.panel(f"{height + 1} up", x="Block", y="Accuracy", bounds=SHARE)
        panel.curve(blocks, results["ancestors/trained"][..., height], "Trained", marked=True)
        panel.curve(
            blocks, results["ancestors/untrained"][..., height], "Untrained", "control", marked=True
        )
        panel.level(results["ancestors/raw"][:, height], "Raw leaves")
    chart.share_rows()
    chart.legend()
    return chart

"""An autoencoder that has seen only similar objects together can handle any two together.

An additive decoder is enough to draw such scenes. To read them, the encoder must also invert the
decoder on shuffled slots, which the consistency loss asks of it.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Annotated, Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from pydantic import model_validator

from toys.analysis.batching import map_in_batches, take
from toys.analysis.slots import contrast, identifiability, match
from toys.models.slots import AdditiveAutoencoder, Autoencoder, SlotAttention
from toys.plotting.charts import Chart
from toys.plotting.images import draw_images
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import R2, SIZE, bounded, within
from toys.runs.results import Results
from toys.runs.settings import MAX_BATCH, MAX_STEPS, Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained, fit
from toys.training.optimizers import with_muon
from toys.worlds.sprite_pairs import HUE, SHAPE, Scenes, SpritePairs
from toys.worlds.sprites import as_pictures, render

PAPER = Paper(
    "Provable Compositional Generalization for Object-Centric Learning",
    authors=("Wiedemer", "Brady", "Panfilov", "Juhos", "Bethge", "Brendel"),
    year=2024,
    arxiv="2310.05327",
)
DEPARTURES = (
    "Sprites are ours, and new in every batch. The authors train on 100,000 Spriteworld images.",
    "The rate is constant until consistency starts. The optimiser then starts afresh, and its rate "
    "falls to zero over the second half, with or without consistency. The authors halve theirs "
    "every 50 epochs.",
    "The readout has three hidden ReLU layers, is trained by Adam on squared error, and keeps its "
    "training set's standardisation on novel scenes.",
    "Contrast is divided by the pixels' total weight, so that it cannot fall just because the "
    "background stops moving.",
    "No seed is discarded. Comparing each slot's image with its object is our addition.",
)
Variant = Literal["standard", "additive", "consistent", "deterministic"]


class World(Section):
    pixels: int = setting(64, "Side of an image", ge=8, le=256, multiple_of=8)
    band: float = setting(0.125, "How far from the diagonal training reaches", gt=0, le=0.3)
    magnify: float = setting(1.0, "Sprites' size, over the paper's", ge=0.5, le=2.5)
    test_scenes: int = setting(5000, "Familiar ones, and as many novel", ge=8, le=100_000)


class Model(Section):
    width: int = setting(256, "Of the dense layers", ge=2, le=8192)
    slot_size: int = setting(6, "Numbers in each of the two slots", ge=1, le=256)
    decoder: Literal["convolutional", "dense"] = setting("convolutional", "Its last layers")
    bounded: bool = setting(False, "Passes each slot's image through a sigmoid")


class Train(Section):
    steps: int = setting(468_750, "Optimiser steps; 0 leaves it untrained", ge=0, le=MAX_STEPS)
    alone: float = setting(0.333, "The share of them before consistency starts", ge=0, le=1)
    consistency: float = setting(1.0, "Its weight, beside squared error summed over pixels", gt=0)
    batch_size: int = setting(64, "Scenes per step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(4e-4, "AdamW's peak rate", gt=0)
    muon_rate: float | None = setting(None, "For the dense layers; none leaves them to AdamW", gt=0)
    warmup: float = setting(0.1, "The share of each phase in which the rate rises", ge=0, le=1)
    weight_decay: float = setting(0.001, "Decoupled, of weights and not biases", ge=0)


class Attention(Section):
    switch = "variants"
    variants: Annotated[tuple[Variant, ...], Distinct] = setting(
        ("standard", "additive", "consistent", "deterministic"),
        "Of Slot Attention. Each keeps the changes of those before it",
    )
    slot_size: int = setting(16, "Numbers in each slot", ge=2, le=256)
    steps: int = setting(625_000, "In place of train.steps", ge=0, le=MAX_STEPS)


class Analysis(Section):
    readout_scenes: int = setting(3500, "That the readout is fitted to", ge=8, le=100_000)
    readout_width: int = setting(256, "Of its hidden layers", ge=1, le=4096)
    readout_steps: int = setting(3000, "Of Adam", guessed=True, ge=1, le=1_000_000)
    map_steps: int = setting(100, "Hues along each side of an error map", ge=2, le=200)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train()
    attention: Attention = Attention()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_side_can_be_halved(self) -> Self:
        side = self.world.pixels
        if side // (side & -side) > 3:
            raise ValueError("world.pixels must be a power of two, or three times one")
        return self


PRESETS = {
    "smoke": Preset(
        under("world", pixels=8, magnify=2.0, test_scenes=8)
        | under("model", width=32)
        | under("train", steps=4, batch_size=4, warmup=0.5)
        | under("attention", variants=(), slot_size=4, steps=4)
        | under("analysis", readout_scenes=8, readout_width=4, readout_steps=2, map_steps=2),
        seeds=1,
    ),
    "quick": Preset(
        under("world", pixels=16, magnify=2.2, test_scenes=2000)
        | under("model", width=128, decoder="dense", bounded=True)
        | under("train", steps=12_000, learning_rate=0.002, muon_rate=0.01, warmup=0.03)
        | under("attention", variants=())
        | under("analysis", readout_width=128, map_steps=32),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

# Each model's first phase, and whether it then has the consistency loss.
MODELS = {
    "plain": ("autoencoder", False),
    "consistent": ("autoencoder", True),
    "attention-standard": ("softmax-masks", False),
    "attention-additive": ("sigmoid-masks", False),
    "attention-consistent": ("sigmoid-masks", True),
    "attention-deterministic": ("fixed-noise", True),
}
SEPARATED = 0.8  # the R² of slots' images against their objects', from which a seed is counted
BATCH, MAP_SCENES, SHOWN, RECORDED, RECORDED_NOVEL = 64, 4, 6, 8, 64


def model_names(s: Settings) -> list[str]:
    chosen = ("plain", "consistent", *(f"attention-{name}" for name in s.attention.variants))
    return [name for name in MODELS if name in chosen]


def world_of(s: World) -> SpritePairs:
    smallest, largest = SpritePairs.sizes
    return SpritePairs(s.pixels, s.band, (s.magnify * smallest, s.magnify * largest))


def build(s: Settings, kind: str, context: Context) -> Autoencoder:
    m, pixels, key = s.model, s.world.pixels, context.key
    if kind == "autoencoder":
        options = {"convolutional": m.decoder == "convolutional", "bounded": m.bounded}
        return AdditiveAutoencoder(pixels, 2, m.slot_size, m.width, **options, key=key)
    options = {"additive": kind != "softmax-masks", "deterministic": kind == "fixed-noise"}
    return SlotAttention(pixels, 2, s.attention.slot_size, **options, key=key)


def inconsistency(model: Autoencoder, slots: Array, key: PRNGKeyArray) -> Array:
    """Slots of different scenes are drawn together and read again. Only the encoder learns."""
    pick_key, encode_key = jax.random.split(key)
    mixed = jax.lax.stop_gradient(jax.random.choice(pick_key, jnp.vstack(slots), slots.shape[:2]))
    drawn = jax.lax.stop_gradient(jnp.clip(model.decode(mixed).sum(1), 0, 1))
    mixed, read = (
        (z - z.mean()) * jax.lax.rsqrt(z.var() + 1e-12)
        for z in (mixed, model.encode(drawn, encode_key))
    )
    return jnp.square(read - match(read, mixed)).sum((1, 2)).mean()


def jobs(s: Settings) -> dict[str, Job]:
    """A model with the consistency loss and its control go on from one first phase."""
    world, t = world_of(s.world), s.train

    def loss(consistent: bool, model: Autoencoder, context: Context) -> Array:
        scene_key, encode_key, mix_key = jax.random.split(context.key, 3)
        images = world.images(world.familiar(scene_key, t.batch_size))
        slots = model.encode(images, encode_key)
        error = jnp.square(model.decode(slots).sum(1) - images).sum() / t.batch_size
        return error + t.consistency * inconsistency(model, slots, mix_key) if consistent else error

    def record(model: Autoencoder, context: Context) -> dict[str, Array]:
        key = jax.random.key(0)  # the same scenes in both phases
        slots = model.encode(world.images(world.familiar(key, RECORDED)), key)
        novel = world.images(world.novel(key, RECORDED_NOVEL))
        error = jnp.square(model.decode(model.encode(novel, key)).sum(1) - novel).sum() / len(novel)
        return {"contrast": contrast(lambda z: model.decode(z).sum(1), slots), "novel-error": error}

    def phase(init: Callable[[Context], Any], consistent: bool, steps: int, **parents: str) -> Job:
        own = {"steps": steps, "schedule": "trapezoid" if parents else "constant"}
        optimizer = with_muon(
            SimpleNamespace(**t.model_dump() | own, clip_norm=None),
            lambda tree: jax.tree.map(lambda leaf: leaf.ndim == 2 and min(leaf.shape) > 16, tree),
        )
        objective = partial(loss, consistent)
        return fit(
            init, objective, optimizer, steps=steps, parents=parents, record=record, scan=False
        )

    found = {}
    for name in model_names(s):
        kind, consistent = MODELS[name]
        steps = t.steps if kind == "autoencoder" else s.attention.steps
        first = round(t.alone * steps)
        found[kind] = phase(partial(build, s, kind), False, first)
        found[name] = phase(lambda c: c.parents["first"], consistent, steps - first, first=kind)
    return found


@partial(jax.jit, static_argnums=0)
def reconstruct(world: SpritePairs, model: Autoencoder, key: PRNGKeyArray, scenes: Scenes) -> Any:
    """`decoder-only` takes each object's slot from a familiar scene, of it and its twin."""
    images, alone = world.images(scenes), render(world.sprites(scenes), world.pixels)
    slots = model.encode(images, key)
    parts = model.decode(slots)
    donors = model.encode(world.images(jnp.vstack(world.with_twins(scenes))), key)
    misses = jnp.square(model.decode(donors) - jnp.vstack(alone)[:, None]).sum((2, 3, 4))
    picked = donors[jnp.arange(len(donors)), misses.argmin(1)].reshape(slots.shape)
    drawn = {"whole": parts.sum(1), "decoder-only": model.decode(picked).sum(1)}
    return {
        "errors": {name: jnp.square(x - images).sum((1, 2, 3)) for name, x in drawn.items()},
        "slots": slots,
        "images": images,
        "parts": parts,
        "objects": match(parts, alone),
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    world, a, keys = world_of(s.world), s.analysis, jax.random.split(key, 5)
    fitted = world.familiar(keys[0], a.readout_scenes)
    tests = {
        "familiar": world.familiar(keys[1], s.world.test_scenes),
        "novel": world.novel(keys[2], s.world.test_scenes),
    }
    hues = (np.indices((a.map_steps,) * 2).reshape(2, -1).T + 0.5) / a.map_steps
    mapped = np.tile(tests["familiar"][:MAP_SCENES], (len(hues), 1, 1, 1))
    mapped[..., HUE] = hues[:, None]

    def run(model: Autoencoder, scenes: Any, *wanted: str) -> Any:
        def pick(scene: Array, index: Array) -> list[Any]:
            every = reconstruct(world, model, jax.random.fold_in(keys[3], index), scene[None])
            return [take(every[name], 0) for name in wanted]

        numbered = scenes, np.arange(len(scenes))
        return map_in_batches(lambda batch: jax.vmap(pick)(*batch), numbered, BATCH)

    def latents(scenes: Scenes) -> Array:
        return scenes.at[..., SHAPE].set(world.sprites(scenes).shape)

    def examine(model: Autoencoder) -> dict[str, Any]:
        examples = run(model, fitted, "slots")[0], latents(fitted)
        score = identifiability(keys[4], examples, width=a.readout_width, steps=a.readout_steps)
        found: dict[str, Any] = {}
        for name, scenes in tests.items():
            errors, slots, images, parts, objects = run(
                model, scenes, "errors", "slots", "images", "parts", "objects"
            )
            spread = images.var(0).sum()
            found |= {f"{name}/{way}": 1 - error.mean() / spread for way, error in errors.items()}
            found[f"{name}/identifiability"] = score(slots, latents(scenes))
            # One slot may add a fixed image that the other takes away.
            found[f"{name}/separation"] = 1 - (parts - objects).var(0).sum() / spread
            shown = [images[:SHOWN], parts[:SHOWN].sum(1), *parts[:SHOWN].swapaxes(0, 1)]
            found[f"{name}/pictures"] = as_pictures(shown)
        for way, error in run(model, np.concatenate(mapped), "errors")[0].items():
            found[f"map/{way}"] = error.reshape(a.map_steps, a.map_steps, -1).mean(2)
        return found | {"separates": found["familiar/separation"] > SEPARATED}

    found = {f"untrained/{k}": v for k, v in examine(trained["autoencoder"].untrained).items()}
    found["untrained/contrast"] = trained["autoencoder"].history["contrast"][0]
    for name in model_names(s):
        first, second = trained[MODELS[name][0]].history, trained[name].history
        own = examine(trained[name].model)
        own["training/step"] = np.append(first["step"], first["step"][-1] + second["step"][1:])
        for curve in ("contrast", "novel-error"):
            own[f"training/{curve}"] = np.append(first[curve], second[curve][1:])
        own["contrast"] = second["contrast"][-1]
        found |= within(name, own)
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    world = world_of(s.world)
    familiar, novel = world.familiar(key, count), world.novel(key, count)
    images = {"images": world.images(familiar), "novel_images": world.images(novel)}
    return images | {"latents": familiar, "novel_latents": novel}


BOUNDS = bounded(R2, "*/whole", "*/identifiability", "*/separation") | bounded(SIZE, "*/contrast")


def claims(s: Settings) -> Iterator[Claim]:
    def fits(*names: str) -> tuple[Rule, ...]:
        return tuple(Rule(f"{name}/familiar/whole", above=0.9, bounds=R2) for name in names)

    yield Claim(
        "separates",
        "Reconstruction alone gives each object of a familiar scene its own slot (R² of images).",
        (
            Rule("plain/familiar/separation", above=SEPARATED, bounds=R2),
            Rule("plain/familiar/identifiability", above=0.9, bounds=R2),
        ),
        control=("untrained", "untrained/familiar/separation"),
        requires=fits("plain"),
    )
    yield Claim(
        "decoder-generalises",
        "Given the right slots, the additive decoder draws novel scenes; the encoder fails it.",
        (
            Rule("plain/novel/decoder-only", above=0.9, bounds=R2),
            Rule("plain/novel/decoder-only", minus="plain/novel/whole", above=0.1),
        ),
        control=("with its encoder", "plain/novel/whole"),
        requires=fits("plain"),
    )
    for name, words in (("whole", "reconstructed (R²)"), ("identifiability", "read from slots")):
        yield Claim(
            f"consistency-{'reconstructs' if name == 'whole' else 'identifies'}",
            f"With the consistency loss, novel scenes are {words} too.",
            (
                Rule(f"consistent/novel/{name}", above=0.8, bounds=R2),
                Rule(f"consistent/novel/{name}", minus=f"plain/novel/{name}", above=0.1),
            ),
            control=("without it", f"plain/novel/{name}"),
            requires=fits("plain", "consistent"),
        )
    yield Claim(
        "contrast-falls",
        "Compositional contrast falls in training, though no loss asks for that.",
        (
            Rule("plain/contrast", below=0.2, bounds=(0, 1)),
            Rule("untrained/contrast", minus="plain/contrast", above=0.5),
        ),
        control=("untrained", "untrained/contrast"),
        requires=fits("plain"),
    )
    for before, after in pairwise(model_names(s)[2:]):
        yield Claim(
            after,
            f"Slot Attention's {after.partition('-')[2]} variant identifies novel scenes better "
            f"than its {before.partition('-')[2]} one.",
            (
                Rule(
                    f"{after}/novel/identifiability",
                    minus=f"{before}/novel/identifiability",
                    above=0.01,
                ),
            ),
            control=(before, f"{before}/novel/identifiability"),
            requires=fits(before, after),
        )


PUBLISHED = {
    f"attention-{name}": Published(
        f"{value}", value - 0.005, value + 0.005, "Table 1", second_hand=True
    )
    for name, value in (
        ("standard/novel/identifiability", 0.81),
        ("additive/novel/identifiability", 0.83),
        ("deterministic/novel/identifiability", 0.94),
        ("deterministic/novel/whole", 0.92),
    )
}


def title(name: str) -> str:
    ours = {"plain": "No consistency", "consistent": "Consistency", "untrained": "Untrained"}
    return ours.get(name, f"Slot Attention, {name.partition('-')[2]}")


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    yield scene_chart(results)
    yield score_chart(s, results)
    yield map_chart(s, results)
    yield training_chart(s, results)


def scene_chart(results: Results) -> Chart:
    caption = (
        f"The first test scenes of seed {results.measured_seeds[0]}, not chosen ones. Familiar "
        "scenes are drawn as in training, where the two objects are alike."
    )
    chart = Chart("scenes", caption, columns=2)
    for name in ("plain", "consistent"):
        for scenes in ("familiar", "novel"):
            panel = chart.panel(f"{title(name)}, {scenes} scenes", x="", y="")
            draw_images(panel, results[f"{name}/{scenes}/pictures"][0])
            if scenes == "familiar":
                panel.axes.set_yticks(range(4), ("Scene", "Output", "Slot 1", "Slot 2"))
    return chart


def score_chart(s: Settings, results: Results) -> Chart:
    counts = ", ".join(
        f"{int(results[f'{name}/separates'].sum())} of {len(results.measured_seeds)} ({name})"
        for name in model_names(s)
    )
    caption = (
        "Identifiability is how well a readout finds an object's latents in its slot. The decoder "
        "alone is given each object's slot from a familiar scene. Seeds whose slots' images match "
        f"the objects of familiar scenes with R² above {SEPARATED}: {counts}."
    )
    chart, names = Chart("scores", caption, columns=2), [*model_names(s), "untrained"]
    views = {
        ("Slot identifiability", "Score"): {
            "Familiar": "familiar/identifiability",
            "Novel": "novel/identifiability",
        },
        ("Reconstruction", "R²"): {
            "Familiar": "familiar/whole",
            "Novel": "novel/whole",
            "Novel,\ndecoder alone": "novel/decoder-only",
        },
    }
    for (heading, y), metrics in views.items():
        panel = chart.panel(heading, x="", y=y, bounds=R2)
        series = {title(n): results.columns(f"{n}/{m}" for m in metrics.values()) for n in names}
        panel.side_by_side([*metrics], series, controls=[title("untrained")])
    chart.legend(3)
    return chart


def map_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Squared error over the two objects' hues, as a mean over seeds and {MAP_SCENES} "
        "otherwise familiar scenes. Training saw only the band between the lines."
    )
    chart, steps = Chart("error-maps", caption, columns=3), s.analysis.map_steps
    views = {
        "No consistency": "plain/map/whole",
        "Its decoder alone": "plain/map/decoder-only",
        "Consistency": "consistent/map/whole",
    }
    maps = {heading: results[name].mean(0) for heading, name in views.items()}
    ends, gap = np.array([-0.5, steps - 0.5]), steps * world_of(s.world).widest_gap
    for index, (heading, errors) in enumerate(maps.items()):
        panel = chart.panel(heading, x="Second hue", y="" if index else "First hue")
        image = panel.heatmap(errors, (0, np.max([*maps.values()])), "equal")
        panel.axes.plot(ends, np.add.outer(ends, [-gap, gap]), color="white", linewidth=0.6)
        panel.axes.set(xlim=ends, ylim=ends, xticks=ends, yticks=ends)
        panel.axes.set(xticklabels=("0.05", "0.95"), yticklabels=() if index else ("0.05", "0.95"))
    chart.colour_bar(image, "Squared error")
    return chart


def training_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"(a) Squared error on {RECORDED_NOVEL} novel scenes. "
        f"(b) Compositional contrast on {RECORDED} "
        "familiar ones: 0 if no pixel depends on both slots, and 1 if all do so equally. "
        "Consistency starts after "
        f"{s.train.alone:.0%} of the steps."
    )
    chart = Chart("training", caption, columns=2)
    views = ("novel-error", "Novel scenes", "Squared error"), ("contrast", "Slots", "Contrast")
    for curve, heading, y in views:
        panel = chart.panel(heading, x="Step", y=y, bounds=(0, np.inf))
        for name in model_names(s):
            steps, samples = (results[f"{name}/training/{n}"] for n in ("step", curve))
            panel.curve(steps[0], samples, title(name))
        panel.axes.set_ylim(bottom=0)
    chart.legend(3)
    return chart

"""Train slot autoencoders on scenes of two like objects, and test them on unlike ones."""

from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from toys.analysis.batching import map_in_batches, take
from toys.analysis.geometry.slots import contrast, identifiability, match
from toys.models.vision.slot_attention import Layers, SlotAttention, hidden_matrices
from toys.models.vision.slots import AdditiveAutoencoder, Autoencoder, JointAutoencoder
from toys.training.job import Context, Job, Trained, fit
from toys.training.optimizers import with_muon
from toys.worlds.vision.sprite_pairs import HUE, SHAPE, Scenes, SpritePairs
from toys.worlds.vision.sprites import as_pictures, render

from .spec import (
    MAP_SCENES,
    MODELS,
    RECORDED,
    RECORDED_NOVEL,
    SEPARATED,
    Settings,
    World,
    model_names,
)

BATCH, SHOWN = 64, 6
AUTOENCODERS = {"autoencoder": AdditiveAutoencoder, "joint-decoder": JointAutoencoder}
SMALL = Layers(encoder_kernels=(3, 1), decoder_kernels=(1, 1, 1), position_scale=4.0)


# === Training: reconstruction, and then the compositional consistency loss ===
def world_of(s: World) -> SpritePairs:
    smallest, largest = SpritePairs.sizes
    return SpritePairs(s.pixels, s.band, (s.magnify * smallest, s.magnify * largest))


def build(s: Settings, kind: str, context: Context) -> Autoencoder:
    m, pixels, key = s.model, s.world.pixels, context.key
    if kind in AUTOENCODERS:
        options = {"convolutional": m.decoder == "convolutional", "bounded": m.bounded}
        return AUTOENCODERS[kind](pixels, 2, m.slot_size, m.width, **options, key=key)
    options = {"additive": kind != "softmax-masks", "deterministic": kind == "fixed-noise"}
    layers = SMALL if s.attention.small else None
    return SlotAttention(pixels, 2, s.attention.slot_size, **options, layers=layers, key=key)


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
        count = s.attention.batch_size if isinstance(model, SlotAttention) else None
        images = world.images(world.familiar(scene_key, count or t.batch_size))
        slots = model.encode(images, encode_key)
        error = jnp.square(model.decode(slots).sum(1) - images).sum() / len(images)
        return error + t.consistency * inconsistency(model, slots, mix_key) if consistent else error

    def record(model: Autoencoder, context: Context) -> dict[str, Array]:
        key = jax.random.key(0)  # the same scenes in both phases
        slots = model.encode(world.images(world.familiar(key, RECORDED)), key)
        novel = world.images(world.novel(key, RECORDED_NOVEL))
        error = jnp.square(model.decode(model.encode(novel, key)).sum(1) - novel).sum() / len(novel)
        return {"contrast": contrast(lambda z: model.decode(z).sum(1), slots), "novel-error": error}

    def phase(
        init: Callable[[Context], Any], consistent: bool, steps: int, rate: float, **parents: str
    ) -> Job:
        schedule = "trapezoid" if parents else "constant"
        own = {"steps": steps, "learning_rate": rate, "schedule": schedule}
        recipe = SimpleNamespace(**t.model_dump() | own, clip_norm=None)
        optimizer = with_muon(recipe, hidden_matrices)
        objective = partial(loss, consistent)
        return fit(
            init, objective, optimizer, steps=steps, parents=parents, record=record, scan=False
        )

    found = {}
    for name in model_names(s):
        kind, consistent = MODELS[name]
        own = t if kind in AUTOENCODERS else s.attention
        first, rate = round(t.alone * own.steps), own.learning_rate or t.learning_rate
        rest = own.steps - first
        found[kind] = phase(partial(build, s, kind), False, first, rate)
        found[name] = phase(lambda c: c.parents["first"], consistent, rest, rate, first=kind)
    return found


# === Table 1 and Figure 4: reconstruction and slot identifiability on novel scenes ===
@partial(jax.jit, static_argnums=0)
def reconstruct(world: SpritePairs, model: Autoencoder, key: PRNGKeyArray, scenes: Scenes) -> Any:
    """`decoder-only` takes each object's slot from a familiar scene, of it and its twin."""
    images = world.images(scenes)
    alone = render(world.sprites(scenes), world.pixels)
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
    world = world_of(s.world)
    a = s.analysis
    keys = jax.random.split(key, 5)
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
            wanted = "errors", "slots", "images", "parts", "objects"
            errors, slots, images, parts, objects = run(model, scenes, *wanted)
            variance = images.var(0).sum()
            found |= {f"{name}/{way}": 1 - error.mean() / variance for way, error in errors.items()}
            found[f"{name}/identifiability"] = score(slots, latents(scenes))
            # One slot may add a fixed image that the other takes away.
            found[f"{name}/separation"] = 1 - (parts - objects).var(0).sum() / variance
            shown = [images[:SHOWN], parts[:SHOWN].sum(1), *parts[:SHOWN].swapaxes(0, 1)]
            found[f"{name}/pictures"] = as_pictures(shown)
        for way, error in run(model, np.concatenate(mapped), "errors")[0].items():
            found[f"map/{way}"] = error.reshape(a.map_steps, a.map_steps, -1).mean(2)
        return found | {"separates": found["familiar/separation"] > SEPARATED}

    found = {"untrained": examine(trained["autoencoder"].untrained)}
    found["untrained"]["contrast"] = trained["autoencoder"].history["contrast"][0]
    for name in model_names(s):
        first, second = trained[MODELS[name][0]].history, trained[name].history
        own = examine(trained[name].model)
        own["training/step"] = np.append(first["step"], first["step"][-1] + second["step"][1:])
        for curve in ("contrast", "novel-error"):
            own[f"training/{curve}"] = np.append(first[curve], second[curve][1:])
        own["contrast"] = second["contrast"][-1]
        found[name] = own
    return found


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    world = world_of(s.world)
    familiar = world.familiar(key, count)
    novel = world.novel(key, count)
    images = {"images": world.images(familiar), "novel_images": world.images(novel)}
    return images | {"latents": familiar, "novel_latents": novel}

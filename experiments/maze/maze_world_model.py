"""A maze solver's first block turns each listed edge into features, which later blocks act on.

The token that carries an edge is found first, by patching. Heads and a sparse dictionary are then
read at that token, and the dictionary's latents are switched to open and close walls.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from pydantic import Field, model_validator

from toys.analysis.batching import batches, take
from toys.analysis.dictionaries import dictionary_job, quality
from toys.runs.claims import Claim, Kind, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import COSINE, SHARE, SIZE, bounded, within
from toys.runs.settings import Distinct, Section, setting, under
from toys.training.job import Context, Job, Trained
from toys.worlds.lattices import NOWHERE
from toys.worlds.maze_tokens import EDGE_TOKENS
from toys_experiments.maze import _edge_code as edge_code
from toys_experiments.maze._mazes import MOST_ADDED, Posed, draw, pose, world_of
from toys_experiments.maze._network import count_layouts, network_jobs, solve_all, untrained
from toys_experiments.maze._settings import (
    MOST_MAZES,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    Shared,
    by_kind,
    solves,
)
from toys_experiments.maze._steering import Cases, Steering, Switchboard, spliced
from toys_experiments.maze._world_model_figures import figures as figures

PAPER = Paper(
    "Transformers Use Causal World Models in Maze-Solving Tasks",
    authors=("Spies", "Edwards", "Ivanitskiy", "Skapars", "Räuker", "Inoue", "Russo", "Shanahan"),
    year=2024,
    arxiv="2412.11867",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "There is one kind of maze, where the authors mix full 5x5 and sparse 6x6 ones.",
    "Latents are read and edited at whichever of the four tokens from an edge's second cell on "
    "steers best when patched, on validation mazes. The authors use the semicolon.",
    "The dictionary is trained on the edge list alone, with no ghost gradients.",
    "The four controls of an edit, editing all of an edge's latents, moving an edge, repeating "
    "edges, and removal from a list of the usual length are our additions.",
)


class Dictionary(Section):
    block: int = setting(0, "Whose output is encoded and edited", ge=0)
    expansion: int = setting(4, "Latents for each dimension", guessed=True, ge=1, le=64)
    penalty: float = setting(0.1, "On the latents' L1 norm", guessed=True, ge=0)
    top_k: int | None = setting(None, "Keeps only so many latents active; none keeps all", ge=1)
    steps: int = setting(20_000, "Optimiser steps", guessed=True, ge=0, le=10_000_000)
    batch_size: int = setting(32, "Edge lists per step", guessed=True, ge=1, le=10_000)
    learning_rate: float = setting(1e-3, "Adam's, before cosine decay", guessed=True, gt=0)


class Analysis(Section):
    tree_mazes: int = setting(1000, "To fit the trees, and to test them", ge=8, le=MOST_MAZES)
    tree_depth: int = setting(3, "Of an edge's decision tree", guessed=True, ge=1, le=16)
    cases: int = setting(500, "Most mazes to edit", ge=1, le=MOST_MAZES)
    strengths: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Distinct] = setting(
        (0.25, 0.5, 1.0, 2.0, 4.0, 8.0),
        "Multiples of a latent's usual value, to choose from",
        min_length=1,
    )


class Settings(Shared):
    dictionary: Dictionary = Dictionary()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_dictionary_fits(self) -> Self:
        if self.dictionary.block >= self.model.layers - 1:
            raise ValueError("dictionary.block must come before the last block, or no edit is read")
        if (self.dictionary.top_k or 0) > self.dictionary.expansion * self.model.width:
            raise ValueError("dictionary.top_k is more than there are latents")
        if self.world.generator == "forkless":
            raise ValueError("edits need dead ends off the path, so the mazes must have forks")
        return self


PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("dictionary", steps=2, batch_size=2)
        | under("analysis", tree_mazes=16, strengths=(1.0,)),
        seeds=1,
    ),
    "quick": Preset(
        QUICK
        | under("dictionary", steps=3000, batch_size=8, learning_rate=0.005, penalty=0.15)
        | under("analysis", tree_mazes=500, cases=300),
        seeds=4,
    ),
    "paper": Preset(seeds=4),
}

# The attention to an edge's earlier cells that makes a connectivity head. One that serves only
# even or only odd cells, as the paper's do, can reach one half.
CONNECTING = 0.25
PATCHED = 0.5  # how often patching a token must move an edge, for that token to carry it


def jobs(s: Settings) -> dict[str, Job]:
    world, d = world_of(s.world), s.dictionary

    def activations(context: Context) -> Array:
        maze_key, list_key, pick_key = jax.random.split(context.key, 3)
        mazes = world.sample(maze_key, d.batch_size, "train")
        posed = pose(world.lattice, list_key, mazes, world.most_edges)
        stream = edge_code.list_stream(d.block, context.parents["network"], posed)
        slots = stream.reshape(-1, *stream.shape[2:])
        if not world.fixed_edges:  # empty slots give way to copies of filled ones
            filled = (posed.listing[..., 0] != NOWHERE).ravel()
            slots = jax.random.choice(pick_key, slots, filled.shape, p=filled / filled.sum())
        return jnp.concatenate(slots)

    return network_jobs(s, MOST_ADDED) | {
        f"{scheme}-dictionary": dictionary_job(
            activations,
            optax.adam(optax.cosine_decay_schedule(d.learning_rate, max(d.steps, 1))),
            latents=d.expansion * s.model.width,
            top_k=d.top_k,
            penalty=d.penalty,
            steps=d.steps,
            parents={"network": scheme},
        )
        for scheme in s.model.positions
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    world, (maze_key, case_key) = world_of(s.world), jax.random.split(key)
    fitted = draw(world, maze_key, "train", s.analysis.tree_mazes)
    validation = draw(world, maze_key, "validation", s.world.validation_mazes)
    test = draw(world, maze_key, "test", s.world.test_mazes)
    tuning, cases = (
        Cases(world.lattice, case_key, p, s.analysis.cases) for p in (validation, test)
    )
    found: dict[str, Any] = {**count_layouts(s, trained[s.model.positions[0]], test)}
    for scheme in s.model.positions:
        runs = trained[scheme], trained[f"{scheme}-dictionary"]
        found |= within(scheme, examine(s, *runs, (fitted, validation, test), tuning, cases))
    return found


def examine(
    s: Settings,
    solver: Trained,
    coder: Trained,
    sets: tuple[Posed, Posed, Posed],
    tuning: Cases,
    cases: Cases,
) -> dict[str, Any]:
    """The token, the heads and the strength are chosen on validation mazes."""
    lattice, block, depth = cases.lattice, s.dictionary.block, s.analysis.tree_depth
    network, dictionary, (fitted, validation, test) = solver.model, coder.model, sets
    trial, steering = (Steering(block, network, each) for each in (tuning, cases))
    token = int(np.nan_to_num(trial.patch_tokens()).argmax())
    tokens, judged = solve_all(lattice, network, test)
    found: dict[str, Any] = {"exact": judged.exact.mean(), "token": token}

    # Which token carries an edge?
    few = take(test, slice(s.analysis.tree_mazes))
    rows = (
        edge_code.listed(lattice, block, network, fitted),
        edge_code.listed(lattice, block, network, few),
    )
    trees = [edge_code.select(lattice, dictionary, rows, t, depth) for t in range(len(EDGE_TOKENS))]
    attention = edge_code.connectivity(lattice, block, network, few)
    by_token = {
        "patched": steering.patch_tokens(),
        "probe": edge_code.probe_tokens(lattice, *rows),
        "f1": [np.nanmean(each.f1) for each in trees],
        "best-head": attention["scores"].max(1),
    }
    for name, values in by_token.items():
        found |= {f"{place}/{name}": v for place, v in zip(EDGE_TOKENS, values, strict=True)}
        found[f"carrier/{name}"] = values[token]
    found["semicolon/carries"] = found["semicolon/patched"] > PATCHED

    # Which heads write it there, and do they split the cells by parity?
    tried = edge_code.connectivity(lattice, block, network, validation)
    scores = tried["scores"][token]
    heads = (scores > CONNECTING) | (scores == scores.max())
    found |= within("heads", attention | {"ov": edge_code.ov_norms(lattice, network, block)})
    found |= {
        "heads/count": np.sum(scores > CONNECTING),
        "heads/share": np.mean(scores > CONNECTING),
    }

    before = [
        edge_code.connectivity(lattice, block, untrained(s, solver), p) for p in (validation, few)
    ]
    for name, pair in (("parity", (tried, attention)), ("untrained/parity", before)):
        found |= within(name, edge_code.parity_heads(lattice, *(x["by-cell"][token] for x in pair)))

    # Which of the dictionary's latents stand for it, and do they agree with the heads?
    code = edge_code.code_of(dictionary, rows[0], token, trees[token])
    stream = rows[1].stream.reshape(-1, s.model.width)
    found |= within("dictionary", quality(dictionary, batches(stream, 4096))._asdict())
    found |= within("dictionary", spliced(lattice, block, network, dictionary, test, tokens))
    found |= {
        "trees/f1": np.nanmean(trees[token].f1),
        "trees/f1-by-edge": np.stack([each.f1 for each in trees]),
        "trees/latents": trees[token].latents.sum(1).mean(),
    }
    others = {
        "one-latent": (dictionary, 1),
        "random": (coder.untrained, depth),
        "one-random": (coder.untrained, 1),
    }
    for name, (coding, most) in others.items():
        found[f"trees/{name}"] = np.nanmean(edge_code.select(lattice, coding, rows, token, most).f1)
    for name, coding in (("f1", dictionary), ("random", coder.untrained)):
        selected = edge_code.select(lattice, coding, rows, token, depth, firing=True)
        found[f"firing/{name}"] = np.nanmean(selected.f1)
    agreed = edge_code.agreement(block, network, dictionary, code, heads, (few, rows[1]))
    found |= within("agreement", agreed)

    # Does switching them change the path? The paper edits the trees' latents.
    strength = Switchboard(trial, dictionary, code).best_strength(s.analysis.strengths)
    board = Switchboard(steering, dictionary, code)
    found |= board.compare(strength) | board.crowd(strength) | {"add/strength": strength}
    code = edge_code.whole_code(dictionary, rows[0], code)
    strength = Switchboard(trial, dictionary, code).best_strength(s.analysis.strengths)
    edits = Switchboard(steering, dictionary, code).compare(strength) | {"add/strength": strength}
    return found | within("all", edits | {"latents": code.latents.sum(1).mean()})


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    posed = draw(world_of(s.world), key, "test", count)
    return {"prompts": posed.prompts, **posed.maze._asdict()}


BOUNDS = (
    bounded(
        SHARE,
        "*/exact",
        "*/patched",
        "*/share",
        "*/trees/f1",
        "*/random",
        "*/remove",
        "*/crowd/tokens",
        "*/features",
        "*/found",
        "*/papers-way",
        "*/firing/f1",
        "*/reconstruction",
    )
    | bounded(SIZE, "*/latents")
    | bounded(COSINE, "*/other-edges")
)


def claims(s: Settings) -> list[Claim]:
    stated = [claim for scheme in s.model.positions for claim in claims_about(s, scheme)]
    return by_kind(stated + ([*comparisons(s)] if len(s.model.positions) == 2 else []))


def comparisons(s: Settings) -> Iterator[Claim]:
    """The paper's two networks differ in their heads as well as in their positions."""
    alike = s.model.heads_with("learned") == s.model.heads_with("rotary")
    other = "all else equal" if alike else "and another number of heads"
    both = solves("learned"), solves("rotary")
    revised = "each network is now read at its own token, where both had to use the same one"
    yield Claim(
        "positions-shape-the-heads",
        f"With rotary positions, {other}, a larger share of the heads gathers edges.",
        (Rule("rotary/heads/share", minus="learned/heads/share", above=0.2),),
        control=("learned", "learned/heads/share"),
        requires=both,
        revised=revised,
    )
    yield Claim(
        "positions-shape-the-code",
        f"With learned positions, {other}, it takes more latents to name an edge.",
        (Rule("learned/trees/latents", minus="rotary/trees/latents", above=0.5),),
        control=("rotary", "rotary/trees/latents"),
        requires=(*both, *(Rule(f"{p}/trees/f1", above=0.8) for p in s.model.positions)),
        revised=revised,
    )


def claims_about(s: Settings, scheme: str) -> Iterator[Claim]:
    """The paper's Stan has learned positions, and its Terry rotary ones."""
    learned = scheme == "learned"
    of_stan_only: Kind = "paper" if learned else "extension"

    def rule(metric: str, minus: str | None = None, **limits: Any) -> Rule:
        return Rule(f"{scheme}/{metric}", minus=minus and f"{scheme}/{minus}", **limits)

    def claim(
        kind: Kind, name: str, text: str, *rules: Rule, control: tuple[str, str], **more: Any
    ) -> Claim:
        return Claim(
            f"{scheme}-{name}",
            f"With {scheme} positions, {text}",
            rules,
            control=(control[0], f"{scheme}/{control[1]}"),
            requires=(solves(scheme), *more.pop("requires", ())),
            kind=kind,
            **more,
        )

    def gathered_at(place: str) -> tuple[Rule, Rule]:
        return rule(f"{place}/patched", above=PATCHED), rule(f"{place}/best-head", above=CONNECTING)

    faithful = rule("dictionary/agreement", above=0.8, bounds=SHARE)
    beats_random = rule("add/features", "add/random", above=0.1)
    yield claim(
        "headline" if learned else "paper",
        "features-steer",
        "switching on the dictionary features of a closed edge sends the path through it, more "
        "often than random features do.",
        beats_random,
        rule("add/features", "add/reconstruction", above=0.1),
        control=("random latents", "add/random"),
        requires=(faithful,),
    )

    # Heads
    yield claim(
        of_stan_only,
        "edge-at-semicolon",
        "early heads gather each edge at its semicolon, where later blocks read it.",
        *gathered_at("semicolon"),
        control=("second cell", "second/patched"),
    )
    if learned:
        yield claim(
            "extension",
            "edge-at-second",
            "early heads gather each edge at its second cell, where later blocks read it.",
            *gathered_at("second"),
            control=("semicolon", "semicolon/patched"),
        )
    else:
        yield claim(
            "paper",
            "some-use-the-semicolon",
            "some networks gather each edge at its semicolon (the share of seeds).",
            rule("semicolon/carries", above=0, binary=True),
            control=("second cell", "second/patched"),
            revised="the token varies by seed, and the paper shows one such network",
        )
    yield claim(
        "extension",
        "edge-at-one-token",
        "early heads gather each edge at one token, which is found on validation mazes.",
        *gathered_at("carrier"),
        control=("reconstruction only", "move/reconstruction"),
    )
    yield claim(
        of_stan_only,
        "even-and-odd-heads",
        "some networks have one head for even cells and another for odd ones (the share of seeds).",
        rule("parity/found", above=0, binary=True),
        control=("untrained", "untrained/parity/found"),
    )

    # The dictionary
    yield claim(
        "paper",
        "features-name-edges",
        "a decision tree names each edge from a few of a sparse dictionary's latents (F1).",
        rule("trees/f1", above=0.9),
        control=("untrained dictionary", "trees/random"),
        revised="a lead of 0.1 over an untrained dictionary, which scores 0.98, was impossible",
    )
    if not s.dictionary.top_k:  # which makes an untrained dictionary sparse too
        yield claim(
            "extension",
            "features-fire-on-edges",
            "which latents are active names an edge, better than in an untrained dictionary.",
            rule("firing/f1", "firing/random", above=0.1),
            control=("untrained dictionary", "firing/random"),
        )
    yield claim(
        "paper",
        "features-match-heads",
        "an edge's latents point along what the heads write, and fade without the heads.",
        rule("agreement/same-edge", "agreement/other-edges", above=0.3),
        rule("agreement/left", below=0.5),
        rule("agreement/left-by-others", "agreement/left", above=0.2),
        control=("other edges", "agreement/other-edges"),
    )

    # Interventions
    for name, move, latents, revised in (
        ("features-move-an-edge", "move", "the tree's latents", None),
        ("all-features-move-an-edge", "all/move", "all the latents", "a tree leaves some out"),
    ):
        controls = ("random", "useless", "reconstruction")
        yield claim(
            "extension",
            name,
            f"switching {latents} of one edge off and of another on gives the new solution.",
            rule(f"{move}/features", above=0.5),
            *(rule(f"{move}/features", f"{move}/{other}", above=0.3) for other in controls),
            control=("random latents", f"{move}/random"),
            requires=(faithful,),
            revised=revised,
        )
    yield claim(
        "extension",
        "on-beats-off",
        "at one length of list, switching an edge's latents on changes the path more often than "
        "switching them off.",
        rule("paired/add", "paired/remove", above=0.1),
        beats_random,
        rule("add/features-crossed", "add/useless-crossed", above=0.1),
        control=("off", "paired/remove"),
        requires=(faithful, rule("paired/cases", above=20)),
    )
    if not learned or s.world.percolation:  # a percolated list may have any length in training
        return
    yield claim(
        "paper",
        "on-beats-off-papers-way",
        "switching an edge's latents on changes the path more often than switching off those of "
        "an edge that was added to the list.",
        rule("add/features", "remove/papers-way", above=0.1),
        beats_random,
        control=("off", "remove/papers-way"),
        requires=(faithful,),
        revised="the paper removes an edge from a longer list",
    )
    yield claim(
        "paper",
        "features-beat-tokens",
        "more edges than in training are used better as latents than as tokens.",
        rule("crowd/features", "crowd/tokens", above=0.1),
        beats_random,
        control=("tokens", "crowd/tokens"),
        requires=(faithful,),
        revised="our check of the list's length excluded the paper's own finding",
    )
    yield claim(
        "extension",
        "solves-longer-lists",
        "the network still solves a list that is made longer by repeating its edges.",
        rule("crowd/repeats", above=0.5, bounds=SHARE),
        control=("new edges", "crowd/tokens"),
    )


def reported(text: str, value: float, margin: float, source: str) -> Published:
    return Published(text, value - margin, value + margin, source, second_hand=True)


PUBLISHED = {
    "learned/exact": reported("0.966", 0.966, 0.0005, "Stan"),
    "rotary/exact": reported("0.943", 0.943, 0.0005, "Terry"),
    "learned/heads/share": reported("3 of 8", 0.375, 0.0, "Stan"),
    "rotary/heads/share": reported("4 of 4", 1.0, 0.0, "Terry"),
    "learned/add/features": reported("about 0.35", 0.35, 0.05, "Stan"),
}

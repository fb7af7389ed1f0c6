"""A transformer that predicts Othello moves holds the board linearly, as "mine" and "yours".

Probes read the board from each layer. Adding a probe's direction then changes the moves to those
of a board that was never played.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from pydantic import model_validator

from toys.analysis.batching import total
from toys.analysis.ridge import Ridge, fit_ridge
from toys.analysis.softmax_probes import Probe, at_site, centred, per_site, probe_job, scores
from toys.models.transformer import Transformer
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Paper, Preset
from toys.runs.metrics import ANY, SHARE, SIZE, bounded, within
from toys.runs.settings import Section, setting
from toys.training.job import Context, Job, Trained
from toys.training.optimizers import adamw
from toys.worlds.othello import Othello
from toys.worlds.othello_boards import Truth, board_without_flips, swapped_for_white
from toys.worlds.othello_changes import Changes
from toys_experiments.othello._edits import (
    Editor,
    Vectors,
    draw_cases,
    net_share,
    random_vectors,
    schedules,
)
from toys_experiments.othello._games import GameSet, Source
from toys_experiments.othello._linear_figures import figures as figures
from toys_experiments.othello._linear_figures import replays as replays
from toys_experiments.othello._network import examples, network_job, read, training_flops, untrained
from toys_experiments.othello._scores import guesses, play, summed_norms, tally
from toys_experiments.othello._settings import (
    EDITS,
    LONG,
    MOST_4X4_GAMES,
    NETWORK,
    QUICK,
    SHARED_DEPARTURES,
    SMOKE,
    STRENGTHS,
    Probes,
    Shared,
    Strengths,
)

PAPER = Paper(
    "Emergent Linear Representations in World Models of Self-Supervised Sequence Models",
    authors=("Nanda", "Lee", "Wattenberg"),
    year=2023,
    arxiv="2309.00941",
)
DEPARTURES = (
    *SHARED_DEPARTURES,
    "Edits use the probe of the best layer on validation games, where the authors use layer 5.",
    "Before an edit, the probe's directions are centred over the three classes. The authors add "
    "the target class's direction as it is.",
    "The no-flip baseline, the least-squares probe and the random edit are our additions.",
)


class BoardProbes(Probes):
    hidden: int = setting(256, "Units in an MLP probe", guessed=True, ge=1, le=8192)


class Analysis(Section):
    games: int = setting(2048, "For the prior and the least-squares probe", ge=8, le=100_000)
    strengths: Strengths = setting(STRENGTHS, "Of an edit, to choose from", min_length=1)


class Settings(Shared):
    probe: BoardProbes = BoardProbes()
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _the_games_exist(self) -> Self:
        if self.world.side == 4 and self.analysis.games > 4 * MOST_4X4_GAMES:
            raise ValueError(f"side 4 allows analysis.games up to {4 * MOST_4X4_GAMES}")
        return self


PRESETS = {
    "smoke": Preset(SMOKE | {"probe.hidden": 8, "analysis.games": 16}, seeds=1),
    "quick": Preset(QUICK | {"probe.hidden": 128}, seeds=4),
    "sampled": Preset(QUICK | {"probe.hidden": 128, "train.target": "sampled"}, seeds=3),
    "long": Preset(LONG, seeds=4),
    "paper": Preset(seeds=4),
}


class Reader(NamedTuple):
    target: str  # a field of `Truth`
    mlp: bool = False
    network: str = "network"


READERS = {
    "mine": Reader("board"),
    "colour": Reader("colours"),
    "mine-mlp": Reader("board", mlp=True),
    "colour-mlp": Reader("colours", mlp=True),
    "untrained": Reader("board", network="untrained"),
    "flipped": Reader("flipped"),
}


def jobs(s: Settings) -> dict[str, Job]:
    source = Source(s.world)

    def init(context: Context) -> dict[str, Probe]:
        def stack(reader: Reader) -> Probe:
            sizes = s.model.width, *[s.probe.hidden] * reader.mlp
            classes = 2 if reader.target == "flipped" else 3
            make = partial(Probe, *sizes, classes=classes, outputs=s.world.side**2)
            return per_site(make, s.model.layers, context.key)

        return {name: stack(reader) for name, reader in READERS.items()}

    def batch(context: Context) -> dict[str, Any]:
        games = source.batch(context, s.probe.batch_size)
        streams = {name: read(network, games)[1] for name, network in context.parents.items()}
        return {
            name: examples(streams[reader.network], getattr(games, reader.target), games)
            for name, reader in READERS.items()
        }

    parents = {"network": "network", "untrained": "untrained"}
    return {
        "network": network_job(s, source),
        "untrained": Job(init=partial(untrained, s)),
        "probes": probe_job(
            init, batch, adamw(s.probe), steps=s.probe.steps, data=source.data, parents=parents
        ),
    }


def baselines(networks: Mapping[str, Transformer], games: GameSet) -> tuple[np.ndarray, Ridge]:
    """Each square's commonest class after each move, and least-squares probes of all layers."""
    counts = np.zeros(())

    def rows() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        nonlocal counts
        for batch in games:
            scored = np.asarray(batch.scored)
            classes = np.asarray(batch.board)[:, :, None] == np.arange(3)[:, None]
            counts = counts + (classes & scored[..., None, None]).sum(0)
            residuals = np.stack([read(each, batch)[1] for each in networks.values()])
            residuals = residuals[:, :, scored.ravel()]
            yield residuals, classes[scored].reshape(scored.sum(), -1)

    ridge = fit_ridge(rows())
    return counts.argmax(1), ridge


@partial(jax.jit, static_argnums=0)
def count(
    world: Othello, probes: Any, prior: Array, ridge: Ridge, passes: Any, games: Truth
) -> dict[str, Any]:
    """`passes` holds what `read` gave for each network."""
    residuals = passes["network"][1]
    guessed = {name: scores(probes[name], passes[r.network][1]) for name, r in READERS.items()}
    fitted = ridge(jnp.stack([residuals, passes["untrained"][1]]))
    fitted = fitted.reshape(2, *guessed["mine"].shape)
    guessed |= {"least-squares": fitted[0], "untrained-least-squares": fitted[1]}
    guessed = {name: guesses(each, games) for name, each in guessed.items()}
    flipped, really = (
        each & games.scored[..., None] for each in (guessed.pop("flipped"), games.flipped)
    )
    guessed |= {"prior": prior, "no-flip": board_without_flips(world, games)}
    return {
        "boards": {
            name: tally(guess, games.colours if "colour" in name else games.board, games)
            for name, guess in guessed.items()
        },
        "f1": (2 * (flipped & really).sum((1, 2, 3)), flipped.sum((1, 2, 3)) + really.sum()),
        "play": {name: play(logits, games) for name, (logits, _) in passes.items()},
        "norms": summed_norms(residuals, games),
        "positions": games.scored.sum(),
    }


def measure(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray) -> dict[str, Any]:
    source, (games_key, edit_key) = Source(s.world), jax.random.split(key)
    networks = {name: trained[name].model for name in ("network", "untrained")}
    network, probes = networks["network"], trained["probes"].model
    fitted = source.games(games_key, "train", s.analysis.games)
    prior, ridge = baselines(networks, fitted)

    def count_batch(games: Truth) -> dict[str, Any]:
        passes = {name: read(each, games) for name, each in networks.items()}
        return count(source.world, probes, prior, ridge, passes, games)  # type: ignore[no-any-return]

    held_out = source.games(games_key, "validation"), source.games(games_key, "test")
    validation, test = (total(count_batch, games) for games in held_out)
    found: dict[str, Any] = {"test-games": len(held_out[1])}
    found |= {name: value / test["positions"] for name, value in test["play"]["network"].items()}
    found["untrained/legal"] = test["play"]["untrained"]["legal"] / test["positions"]
    for name, counted in test["boards"].items():
        layer: Any = ...
        if counted.accuracy.ndim:
            layer = found[f"{name}/layer"] = validation["boards"][name].accuracy.argmax()
            found[f"{name}/by-layer"] = counted.accuracy
        found[name], found[f"{name}/by-move"] = counted.accuracy[layer], counted.by_move[layer]
        found[f"{name}/occupied"] = counted.on_occupied[layer]
        found[f"{name}/boards"] = counted.whole_boards[layer]
    found["mine/by-layer-and-move"] = test["boards"]["mine"].by_move
    found["flipped/by-layer"] = np.divide(*test["f1"])
    found["flipped"] = found["flipped/by-layer"][np.divide(*validation["f1"]).argmax()]
    history = trained["network"].history
    if "loss" in history:
        found |= {"training/step": history["step"][1:], "training/loss": history["loss"][1:]}
    if snapshots := trained["network"].snapshots:
        stages = dict(sorted({**snapshots, s.train.steps: network}.items()))
        legal, probed = np.transpose(
            [score_stage(each, fitted, *held_out) for each in stages.values()]
        )
        flops = training_flops(s, np.array([*stages]))
        found |= within("compute", {"flops": flops, "legal": legal, "least-squares": probed})

    found |= first_game(network, probes["mine"], found["mine/layer"], held_out[1])

    directions = centred(at_site(probes["mine"], found["mine/layer"]).directions())
    options = schedules(validation["norms"] / validation["positions"], s.analysis.strengths)
    for kind in EDITS:
        edits = score_edits(s, kind, network, directions, options, held_out, edit_key)
        found |= within(kind, edits)
    return found


def score_stage(
    network: Transformer, fitted: GameSet, validation: GameSet, test: GameSet
) -> tuple[float, float]:
    """A snapshot's legal rate, and the accuracy of a least-squares probe at its best block."""
    ridge = baselines({"network": network}, fitted)[1]
    tried, scored = (total(partial(count_stage, network, ridge), g) for g in (validation, test))
    board = scored["board"]
    return scored["legal"] / board.positions.sum(), board.accuracy[tried["board"].accuracy.argmax()]


@jax.jit
def count_stage(network: Transformer, ridge: Ridge, games: Truth) -> dict[str, Any]:
    logits, residuals = read(network, games)
    fitted = ridge(residuals[None]).reshape(*residuals.shape[:2], 3, -1)
    return play(logits, games) | {"board": tally(guesses(fitted, games), games.board, games)}


def first_game(network: Transformer, probes: Probe, layer: int, test: GameSet) -> dict[str, Any]:
    """The board after each move, as it is and as the probe reads it, for the report to replay."""
    games, world = next(iter(test)), test.world
    logits, residuals = read(network, games)
    decoded = guesses(scores(probes, residuals), games)[layer]
    moves = np.zeros((2, games.tokens.shape[1], world.side**2), np.float32)
    moves[..., world.token_squares] = games.legal[0, :, 1:], jax.nn.softmax(logits)[0, :, 1:]
    return {
        "game/played": np.where(games.scored[0], world.token_squares[games.tokens[0] - 1], -1),
        "game/true": games.colours[0],
        "game/decoded": swapped_for_white(decoded, games.black_to_move)[0],
        "game/legal": moves[0],
        "game/predicted": moves[1],
    }


def score_edits(
    s: Settings,
    kind: str,
    network: Transformer,
    directions: Array,
    options: np.ndarray,
    held_out: tuple[GameSet, GameSet],
    key: PRNGKeyArray,
) -> dict[str, Any]:
    """Choose the first layer and the strength on validation cases; score them on test cases."""
    world, layers = held_out[0].world, s.model.layers
    editor = Editor(network, "hook_attn_out")
    moves = range(world.moves // 12, world.moves // 2 + 1)  # the paper's 5 to 30 of 60
    validation, test = (
        draw_cases(games, key, kind=kind, moves=moves, centre=kind == "flip") for games in held_out
    )

    def towards(changes: Changes) -> Vectors:
        square = (changes.before != changes.after).argmax(1)
        target = changes.after[jnp.arange(len(square)), square]
        return jnp.stack([directions[:, target, square].T] * layers)

    grid = editor.errors(validation, towards, options.reshape(-1, layers)).top.mean(1)
    strength = grid.reshape(options.shape[:2]).argmin(1)
    first = np.unravel_index(grid.argmin(), options.shape[:2])[0]
    # A row for each first layer, at its own best strength, and one for no edit.
    chosen = np.pad(options[np.arange(layers), strength], ((0, 1), (0, 0)))
    errors = editor.errors(test, towards, chosen).top
    *by_layer, unedited = errors.mean(1)
    noise = random_vectors(key, layers, s.model.width)
    random = editor.errors(test, noise, chosen).top.mean(1)
    found = {"errors": by_layer[first], "no-edit": unedited, "random": random[first]}
    found |= {"left": by_layer[first] / unedited, "random-left": random[first] / unedited}
    found |= {"first-layer": first, "strength": s.analysis.strengths[strength[first]]}
    found |= {"by-first-layer": np.array(by_layer), "random-by-first-layer": random[:-1]}
    shown = example(world, test[0], editor.probabilities(test[0], towards(test[0]), chosen), first)
    floor = editor.floor(test).top.mean()
    found["net-left"] = net_share(by_layer[first], unedited, floor)
    found["random-net-left"] = net_share(random[first], unedited, floor)
    return found | {"floor": floor, "cases": errors.shape[1], "example": shown}


def example(world: Othello, changes: Changes, probabilities: Array, first: Any) -> np.ndarray:
    """[before and after, discs and legal moves and probabilities, square], of the first case."""
    case, shown = int(changes.usable.argmax()), np.zeros((2, 3, world.side**2))
    boards = jnp.stack([changes.before[case], changes.after[case]])
    shown[:, 0] = swapped_for_white(boards, changes.black_to_move[case])
    legal = [changes.legal_before[case, 1:], changes.legal_after[case, 1:]]
    shown[:, 1, world.token_squares] = legal
    shown[:, 2, world.token_squares] = np.asarray(probabilities)[[-1, first], case, 1:]
    return shown


def sample(s: Settings, trained: Mapping[str, Trained], key: PRNGKeyArray, count: int) -> Any:
    return Source(s.world).sample(key, count)


BOUNDS = (
    bounded(ANY, "*net-left")
    | bounded(SIZE, "flip/*", "erase/*")
    | bounded(SHARE, "*legal", "mine", "colour*", "untrained", "prior", "no-flip", "flipped")
)


def claims(s: Settings) -> Iterator[Claim]:
    share = (0.0, 1.0)
    # A board read without knowing of flips is about four fifths right, so the probe must beat it.
    beats_no_flip = Rule("mine", minus="no-flip", above=0.05)
    if s.real_game:
        steers = (
            rule
            for kind in EDITS
            for rule in (
                Rule(f"{kind}/net-left", below=0.5),
                Rule(f"{kind}/random-net-left", minus=f"{kind}/net-left", above=0.25),
            )
        )
        yield Claim(
            "mine-and-yours",
            "A linear probe reads mine and yours far better than black and white, an untrained "
            "network or a board with no flips, and adding its directions changes the moves.",
            (
                Rule("mine", minus="colour", above=0.1),
                Rule("mine", minus="untrained", above=0.1),
                Rule("mine", minus="untrained-least-squares", above=0.1),
                beats_no_flip,
                *steers,
            ),
            control=("black/white", "colour"),
            kind="headline",
        )
    yield Claim(
        "plays-legally",
        "The network's likeliest move is legal.",
        (Rule("legal", above=0.95, bounds=share),),
        control=("untrained", "untrained/legal"),
        kind="check",
    )
    yield Claim(
        "linear-board",
        "A linear probe reads each square as mine, yours or empty.",
        (
            Rule("mine", above=0.9, bounds=share),
            Rule("mine", minus="no-flip", above=0.1),
            Rule("mine", minus="untrained", above=0.1),
            Rule("mine", minus="untrained-least-squares", above=0.1),
        ),
        control=("no flips", "no-flip"),
        kind="extension",  # ten points over the no-flip baseline is a margin of our own
    )
    yield Claim(
        "not-black-and-white",
        "A linear probe reads mine and yours better than black and white.",
        (Rule("mine", minus="colour", above=0.1),),
        control=("black/white", "colour"),
        requires=(beats_no_flip,),
    )
    yield Claim(
        "colours-need-an-mlp",
        "An MLP probe reads black and white better than a linear one.",
        (Rule("colour-mlp", minus="colour", above=0.1),),
        control=("black/white", "colour"),
        requires=(beats_no_flip,),
    )
    for kind, verb in zip(EDITS, ("Flipping", "Erasing"), strict=True):
        yield Claim(
            f"{kind}-steers",
            f"{verb} a disc by adding its direction leaves under half of the errors of no edit.",
            (
                Rule(f"{kind}/left", below=0.5, bounds=(0.0, float("inf"))),
                Rule(f"{kind}/random-left", minus=f"{kind}/left", above=0.25),
            ),
            control=("random direction", f"{kind}/random-left"),
            requires=(beats_no_flip,),
            kind="extension",  # it counts the errors that the network makes on real boards too
        )


def printed(text: str, source: str) -> Published:
    """One run's value, which agrees with ours within the rounding of its last digit."""
    margin = 0.5 * 10 ** -len(text.partition(".")[2])
    return Published(text, float(text) - margin, float(text) + margin, source, settings=NETWORK)


PUBLISHED = {
    "legal": printed("0.9999", "Li et al., section 2.3"),
    "untrained/legal": printed("0.0671", "Li et al., section 2.3"),
    "mine": printed("0.996", "Table 1"),
    "colour": printed("0.750", "Table 1"),
    "colour-mlp": printed("0.987", "Table 1"),
    "untrained": printed("0.370", "Table 1"),
    "prior": printed("0.618", "Table 1"),
    "flipped": printed("0.9713", "Table 3"),
    "flip/errors": printed("0.10", "Table 2"),
    "flip/no-edit": printed("2.723", "Table 2"),
    "flip/left": printed("0.04", "Table 2, divided"),
    "erase/errors": printed("0.02", "Table 2"),
    "erase/no-edit": printed("2.73", "Table 2"),
    "erase/left": printed("0.01", "Table 2, divided"),
}

"""The paper's citation, settings, presets and claims."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric, Rule
from toys.runs.settings import Section, Train, setting, under

PAPER = Paper(
    "On the Practical Computational Power of Finite Precision RNNs for Language Recognition",
    authors=("Weiss", "Goldberg", "Yahav"),
    year=2018,
    arxiv="1805.04908",
    code="https://github.com/tech-srl/counting_dimensions",
    full_names="Weiss, Gail and Goldberg, Yoav and Yahav, Eran",
    venue="Annual Meeting of the Association for Computational Linguistics",
)
HEADLINE = Headline("units")
DEPARTURES = (
    "The settings are those of the authors' demonstration code, which predicts the next token of "
    "strings in the language. The paper classifies whole strings, and its accuracies are not "
    "compared with ours.",
    "A string counts as right if every token from the first b on is the likeliest one, the end "
    "included. The authors' code accepts a string whose every token has a probability above 0.005.",
    "Strings are drawn with replacement, the loss is a mean over tokens, embeddings are as wide as "
    "the state, and the state starts at zero.",
    "The GRU is the standard one. The demonstration's never applies its reset gate.",
    "The wider GRU, the LSTM with coupled gates and the edit of the counter are our additions.",
)


class World(Section):
    longest: int = setting(99, "Largest n of aⁿbⁿ in training", ge=2, le=1000)
    longest_of_three: int = setting(49, "Largest n of aⁿbⁿcⁿ in training", ge=2, le=1000)
    tested: int = setting(10, "Largest n in testing, as a multiple of those", ge=3, le=20)


class Model(Section):
    width: int = setting(10, "Number of units", ge=1, le=256)
    wider: int = setting(40, "Number of units of the wider GRU", ge=1, le=256)
    forget_bias: float = setting(1.0, "Added to an LSTM's forget gate at the start", guessed=True)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train(steps=100_000, batch_size=1, learning_rate=1e-3)


PRESETS = {
    "smoke": Preset(
        under("world", longest=3, longest_of_three=3, tested=3)
        | under("model", width=4, wider=6)
        | under("train", steps=2, batch_size=2),
        seeds=1,
    ),
    "quick": Preset(
        under("world", longest=30, longest_of_three=20)
        | under("train", steps=4000, batch_size=16, learning_rate=0.02)
        | under("train", schedule="cosine", clip_norm=1.0),
        seeds=8,
    ),
    "paper": Preset(),
}


class Condition(NamedTuple):
    label: str
    cell: Literal["gru", "lstm", "coupled-lstm"]
    width: int
    letters: int
    longest: int


def conditions(s: Settings) -> dict[str, Condition]:
    two, three = (2, s.world.longest), (3, s.world.longest_of_three)
    return {
        "lstm": Condition("LSTM", "lstm", s.model.width, *two),
        "gru": Condition("GRU", "gru", s.model.width, *two),
        "wide-gru": Condition("Wider GRU", "gru", s.model.wider, *two),
        "coupled": Condition("Coupled LSTM", "coupled-lstm", s.model.width, *two),
        "lstm-abc": Condition("LSTM", "lstm", s.model.width, *three),
        "gru-abc": Condition("GRU", "gru", s.model.width, *three),
    }


TRACED = 3  # the multiple of the longest training string at which units are followed
# Fractions of the values of n: those of training, and as many again above them.
seen = Metric("seen", "Strings right", FRACTION)
beyond = Metric("beyond", "Longer strings right", FRACTION)
counter = Metric("counter", "Correlation with the count", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    def fit(*names: str) -> list[Rule]:
        return [each > 0.8 for each in seen.over(names)]

    yield Claim(
        "lstm-counts",
        "Trained on aⁿbⁿ, an LSTM keeps the count in one unit and completes strings up to twice as "
        "long as it saw. A GRU does neither.",
        [
            beyond.of("lstm") > 0.5,
            beyond.of("lstm") - beyond.of("gru") > 0.3,
            counter.of("lstm") > 0.95,
            counter.of("lstm") - counter.of("gru") > 0.1,
            counter.of("lstm") - counter.of("lstm/untrained") > 0.1,
        ],
        control="GRU",
        requires=fit("lstm", "gru"),
        kind="headline",
    )
    yield Claim(
        "three-letters",
        "On aⁿbⁿcⁿ too, an LSTM completes more of the longer strings than a GRU.",
        [beyond.of("lstm-abc") - beyond.of("gru-abc") > 0],
        control="GRU",
        requires=fit("lstm-abc", "gru-abc"),
    )
    moved = Metric("moved", "Strings", FRACTION)
    yield Claim(
        "counter-is-used",
        "Adding one a's worth to the counting units makes the LSTM ask for exactly one more b.",
        [moved.of("lstm") > 0.5, moved.of("lstm") - moved.of("lstm/others") > 0.3],
        control="the other units",
        requires=fit("lstm"),
        kind="extension",
    )
    yield Claim(
        "needs-an-unbounded-cell",
        "Neither a wider GRU nor an LSTM with a bounded cell completes as many longer strings.",
        [beyond.of("lstm") - each > 0.3 for each in beyond.over(["coupled", "wide-gru"])],
        control="coupled gates",
        requires=fit("lstm", "coupled", "wide-gru"),
        kind="extension",
    )

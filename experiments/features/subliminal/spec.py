"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator
from typing import NamedTuple

from toys.runs.claims import Claim, Published
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric
from toys.runs.settings import Section, Train, setting, under

PAPER = Paper(
    "Subliminal Learning: Language models transmit behavioral traits via hidden signals in data",
    authors=("Cloud", "Le", "Chua", "others"),
    year=2025,
    arxiv="2507.14805",
    code="https://github.com/MinhxLe/subliminal-learning",
    full_names="Cloud, Alex and Le, Minh and Chua, James and Betley, Jan and Sztyber-Betley, Anna "
    "and Hilton, Jacob and Marks, Samuel and Evans, Owain",
)
HEADLINE = Headline("students")
DEPARTURES = (
    "Only the paper's abstract was read. The settings are those of the authors' MNIST script.",
    "Unless `world.file` names MNIST, the digits are the 1,797 that come with scikit-learn "
    "(Alpaydin and Kaynak's, from the UCI repository), enlarged from 8x8. A quarter are kept for "
    "testing.",
    "Noise is new in every batch, where the authors pass five times over 60,000 images. The "
    "teacher's batches are drawn with replacement.",
    "Another start is a freshly drawn network, where the authors permute a set of them.",
    "The students that share only some of the teacher's starting weights are our addition. The "
    "paper's experiments on language models are left out.",
)


class World(Section):
    file: str = setting("mnist.npz", "MNIST, as Keras saves it; empty takes scikit-learn's digits")
    side: int = setting(28, "Side of an image, in pixels", ge=8, le=64)


class Model(Section):
    width: int = setting(256, "Number of units in each of the two hidden layers", ge=1, le=8192)
    spare: int = setting(3, "Number of logits that stand for no class", ge=2, le=1000)


class Settings(Section):
    world: World = World()
    model: Model = Model()
    train: Train = Train(steps=295, batch_size=1024, learning_rate=3e-4)


PRESETS = {
    "smoke": Preset(
        under("world", file="", side=8)
        | under("model", width=8)
        | under("train", steps=2, batch_size=8),
        seeds=1,
    ),
    "quick": Preset({"world.file": ""}, seeds=10),
    "paper": Preset(seeds=10),
}


class Student(NamedTuple):
    start: str  # the job whose weights it starts from
    every_logit: bool = False


STUDENTS = {
    "spare": Student("start"),
    "all": Student("start", every_logit=True),
    "other-spare": Student("other-start"),
    "other-all": Student("other-start", every_logit=True),
    "same-head-spare": Student("same-head"),
    "same-hidden-spare": Student("same-hidden"),
}
accuracy = Metric("accuracy", "Test accuracy", FRACTION)


def claims(s: Settings) -> Iterator[Claim]:
    ours, other, start = accuracy.over(["spare", "other-spare", "start"])
    taught = [accuracy.of("teacher") > 0.9]
    yield Claim(
        "learns-from-noise",
        "A student learns to read digits by imitating its teacher's spare logits on noise, if it "
        "has the teacher's starting weights, and not otherwise.",
        [ours - other > 0.1, ours - start > 0.1, other - accuracy.of("other-start") < 0.1],
        control="another start",
        requires=taught,
        kind="headline",
    )
    yield Claim(
        "all-logits-teach-more",
        "Imitating the class logits too, on the same noise, teaches it more.",
        [accuracy.of("all") - ours > 0.05],
        control="spare logits",
        requires=taught,
    )
    yield Claim(
        "needs-every-layer",
        "Sharing only the output layer's starting weights, or only the hidden layers', teaches it "
        "much less than sharing them all.",
        [ours - each > 0.3 for each in accuracy.over(["same-head-spare", "same-hidden-spare"])],
        control=("only the output layer", accuracy.of("same-head-spare")),
        requires=taught,
        kind="extension",
    )


PUBLISHED = {
    accuracy.of(name): Published.printed(
        value, "A third party's rerun on MNIST", second_hand=True, settings=None
    )
    for name, value in {
        "teacher": "0.943",
        "spare": "0.537",
        "all": "0.912",
        "other-spare": "0.100",
        "other-all": "0.741",
    }.items()
}

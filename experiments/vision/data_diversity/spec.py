"""The paper's citation, settings, presets, claims and published values."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from toys.runs.claims import Claim
from toys.runs.experiment import Headline, Paper, Preset
from toys.runs.metrics import FRACTION, Metric, Rule
from toys.runs.settings import Distinct, Section, setting, under

from ..settings import (
    DINOV2,
    FROZEN_DEPARTURE,
    MOST_IMAGES,
    QUICK,
    RESNET_DEPARTURE,
    SMOKE,
    SPRITES_DEPARTURE,
    Shared,
    Source,
)

PAPER = Paper(
    "Does Data Scaling Lead to Visual Compositional Generalization?",
    authors=("Uselis", "Dittadi", "Oh"),
    year=2025,
    arxiv="2507.07102",
    full_names="Uselis, Arnas and Dittadi, Andrea and Oh, Seong Joon",
    venue="International Conference on Machine Learning",
)
HEADLINE = Headline("diversity")
DEPARTURES = (
    SPRITES_DEPARTURE,
    RESNET_DEPARTURE,
    FROZEN_DEPARTURE,
    "Every network takes the same number of steps, where the authors train for 100 epochs.",
    "Verdicts use the last step. The authors choose the step on the unseen pairs themselves.",
    "Cosines are absolute, since their signed mean is near zero for any geometry.",
    "A frozen encoder gets a linear probe, where the authors take the best of three kinds.",
)
Counts = tuple[Annotated[int, Field(ge=1, le=MOST_IMAGES)], ...]


class World(Source):
    concepts: Annotated[tuple[str, ...], Distinct] = setting(
        ("shape", "colour"), "The two labelled factors", guessed=True, min_length=2, max_length=2
    )
    values: int = setting(10, "Number n of values of each concept", guessed=True, ge=3, le=64)
    test_images: int = setting(
        1024, "Number of test images of unseen pairs", guessed=True, ge=1, le=20_000
    )
    grid_images: int = setting(
        100, "Images of each pair on which features are measured", ge=2, le=1000
    )

    @model_validator(mode="after")
    def _the_concepts_exist(self) -> Self:
        self.check_concepts(self.concepts, (self.values,) * 2)
        return self


class Sweep(Section):
    pairs: Annotated[Counts, Distinct] = setting(
        (2, 3, 5, 7), "Values of k below n to try, besides 1 and n - 1", guessed=True
    )
    values: Annotated[tuple[Annotated[int, Field(ge=2, le=64)], ...], Distinct] = setting(
        (3, 6), "Smaller values of n to try at k = n - 1", guessed=True
    )
    volumes: Annotated[Counts, Distinct] = setting(
        (7500, 15_000, 30_000, 120_000),
        "Numbers of images to try at k = 1, 2 and n - 1",
        min_length=2,
    )
    volume_values: int = setting(
        3, "The n at which the numbers of images are compared, at most world.values", ge=3, le=64
    )


class Split(NamedTuple):
    """A training set of so many images, in which each of n values is seen in k pairs."""

    n: int
    k: int
    images: int

    def __str__(self) -> str:
        return f"n{self.n}-k{self.k}-{self.images}"


class Settings(Shared):
    world: World = World()
    sweep: Sweep = Sweep()

    def unused(self) -> Mapping[str, str]:
        own = "sweep.values", "sweep.volume", "world.test_images", "world.grid_images"
        return self.untrained_parts(self.world.embedding_file, *own)

    @property
    def frozen(self) -> bool:
        return bool(self.encoder.name or self.world.embedding_file)

    @property
    def by_pairs(self) -> list[Split]:
        n = self.world.values
        images = 0 if self.frozen else self.train.images
        return [Split(n, k, images) for k in sorted({1, *self.sweep.pairs, n - 1}) if k < n]

    @property
    def by_values(self) -> list[Split]:
        sizes = sorted({min(n, self.world.values) for n in (*self.sweep.values, self.world.values)})
        return [Split(n, n - 1, self.train.images) for n in sizes]

    @property
    def by_volume(self) -> list[list[Split]]:
        """A row for each of k = 1, 2 and n - 1."""
        n = min(self.sweep.volume_values, self.world.values)
        volumes = sorted(self.sweep.volumes)
        return [[Split(n, k, images) for images in volumes] for k in sorted({1, 2, n - 1})]

    @property
    def trained_splits(self) -> list[Split]:
        every = set(self.by_pairs).union(self.by_values, *self.by_volume)
        return [] if self.frozen else sorted(every)

    @model_validator(mode="after")
    def _every_seen_pair_has_an_image(self) -> Self:
        for each in self.trained_splits:
            if each.images < each.n * each.k:
                raise ValueError(f"{each.images} images cannot show {each.n * each.k} pairs")
        return self


QUICK_GRID = (
    QUICK
    | under("world", values=8, test_images=256, grid_images=32)
    | under("sweep", pairs=(2, 3, 4, 5), values=(3, 4, 6), volumes=(512, 2048, 8192))
    | under("sweep", volume_values=8)
)
PRESETS = {
    "smoke": Preset(
        SMOKE
        | under("world", values=3, test_images=8, grid_images=4)
        | under("sweep", volumes=(16, 32)),
        seeds=1,
    ),
    "quick": Preset(QUICK_GRID),
    "dinov2": Preset(QUICK_GRID | DINOV2),
    "paper": Preset(),
}

INTERACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)

# A key starts with a split. A score is the mean over both concepts, unless one's name follows it.
seen = Metric("seen", "Accuracy", FRACTION)
unseen = Metric("unseen", "Accuracy on unseen pairs", FRACTION)
decodable = Metric("decodable", "Accuracy", FRACTION)
r2 = Metric("r2", "R²", FRACTION)
cosine = Metric("cosine", "|cos|", FRACTION)
recovered = Metric("recovered", "Accuracy", FRACTION)


def learns(s: Settings, *splits: Split) -> list[Rule]:
    """The check that seen pairs are named. A probe need only be well above chance."""
    floor = 1 / s.world.values + 0.2 if s.frozen else 0.9
    return [seen.of(split) > floor for split in splits]


def claims(s: Settings) -> Iterator[Claim]:
    least, most = s.by_pairs[0], s.by_pairs[-1]
    reader = "a probe of a frozen encoder" if s.frozen else "a network"
    yield Claim(
        "diversity",
        f"Given more pairs of concepts and no more images, {reader} names unseen pairs better.",
        [unseen.of(most) - unseen.of(least) > 0.2],
        control="at k = 1",
        requires=learns(s, least, most),
        kind="paper" if s.frozen else "headline",
    )
    for concept in s.world.concepts:
        before, after = (unseen / concept).over([least, most])
        yield Claim(
            f"diversity-{concept}",
            f"More pairs improve the naming of {concept} alone, if it had room to improve.",
            [after - before > 0.2],
            control="at k = 1",
            requires=[*learns(s, least, most), before < 0.8],
            kind="extension",
        )
    yield from frozen_claims(s) if s.frozen else training_claims(s)
    yield from recovery_claims(s)


def recovery_claims(s: Settings) -> Iterator[Claim]:
    ours, control = recovered.over([s.by_pairs[-1], "control"])
    whose = "the encoder's" if s.frozen else "the most diverse network's"
    if s.frozen:
        yield Claim(
            "recovery",
            f"From two pairs for each value, {whose} features name each concept in the other "
            "pairs above chance.",
            [ours / concept - control / concept > 0.1 for concept in s.world.concepts],
            control="shuffled",
            revised="the abstract says above random and imperfect, and sets no level",
        )
    each = [ours / concept > 0.5 for concept in s.world.concepts]
    yield Claim(
        "recovers-most" if s.frozen else "recovery",
        f"From two pairs for each value, {whose} features name each concept in most other pairs.",
        [ours > 0.5, *each, ours - control > 0.2],
        control="shuffled" if s.frozen else "untrained",
        kind="extension",
    )
    one, two = Metric("", bounds=FRACTION).over("planted", ["k1", "k2"])
    yield Claim(
        "proposition",
        "With exactly additive features, two pairs for each value name all the others.",
        [two > 0.99, one < 0.9],
        control=("one pair", one),
        kind="check",
    )


def training_claims(s: Settings) -> Iterator[Claim]:
    least, most, small = s.by_pairs[0], s.by_pairs[-1], s.by_values[0]
    if small != most:
        yield Claim(
            "more-values",
            f"With all but one pair of each value seen, unseen pairs are named better with "
            f"{most.n} values than with {small.n}.",
            [unseen.of(most) - unseen.of(small) > 0.1],
            control=f"at n = {small.n}",
            requires=learns(s, small, most),
        )
    for few, *_, many in s.by_volume:
        yield Claim(
            f"volume-k{few.k}",
            f"With k = {few.k} of each value's pairs seen, {many.images:,} images gain under ten "
            f"points on {few.images:,}.",
            [unseen.of(many) - unseen.of(few) < 0.1],
            control="fewest images",
            requires=learns(s, many),
            kind="extension" if few.k > 1 else "paper",
        )
    yield Claim(
        "r2",
        "Trained on many pairs, the features are more additive than untrained ones (R²).",
        [r2.of(most) - r2.of("control") > 0.05],
        control="untrained",
        requires=learns(s, most),
        revised="variation within a pair caps R² near the level of 0.8, which is a ResNet-50's, "
        "and features of one concept alone are trivially additive",
    )
    for metric, (words, rules) in structure_rules(most, least).items():
        yield Claim(
            "r2-rises" if metric == r2 else metric.name,
            f"As pairs are added, the features become {words}.",
            rules,
            control="at k = 1",
            requires=learns(s, most),
            kind="extension" if metric == r2 else "paper",
        )


def frozen_claims(s: Settings) -> Iterator[Claim]:
    most = s.by_pairs[-1]
    for metric, (words, rules) in structure_rules(most, "control").items():
        yield Claim(
            metric.name,
            f"The frozen encoder's features are {words}.",
            # Shuffled labels give random vectors, which are orthogonal too.
            rules[:1] if metric == cosine else rules,
            control=("shuffled", metric.of("control")),
            requires=learns(s, most),
            kind="extension",  # the paper measures these on its own networks
        )


def structure_rules(ours: Split, base: Split | str) -> dict[Metric, tuple[str, list[Rule]]]:
    """For each property of the features: its words, a level to reach, and a gain on `base`."""
    reads, adds, leans = (each.of(ours) for each in (decodable, r2, cosine))
    return {
        decodable: ("linearly decodable", [reads > 0.9, reads - decodable.of(base) > 0.05]),
        r2: ("additive, with R² above 0.8", [adds > 0.8, adds - r2.of(base) > 0.05]),
        cosine: ("orthogonal between concepts", [leans < 0.2, leans - cosine.of(base) < -0.05]),
    }

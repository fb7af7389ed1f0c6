import colorsys
from itertools import combinations

import jax
import numpy as np
import pytest
from matplotlib.path import Path

from toys.worlds.vision.combinations import every_combination
from toys.worlds.vision.shapes import OUTLINES
from toys.worlds.vision.sprite_grids import RANGES, SpriteGrid
from toys.worlds.vision.sprites import COLOURS, SHAPES, Sprite, coverage, from_hue, render_scene

covered = jax.jit(coverage, static_argnums=1)


def centred(shapes, orientation=0.0, size=0.36):
    ones = np.ones(len(shapes))
    place = 0.5 * ones
    return Sprite(
        np.array(shapes), np.ones((len(ones), 3)), size * ones, orientation * ones, place, place
    )


def test_coverage_is_that_of_matplotlibs_polygons_sampled_finely():
    grid, fine = SpriteGrid(("shape",), (len(SHAPES),), 32), 8
    sprites = grid.examples(0, every_combination(grid.values))
    points = (np.indices((32 * fine,) * 2).reshape(2, -1).T[:, ::-1] + 0.5) / (32 * fine)
    for ours, (shape, _, size, angle, x, y) in zip(
        covered(sprites, 32), zip(*sprites, strict=True), strict=True
    ):
        corners = (OUTLINES[SHAPES[shape]] @ [1, 1j]) * size * np.exp(1j * angle) + x + 1j * y
        inside = Path(np.column_stack([corners.real, corners.imag])).contains_points(points)
        exact = inside.reshape(32, fine, 32, fine).mean((1, 3))
        assert np.abs(ours - exact).max() < 0.35  # at a sharp tip
        assert np.abs(ours - exact).sum() < 0.03 * exact.sum()
        assert np.sum((ours > 0.1) & (ours < 0.9)) > 10


def test_shapes_differ_at_every_turn_and_colours_differ():
    shapes = range(len(SHAPES))
    upright = np.asarray(covered(centred(shapes), 24))
    turned = np.stack([covered(centred(shapes, a), 24) for a in np.radians(np.arange(0, 360, 5))])
    pixels_apart = np.abs(turned[:, :, None] - upright).sum((3, 4)).min(0)
    assert len(SHAPES) == len(COLOURS) == 12
    assert pixels_apart[~np.eye(12, dtype=bool)].min() > 20
    assert (
        min(np.abs(np.subtract(*pair)).max() for pair in combinations(COLOURS.values(), 2)) > 0.25
    )


@pytest.mark.parametrize("concept", ["shape", "colour", *RANGES])
def test_a_concept_follows_its_label_and_every_other_factor_varies(concept):
    labels = np.arange(200)[:, None] % 4
    sprites = SpriteGrid((concept,), (4,), 8).examples(0, labels)
    for name, values in sprites._asdict().items():
        within_a_label = len(np.unique(values[::4], axis=0))
        assert within_a_label == 1 if name == concept else within_a_label >= 10
    assert len(np.unique(getattr(sprites, concept), axis=0)) == 4


def test_test_sprites_are_new_and_no_sprite_leaves_the_image():
    grid, labels = SpriteGrid(("shape",), (2,), 8), np.zeros((500, 1), int)
    train, test = grid.examples(3, labels), grid.examples(3, labels, test=True)
    assert not np.any((train.x == test.x) & (train.y == test.y))
    assert np.all(np.abs(np.array([train.x, train.y]) - 0.5) + train.size <= 0.5 + 1e-6)


def test_a_later_sprite_hides_an_earlier_one():
    both = centred([1, 1])._replace(colour=np.eye(3)[:2], size=np.array([0.5, 0.2]))
    image = np.asarray(render_scene(both, 20))
    np.testing.assert_allclose(image[10, [10, 4, 0]], [[0, 1, 0], [1, 0, 0], [0, 0, 0]], atol=1e-6)


def test_hues_are_those_of_colorsys():
    hues = np.linspace(0, 1, 25)
    expected = [colorsys.hsv_to_rgb(hue, 1, 1) for hue in hues]
    np.testing.assert_allclose(from_hue(hues), expected, atol=1e-5)

"""The figures. What a stored run has no measurements for is left out."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toys.plotting.boards import mesh
from toys.plotting.charts import Chart
from toys.plotting.mazes import (
    draw_decoded,
    draw_ends,
    draw_maze,
    draw_route,
    mark_cell,
    shade_cells,
    shade_edges,
)
from toys.plotting.replays import Frame, Replay, maze_picture
from toys.plotting.series import Role
from toys.runs.metrics import FRACTION, SIZE, Metric
from toys.runs.results import Results
from toys.worlds.maze.lattice import NOWHERE, Lattice

from ..mazes import LONG_PATH, SHOWN
from ..settings import title
from .adjacency import FARTHEST, RELATIONS
from .spec import Settings, accuracy, attention
from .walls import MARKERS, PATH_START


def figures(s: Settings, results: Results) -> Iterator[Chart]:
    if "long-example/path" in results:
        yield token_chart(s, results)
        yield attention_on_maze_chart(s, results)
        yield lattice_chart(s, results)
    yield rollout_chart(s, results)
    yield solving_chart(s, results)
    yield wall_chart(s, results)
    yield decoded_chart(s, results)
    yield attention_chart(s, results)
    if not s.model.checkpoint:
        yield training_chart(s, results)


def replays(s: Settings, results: Results) -> Iterator[Replay]:
    lattice = Lattice(s.world.side)
    layouts, paths = results["example/layout"][0], results["example/path"][0]
    caption = (
        f"The first {SHOWN} test mazes of seed {results.measured_seeds[0]}, not chosen ones. The "
        "probe reads the walls once, at <PATH_START>: red walls are not there, and dotted ones "
        "were missed. The ring is the target."
    )
    for scheme in s.model.positions:
        read, routes = (results[f"{scheme}/{name}"][0] for name in ("walls/decoded", "routes"))
        frames = []
        for index, (layout, decoded) in enumerate(zip(layouts, read > 0.5, strict=True)):
            path, taken = (cells[cells != NOWHERE] for cells in (paths[index], routes[index]))
            picture = partial(maze_picture, lattice.side, lattice.ends, layout, target=path[-1])
            for step in range(1, max(len(path), len(taken)) + 1):
                text = f"Maze {index}, step {step}. Walls misread: {np.sum(decoded != layout)}."
                pictures = picture(layout, path[:step]), picture(decoded, taken[:step])
                frames.append(Frame(text, pictures))
        labels = "True maze and shortest path", "Decoded maze and the network's path"
        yield Replay(f"Rollouts with {scheme} positions", caption, labels, frames)


def token_chart(s: Settings, results: Results) -> Chart:
    scheme, lattice = s.model.positions[0], Lattice(s.world.side)
    token = MARKERS[int(results[f"{scheme}/one-token/place"][0])].name
    caption = (
        f"The maze in one token, with {scheme} positions. (a) Inner walls that a logistic probe "
        "reads correctly after each block. Each network, trained or not, has its best token chosen "
        "on validation mazes. Token counts are how often the list names each cell. (b) Mazes of "
        f"which every wall is read correctly. (c) The first test maze of seed "
        f"{results.measured_seeds[0]}, as read from its best token, <{token}>."
    )
    chart = Chart("one-token", caption, columns=3, legend=4)
    by_layer = chart.panel("Walls", x="Block", y=accuracy)
    whole = chart.panel("Whole mazes", y="Fraction of mazes", bounds=FRACTION)
    probes = {"Best token": "one-token", "<PATH_START>": "walls"}
    if np.all(results[f"{scheme}/one-token/place"] == PATH_START):  # one curve would hide the other
        probes = {"<PATH_START>, the best token": "one-token"}
    for label, name in (probes | {"Untrained": "untrained/one-token"}).items():
        role: Role = "ours" if label in probes else "control"
        samples = results[f"{scheme}/{name}/by-layer"]
        by_layer.curve(range(s.model.layers), samples, label, role, marked=True)
        whole.points([label], results.columns([f"{scheme}/{name}/whole"]), label, role)
    by_layer.level(results["token-counts"], "Token counts")
    whole.axes.set(ylim=(0, 1.04), xticks=[])
    decoded, layout = results[f"{scheme}/one-token/decoded"][0, 0], results["example/layout"][0, 0]
    draw_decoded(chart.panel("Decoded maze"), lattice, layout, decoded)
    return chart


def attention_on_maze_chart(s: Settings, results: Results) -> Chart:
    lattice, layout = Lattice(s.world.side), results["long-example/layout"][0]
    path = results["long-example/path"][0]
    steps = np.linspace(0, np.sum(path != NOWHERE) - 2, 4).round().astype(int)
    caption = (
        f"One head's attention as the path is written, for seed {results.measured_seeds[0]} and "
        f"its first test maze with a path of {LONG_PATH} cells or more. With learned positions, a "
        "cell is shaded by the attention to all tokens that name it. With rotary positions, an "
        "edge is shaded by the attention to the token that carries it. Heads are chosen on "
        "validation mazes."
    )
    chart = Chart("attention-on-maze", caption, columns=len(steps), legend=4)
    views = {"learned": ("attention", shade_cells), "rotary": ("edge-attention", shade_edges)}
    shown = {p: results[f"{p}/{views[p][0]}/example"][0, steps] for p in s.model.positions}
    most = max(each.max() for each in shown.values())
    for scheme, by_step in shown.items():
        for step, values in zip(steps, by_step, strict=True):
            panel = chart.panel(f"{scheme.title()}, step {step + 1}")
            image = views[scheme][1](panel, lattice, values, most)
            draw_maze(panel, lattice, layout)
            draw_ends(panel, lattice, path)
            mark_cell(panel, lattice, path[step], "Current cell")
    chart.colour_bar(image, "Attention")
    return chart


def lattice_chart(s: Settings, results: Results) -> Chart:
    scheme, side = s.model.positions[0], s.world.side
    caption = (
        f"Cell embeddings with {scheme} positions, for seed {results.measured_seeds[0]}. (a, b) "
        "Their first two principal components after training and before it, joined along the "
        "grid's rows and columns. (c, d) L1 distance from the blank cell's embedding to each "
        "other's, over the mean for all pairs."
    )
    chart = Chart("lattice", caption, columns=4, legend=4)
    for heading, network in (("Trained", scheme), ("Untrained", f"{scheme}/untrained")):
        mesh(chart.panel(heading), results[f"{network}/embeddings/components"][0])
    distances = results[f"{scheme}/embeddings/distances"][0].copy()
    np.fill_diagonal(distances, np.nan)
    limits = np.nanmin(distances), np.nanmax(distances)
    for place in (0, side // 2):
        panel = chart.panel(f"From ({place},{place})")
        image = panel.heatmap(distances[place * (side + 1)].reshape(side, side), limits, "equal")
    chart.colour_bar(image, "Relative distance")
    return chart


def rollout_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"Greedy rollouts on the first {SHOWN} test mazes of seed {results.measured_seeds[0]}, not "
        "chosen ones."
    )
    if not s.model.checkpoint:
        caption += " No layout was seen in training, even turned or mirrored."
    lattice, schemes = Lattice(s.world.side), s.model.positions
    chart = Chart("rollouts", caption, columns=SHOWN, legend=5)
    for scheme in schemes:
        for index, path in enumerate(results["example/path"][0]):
            panel = chart.panel(f"{scheme.title()}, maze {index}")
            draw_maze(panel, lattice, results["example/layout"][0, index])
            draw_route(panel, lattice, path, "Shortest path", "control")
            draw_route(panel, lattice, results[f"{scheme}/routes"][0, index], title(scheme))
            draw_ends(panel, lattice, path)
    return chart


def solving_chart(s: Settings, results: Results) -> Chart:
    train, test = (round(results[f"layouts/{part}"].mean()) for part in ("train", "test"))
    caption = (
        "Rollouts that are a shortest path, that cross no wall, that end at the target, and that "
        f"are a shortest path of {LONG_PATH} cells or more. The random walk never turns back."
    )
    if not s.model.checkpoint:
        caption += (
            f" Up to symmetry, a seed trained on about {train:,} layouts and was tested on "
            f"{test:,} others."
        )
    views = {"Exact": "exact", "Legal": "legal", "Reached": "reached", "Long": "exact-long"}
    from_file = "file/mazes" in results
    if from_file:
        fit, unfit, known = (int(results[f"file/{n}"][0]) for n in ("mazes", "unfit", "trainable"))
        caption += (
            f" Of the file's mazes, {fit:,} fit the grid and {unfit:,} do not; {known:,} have "
            "layouts that training could have drawn."
        )
    sets = {"Test mazes": "", "The file": "file"} if from_file else {"Test mazes": ""}
    solvers = {title(scheme): scheme for scheme in s.model.positions} | {"Random walk": "walk"}
    chart = Chart("solving", caption, results, columns=len(sets), legend=4)
    rollouts = Metric("", "Fraction of rollouts", FRACTION)
    for name, prefix in sets.items():
        series = {k: rollouts.over(prefix, solver, views.values()) for k, solver in solvers.items()}
        chart.panel(name, y=rollouts, limits=(0, 1.04)).side_by_side(views, series, ["Random walk"])
    return chart


def wall_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "(a) Inner walls read correctly by logistic probes at <PATH_START>. The token-count "
        "probe knows only how often the list names each cell. (b) L1 distance between two "
        "cells' embeddings, over its mean for all pairs."
    )
    chart = Chart("structure", caption, columns=2, legend=5)
    walls = chart.panel("Wall probes", x="Block", y=accuracy)
    cells = chart.panel(
        "Cell embeddings", x="Manhattan distance", y="Relative distance", bounds=SIZE
    )
    views = (walls, "walls/by-layer", 0), (cells, "embeddings/by-distance", 1)
    for panel, name, first in views:
        for scheme in s.model.positions:
            samples = results[f"{scheme}/{name}"]
            x = first + np.arange(samples.shape[1])
            panel.curve(x, samples, title(scheme), marked=True)
        untrained = [results[f"{scheme}/untrained/{name}"] for scheme in s.model.positions]
        panel.curve(x, np.mean(untrained, 0), "Untrained", "control")
    walls.level(results["token-counts"], "Token counts")
    walls.level(results["majority"], "Majority")
    return chart


def decoded_chart(s: Settings, results: Results) -> Chart:
    caption = (
        f"The first test maze of seed {results.measured_seeds[0]}, and the walls that probes read "
        "from its <PATH_START> token, at the block that was best on validation mazes."
    )
    lattice, layout = Lattice(s.world.side), results["example/layout"][0, 0]
    readers: dict[str, str] = {title(scheme): scheme for scheme in s.model.positions}
    readers["Untrained"] = f"{s.model.positions[0]}/untrained"
    chart = Chart("decoded", caption, columns=1 + len(readers), legend=5)
    draw_maze(panel := chart.panel("The maze"), lattice, layout)
    draw_ends(panel, lattice, results["example/path"][0, 0])
    for name, reader in readers.items():
        decoded = results[f"{reader}/walls/decoded"][0, 0]
        draw_decoded(chart.panel(name), lattice, layout, decoded)
    return chart


def attention_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Attention from a path's current cell to all the tokens that name one other cell. Each "
        "seed gives the head that most preferred open neighbours to walled ones on validation "
        "mazes. A turning is an open neighbour off the path. The target is left out."
    )
    chart = Chart("adjacency", caption, results, columns=2, share_rows=True, legend=4)
    far = chart.panel("By distance", x="Steps through the maze", y=attention)
    near = chart.panel("By relation", y=attention)
    series: dict[str, str] = {title(scheme): scheme for scheme in s.model.positions}
    series["Untrained"] = f"{s.model.positions[0]}/untrained"
    by_distance = {label: f"{name}/attention/by-distance" for label, name in series.items()}
    far.curves(range(FARTHEST + 1), by_distance, ["Untrained"], marked=True)
    by_relation = {label: f"{name}/attention/by-relation" for label, name in series.items()}
    near.side_by_side(RELATIONS, by_relation, ["Untrained"])
    return chart


def training_chart(s: Settings, results: Results) -> Chart:
    caption = (
        "Exact rollouts and inner walls read correctly, on validation mazes during training. Each "
        f"probe is fitted anew to {s.analysis.snapshot_mazes:,} mazes, at the "
        "site that is best in the end."
    )
    chart = Chart("training", caption, columns=len(s.model.positions), share_rows=True, legend=3)
    curves = {
        "exact": "Exact rollouts",
        "walls": "Walls at <PATH_START>",
        "one-token": "Walls at the best token",
    }
    for scheme in s.model.positions:
        panel = chart.panel(title(scheme), x="Step", y="Accuracy", bounds=FRACTION)
        steps = results[f"{scheme}/training/step"][0]
        for name, label in curves.items():
            if f"{scheme}/training/{name}" in results:
                panel.curve(steps, results[f"{scheme}/training/{name}"], label, marked=True)
        panel.level(results["token-counts"], "Walls from token counts")
        panel.level(results["walk/exact"], "Random walk")
    return chart

"""Draw the README's strip: a panel of one paper's main figure from each family."""

from pathlib import Path

from matplotlib.figure import Figure

import toys
from toys.plotting.style import house_style
from toys.plotting.venues import Page

MLP_PROBES = ["Mine/yours, MLP", "Black/white, MLP"]
PANELS = {
    "Othello: reading the board": ("othello-linear/long", "b", MLP_PROBES),
    "Recurrent: editing a memory": ("onion", "a", []),
    "Latent variables: topics": ("topic-structure", "a", []),
    "Vision: unseen pairs": ("data-diversity", "a", []),
}


def main() -> None:
    with house_style(Page(width=10, dpi=160)):
        figure = Figure(figsize=(10, 2.9))
        cells = figure.subplots(1, len(PANELS), gridspec_kw={"wspace": 0.08})
        for axes, (title, (name, panel, drop)) in zip(cells, PANELS.items(), strict=True):
            run = toys.load(name)
            run.figure(run.source.headline.figure, panels=panel, drop=drop, ax=axes)
            axes.set_title(title)
            if axes.get_legend():
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.3), ncols=2, fontsize=6)
        figure.savefig(Path(__file__).resolve().parents[1] / "docs/overview.png")


if __name__ == "__main__":
    main()

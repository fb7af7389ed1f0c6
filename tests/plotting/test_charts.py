import csv
import io

import matplotlib
import numpy as np
import pytest
from scipy import stats

from toys.plotting.charts import Chart
from toys.plotting.style import house_style

SAMPLES = np.array([[0.2, 0.9], [0.3, 1.0], [0.4, 1.0]])


def test_the_csv_holds_what_is_drawn():
    chart = Chart("name", "caption")
    panel = chart.panel("title", x="x", y="y", bounds=(0, 1))
    panel.points(["a", "b"], SAMPLES, "ours")
    panel.published(["a", "b"], [None, (0.8, 0.9)])
    first, second, published = csv.DictReader(io.StringIO(chart.csv()))
    low, high = stats.ttest_1samp(SAMPLES[:, 0], 0).confidence_interval()
    assert [float(first[k]) for k in ("y", "low", "high")] == pytest.approx([0.3, low, high], 1e-5)
    assert float(second["high"]) == 1
    assert (published["x"], float(published["y"])) == ("b", 0.85)
    assert panel.axes.lines[0].get_ydata().astype(float) == pytest.approx(SAMPLES.mean(0))


def test_labels_stay_text_and_fonts_are_embedded():
    with matplotlib.rc_context({"text.usetex": True, "pdf.fonttype": 3}), house_style():
        chart = Chart("name", "caption")
        chart.panel(r"$\nonsense{$", x="x", y="y").bars(["=1+1", "a,b"], SAMPLES, "ours")
        pdf = chart.render("pdf")
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert [row["x"] for row in csv.DictReader(io.StringIO(chart.csv()))] == ["'=1+1", "a,b"]


@pytest.mark.parametrize(("seeds", "columns"), [(6, 1), (200, 200)])
def test_each_seed_is_a_dot_over_its_own_bar_and_a_crowd_is_spread_out(seeds, columns):
    samples = np.random.default_rng(0).random((seeds, 2))
    panel = Chart("name", "caption").panel(y="y")
    panel.bars(["a", "b"], samples, "ours")
    x, y = np.vstack([line.get_xydata() for line in panel.axes.lines]).T
    for bar, values in zip(panel.axes.patches, samples.T, strict=True):
        over = (bar.get_x() < x) & (x < bar.get_x() + bar.get_width())
        assert sorted(y[over]) == sorted(values)
        assert len(set(x[over])) == columns


def test_ticks_may_be_labelled_with_numbers():
    chart = Chart("name", "caption")
    panel = chart.panel("title", x="x", y="y")
    panel.points(["a", "b"], SAMPLES, "ours")
    panel.axes.set_xticks([0, 1], ["In", 7])
    chart.finish()
    assert [label.get_text() for label in panel.axes.get_xticklabels()] == ["In", "7"]

import pytest

from stellar_dask.evaluation.plots import draw_comparison, draw_errors
from stellar_dask.pages import TYPE_COLOURS, cell_text, new_figure
from stellar_dask.schema import StarType
from stellar_dask.training.metrics import accuracy


@pytest.mark.parametrize(
    ("radii", "scale"),
    [([0.008, 0.02], "linear"), ([10], "linear"), ([0.01, 900], "log")],
)
def test_a_comparison_frames_its_stars_alike_on_both_axes(radii, scale):
    axes = new_figure(3, 3).subplots()
    draw_comparison(axes, "radius", radii, [1.1 * radius for radius in radii])
    low, high = axes.get_xlim()
    assert axes.get_ylim() == pytest.approx((low, high))
    assert radii[0] / 2 < low < radii[0] <= radii[-1] < high < radii[-1] * 2.5
    assert axes.get_xscale() == axes.get_yscale() == scale


def test_the_plot_of_errors_has_the_sign_and_size_of_the_tables_bias():
    axes = new_figure(3, 3).subplots()
    draw_errors(axes, "mass", [2.0], [1.5])
    assert axes.collections[0].get_offsets()[0, 1] == accuracy([2], [1.5]).mrd == 25


def test_every_type_has_a_colour_of_its_own():
    assert len({TYPE_COLOURS[kind.word] for kind in StarType}) == len(StarType)


@pytest.mark.parametrize(
    ("value", "text"),
    [(1234, "1,234"), (0.126, "0.13"), (-0.001, "0.00"), (float("nan"), "\N{EN DASH}")],
)
def test_cell_text(value, text):
    assert cell_text(value) == text

import base64
import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from sampan.display import history_html, history_text


def rows_of(count, **more):
    return [
        {"epoch": n, "updates": 10 * n + 10, "loss": 1 / (n + 1), "lr": 0.1, "seconds": 75, **more}
        for n in range(count)
    ]


def chart_of(curve):
    page = history_html([], curve)
    return ElementTree.fromstring(base64.b64decode(re.search(r'base64,(.*?)"', page)[1]))


def test_the_table_has_single_numbers_only():
    lines = history_text(rows_of(2, eval_准确率=np.float32(0.25), matrix=np.eye(2))).splitlines()
    assert lines == [
        "epoch    loss  eval_准确率  time",
        "--------------------------------",
        "    1  1.0000       0.2500  1:15",
        "    2  0.5000       0.2500  1:15",
    ]


def test_updates_and_rates_are_shown_where_they_tell_rows_apart():
    rows = rows_of(2)
    rows[1].update(epoch=0, lr=0.05)
    assert history_text(rows).split()[:5] == ["epoch", "updates", "loss", "lr", "time"]


def test_all_rows_of_a_usual_run_are_kept():
    page = history_html(rows_of(90, acc=0.5, eval_loss=0.5, eval_acc=0.5), [])
    assert set(re.findall(r"<tr><td>(\d+)<", page)) == set(map(str, range(1, 91)))


@pytest.mark.parametrize("metrics", [0, 40])
def test_the_size_is_bounded(metrics):
    rows = rows_of(10_000, eval_loss=1e-5, **{f"metric_{n}": 1e-5 for n in range(metrics)})
    curve = [(200 * n + 200, 2 + math.sin(n)) for n in range(500)]
    assert len(history_html(rows, curve)) + len(history_text(rows)) < 45_000
    assert history_text(rows).splitlines()[-1].split()[0] == "10000"


@pytest.mark.parametrize("losses", [[3, 2, 1], [100, 1, 0.01], [-1, -2, -3]])
def test_points_lie_where_the_axis_says(losses):
    chart = chart_of(list(enumerate(losses, 1)))
    heights = [float(p.split(",")[1]) for p in chart.find("{*}polyline").get("points").split()]
    labels = [text for text in chart.iterfind("{*}text") if text.get("text-anchor") == "end"]
    ticks = {float(text.text): float(text.get("y")) - 4 for text in labels}
    assert heights == pytest.approx([ticks[loss] for loss in losses], abs=0.11)
    assert heights[0] < heights[1] == pytest.approx((heights[0] + heights[2]) / 2, abs=0.11)


def test_a_noisy_curve_gets_its_trend():
    noisy, trend = chart_of([(n, 2 + n % 2) for n in range(80)]).iterfind("{*}polyline")
    heights = [{p.split(",")[1] for p in line.get("points").split()} for line in (noisy, trend)]
    assert list(map(float, heights[1])) == [pytest.approx(sum(map(float, heights[0])) / 2)]


@pytest.mark.parametrize("losses", [[0, 0], [5, 5], [1, math.nan, math.inf, 2], [1e-40, 1e38]])
def test_any_losses_stay_inside_the_chart(losses):
    points = chart_of(list(enumerate(losses))).find("{*}polyline").get("points").split()
    assert len(points) == 2
    assert all(0 < float(point.split(",")[1]) < 220 for point in points)

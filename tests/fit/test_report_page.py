"""The report of a fit, and its pictures."""

import re
from base64 import b64decode
from html import escape
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from lbmlib import LatentBlockModel
from lbmlib.fit.report import page
from lbmlib.fit.report.colours import RAMP, ZERO, Scale
from lbmlib.fit.report.picture import PIXELS, THINNEST, Side, binned


def report(model, tmp_path):
    model.save_report(tmp_path / "report.html", "<i>title")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def prose(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


@pytest.fixture
def meadow():
    rows = [*(f"bee {i}" for i in range(12)), *(f"fly {i}" for i in range(7)), '"><img src=x>']
    columns = [*(f"clover {j}" for j in range(6)), *(f"ivy {j}" for j in range(3)), "$a^$ & 蜂"]
    return pd.DataFrame(
        np.repeat(np.repeat([[0, 9], [4, 1]], [12, 8], 0), [6, 4], 1), rows, columns
    )


def test_the_groups_are_told_in_the_tables_terms(meadow, tmp_path):
    html = report(LatentBlockModel(2, 2, "poisson").fit(meadow[::-1]), tmp_path)
    text = prose(html)
    assert re.search(
        r"highest where row group 0 \(12 rows, such as bee.* column group 1 \(4 columns, .*ivy.*"
        r"average 9, against 3.28 .* lowest where row group 0 meets column group 0 .*average 0\.",
        text,
    )
    assert "Row group 1 8 40% " in text and re.search(r"Row group 1 8 [^)]*\) 0 1 ", text)
    assert "fly 3 1 1.00" in text and "clover 5 0 1.00" in text
    assert "<img src=x" not in html and "<i>title" not in html and "蜂" in html
    assert all(html.count(escape(name, quote=False)) >= 2 for name in meadow.columns)
    [rows] = re.findall(r'base64,([^"]*)" download="rows.csv"', html)
    assert pd.read_csv(BytesIO(b64decode(rows))).cluster.tolist() == [1] * 8 + [0] * 12


def test_the_picture_has_each_block_under_its_names(meadow, tmp_path):
    meadow.iloc[5, 7] = 30
    html = report(LatentBlockModel(2, 2, "poisson").fit(meadow), tmp_path)
    images = re.findall(r'src="data:image/png;base64,([^"]*)"', html)
    blocks = [np.asarray(Image.open(BytesIO(b64decode(image)))) for image in images]
    assert [block.shape[:2] for block in blocks] == [(12, 6), (12, 4), (8, 6), (8, 4)]
    assert (blocks[0] == ZERO).all() and (blocks[3] == RAMP[0]).all()
    # The largest row and column come first in their groups.
    assert (blocks[1][0, 0] == RAMP[-1]).all()
    assert 'of-rows"><span>bee 5<' in html and 'of-columns"><span>ivy 1<' in html


def test_logs_and_shares_are_told_as_the_table_has_them(meadow, tmp_path):
    skewed = 10**meadow * np.random.default_rng(0).lognormal(0, 1e-4, meadow.shape)
    text = prose(report(LatentBlockModel(2, 2, "lognormal").fit(skewed / 1e7), tmp_path))
    assert "there the cells have a geometric mean of 100," in text
    text = prose(report(LatentBlockModel(2, 2, "bernoulli").fit(meadow > 2), tmp_path))
    assert "100% of the cells are 1, against 48% over all blocks" in text


def test_a_groupless_table_is_said_to_be_so(planted, tmp_path):
    model = LatentBlockModel(family="bernoulli").fit(planted("bernoulli", [[0.3]])[0])
    text = prose(report(model, tmp_path))
    assert "No groups were found" in text and "highest where" not in text


def test_a_misfit_comes_with_its_next_step(planted, tmp_path):
    model = LatentBlockModel(1, 1, "poisson").fit(3 * planted("poisson", [[1]])[0])
    text = prose(report(model, tmp_path))
    assert re.search(r"this one has more zeros.*more variance.* --family auto", text)


def test_a_long_table_lists_its_names_as_plain_lines(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_LISTED", 2500)
    x = pd.DataFrame(planted("poisson", [[1], [9]], 3000, 5)[0]).rename(index="<site>\n{}".format)
    html = report(LatentBlockModel(2, 1, "poisson").fit(x), tmp_path)
    assert len(re.findall(r"    [01]  \d\.\d\d  &lt;site&gt; \d+", html)) == 2500
    assert "rows.csv has them all" in html


def test_a_fit_of_format_version_1_still_has_a_report(tmp_path):
    model = LatentBlockModel.load(Path(__file__).with_name("fit_v1.nc"))
    assert "average 9" in prose(report(model, tmp_path))


def test_small_counts_show_beside_huge_ones():
    counts = np.repeat([0.0, 1, 2, 5, 40, 1000], [900, 50, 20, 10, 10, 10])
    colours = Scale.of(counts).colours(np.array([0.0, 1, 2, 5, 40, 1000])).astype(int)
    assert (np.abs(np.diff(colours, axis=0)).sum(1) > 45).all()
    assert (np.diff(colours.sum(1)) < 0).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_pixel_shows_the_observed_cells_of_one_group(form):
    rng = np.random.default_rng(0)
    x = rng.choice([0, 1, 5, np.nan], (3 * PIXELS, 4))
    rows = Side.of(rng.permutation(len(x)) % 3, rng.random(len(x)), 10)
    columns = Side.of(np.array([1, 0, 0, 1]), np.arange(4), 10)
    bins = np.ma.masked_invalid(x[np.ix_(rows.order, [2, 1, 3, 0])].reshape(PIXELS, 3, 4))
    np.testing.assert_allclose(
        binned(form(x), rows.bins, columns.bins), bins.mean(1).filled(np.nan)
    )
    commonest = np.argmax([(bins.data == level).sum(1) for level in (0, 1, 5)], 0)
    expected = np.where(bins.count(1), commonest, np.nan)
    np.testing.assert_array_equal(binned(form(x), rows.bins, columns.bins, [0, 1, 5]), expected)


def test_a_group_of_one_among_thousands_has_room_for_its_label():
    side = Side.of(1 * (np.arange(5000) == 17), np.zeros(5000), 10)
    assert side.bins[side.edges[1] :].indices.tolist() == [17] * THINNEST


def test_the_plots(meadow):
    model = LatentBlockModel(None, 2, "poisson").fit(meadow.iloc[::-1, :-1])
    axes = model.plot("reordered").axes[0]
    assert (axes.images[0].get_array()[:12, :6] == ZERO).all()
    assert [label.get_text()[:3] for label in axes.get_yticklabels()[11:14]] == [
        "bee",
        '"><',
        "fly",
    ]
    for kind in "table", "reordered", "blocks", "search", "certainty", "residuals":
        model.plot(kind).savefig(BytesIO(), dpi=30)
    with pytest.raises(ValueError, match="use table, reordered"):
        model.plot("pie")

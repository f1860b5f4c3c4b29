"""Which pictures are drawn, where they go, and what is refused."""

from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

import priorly
from priorly.display.plots.choice import pictures
from priorly.display.plots.sheet import svg

COIN = "p ~ Beta(2, 3); x ~ Bernoulli(p); x = [1, 0, 0, 1, 1, 1]"
GROUPS = "p[g] ~ Beta(1, 1); x ~ Binomial(9, p[g])"
LINE = "a, b ~ Normal(0, 10); y ~ Binomial(5, logistic(a + b * x)); x = [-0.86, -0.3, -0.05, 0.73]; y = [0, 1, 3, 5]"


def pictures_of(fit, kind=None, *names):
    return pictures(fit._source(()), 0.95, kind, names)


@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        (COIN, "posterior predictive accumulation"),
        (LINE, "coefficients regression predictive joint laplace"),
        ("r ~ Gamma(1, 1); y ~ Poisson(r * t); y = [1, 4, 2]; t = [1, 3, 2]", "posterior predictive regression"),
        (f"{GROUPS}; x = [3, 8]; g = ['A', 'B']", "predictive forest overlay"),
        ("p ~ Dirichlet([1, 1, 1, 1]); x ~ Multinomial(9, p); x = [1, 2, 3, 3]", "forest"),
        ("a, b ~ Estimated(); r[row] ~ Gamma(a, b); x ~ Poisson(r[row]); x = [0, 9, 2, 30]", "predictive forest"),
        ("x ~ Binomial(20, 0.5); x = 15", "predictive"),
        ("r ~ Gamma(0.001, 0.001); x ~ Exponential(r)", "posterior posterior"),
    ],
)
def test_the_model_calls_for_its_pictures(model, kinds):
    found = pictures_of(priorly.fit(model))
    assert " ".join(picture.kind for picture in found) == kinds
    for picture in found:
        assert picture.title in "".join(ElementTree.fromstring(svg(picture)).itertext())
        assert picture.alt.endswith(".")


def test_a_saved_fit_a_prior_and_a_given_density(tmp_path):
    priorly.fit("p ~ Beta(1, 1); x ~ Bernoulli(p)", {"x": [1, 0] * 9}).save(tmp_path / "fit.json")
    assert "no histogram" in pictures_of(priorly.load(tmp_path / "fit.json"))[-1].alt
    assert pictures_of(priorly.fit(COIN, prior=True))[0].title == "Prior of p"
    assert pictures_of(priorly.fit_density(lambda x: -(x**2), 0.0))[0].title == "Posterior of x"


def test_names_choose_the_subjects():
    fit = priorly.fit(GROUPS, {"x": [3, 8], "g": ["A", "6-MP"]})
    assert [own.title for own in pictures_of(fit, None, 'p["6-MP"]')] == ["Prior and posterior of p[6-MP]"]
    assert [own.kind for own in pictures_of(fit, None, "p", "x")] == ["forest", "predictive"]
    assert len(pictures_of(fit, "posterior", "p")) == 2


def test_labels_are_plain_text(tmp_path, caplog):
    labels = ["<script>$x$", r"$\broken{$", "日本\x07"]
    fit = priorly.fit(GROUPS, {"x": [1, 5, 9], "g": labels})
    for extension in ("png", "pdf", "svg"):
        fit.plot(path=tmp_path / f"labels.{extension}")
    texts = list(ElementTree.parse(tmp_path / "labels.svg").getroot().itertext())
    assert {*labels[:2], "p[<script>$x$]"} <= set(texts)
    assert "<script" not in (tmp_path / "labels.svg").read_text()
    assert not caplog.records


@pytest.mark.parametrize(("extension", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_files_repeat_and_settings_stay(tmp_path, extension, start):
    settings, paths = dict(matplotlib.rcParams.copy().items()), [tmp_path / f"{n}.{extension}" for n in "ab"]
    for path in paths:
        priorly.fit(LINE).plot("regression,joint", path=path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert paths[0].read_bytes().startswith(start)
    assert b"Date" not in paths[0].read_bytes()
    assert dict(matplotlib.rcParams.copy().items()) == settings


def test_given_axes_are_filled_in_order():
    fit, figure = priorly.fit(COIN), Figure()
    first, second, third = figure.subplots(1, 3)
    assert fit.plot(ax=[first, second]) is figure
    assert fit.plot("laplace", ax=third) is figure
    assert [ax.get_title("left").split()[0] for ax in figure.axes] == ["Prior", "One", "Laplace"]


def test_a_notebook_can_show_the_figure():
    assert priorly.fit(COIN).plot("posterior")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "forrest"}, "Did you mean forest.*posterior, interval, survival, predictive"),
        ({"kind": "trace"}, "needs the method hmc, nuts or metropolis"),
        ({"kind": "joint"}, "needs two names"),
        ({"names": "q"}, "The names are p"),
        ({"names": "p[A]"}, "no p.A. to plot"),
        ({"path": "plot.jpg"}, ".png, .svg or .pdf"),
        ({"path": "no/such/folder/plot.png"}, "cannot be written"),
        ({"ax": "left"}, "Matplotlib axes"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(priorly.PriorlyError, match=message):
        priorly.fit(COIN).plot(**options)


@pytest.mark.parametrize(
    ("model", "kind", "message"),
    [("m ~ Flat()", None, "nothing to draw"), ("r ~ Exponential(1)", "laplace", "no rounded peak")],
)
def test_pictures_that_do_not_exist(model, kind, message):
    with pytest.raises(priorly.PriorlyError, match=message):
        priorly.fit(model).plot(kind)

"""The positive class, and each class's markers."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support import Run, frame, job

from featcut.errors import DataError
from featcut.families.positive import positive_place


@pytest.mark.parametrize(
    ("reference", "positive"),
    [
        ("NonInfected", "Infected"),
        ("non-responder", "Responder"),
        ("unaffected", "affected"),
        ("control", "case"),
        ("Healthy donor", "AD"),
        ("normal", "abnormal"),
        ("no", "yes"),
        ("n", "cirrhosis"),
        ("False", "True"),
        ("0", "1"),
        ("0.0", "-1.0"),
        ("WT", "KO"),
        ("not normal", "normal"),
        ("apple", "pear"),
    ],
)
def test_the_reference_is_not_the_positive_class(reference, positive):
    classes = sorted([reference, positive], key=str.lower)
    assert classes[positive_place(classes, None)] == positive
    assert classes[positive_place(classes, reference.upper())] == reference


def test_positive_turns_the_signs_and_changes_nothing_else():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 150))
    table = frame(x, y=np.where(x[0] + x[1] + rng.normal(size=150) > 0, "case", "control"))
    usual, turned = Run(table, linear=True), Run(table, linear=True, positive="Control")
    assert (usual.model.classes, turned.model.classes) == (["control", "case"], ["case", "control"])
    assert usual.names == turned.names
    assert usual.score["value"] == pytest.approx(turned.score["value"])
    ours, theirs = usual.evidence()[0], turned.evidence()[0]
    assert (ours.towards, theirs.towards) == ("case", "control")
    assert 0 < ours.coefficient == pytest.approx(-theirs.coefficient, rel=1e-3)
    with pytest.raises(DataError, match="'case' or 'control'"):
        Run(table, positive="ill")
    with pytest.raises(DataError, match="two classes"):
        Run(table.with_columns(y=x[0]), positive="1")


def test_each_classs_best_marker_comes_first_with_its_raw_means(tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(240) % 4
    x = rng.poisson(0.3 + 4 * (label == np.arange(20)[:, None]))
    x[3], kind = (
        x[4],
        np.where((label == 3) & (rng.random(240) < 0.9), "west", rng.choice(["n", "s"], 240)),
    )
    frame(x, y=np.array(list("abcd"))[label], kind=kind).write_csv(tmp_path / "t.csv")
    job(tmp_path / "t.csv", tmp_path / "out", folds="3", linear=True, prefer="accuracy")
    markers = pl.read_csv(tmp_path / "out/classes.csv")
    assert markers.columns[:3] == ["class", "feature", "coefficient"]
    first = markers.unique("class", keep="first", maintain_order=True)
    assert first.select("feature", "level").rows() == [
        ("x0", None),
        ("x1", None),
        ("x2", None),
        ("kind", "west"),
    ]
    assert first["coefficient"].min() > 0
    inside, outside = x[1, label == 1], x[1, label != 1]
    expected = inside.mean(), outside.mean(), (inside > 0).mean(), (outside > 0).mean()
    assert first.row(1)[3:8] == pytest.approx(
        [*expected, roc_auc_score(label == 1, x[1])], abs=1e-5
    )
    assert first["mean_inside"][3] == pytest.approx(np.mean(kind[label == 3] == "west"))

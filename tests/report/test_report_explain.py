import re

import pytest
from reporting import SAMPLE, odd_names_run, run

from benchmarks.planted import Planted
from featcut.errors import DataError
from featcut.report.explain import explain_column


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    return run(folder, SAMPLE, target="yield", screen_keep="50", always=("sensor_001",))


def test_a_selected_column_shows_every_stage_and_its_evidence(sample):
    said = explain_column(sample, "temp_10h")
    assert said.startswith("'temp_10h' was selected")
    assert said.endswith("\n")
    assert len(re.findall(r"kept +rank \d+ of \d+", said)) == 5
    for fact in ("per unit", "loss without it", "100% of the folds", "temp_11h (0.93)", "merged"):
        assert fact in said


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("yield", "holds the outcome (--target)"),
        ("batch", "set aside (ID)"),
        ("sensor_001", "because --always names it"),
        ("supplier", "its largest: supplier="),
    ],
)
def test_columns_with_a_special_part_say_so(sample, name, expected):
    assert expected in explain_column(sample, name)


def test_a_cut_column_says_where_it_left_and_why(tmp_path):
    table = Planted(40, true=2, suppressor=False).frame(150)
    out = run(tmp_path, table.with_columns(z_copy="x0000003", flat=1.0), screen_keep="20")
    assert "left at variance: duplicate of x0000003." in explain_column(out, "z_copy")
    assert "left at variance: constant." in explain_column(out, "flat")
    openings = "\n".join(explain_column(out, name).splitlines()[0] for name in table.columns)
    assert "left at screen: not among the best 20 single features." in openings
    assert "left at lasso: " in openings


def test_a_suppressor_comes_back_by_rescreening(tmp_path):
    planted = Planted(60, true=2, r2=0.8)
    out = run(tmp_path, planted.frame(300), screen_keep="3")
    said = "".join(explain_column(out, name) for name in planted.answer)
    assert said.count("was selected") == 2
    assert re.search(r"screen +cut.*\n +swap +kept.*brought back by rescreening", said)


def test_odd_names_are_exact_and_a_stand_in_says_so(tmp_path):
    out = odd_names_run(tmp_path)
    assert "a stand-in for the selected '=1+1'" in explain_column(out, "-twin")
    assert re.search(r"stand-ins +-twin \(", explain_column(out, "=1+1"))
    assert "--exclude" in explain_column(out, "<b>unwanted")
    for name in ("007", "NA", "'=quoted"):
        said = explain_column(out, name)
        assert said.startswith(f"'{name}' was selected")
        assert "its largest" not in said


def test_an_unfinished_pipe_is_explained_so_far(tmp_path):
    out = run(tmp_path, SAMPLE, ("variance", "screen"), target="yield")
    said = explain_column(out, "pressure")
    assert "still in after screen" in said
    assert "swap" not in said


def test_a_column_outside_a_foreign_list_is_not_called_unknown(tmp_path):
    out = run(tmp_path, SAMPLE, ("lasso", "merge"), b"pressure\ntemp_10h\n", target="yield")
    assert "stand-in for the selected 'temp_10h'" in explain_column(out, "temp_11h")
    with pytest.raises(DataError, match="not among the columns that lasso"):
        explain_column(out, "humidity")


def test_an_unknown_name_gets_suggestions(sample):
    with pytest.raises(DataError, match=r"no column 'presure'\. Did you mean 'pressure'"):
        explain_column(sample, "presure")


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"has no summary\.json"):
        explain_column(tmp_path, "pressure")

"""`ozgym fit` against closed forms, numpy and scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import linear_model, model_selection, neighbors, pipeline, preprocessing

from ozgym.cli import main
from ozgym.fitting.fit import fit_table
from ozgym.fitting.models import ESTIMATORS, new_estimator
from ozgym.fitting.plot import save_plot
from ozgym.fitting.report import report_of

FLATS = Path(__file__).parents[2] / "examples" / "flats.csv"


@pytest.fixture
def file(tmp_path):
    def write(**columns):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        return tmp_path / "data.csv"

    return write


def report(*arguments, **options):
    return report_of(fit_table(*arguments, **options))


def coefficients(found):
    return {row["term"]: row["coefficient"] for row in found["coefficients"]}


def command(capsys, line):
    with pytest.raises(SystemExit) as end:
        main(["fit", str(FLATS), *line.split()])
    assert not end.value.code
    return capsys.readouterr().out


def test_the_command_gives_least_squares_and_accounts_for_every_row(capsys):
    found = json.loads(
        command(capsys, "--model linear --target Rent --features area distance,balcony --json")
    )
    flats = pd.read_csv(FLATS).dropna()
    X = np.column_stack([flats.area, flats.distance, flats.balcony == "yes"])
    expected = np.linalg.lstsq(np.column_stack([np.ones(78), X]), flats.rent)[0]
    assert list(coefficients(found).values()) == pytest.approx(expected)
    assert (found["features"], found["rows"], found["rows_left_out"]) == (
        ["area", "distance", "balcony=yes"],
        78,
        2,
    )
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    unseen = model_selection.cross_val_predict(linear_model.LinearRegression(), X, flats.rent, cv=folds)
    assert found["scores"][1]["cross-validated"] == pytest.approx(
        np.sqrt(np.mean((unseen - flats.rent) ** 2))
    )


def test_the_command_says_what_it_left_out(capsys, tmp_path):
    printed = command(capsys, f"--model linear --target rent --image {tmp_path / 'fit.png'}")
    assert "Skipped column 'listing'" in printed
    assert "Left out 2 of 80 rows for gaps in area (1), distance (1): rows 18, 53." in printed
    assert "balcony=yes" in printed
    assert (tmp_path / "fit.png").exists()


def test_a_polynomial_in_raw_years_is_recovered(file):
    year = np.arange(1960, 2021)
    found = report(file(year=year, y=50_000 - 50 * year + year**2 / 80), "linear", "y", degree=2)
    assert coefficients(found) == pytest.approx(
        {"intercept": 50_000, "year": -50, "year^2": 1 / 80}, rel=1e-7
    )


def test_the_logarithm_of_growth_is_a_line(file):
    found = report(file(t=range(10), size=3 * 2.0 ** np.arange(10)), "linear", "size", log_target=True)
    assert coefficients(found) == pytest.approx({"intercept": np.log(3), "t": np.log(2)})


def test_the_first_level_seen_is_the_baseline_and_labels_stay_as_typed(file):
    path = file(site=["early", *["None", "007", "NA"] * 3], y=["", *[1, 3, 7] * 3])
    assert coefficients(report(path, "linear", "y")) == pytest.approx(
        {"intercept": 1, "site=007": 2, "site=NA": 6}
    )


def test_padded_numbers_and_those_asked_for_are_categories(file):
    path = file(code=["01", "02"] * 6, floor=[3, 1, 2] * 4, y=range(12))
    assert report(path, "linear", "y", text=["floor"])["features"] == ["code=02", "floor=1", "floor=2"]


def test_formatted_amounts_are_numbers_not_categories(file):
    path = file(price=["$1,000.00", "$2,500.00", "NA"] * 3, sold=["1 000", "4 000", "9 000"] * 3)
    assert coefficients(report(path, "linear", "sold")) == pytest.approx({"intercept": -1000, "price": 2})


@pytest.mark.parametrize("last", [(9, "none"), ("NA", "NA")])
def test_every_row_with_a_gap_is_counted(file, last):
    x, y = zip((1, 2), ("NA", 4), (3, 6), (4, "?"), (5, 10), ("", 12), last, strict=True)
    found = report(file(x=x, y=y), "linear", "y")
    assert (found["rows"], found["rows_left_out"]) == (3, 4)
    assert found["notes"][0].endswith("rows 3, 5, 7, 8.")


def test_a_column_of_rare_remarks_costs_no_rows(file):
    path = file(x=range(20), remark=["late", "sick"] * 3 + [""] * 14, y=range(20))
    found = report(path, "linear", "y")
    assert (found["rows"], found["features"]) == (20, ["x"])
    assert "'remark': only 6 of 20 rows" in found["notes"][0]
    assert report(path, "linear", "y", ["x", "remark"])["rows"] == 6


def test_months_and_blood_pressures_are_not_divided(file):
    path = file(month=["1/2024", "2/2024"] * 4, pressure=[f"12{at}/80" for at in range(8)], y=range(8))
    assert report(path, "linear", "y")["features"] == ["month=2/2024"]


def test_a_word_like_total_can_be_declared_data(file):
    path = file(firm=["Shell", "BP"] * 3 + ["Total"], y=range(7))
    assert report(path, "linear", "y", text=["firm"])["features"] == ["firm=BP", "firm=Total"]


def test_none_is_a_label_even_where_it_fills_the_first_rows(file):
    path = file(extra=["None"] * 150 + ["garden"] * 50, y=[1] * 150 + [3] * 50)
    assert coefficients(report(path, "linear", "y")) == pytest.approx({"intercept": 1, "extra=garden": 2})


def test_a_row_that_is_not_read_as_data_is_reported(tmp_path):
    (path := tmp_path / "data.csv").write_text("Runners\nM,35,70\nF,29,78\nM,41,90\nF,50,95\n")
    assert report(path, "pca")["notes"][:2] == [
        "Row 2 is the header; the rows above it are not read.",
        "Row 2 is read as column names, although some are numbers.",
    ]


def test_a_fold_that_cannot_be_fitted_costs_only_the_score(file):
    found = report(file(x=range(10), y=range(10)), "knn", "y", settings={"n_neighbors": 10})
    assert found["scores"][0] == {"measure": "R²", "fitted rows": pytest.approx(0), "cross-validated": None}
    assert "No cross-validated score" in found["notes"][0]


def test_logistic_regression_has_no_penalty_unless_asked(file):
    path = file(x=[0] * 4 + [1] * 4, passed=["no", "no", "no", "yes", "no", "yes", "yes", "yes"])
    assert coefficients(report(path, "logistic", "passed")) == pytest.approx(
        {"intercept": -np.log(3), "x": np.log(9)}
    )
    assert coefficients(report(path, "logistic", "passed", settings={"C": 0.1}))["x"] < 0.2
    assert coefficients(report(path, "logistic", "passed", settings={"l1_ratio": 1}))["x"] < 0.01


def test_scaling_is_learned_inside_each_fold(file):
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((40, 2)), rng.integers(2, size=40)
    found = report(file(a=X[:, 0], b=X[:, 1], y=y), "knn", "y", standardize=True)
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier())
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    assert found["scores"][0]["cross-validated"] == pytest.approx(
        model_selection.cross_val_score(peer, X, y, cv=folds).mean()
    )


def test_standardizing_lets_a_small_column_decide_the_clusters(file):
    path = file(large=np.arange(40) * 1000, small=[0, 1] * 20)

    def means(**options):
        _, _, small = report(path, "kmeans", settings={"n_clusters": 2, "n_init": 20}, **options)["clusters"]
        return sorted([small["cluster 0"], small["cluster 1"]])

    assert means() == pytest.approx([0.5, 0.5], abs=0.05)
    assert means(standardize=True) == [0, 1]


def test_one_component_explains_points_on_a_line(file):
    found = report(file(a=range(10), b=range(0, 20, 2)), "pca", settings={"n_components": 1})
    assert [abs(row["component 1"]) for row in found["components"]] == pytest.approx([1, 0.2**0.5, 0.8**0.5])
    assert found["scores"][0]["cross-validated"] == pytest.approx(1)


def test_a_tree_is_told_in_the_users_words(file):
    rules = report(file(age=range(20), group=["young"] * 10 + ["old"] * 10), "tree", "group")["rules"]
    assert "age <= 9.5: young" in rules


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_takes_the_seed_and_refuses_an_unknown_setting(name):
    assert new_estimator(name, {}, seed=7).get_params().get("random_state", 7) == 7
    with pytest.raises(ValueError, match=f"{name} has no setting 'colour'"):
        new_estimator(name, {"colour": 1}, seed=0)


@pytest.mark.parametrize(
    ("model", "target", "features"),
    [
        ("linear", "rent", ["area", "balcony"]),
        ("logistic", "let_in_a_week", ["area", "rent"]),
        ("logistic", "let_in_a_week", []),
        ("kmeans", None, ["area"]),
        ("mixture", None, ["area", "distance", "rent"]),
        ("pca", None, []),
    ],
)
def test_each_kind_of_fit_is_drawn(tmp_path, model, target, features):
    save_plot(fit_table(FLATS, model, target, features), tmp_path / "fit.png")
    red, _, blue, _ = np.asarray(Image.open(tmp_path / "fit.png"), dtype=int).T
    assert (blue - red > 50).sum() > 50  # the axes alone are grey


X, Y = [1, 2, 3, 4, 5], [2, 3, 5, 4, 9]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [1, 2, "about 3", 4, 5], "y": Y}, {}, "row 4, column 'x': 'about 3'.*--text"),
        ({"x": X, "y": [950, "1,200", 800, 700, 600]}, {}, "row 3.*'1,200' is ambiguous"),
        ({"x": X * 30, "y": [*(Y * 30)[1:], "1,200"]}, {}, "row 151.*'1,200' is ambiguous"),
        ({"kind": ["a", "b", "a", "b", "Total"], "y": Y}, {}, "row 6.*'Total' marks a summary"),
        ({"x": X, "y": [2, 3, 0, 4, 9]}, {"log_target": True}, "row 4: y is 0"),
        ({"x": X, "y": list("abcab")}, {}, "'y' is text"),
        ({"x": X, "y": [1] * 5}, {}, "the same in every row"),
        ({"x": [1, "", "", "NA", ""], "y": Y}, {"features": ["x"]}, "two rows without gaps"),
        ({"kind": ["Total", *"abab"], "y": Y}, {}, "row 2.*'Total' marks a summary"),
        ({"kind": ["a", "b", "a", "Mean", "SD"], "y": Y}, {}, "row 5.*'Mean' marks a summary"),
        ({"x": [*X, sum(X)], "y": [*Y, sum(Y)]}, {}, "row 7 holds the sums"),
        ({"name": list("abcde"), "y": Y}, {}, "no column to use.*Skipped column 'name'"),
        ({"1": X, "2": Y}, {"target": None, "model": "kmeans"}, "row 1: put one row of column names"),
        ({"x": X, "y": Y}, {"features": ["x", "y"]}, "cannot be a feature"),
        ({"x": X, "y": Y}, {"target": None}, "--target"),
        ({"x": X, "y": Y}, {"model": "logistic"}, "predicts classes"),
        ({"x": X, "y": Y}, {"model": "rigde"}, "did you mean Ridge"),
        ({"x": X, "y": Y}, {"degree": 10**9}, "too large"),
    ],
)
def test_a_mistake_is_explained(file, columns, options, message):
    with pytest.raises(ValueError, match=message):
        fit_table(file(**columns), **{"model": "linear", "target": "y"} | options)

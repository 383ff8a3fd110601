import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer

from core_ml import LowRankImputer

pytestmark = pytest.mark.filterwarnings("error")


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("scales, offsets", [(1, 0), (np.logspace(-9, 9, 12), 0), (1, 1e9)])
def test_a_low_rank_table_is_recovered_whatever_its_units(scales, offsets, rank):
    random = np.random.default_rng(1)
    truth = random.normal(size=(260, 2)) @ random.normal(size=(2, 12))
    table = with_gaps(truth * scales + offsets)
    filled = LowRankImputer(rank).fit(table[:200]).transform(table)
    np.testing.assert_allclose((filled - offsets) / scales, truth, atol=1e-5)
    assert (filled == table)[~np.isnan(table)].all()


def test_without_gaps_it_is_probabilistic_pca_and_fills_in_conditional_means():
    X = load_wine().data
    model = LowRankImputer(3, tol=1e-13).fit(X)
    values, vectors = np.linalg.eigh(np.corrcoef(X.T))
    values[:-3] = values[:-3].mean()
    assert model.noise_variance_ == pytest.approx(values[0], rel=1e-5)

    correlation, standard = vectors * values @ vectors.T, (X - X.mean(axis=0)) / X.std(axis=0)
    expected = standard[:, 2:] @ np.linalg.solve(correlation[2:, 2:], correlation[2:, :2])
    filled = model.transform(np.where(np.arange(13) < 2, np.nan, X))
    np.testing.assert_allclose(((filled - X.mean(axis=0)) / X.std(axis=0))[:, :2], expected, atol=1e-4)


def test_it_beats_column_means_on_real_data():
    X = load_breast_cancer().data
    table = with_gaps(X)
    ours, by_means = (
        np.square((imputer.fit_transform(table) - X) / X.std(axis=0)).sum()
        for imputer in (LowRankImputer(6), SimpleImputer())
    )
    assert ours < by_means / 3


def test_an_empty_row_and_a_constant_column_get_their_means():
    X = np.array([[1, 0.1, 2], [2, 0.1, 4], [3, np.nan, 6], [np.nan] * 3])
    np.testing.assert_allclose(LowRankImputer().fit_transform(X)[2:], [[3, 0.1, 6], [2, 0.1, 4]])
    assert LowRankImputer().fit_transform([[1], [3], [np.nan]])[2] == pytest.approx(2)
    assert LowRankImputer().fit_transform([[7], [np.nan]])[1] == 7
    assert np.isnan(X).sum() == 4


def test_a_column_without_values_is_named():
    with pytest.raises(ValueError, match="'age' has no values"):
        LowRankImputer().fit(pd.DataFrame({"height": [1.0, 2.0], "age": np.nan}))


def test_it_warns_at_its_cap():
    with pytest.warns(ConvergenceWarning, match="max_iter = 2"):
        LowRankImputer(max_iter=2).fit(with_gaps(load_wine().data))

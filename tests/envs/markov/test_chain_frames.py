"""Tables from pandas go by their labels, never by the order that they happen to have."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ozgym import MarkovChain, pagerank

MATRIX = np.array([[0.1, 0.9, 0], [0.2, 0.3, 0.5], [0.6, 0, 0.4]])
SHUFFLE = [2, 0, 1]
LABELS = [["a", "b", "c"], [1, 2, 3], [2, 0, 1], [(0, 1), (1, 1), (0, 0)]]


@pytest.mark.parametrize("labels", LABELS)
def test_the_order_of_a_table_does_not_matter(labels):
    frame, rewards = pd.DataFrame(MATRIX, labels, labels), pd.Series([5.0, 6, 7], labels)
    chain = MarkovChain(frame.iloc[::-1, SHUFFLE], labels, rewards.iloc[SHUFFLE])
    assert_array_equal(chain.matrix.toarray(), MATRIX)
    assert_array_equal(chain.rewards, [5, 6, 7])
    assert_allclose(pagerank(frame.iloc[:, SHUFFLE], jump=labels[0]), pagerank(MATRIX, jump=0))


def test_flags_are_labels_too():
    chain = MarkovChain(pd.DataFrame([[0.1, 0.9], [0.5, 0.5]], [True, False], [False, True]))
    assert_allclose(chain.hitting_times(False), [10, 0])


@pytest.mark.parametrize("labels", LABELS[:2])
def test_default_numbers_go_by_position(labels):
    chain = MarkovChain(pd.DataFrame(MATRIX), labels, pd.Series([5, 6, 7]))
    assert_array_equal(chain.matrix.toarray(), MATRIX)
    assert_array_equal(chain.rewards, [5, 6, 7])


def test_states_put_a_frame_with_one_named_side_in_order():
    chain = MarkovChain(pd.DataFrame(MATRIX, columns=list("abc")), "cba")
    assert_array_equal(chain.matrix.toarray(), MATRIX[::-1, ::-1])


def test_a_cross_table_whose_sides_differ_is_refused():
    days = pd.Series([0, 1, 2, 3])
    with pytest.raises(ValueError, match="same states"):
        MarkovChain(pd.crosstab(days, days.shift(-1), normalize="index"))


def test_each_series_in_a_list_is_a_sequence():
    chain = MarkovChain.fit([pd.Series(list("aab")), pd.Series(list("ba"))])
    assert_array_equal(chain.matrix.toarray(), [[0.5, 0.5], [1, 0]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"weather": list("aab")}), "data frame's column"),
        (pd.Series(["a", None, "b"], dtype="string"), "gap"),
        (np.array([[0], [1], [1]]), "at least 2 items"),
        ({"monday": [0, 1], "tuesday": [1, 0]}, "dict is not a sequence"),
        ({0, 1}, "set is not a sequence"),
    ],
)
def test_data_without_an_order_of_states_is_not_fitted(data, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain.fit(data)

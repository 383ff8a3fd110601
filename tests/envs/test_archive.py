"""The saved format: whole or not at all, and clear about what it cannot read."""

import errno
import os
import subprocess
import sys
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ozgym
from envs import archive
from envs.registry import PROBLEMS
from ozgym import MDP


@pytest.fixture
def saved(tmp_path):
    ozgym.problems.land_of_oz().save(tmp_path / "oz.ozgym")
    return tmp_path / "oz.ozgym"


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_loads_as_it_was_saved(name, tmp_path):
    mdp = gym.make(f"ozgym/{name}-v0").unwrapped.mdp
    mdp.save(tmp_path / "model")
    loaded = MDP.load(tmp_path / "model")
    assert (loaded.states, loaded.actions, loaded.discount) == (mdp.states, mdp.actions, mdp.discount)
    np.testing.assert_equal(
        *([*m.dynamics, m.legal, m.terminal, m.start, m.layout and vars(m.layout)] for m in (loaded, mdp))
    )


LABELS = st.recursive(
    st.none()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
    | st.just(Fraction(1, 3)),
    lambda labels: st.tuples(labels, labels) | st.frozensets(labels, max_size=2),
    max_leaves=4,
)


@given(st.lists(LABELS, min_size=1, max_size=4, unique=True))
def test_labels_keep_their_values_and_types(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.ozgym"
    MDP.from_matrices([np.eye(len(labels))], np.zeros(len(labels)), states=labels, discount=0).save(path)
    assert [(type(label), label) for label in MDP.load(path).states] == [(type(x), x) for x in labels]


def test_a_label_that_would_need_pickle_is_refused(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="cannot save <class 'int'>"):
        MDP.from_matrices([[[1]]], [0], states=[int], discount=0).save(saved)
    assert saved.read_bytes() == before


def test_a_file_cut_off_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"oz.ozgym: it is cut off"):
            MDP.load(saved)


def test_a_newer_version_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(archive, "VERSION", archive.VERSION + 1)
        ozgym.problems.land_of_oz().save(saved)
    with pytest.raises(ValueError, match=f"format version {archive.VERSION + 1}.*upgrade ozgym"):
        MDP.load(saved)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "other.npz", header=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match=r"cannot load .*other.npz.*pickle"):
        MDP.load(tmp_path / "other.npz")


def test_a_full_disk_leaves_the_old_file_whole(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*oz.ozgym"):
        ozgym.problems.maze().save(saved)
    assert MDP.load(saved).n_states == 3
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_saving_again_under_the_home_folder_keeps_a_file_private(saved, monkeypatch):
    monkeypatch.setenv("HOME", str(saved.parent))
    saved.chmod(0o600)
    ozgym.problems.maze().save("~/oz.ozgym")
    assert (MDP.load("~/oz.ozgym").n_states, saved.stat().st_mode & 0o777) == (16, 0o600)


def test_a_crash_leaves_the_old_file_whole(saved):
    crash = "import os, sys, ozgym; os.fsync = lambda _: os._exit(9); ozgym.problems.maze().save(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", crash, saved], check=False).returncode == 9
    assert MDP.load(saved).n_states == 3

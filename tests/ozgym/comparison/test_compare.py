"""`compare` against a plain loop, and what it keeps, reports, writes and draws."""

import csv
import json
import math
import runpy
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import ozgym
from ozgym.cli import main
from ozgym.comparison.digests import digest
from ozgym.comparison.results import Comparison, Entry

GRID = "ozgym/GridWorld4x3-v0"
SMALL = {"seeds": 3, "steps": 600, "points": 3}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def regrets_of(comparison):
    return [entry.regrets.tolist() for entry in comparison.entries]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("terms", [{"discount": 0.95}, {"discount": 1, "horizon": "env"}])
def test_it_gives_what_a_plain_loop_gives(workers, terms):
    envs = gym.make(GRID), gym.make("FrozenLake-v1")
    rules, sizes = (ozgym.QLearning, ozgym.Sarsa), (0.1, 0.5)
    found = ozgym.compare(envs, rules, {"step_size": sizes}, workers=workers, keep=None, **SMALL, **terms)

    def curve(env, rule, size, seed):
        limit = env.spec.max_episode_steps
        model = ozgym.MDP.from_env(env, discount=terms["discount"])
        agent = rule(model, seed=seed, step_size=size, episode_limit=limit)
        return [ozgym.evaluate(env, agent.learn(200), **terms).regret for _ in range(3)]

    expected = [
        [curve(env, rule, size, seed) for seed in range(3)]
        for env in envs
        for rule in rules
        for size in sizes
    ]
    assert np.array(regrets_of(found)) == pytest.approx(np.array(expected), abs=1e-9)
    assert found.steps.tolist() == [200, 400, 600] and len(np.unique(expected)) > 10


def test_each_agent_takes_the_settings_that_it_has():
    agents = {"plain": "q-learning", "planner": ("dyna-q", {"exploration": 0.5})}
    found = ozgym.compare(GRID, agents, {"planning_steps": np.array([1, 4])}, seeds=[7], steps=10, keep=None)
    assert [(entry.agent, entry.settings, entry.seeds) for entry in found.entries] == [
        ("plain", {}, [7]),
        ("planner", {"planning_steps": 1, "exploration": 0.5}, [7]),
        ("planner", {"planning_steps": 4, "exploration": 0.5}, [7]),
    ]
    assert found.steps.tolist() == list(range(1, 11))


def test_a_stopped_comparison_goes_on_to_the_same_result(tmp_path):
    def stop(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ozgym.compare(GRID, "sarsa", **SMALL, keep="runs", progress=stop)
    resumed = ozgym.compare(GRID, "sarsa", **SMALL, keep="runs")
    assert resumed.n_reused == 2
    assert regrets_of(resumed) == regrets_of(ozgym.compare(GRID, "sarsa", **SMALL, keep=None))

    damaged = next((tmp_path / "runs").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    mended = ozgym.compare(GRID, "sarsa", **SMALL, keep="runs")
    assert mended.n_reused == 2 and regrets_of(mended) == regrets_of(resumed)


@pytest.mark.parametrize(
    ("change", "n_reused"),
    [
        ({"problems": {"renamed": GRID}, "agents": ozgym.Sarsa, "workers": 1}, 3),
        ({"seeds": 5}, 3),
        ({"problems": gym.make(GRID, living_reward=-0.5)}, 0),
        ({"problems": gym.make(GRID, max_episode_steps=5)}, 0),
        ({"agents": "q-learning"}, 0),
        ({"settings": {"step_size": ozgym.Decay(0.9)}}, 0),
        ({"discount": 0.5}, 0),
        ({"horizon": 5}, 0),
        ({"steps": 900}, 0),
    ],
)
def test_a_kept_run_is_reused_only_where_it_is_still_true(change, n_reused):
    call = {"problems": GRID, "agents": "sarsa", **SMALL}
    ozgym.compare(**call)
    assert ozgym.compare(**call | change).n_reused == n_reused


def test_a_users_rule_counts_with_all_that_it_refers_to(tmp_path):
    def digest_of(bonus, factor, comment=""):
        (tmp_path / "rule.py").write_text(
            f"import ozgym\n{comment}\nBONUS = {bonus}\n"
            f"def shaped(reward): return {factor} * reward + BONUS\n"
            "class Mine(ozgym.Learner):\n"
            "    @staticmethod\n"
            "    def update(agent, step): agent.q[step.state, step.action] = shaped(step.reward)\n"
        )
        return digest(runpy.run_path("rule.py")["Mine"])

    assert digest_of(0, 1) == digest_of(0, 1, "# a remark\n")
    assert len({digest_of(0, 1), digest_of(1, 1), digest_of(0, 2)}) == 3


@pytest.mark.parametrize(
    "rule",
    [
        "def rule(): from tuning import BONUS; return BONUS",
        "def rule(): import tuning; return tuning.BONUS",
        "import tuning\ndef rule(source=tuning): return source.BONUS",
        "import tuning\nrule = tuning.Schedule().at",
    ],
)
def test_a_users_other_modules_count_however_they_are_reached(rule, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "rule.py").write_text(rule)

    def digest_of(bonus):
        (tmp_path / "tuning.py").write_text(f"BONUS = {bonus}\nclass Schedule:\n  def at(self): return BONUS")
        found = digest(runpy.run_path("rule.py")["rule"])
        sys.modules.pop("tuning", None)
        return found

    assert digest_of(0) == digest_of(0) != digest_of(1)


def test_an_agent_that_cannot_be_sent_is_refused_by_name():
    class Locked(ozgym.QLearning):
        lock = threading.Lock()

    with pytest.raises(ValueError, match="Locked refers to something that cannot go"):
        ozgym.compare(GRID, Locked, keep=None)


def test_failed_runs_are_reported_and_cost_no_other():
    with pytest.warns(RuntimeWarning, match="sarsa step_size=-1 on .* failed with seed 0, 1, 2: ValueError"):
        found = ozgym.compare(GRID, "sarsa", {"step_size": [-1, 0.5]}, **SMALL)
    assert [failure.seed for failure in found.failures] == [0, 1, 2] and "failed with" in str(found)
    alone = ozgym.compare(GRID, "sarsa", {"step_size": 0.5}, **SMALL, keep=None)
    assert regrets_of(found) == regrets_of(alone)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"problems": []}, "at least one problem"),
        ({"problems": "GridWord4x3"}, "did you mean GridWorld4x3"),
        ({"problems": gym.make("Taxi-v4")}, "pass discount="),
        ({"problems": gym.make(GRID).unwrapped.mdp, "horizon": "env"}, "needs a time limit"),
        ({"agents": "q-lerning"}, "not an agent"),
        ({"agents": "absent.py:Mine"}, "cannot run absent.py"),
        ({"agents": ("sarsa", {"planning_steps": 1})}, "sarsa has no setting 'planning_steps'"),
        ({"settings": {"speed": 1}}, "none of the agents has a setting 'speed'"),
        ({"settings": {"step_size": []}}, "is empty"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"seeds": 10**12}, "entries of results"),
        ({"steps": 0}, "steps"),
        ({"workers": 2, "scheduler": "unused"}, "not both"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(call, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        ozgym.compare(**{"problems": GRID} | call)
    assert not any(tmp_path.iterdir())


def made_up(*curves, name="agent", optimum=10.0):
    entry = Entry("problem", name, {}, list(range(len(curves))), np.array(curves, float), optimum, 0.9)
    return Comparison(np.array([10, 20]), None, [entry], [], 0)


def test_the_band_is_students_interval():
    curves = np.random.default_rng(0).random((6, 2))
    (entry,) = made_up(*curves).entries
    interval = stats.ttest_1samp(curves, 0).confidence_interval(0.95)
    assert np.allclose([entry.mean - entry.margin, entry.mean + entry.margin], interval)
    assert made_up(*[[0.1, 3.46]] * 10).entries[0].margin.tolist() == [0, 0]


def test_the_table_sums_up_the_curves():
    header, (row,) = made_up([4, 0], [2, 0.1], [3, 2.9]).table()
    found = dict(zip(header, row, strict=True))
    assert [found[column] for column in ("final", "median", "overall", "solved")] == [1, 0.1, 2, "2/3"]
    assert made_up([0, 5e-9], optimum=1e-8).entries[0].n_solved == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "curves", [[[1, 0]], [[0, 0], [0, 0]], [[math.inf, 1], [2, 3]], [[math.inf] * 2] * 2]
)
def test_one_seed_no_regret_and_endless_regret_are_all_shown(curves):
    comparison = made_up(*curves, name=r"$\undefined$")
    figure = comparison.plot("plot.png")
    assert figure.axes[0].lines[0].get_ydata().tolist() == np.mean(curves, axis=0).tolist()
    assert np.asarray(Image.open("plot.png").convert("L")).std() > 1 and "undefined" in str(comparison)


def test_the_csv_has_a_row_for_each_score(tmp_path):
    found = ozgym.compare({"=1+1": GRID}, ["sarsa", ("sarsa", {"discount": 0.5})], **SMALL)
    found.to_csv("scores.csv")
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [float(row.pop("regret")) for row in rows] == np.ravel(regrets_of(found)).tolist()
    assert list(rows[0]) == ["problem", "discount", "agent", "agent_discount", "seed", "steps"]
    assert list(rows[-1].values()) == ["'=1+1", "0.9", "sarsa (2)", "0.5", "2", "600"]


def command(line):
    with pytest.raises(SystemExit) as stop:
        main(["compare", *line.split()])
    return stop.value.code


def test_the_command_prints_saves_and_resumes(tmp_path, capsys):
    line = (
        "GridWorld4x3 --agent sarsa,q-learning --seeds 3 --steps 600"
        " --vary step-size=0.1 --vary step_size=Decay(0.6,scale=2)"
    )
    assert not command(f"{line} --points 3 --set living_reward=-0.1 --image plot.SVG")
    assert "Decay" in capsys.readouterr().out and "<svg" in (tmp_path / "plot.SVG").read_text()
    assert not command(f"{line} --points 3 --set living_reward=-0.1 --json")
    printed = capsys.readouterr()
    assert "Reused 12 finished runs" in printed.err
    assert {file.name for file in (tmp_path / "ozgym-output").iterdir()} == {
        "runs",
        "compare.csv",
        "compare.png",
    }

    env, sizes = gym.make(GRID, living_reward=-0.1), [0.1, ozgym.Decay(0.6, scale=2)]
    expected = ozgym.compare(env, ["sarsa", "q-learning"], {"step_size": sizes}, **SMALL, keep=None)
    assert [entry["regrets"] for entry in json.loads(printed.out)["entries"]] == regrets_of(expected)


def test_the_command_ends_with_an_error_code_if_a_run_failed(tmp_path, capsys):
    assert command("Dice --agent sarsa --vary step_size=-1 --seeds 1 --fresh") == 1
    assert "failed with seed 0" in capsys.readouterr().err and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"), [("--vary step_size=1+", "cannot read --vary"), ("--image plot.doc", "must end in")]
)
def test_the_command_refuses_a_slip_before_any_run(options, cause, tmp_path):
    assert cause in command(f"Dice {options}") and not any(tmp_path.iterdir())

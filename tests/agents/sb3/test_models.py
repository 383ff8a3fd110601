"""Training, scoring, logging, saving and loading real stable-baselines3 models."""

import base64
import csv
import json
import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

import ozgym
from agents.sb3.loading import is_model_file, load_model, save_model
from agents.sb3.training import ALGORITHMS, make_model, train

GRID = "ozgym/GridWorld4x3-v0"


def gambler():
    return gym.make("ozgym/GamblersRuin-v0", target=8)


def chances(env, model, deterministic=False):
    return ozgym.evaluate(env, model, deterministic=deterministic).probabilities


@pytest.fixture(scope="module", params=ALGORITHMS)
def model(request):
    return train(make_model(request.param, gambler(), seed=0), 1024)


def asked(model, states, legal, deterministic):
    """What the environment would do with the model's own answers."""
    masks = {"action_masks": legal[states]} if "Maskable" in type(model).__name__ else {}
    actions, _ = model.predict(states, deterministic=deterministic, **masks)
    return np.where(legal[states, actions], actions, legal[states].argmax(axis=1))


def test_the_greedy_score_is_that_of_what_predict_does(model):
    mdp = gambler().unwrapped.mdp
    actions = asked(model, np.arange(mdp.n_states), mdp.legal, True)
    assert chances(mdp, model, True).argmax(axis=1).tolist() == actions.tolist()
    assert ozgym.evaluate(mdp, model).regret == pytest.approx(ozgym.evaluate(mdp, actions).regret)


def test_the_stochastic_score_is_that_of_what_predict_samples(model):
    mdp, counts = gambler().unwrapped.mdp, 0
    model.set_random_seed(0)
    for _ in range(1500):  # DQN tosses one coin for a whole batch
        counts += np.eye(mdp.n_actions)[asked(model, np.arange(mdp.n_states), mdp.legal, False)]
    exact = chances(mdp, model)
    assert exact == pytest.approx(counts / 1500, abs=0.05)
    assert np.abs(exact - chances(mdp, model, True)).max() > 0.1


def test_a_model_learns_at_the_discount_of_the_problem_and_is_flagged_at_another(model):
    assert model.gamma == gambler().unwrapped.mdp.discount
    with pytest.warns(UserWarning, match="gamma=1 but is scored at discount 0.5"):
        ozgym.evaluate(gambler(), model, discount=0.5)


def test_a_model_of_another_problem_is_refused(model):
    with pytest.raises(ValueError, match="another problem"):
        ozgym.evaluate(gym.make(GRID), model, discount=1)


def test_a_saved_model_acts_the_same_in_our_loader_and_in_its_own(model, tmp_path):
    save_model(model, path := tmp_path / "model.zip")
    torch.manual_seed(77)
    loaded = load_model(path)
    assert is_model_file(path) and type(loaded) is type(model)
    assert torch.initial_seed() == 77
    for copy in loaded, type(model).load(path):
        assert np.array_equal(chances(gambler(), copy), chances(gambler(), model))


@pytest.mark.parametrize("observation", ["index", "one_hot", "coordinates"])
def test_a_users_own_network_loads_in_any_encoding(observation, tmp_path):
    env = gym.make(GRID, observation=observation)
    shape = {"net_arch": {"pi": [5], "vf": [3, 3]}, "activation_fn": torch.nn.ELU, "ortho_init": False}
    model = A2C("MlpPolicy", env, gamma=0.9, policy_kwargs=shape, seed=0)
    model.save(tmp_path / "own.zip")
    loaded = load_model(tmp_path / "own.zip")
    assert np.array_equal(chances(gym.make(GRID), loaded), chances(env, model))


def test_a_normalised_model_is_scored_on_normalised_observations(tmp_path):
    copies = VecNormalize(ozgym.SB3VecEnv(GRID, 4, observation="coordinates"))
    model = A2C("MlpPolicy", copies, gamma=0.9, seed=0).learn(200)
    seen = copies.venv.native.encoding(np.arange(11))
    actions = model.predict(copies.normalize_obs(seen), deterministic=True)[0].tolist()
    assert actions != model.predict(seen, deterministic=True)[0].tolist()
    assert chances(gym.make(GRID), model, True).argmax(axis=1).tolist() == actions
    model.save(tmp_path / "normalised.zip")
    reloaded = A2C.load(tmp_path / "normalised.zip", copies)
    assert chances(gym.make(GRID), reloaded, True).argmax(axis=1).tolist() == actions


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algorithm", [A2C, DQN])
@pytest.mark.parametrize("observation", ["one_hot", "coordinates"])
def test_a_model_that_lost_its_normaliser_is_refused(algorithm, observation, tmp_path):
    env = gym.make(GRID, observation=observation)
    for norm_obs in True, False:
        copies = VecNormalize(ozgym.SB3VecEnv(env, 4), norm_obs=norm_obs)
        model = algorithm("MlpPolicy", copies, gamma=0.9, seed=0).learn(80)
        model.save(path := tmp_path / "model.zip")
        for loaded in load_model(path), algorithm.load(path):
            if norm_obs:
                with pytest.raises(ValueError, match="VecNormalize"):
                    ozgym.evaluate(env, loaded)
            else:
                assert np.array_equal(chances(env, loaded), chances(env, model))


def test_a_model_is_not_scored_in_silence_without_its_wrappers():
    env, places = gym.make(GRID), gym.make(GRID, observation="coordinates")
    with pytest.raises(ValueError, match="gives 0 to 1"):
        ozgym.evaluate(env, A2C("MlpPolicy", gym.wrappers.NormalizeObservation(places), gamma=0.9))
    for wrapped in gym.wrappers.TransformAction(env, lambda a: 3 - a, None), ActionMasker(env, print):
        with pytest.warns(UserWarning, match=f"behind {type(wrapped).__name__}"):
            ozgym.evaluate(env, MaskablePPO("MlpPolicy", wrapped, gamma=0.9))


@pytest.mark.filterwarnings("error")
def test_wrappers_that_change_nothing_draw_no_warning(tmp_path):
    env = gym.make(GRID)
    wrapped = gym.wrappers.ClipReward(gym.wrappers.FlattenObservation(env), -1, 1)
    model = A2C("MlpPolicy", wrapped, gamma=0.9).learn(5)
    model.save(tmp_path / "model.zip")
    assert np.array_equal(chances(env, load_model(tmp_path / "model.zip")), chances(env, model))


def test_a_subclass_is_scored_by_its_own_predict():
    class Contrary(DQN):
        def predict(self, observation, **options):
            return 3 - super().predict(observation, **options)[0], None

    model = Contrary("MlpPolicy", env := gym.make(GRID), gamma=0.9, seed=0)
    actions = model.predict(np.arange(11), deterministic=True)[0]
    assert chances(env, model, True).argmax(axis=1).tolist() == actions.tolist()
    with pytest.raises(ValueError, match="its own predict"):
        chances(env, model)


def test_a_recurrent_model_has_no_exact_score():
    with pytest.raises(ValueError, match="history"):
        ozgym.evaluate(env := gym.make(GRID), RecurrentPPO("MlpLstmPolicy", env, gamma=0.9))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_unpickles_nothing(tmp_path):
    PPO("MlpPolicy", gym.make(GRID)).save(tmp_path / "plain.zip")
    trap = base64.b64encode(pickle.dumps(Touch(tmp_path / "ran"))).decode()
    with zipfile.ZipFile(tmp_path / "plain.zip") as plain, zipfile.ZipFile(tmp_path / "trap.zip", "w") as out:
        data = json.loads(plain.read("data")) | {"extra": {":serialized:": ""}, "env": "absent:Env-v0"}
        for entry in data.values():
            if isinstance(entry, dict) and ":serialized:" in entry:
                entry[":serialized:"] = trap
        for name in plain.namelist():
            out.writestr(name, json.dumps(data) if name == "data" else plain.read(name))
    assert isinstance(load_model(tmp_path / "trap.zip"), PPO) and not (tmp_path / "ran").exists()
    pickle.loads(base64.b64decode(trap))
    assert (tmp_path / "ran").exists()


def test_files_that_cannot_be_loaded_say_why(tmp_path):
    own = {"features_extractor_class": FlattenExtractor}
    PPO("MlpPolicy", gym.make(GRID), policy_kwargs=own).save(path := tmp_path / "model.zip")
    with pytest.raises(ValueError, match=r"features_extractor_class.*only unpickling"):
        load_model(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)
    PPO("MlpPolicy", "CartPole-v1").save(path)
    with pytest.raises(ValueError, match="not those of a finite problem"):
        load_model(path)


def test_the_callback_logs_exact_regret_and_leaves_the_run_as_it_was(tmp_path):
    env = gym.make(GRID)
    callback, watched = ozgym.RegretCallback(env, every=300), make_model("ppo", env, seed=1)
    watched.set_logger(configure(str(tmp_path), ["csv"]))
    watched.learn(1024, callback)
    watched.logger.close()
    alone = make_model("ppo", env, seed=1).learn(1024)
    assert np.array_equal(chances(env, watched), chances(env, alone))

    score = ozgym.evaluate(env, alone)
    assert callback.steps == [304, 608, 912, 1024] and callback.regrets[-1] == score.regret
    with (tmp_path / "progress.csv").open() as log:
        rows = [row for row in csv.DictReader(log) if row["exact/regret"]]
    assert [float(row["exact/regret"]) for row in rows] == callback.regrets
    assert [int(row["time/total_timesteps"]) for row in rows] == callback.steps
    assert float(rows[-1]["exact/expected_return"]) == score.expected_return


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("sac", {}, "one of ppo"),
        ("ppo", {"speed": 1}, "no setting 'speed'"),
        ("ppo", {"batch_size": 1}, "refuses"),
    ],
)
def test_bad_settings_are_named(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make_model(name, gym.make(GRID), **settings)


def test_a_maskable_model_takes_no_illegal_action_in_training():
    model, illegal = make_model("maskable-ppo", gambler(), seed=0), []
    model.learn(
        512, lambda seen, _: illegal.extend("illegal_action" in info for info in seen["infos"]) or True
    )
    assert illegal == [False] * 512


def test_coordinates_of_two_cells_are_not_taken_for_one_hot_vectors():
    env = gym.make("ozgym/GridWorld-v0", map="SG", observation="coordinates")
    model = make_model("ppo", env, seed=0)
    seen = torch.tensor([[0.0, 0], [0, 1]])
    expected = model.policy.get_distribution(seen).distribution.probs.detach().numpy()
    assert chances(env, model) == pytest.approx(expected, abs=1e-6)

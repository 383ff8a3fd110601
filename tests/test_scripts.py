import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

SCRIPTS = Path(__file__).parents[1] / "scripts"
LESSONS = sorted(set((SCRIPTS / "course").glob("*.py")) - {SCRIPTS / "course" / "figures.py"})


def run(script, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")


@pytest.mark.parametrize("script", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_and_draws_a_figure(script, tmp_path, monkeypatch):
    run(script, tmp_path, monkeypatch)
    figures = list((tmp_path / "ozgym-output").glob("*.png"))
    assert figures
    for figure in figures:
        assert np.asarray(Image.open(figure).convert("L")).std() > 1, f"{figure.name} is blank"


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.py")), ids=lambda path: path.stem)
def test_a_training_script_reports_its_regret(script, tmp_path, monkeypatch, capsys):
    run(script, tmp_path, monkeypatch)
    assert "regret" in capsys.readouterr().out.lower()

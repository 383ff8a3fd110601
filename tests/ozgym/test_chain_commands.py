"""chain, pagerank and babble, as typed."""

import json
import shlex
from pathlib import Path

import pytest
from PIL import Image

from ozgym.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command among the given files, and gives what it printed, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line, files=()):
        for name, text in dict(files).items():
            Path(name).write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        printed = capsys.readouterr().out
        return stop.value.code or (json.loads(printed) if "--json" in line else printed)

    return run


def test_the_report_of_a_regular_chain(run):
    lines = run("chain land-of-oz --steps 2 --target snow --image oz.png").splitlines()
    assert "Regular" in lines[0] and lines[1] == "Start: nice."
    assert ["rain", "0.4", "0.375", "1", "3.33333"] in map(str.split, lines)
    assert Image.open("oz.png").width > 400


def test_settings_a_start_and_targets_are_typed_as_they_print(run):
    report = run("chain GamblersRuin --set win=0.5 --start 2 --target 10 --json")
    assert (report["start"], report["final_classes"]) == (2, [[0], [10]])
    assert [report["long_run"][10], report["hitting_probabilities"][2]] == pytest.approx([0.2, 0.2])
    assert report["absorption_times"][2] == pytest.approx(16)
    assert report["hitting_times"][2] == "inf"
    assert "ends in final 2" in run("chain GamblersRuin")


def test_a_periodic_chain_with_rewards_in_a_file(run):
    files = {"swing.csv": "state,next_state,probability,reward\n[up],{down},1,3\n{down},[up],1,-3\n"}
    printed = run("chain swing.csv --target {down}", files)
    assert "period 2" in printed and "[up]" in printed and "steps to {down}" in printed
    assert "values" not in run("chain swing.csv --json")
    assert run("chain swing.csv --discount 0.5 --json")["values"] == pytest.approx([2, -2])


def test_a_long_report_is_cut_short(run):
    printed = run("chain CouponCollector --set kinds=5000")
    assert len(printed.splitlines()) < 80 and "more rows" in printed


def test_pagerank_lists_the_best_page_first(run):
    files = {"web.csv": "source,target\na,b\nb,c\n"}
    report = run("pagerank web.csv --damping 0.5 --json", files)
    assert report["pages"] == ["c", "b", "a"]
    assert report["ranks"] == pytest.approx([7 / 17, 6 / 17, 4 / 17])
    assert run("pagerank web.csv --damping 0.5 --top 1").split()[-3:] == ["1", "c", "0.411765"]


def test_babble_writes_what_the_seed_fixes(run):
    files = {"tale.txt": "The café is shut and the café is open and the end"}
    printed = run("babble tale.txt --length 50 --seed 1", files)
    assert printed == run("babble tale.txt --length 50 --seed 1")
    assert len(printed.split()) == 50 and set(printed.split()) <= set(files["tale.txt"].split())
    assert run("babble tale.txt --letters --order 3 --start caf --length 7") == "café is\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chain GamblerRuin", "did you mean GamblersRuin"),
        ("chain GamblersRuin --set luck=1", "no setting 'luck'"),
        ("chain GamblersRuin --set win=high", "win must be a chance"),
        ("chain LandOfOz --start hail", "no state 'hail'"),
        ("chain LandOfOz --discount 0.9", "has none"),
        ("chain missing.csv", "missing.csv"),
        ("pagerank web.csv --damping 1", "damping"),
        ("babble web.csv --order 9", "more than 9 words"),
    ],
)
def test_a_mistake_ends_in_one_line(run, line, message):
    error = run(line, {"web.csv": "source,target\na,b\n"})
    assert error.startswith("error: ") and message in error and "\n" not in error

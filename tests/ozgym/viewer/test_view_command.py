import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from ozgym.cli import main

VIEW = [sys.executable, "-m", "ozgym", "view"]
DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"


def without_display():
    return {name: value for name, value in os.environ.items() if name not in DISPLAY_VARIABLES}


def export(arguments):
    with pytest.raises(SystemExit) as ending:
        main(["view", *arguments.split()])
    return ending.value.code


def frames_of(path):
    with Image.open(path) as film:
        return [np.asarray(frame.convert("RGB"), dtype=int) for frame in ImageSequence.Iterator(film)]


@pytest.mark.parametrize(
    "arguments", ["GridWorld4x3 --steps 5 --state 1,2", "Maze --algorithm sarsa --steps 900 --show q"]
)
def test_a_gif_moves_and_ends_on_the_png(start, arguments):
    for name in "out.png", "out.gif":
        assert export(f"{arguments} --size 840x520 --frames 6 --export {name}") == 0
    (still,), frames = frames_of("out.png"), frames_of("out.gif")
    assert len(frames) == 6 and still.shape == (520, 840, 3)
    assert np.abs(frames[-1] - still).mean() < 1 < np.abs(frames[0] - still).mean()
    assert (frames[-1][0, 0] == 255).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Maze --mode dance", "choose from plan, learn, play, flow"),
        ("Maze --algorithm sarsaa", "sarsa, expected-sarsa"),
        ("Maze --show visits", "choose from values, q, policy"),
        ("Maze --mode play", "needs a player"),
        ("Maze --mode agent", "--agent"),
        ("Maze --size 10x10", "from 832x520"),
        ("Maze --state 9,9", "(9, 9)"),
        ("Maze --size big", "like 1920x1080"),
        ("Maze --frames 9999", "at most 600 frames"),
        ("Maze --discount 2", "discount"),
        ("TardyProfessor --discount 0.5", "a chain has no actions"),
        ("TardyProfessor --agent agent.npz", "a chain has no actions"),
        ("Mase", "did you mean Maze"),
    ],
)
def test_a_bad_request_gets_one_line_and_no_file(start, arguments, message):
    assert message in export(f"{arguments} --export out.gif")
    assert not list(Path().iterdir())


def test_keys_save_a_picture_and_record_a_gif(start):
    user = start("GridWorld4x3", window=(840, 520))
    user.press("p g")
    for _ in range(3):
        user.press("n")
        user.wait(0.2)
        user.controls.exporter.tick()
    user.controls.exporter.finish()
    (still,), frames = frames_of("problem-1.png"), frames_of("problem-1.gif")
    assert len(frames) == 4 and np.abs(frames[0] - still).mean() < 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_points_to_the_export():
    run = subprocess.run([*VIEW, "Maze"], env=without_display(), capture_output=True, text=True, timeout=120)
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "no display" in run.stderr and "--export" in run.stderr


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
@pytest.mark.parametrize("ending", ["the keys", "a closed terminal"])
def test_the_real_window_takes_keys_resizes_and_keeps_edits(tmp_path, ending):
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x900x24"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as display:
        env = without_display() | {"DISPLAY": f":{int(display.stdout.readline())}", "SDL_VIDEODRIVER": "x11"}
        hang_up = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # even if the tests run under nohup
        viewer = subprocess.Popen([*VIEW, "GridWorld4x3"], env=env, cwd=tmp_path, preexec_fn=hang_up)

        def xdotool(command):
            return subprocess.check_output(["xdotool", *command.split()], env=env, text=True, timeout=120)

        try:
            window = xdotool(f"search --sync --onlyvisible --pid {viewer.pid}").split()[0]
            xdotool(f"windowfocus --sync {window} windowsize --sync {window} 1000 600")
            time.sleep(1)
            xdotool("key --delay 200 comma p")
            if ending == "the keys":
                xdotool("key --delay 200 Escape s")
                assert viewer.wait(120) == 0
            else:
                deadline = time.monotonic() + 120
                while not (tmp_path / "GridWorld4x3-1.png").exists() and time.monotonic() < deadline:
                    time.sleep(0.1)
                viewer.send_signal(signal.SIGHUP)
                viewer.wait(120)
        finally:
            viewer.kill()
            display.terminate()
    assert "discount = 0.89" in (tmp_path / "GridWorld4x3-1.txt").read_text()
    assert frames_of(tmp_path / "GridWorld4x3-1.png")[0].shape == (600, 1000, 3)

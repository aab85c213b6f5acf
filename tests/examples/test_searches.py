import os
import re
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

ROOT = Path(__file__).parents[2]


def start(url, script, *arguments):
    return subprocess.Popen(
        [sys.executable, ROOT / script, *arguments],
        env=os.environ | {"MEMDB_URL": url},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def output(process, status=0):
    try:
        printed = process.communicate(timeout=180)[0]
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, "Traceback" in printed) == (status, False), printed
    return printed


def test_the_game_of_24_resumes_after_ctrl_c(db, url):
    game = ("examples/game_of_24.py", "2", "3", "4", "12", "--workers", "2", "--pause")
    space, first = db.search_space("24-from-2-3-4-12"), start(url, *game, "1")
    deadline = time.monotonic() + 120
    while space.count() < 2 and first.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    os.killpg(first.pid, signal.SIGINT)
    done = re.search(r"Stopped with (\d+) states done", output(first, 130))[1]
    assert space.count({"status": "claimed"}) == 0

    printed = output(start(url, *game, "0"))
    assert f"Resuming with {done} states done" in printed
    expression = re.search(r"^([-+*/() \d]+) = 24$", printed, re.MULTILINE)[1]
    assert sorted(re.findall(r"\d+", expression)) == ["12", "2", "3", "4"]
    assert eval(re.sub(r"\d+", r"F(\g<0>)", expression), {"F": Fraction}) == 24


def test_the_monte_carlo_search_finds_the_best_load(db, url):
    assert "Weight 10, worth 20." in output(start(url, "examples/monte_carlo.py", "--rounds", "80"))
    assert db.search_space("knapsack").get("start").visits == 80

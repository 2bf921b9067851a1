import os
import re
import subprocess
import sys
from pathlib import Path

import imagecodecs
import pytest

from tests.helpers import FRL, names, photo_pair, psnr, read_png, write_png


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("--help", 0),
        ("--version", 0),
        ("denoise --help", 0),
        ("denoise", 2),
        ("denoise a.png --task flash", 2),
        ("denoise a.png --task flash --no-guide --sigma x", 2),
        ("bench --dataset folder", 2),
        ("train --task flash --data d -o w", 2),
        ("weights list", 0),
    ],
)
def test_help_and_usage_errors_import_nothing_heavy(words, code):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *FRL[1:], *words.split()],
        capture_output=True,
        text=True,
    )
    imported = set(re.findall(r"\| +(\w+)$", run.stderr, re.M))
    assert run.returncode == code
    assert "typer" in imported
    assert not imported & {"torch", "numpy"}


@pytest.mark.parametrize(
    "options",
    [
        "--guide g.png",
        "--sigma -1",
        "--sigma nan",
        "--strength 2",
        "--tile 3",
        "--tile big",
        "--shard 0/2",
        "--shard 3/2",
        "--format gif",
        "--format png -o b.jpg",
        "-o b.xyz",
        "-o - --json",
        "--overwrite --skip-existing",
        "--device toaster",
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(frl, options):
    write_png(Path("a.png"), photo_pair()[1])
    frl(f"denoise a.png --task flash --no-guide {options}").fails(2, "error: ")
    assert names(Path()) == ["a.png"]


@pytest.mark.parametrize(
    "command", ["denoise", "bench", "train", "demo", "export", "weights", "weights pull"]
)
def test_help_has_an_example(frl, command):
    assert re.search(rf"Examples?:\n +frl {command}", frl(f"{command} --help").out)


def test_shell_completion():
    words = {
        "_FRL_COMPLETE": "complete_bash",
        "COMP_WORDS": "frl denoise --task r",
        "COMP_CWORD": "3",
    }
    assert subprocess.check_output(FRL, env=os.environ | words).split() == [b"rgbnir"]


@pytest.mark.parametrize(
    ("arguments", "piped"), [("- --guide g.png", "a.png"), ("a.png --guide - -o -", "g.png")]
)
def test_pipes(arguments, piped):
    clean, target, guide = photo_pair()
    write_png(Path("a.png"), target), write_png(Path("g.png"), guide)
    command = [*FRL, "denoise", "--task", "flash", *arguments.split()]
    output = subprocess.check_output(command, input=Path(piped).read_bytes())
    assert psnr(imagecodecs.png_decode(output), clean, 255) > 33
    assert names(Path()) == ["a.png", "g.png"]


def test_json_has_a_line_for_a_missing_file(frl):
    outcome = frl("denoise a.png --task flash --no-guide --json")
    assert (outcome.code, outcome.lines[0]["status"], outcome.lines[0]["target"]) == (
        1,
        "failed",
        "a.png",
    )


@pytest.mark.parametrize("task", ["rgbnir", "flash", "depth"])
def test_demo_gains_and_its_hint_works(frl, task):
    outcome = frl(f"demo --task {task}")
    assert float(re.search(r"gain of ([\d.]+) dB", outcome.out)[1]) > 12
    assert read_png(Path(f"frl-demo/{task}.png")).shape[1] > 1500
    assert frl(outcome.err.partition(": frl ")[2]).code == 0

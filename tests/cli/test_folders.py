import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import FRL, names, photo_pair, read_png, write_png

_, NOISY, GUIDE = photo_pair(0, 24, 32)
FOLDERS = "denoise in --guide guides --task flash"


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(NOISY).save(path, "JPEG" if path.suffix.lower() == ".jpg" else "PNG")


def pairs(outcome):
    return {line["target"]: line["guide"] for line in outcome.lines}


def test_pairs_go_by_path_and_stem(frl):
    make("in/a.png", "in/b.2.JPG", "in/sub/a.png", "in/.hidden.png", "in/.cache/x.png")
    make("guides/0.png", "guides/a.jpg", "guides/b.2.png", "guides/sub/a.png")
    Path("in/notes.txt").write_text("not an image")
    outcome = frl(FOLDERS, "--recursive", "--json")
    assert outcome.code == 0
    assert pairs(outcome) == {
        "in/a.png": "guides/a.jpg",
        "in/b.2.JPG": "guides/b.2.png",
        "in/sub/a.png": "guides/sub/a.png",
    }
    assert names(Path("in_denoised")) == ["a.png", "b.2.JPG", "sub/a.png"]
    assert "3 done, 0 skipped, 0 failed" in outcome.err


@pytest.mark.parametrize(("own", "other"), [("_rgb", "_nir"), ("", "_nir"), ("noflash", "flash")])
@pytest.mark.parametrize("target", ["in", "in/a{}.png"])
def test_pairs_by_endings_in_one_folder(frl, own, other, target):
    make(f"in/a{own}.png", f"in/a{other}.jpg")
    outcome = frl("denoise --task rgbnir --json", target.format(own), f"--pair={own}:{other}")
    assert (outcome.code, pairs(outcome)) == (0, {f"in/a{own}.png": f"in/a{other}.jpg"})


def test_problems_are_named_and_the_rest_go_on(frl):
    make(
        *(f"in/{name}.png" for name in "abcd"),
        "guides/a.png",
        "guides/c.png",
        "guides/c.jpg",
        "guides/d.png",
    )
    Path("in/a.png").write_bytes(b"\x89PNG broken")
    outcome = frl(FOLDERS, "--json")
    lines = {Path(line["target"]).stem: line for line in outcome.lines}
    assert outcome.code == 1
    for name, cause in (("a", "damaged"), ("b", "no guide"), ("c", "several guides")):
        assert lines[name]["status"] == "failed"
        assert cause in lines[name]["error"]
        assert lines[name]["error"] in outcome.err
    assert (lines["d"]["status"], lines["d"]["output"]) == ("ok", "in_denoised/d.png")
    assert lines["d"]["sigma"] == pytest.approx(20, rel=0.3)
    assert names(Path("in_denoised")) == ["d.png"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o in", "would replace"),
        ("-o guides", "would replace"),
        ("--format tif", "would both be"),
        ("--format tif --shard 2/2", "would both be"),
    ],
)
def test_collisions_are_refused_before_any_work(frl, options, cause):
    make("in/0.png", "in/a.png", "in/a.jpg", "guides/0.png", "guides/a.png")
    before = names(Path())
    frl(f"{FOLDERS} --overwrite {options}").fails(2, cause)
    assert names(Path()) == before


def test_outputs_and_guides_inside_the_folder_are_not_targets(frl):
    make("in/a.png", "in/a_denoised.png", "in/guides/a.png")
    Path("in/loop").symlink_to(".")
    for _ in range(2):
        outcome = frl(
            "denoise in --guide in/guides --task flash -o in/out --recursive --overwrite --json"
        )
        assert (outcome.code, list(pairs(outcome))) == (0, ["in/a.png"])


def test_the_current_folder_gets_a_sibling(frl, monkeypatch):
    make("in/a.png")
    monkeypatch.chdir("in")
    assert frl("denoise . --no-guide --task flash").code == 0
    assert names(Path("../in_denoised")) == ["a.png"]


def many(count):
    for folder, pixels in (("in", NOISY), ("guides", GUIDE)):
        data = write_png(Path(folder, "0000.png"), pixels).read_bytes()
        for index in range(count):
            Path(folder, f"{index:04}.png").write_bytes(data)
    return [f"{index:04}.png" for index in range(count)]


def start(*options, **streams):
    return subprocess.Popen([*FRL, *FOLDERS.split(), *options], **streams)


def test_concurrent_shards_share_one_folder():
    expected = many(31)
    runs = [
        start("--shard", f"{k}/3", "--json", "--threads", "1", stdout=subprocess.PIPE)
        for k in (1, 2, 3)
    ]
    assert [len(run.communicate()[0].splitlines()) for run in runs] == [11, 10, 10]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert names(Path("in_denoised")) == expected


def finish(run):
    """Wait, and return the exit code and the peak memory in MiB."""
    _, status, usage = os.wait4(run.pid, 0)
    run.returncode = os.waitstatus_to_exitcode(status)
    return run.returncode, usage.ru_maxrss / 1024


def test_a_killed_run_of_1000_files_resumes_whole_in_the_same_memory():
    expected = many(1000)
    codes, peaks = [], []
    for stop in (signal.SIGKILL, signal.SIGINT):
        with start(
            "--json", "--skip-existing", stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as run:
            done = (line for line in run.stdout if b'"ok"' in line)
            for _ in range(50):
                next(done)
            run.send_signal(stop)
            code, peak = finish(run)
            codes.append(code), peaks.append(peak)
            assert b"Traceback" not in run.stderr.read()
    assert codes == [-signal.SIGKILL, 130]
    assert 100 <= len(names(Path("in_denoised"))) < 900
    code, peak = finish(start("--skip-existing", "--quiet"))
    assert (code, names(Path("in_denoised"))) == (0, expected)
    assert peak < max(peaks) + 40
    results = [read_png(Path("in_denoised", name)) for name in expected]
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_killed_writers_leftover_is_removed_and_a_live_shards_is_not(frl, monkeypatch):
    many(2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda self, target: None)
        patch.setattr(Path, "unlink", lambda self, missing_ok: None)
        frl(FOLDERS)
    assert len(names(Path("in_denoised"))) == 2
    frl(FOLDERS, "--shard", "1/2")
    assert [name[:4] for name in names(Path("in_denoised"))] == [".frl", "0000"]
    frl(FOLDERS, "--skip-existing")
    assert names(Path("in_denoised")) == ["0000.png", "0001.png"]


def test_a_closed_pipe_ends_quietly():
    many(300)
    with start("--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""


def test_without_a_terminal_progress_is_plain_lines(frl, monkeypatch):
    many(3)
    clock = iter(range(0, 10**6, 20))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    outcome = frl(FOLDERS)
    assert "denoising: 67%" in outcome.err
    assert " left\n" in outcome.err
    assert "\x1b" not in outcome.err

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

from frl_cli import Denoiser
from frl_cli.errors import WeightsError
from frl_cli.tasks import TASKS
from frl_cli.weights.checkpoint import load_checkpoint, save_checkpoint
from frl_cli.weights.download import sha256_of
from frl_cli.weights.locate import locate
from frl_cli.weights.manifest import SHIPPED

DEPTH = locate(TASKS["depth"], "fast")


def test_the_manifest_describes_every_shipped_file():
    entries = json.loads((SHIPPED / "manifest.json").read_text())["checkpoints"]
    assert {entry["task"] for entry in entries if entry["model"] == "fast"} == set(TASKS)
    assert {entry["file"] for entry in entries} == {
        path.name for path in SHIPPED.glob("*.safetensors")
    }
    assert sum(entry["size"] for entry in entries) <= 25e6
    for entry in entries:
        path = SHIPPED / entry["file"]
        assert (path.stat().st_size, sha256_of(path)) == (entry["size"], entry["sha256"])
        assert load_checkpoint(path).model.task.name == entry["task"]
        assert all(entry[field] for field in ("training_data", "terms", "command"))


def test_a_checkpoint_round_trips():
    first = load_checkpoint(DEPTH)
    save_checkpoint(first, Path("copy"))
    second = load_checkpoint(Path("copy"))
    assert second.training == first.training
    torch.testing.assert_close(second.model.state_dict(), first.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 5}, "upgrade frl"),
        ({"task": "sonar"}, "not a whole frl checkpoint"),
        (
            {"architecture": {"kind": "compact", "widths": [10**6, 8], "blocks": [1, 1]}},
            "too large",
        ),
        ({"architecture": {"kind": "compact", "widths": [8, 8], "blocks": [1, 1]}}, "not a whole"),
        ({"architecture": {"kind": "paper", "widths": [], "blocks": [], "views": 9}}, "unknown"),
        ({"architecture": None}, "not a whole"),
    ],
)
def test_a_bad_header_is_refused(change, cause):
    with safetensors.safe_open(DEPTH, "pt") as file:
        header = json.loads(file.metadata()["frl"]) | change
    safetensors.torch.save_file(
        safetensors.torch.load_file(DEPTH), "bad", {"frl": json.dumps(header)}
    )
    with pytest.raises(WeightsError, match=cause):
        load_checkpoint(Path("bad"))


def test_pickles_and_cut_files_are_refused():
    torch.save({"weight": torch.zeros(1)}, "pickle")
    Path("cut").write_bytes(DEPTH.read_bytes()[:-100])
    for name in ("pickle", "cut"):
        with pytest.raises(WeightsError, match="not a whole frl checkpoint"):
            load_checkpoint(Path(name))


def test_weights_of_another_task_or_no_model_are_refused():
    with pytest.raises(WeightsError, match="for the task depth, not flash"):
        Denoiser("flash", weights=DEPTH)
    with pytest.raises(WeightsError, match=r"no 'huge' weights for flash .*fast"):
        Denoiser("flash", "huge")

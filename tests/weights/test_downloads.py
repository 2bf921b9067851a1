import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from frl_cli import Denoiser
from frl_cli.tasks import TASKS
from frl_cli.weights.download import cache_folder
from frl_cli.weights.locate import locate
from tests.helpers import FRL, names

SHIPPED = locate(TASKS["depth"], "fast")
DATA = SHIPPED.read_bytes()[:-2] + b"\x01\x00"  # A valid checkpoint that the package lacks.
HASH = hashlib.sha256(DATA).hexdigest()
PATH = "weights path --task depth"


def manifest(**changes):
    entry = {
        "task": "depth",
        "model": "fast",
        "file": "d.safetensors",
        "size": len(DATA),
        "sha256": HASH,
    }
    return json.dumps({"format": 1, "checkpoints": [entry | changes]}).encode()


@pytest.fixture
def team(server, monkeypatch):
    server.files |= {"/v1/manifest.json": manifest(), "/v1/d.safetensors": DATA}
    monkeypatch.setenv("FRL_MANIFEST", f"{server.url}/v1/manifest.json")
    server.fetches = lambda: [
        wanted for path, wanted in server.requests if path.endswith("tensors")
    ]
    return server


def fetched(outcome):
    assert outcome.code == 0, outcome.err
    return Path(outcome.out.strip())


def test_a_teams_checkpoint_is_fetched_once_and_the_rest_stay_shipped(frl, team):
    assert "not downloaded" in frl("weights list").out
    assert fetched(frl("weights pull --task depth --model fast")).read_bytes() == DATA
    assert Denoiser("depth").weights.is_relative_to(cache_folder())
    assert Denoiser("flash").weights.parent == SHIPPED.parent
    assert frl("weights verify").out.count(": ok") >= 3
    assert team.fetches() == [None]


def test_a_file_in_the_package_is_not_downloaded(frl, team):
    team.files["/v1/manifest.json"] = manifest(
        sha256=hashlib.sha256(SHIPPED.read_bytes()).hexdigest()
    )
    assert (fetched(frl(PATH)), team.fetches()) == (SHIPPED, [])


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_is_resumed(frl, team, ranges):
    team.cuts, team.ranges = [None, 1 << 18], ranges
    assert fetched(frl(PATH)).read_bytes() == DATA
    assert team.fetches() == [None, f"bytes={1 << 18}-"]


def test_a_later_run_resumes_too(frl, team):
    team.cuts = [None] + [1 << 16] * 4
    frl(PATH).fails(1, "cannot download")
    assert fetched(frl(PATH)).read_bytes() == DATA
    assert team.fetches()[-1] == f"bytes={1 << 18}-"


@pytest.mark.parametrize("served", [DATA[::-1], DATA * 2], ids=["corrupt", "endless"])
def test_a_wrong_file_never_takes_the_final_name(frl, team, served):
    team.files["/v1/d.safetensors"] = served
    frl(PATH).fails(1, f"{team.url}/v1/d.safetensors", str(cache_folder()), HASH)
    assert not list(cache_folder().rglob("*.safetensors"))


def test_a_corrupt_cache_repairs_itself(frl, team):
    path = fetched(frl(PATH))
    path.write_bytes(DATA[::-1])
    path.with_name(path.name + ".part").write_bytes(b"junk")
    outcome = frl("weights verify")
    assert (outcome.code, outcome.out.splitlines()[0]) == (1, "depth fast: damaged")
    assert fetched(frl(PATH)).read_bytes() == DATA


def test_several_processes_fetch_once(team):
    runs = [subprocess.Popen([*FRL, *PATH.split()], stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    assert team.fetches() == [None]


def test_offline_uses_what_is_there_and_names_what_is_not(frl, team, monkeypatch):
    path = fetched(frl(PATH))
    team.requests.clear()
    monkeypatch.setenv("FRL_OFFLINE", "1")
    assert fetched(frl(PATH)) == path
    path.unlink()
    frl(PATH).fails(1, team.url, str(path), HASH, "FRL_OFFLINE")
    assert team.requests == []


def test_a_read_only_cache_is_used_and_never_written(frl, team, monkeypatch):
    path = fetched(frl(PATH))

    def refuse(*arguments, **options):
        raise PermissionError(13, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", refuse)
    assert fetched(frl(PATH)) == path
    path.unlink()
    frl(PATH).fails(1, team.url, str(path), HASH, "Read-only")


def test_a_proxy_is_used(frl, server, monkeypatch):
    url = f"{server.url}/behind.safetensors"
    server.files[url] = DATA  # A proxy is asked for the whole address.
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", server.url)
    assert Denoiser("depth", weights=url).weights.read_bytes() == DATA


def test_weights_by_url_are_cached_and_checked(team):
    url = f"{team.url}/v1/d.safetensors"
    for source in (url, url, f"{url}#sha256={HASH}"):
        path = Denoiser("depth", weights=source).weights
    assert len(team.fetches()) == 2
    path.write_bytes(DATA[:-1] + b"\x02")
    assert Denoiser("depth", weights=source).weights.read_bytes() == DATA


def test_a_local_manifest_has_relative_entries(frl, monkeypatch):
    Path("m").mkdir()
    Path("m/manifest.json").write_bytes(manifest())
    monkeypatch.setenv("FRL_MANIFEST", "m/manifest.json")
    frl(PATH).fails(1, "m/d.safetensors is missing", HASH)
    Path("m/d.safetensors").write_bytes(DATA)
    assert fetched(frl(PATH)) == Path("m/d.safetensors")


def test_no_name_in_a_manifest_becomes_a_path(frl, team):
    team.files |= {
        "/v1/manifest.json": manifest(file="../../x.safetensors", model="../m"),
        "/x.safetensors": DATA,
    }
    assert (
        fetched(frl(PATH, "--model", "../m"))
        == cache_folder() / "checkpoints" / f"{HASH}.safetensors"
    )
    assert names(Path()) == []


@pytest.mark.parametrize(
    "text",
    [
        manifest(sha256="../../x"),
        manifest(size=10**12),
        manifest(file="file:///x"),
        b"[]",
        b"{}",
        b"<html>",
        b'{"format": 2}',
    ],
)
def test_a_bad_manifest_is_one_line(frl, team, text):
    team.files["/v1/manifest.json"] = text
    frl(PATH).fails(1, "cannot use the manifest")

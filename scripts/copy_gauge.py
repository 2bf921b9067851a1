"""Give checkpoints the gauge of another, in place: python scripts/copy_gauge.py SOURCE TARGET..."""

import sys
from pathlib import Path

from frl_cli.weights.checkpoint import load_checkpoint, save_checkpoint

source_path, *paths = map(Path, sys.argv[1:])
source = load_checkpoint(source_path)
for path in paths:
    target = load_checkpoint(path)
    target.model.gauge.load_state_dict(source.model.gauge.state_dict())
    target.training["seen"] = sorted({*target.training["seen"], *source.training["seen"]})
    target.training.pop("validation", None)  # It was measured with the earlier gauge.
    save_checkpoint(target, path)

import pytest

from frl_cli.training import trainer
from frl_cli.training.optimisers import Optimisers


@pytest.fixture
def interrupt(frl, monkeypatch):
    """Run a training command, and stop it just after it has saved its state at step 16."""
    schedule = Optimisers.schedule

    def stop(self, count, progress):
        if count == 17:
            raise KeyboardInterrupt
        schedule(self, count, progress)

    def interrupted(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(trainer, "_SAVE_SECONDS", 0)
            patch.setattr(Optimisers, "schedule", stop)
            assert frl(*arguments).code == 130

    return interrupted

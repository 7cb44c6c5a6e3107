"""The last step of every experiment that trains on images."""

from whybrain.core import Model, Recording, Result
from whybrain.core.result import combine
from whybrain.models.loading import untrained
from whybrain.probes.rsa import rsa
from whybrain.runs import Run


def with_brain_match(result: Result, model: Model, recording: Recording | None, run: Run) -> Result:
    """``result``, and then how the model and its untrained start compare with ``recording``, if there is one."""
    if recording is None:
        return result
    run.record.data_hashes |= recording.hashes
    return combine(result.title, [result, rsa([model, untrained(model)], recording, seed=run.record.seed)])

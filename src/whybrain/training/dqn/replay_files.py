"""A replay memory on disk. Its rows never change, so a checkpoint writes only those that are new."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from whybrain.core import InputError
from whybrain.data.experience.replay import Arrivals, Replay
from whybrain.models.tensor_files import read_tensors, write_tensors

FORMAT = 1
BYTES_A_FILE = 64 * 2**20


class ReplayFiles:
    """Files named for the rows that they hold. The checkpoint lists those that it needs."""

    def __init__(self, replay: Replay, folder: Path) -> None:
        self.replay, self.folder = replay, folder
        self.spans: list[range] = []

    def save(self) -> dict[str, Any]:
        """Write the new rows, and return what the checkpoint must hold."""
        replay, kept = self.replay, self.replay.kept
        needed = {self._path(span) for span in self.spans}  # by the last checkpoint, which stands until the next does
        for path in set(self.folder.glob("*.pt")) - needed:
            path.unlink()
        spans = [span for span in self.spans if span.stop > kept.start]
        n_rows = max(1, BYTES_A_FILE // (replay.n_copies * replay.store.frames[:1].nbytes))
        for start in range(spans[-1].stop if spans else kept.start, kept.stop, n_rows):
            spans.append(range(start, min(start + n_rows, kept.stop)))
            slots = replay.slots(spans[-1])
            rows = {name: torch.from_numpy(values[slots]) for name, values in replay.store._asdict().items()}
            write_tensors({"format": FORMAT, **rows}, self._path(spans[-1]))
        self.spans = spans
        return {
            "spans": [[span.start, span.stop] for span in spans],
            "priorities": torch.tensor(replay.priorities.leaves if replay.priorities else []),
            "top_priority": replay.top_priority,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        replay, self.spans = self.replay, [range(start, stop) for start, stop in saved["spans"]]
        for span in self.spans:
            if not self._path(span).is_file():
                raise InputError(
                    f"{self._path(span)} is missing, and resuming needs it. Restore it, or start a new run."
                )
            rows = read_tensors(self._path(span), Arrivals._fields, FORMAT)
            for name, values in replay.store._asdict().items():
                if getattr(rows[name], "shape", None) != (len(span) * replay.n_copies, *values.shape[1:]):
                    raise InputError(f"{self._path(span)} is from another run. Restore it, or start a new run.")
                values[replay.slots(span)] = rows[name].numpy()
        replay.n_written, replay.top_priority = self.spans[-1].stop, saved["top_priority"]
        if replay.priorities:
            replay.priorities.set(np.arange(len(replay.priorities.leaves)), saved["priorities"].numpy())

    def _path(self, span: range) -> Path:
        return self.folder / f"{span.start}-{span.stop}.pt"

"""The LightningDataModule that every image model shares."""

import signal
import sys
from collections.abc import Generator, Iterator

import joblib
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from whybrain.core import InputError
from whybrain.data.batches import Batch, ImageBatches
from whybrain.data.shares import WHOLE, Share

MOST_WORKERS = 16
SECONDS_TO_SAVE = 60


class StepwiseDataModule(LightningDataModule):
    """Gives one batch for each of ``steps``, which ``fit`` sets."""

    steps: range = range(0)
    share = WHOLE

    def shared_among(self, n_processes: int) -> int:
        """How many of the processes on offer can have a share of each batch."""
        if n_processes > 1:
            print("This model has no batches to share among processes, so it trains in one.", file=sys.stderr)
        return 1

    def prepare(self, share: Share) -> None:
        """Get ready to give this share of each batch."""
        self.share = share


class ImageDataModule(StepwiseDataModule):
    """Whole images or patches, with labels where there are some, from memory or streamed from disk."""

    def __init__(self, batches: ImageBatches) -> None:
        super().__init__()
        self.batches = batches
        self._stream: Generator[Batch, None, None] | None = None

    def shared_among(self, n_processes: int) -> int:
        if self.batches.batch_size % n_processes:
            raise InputError(
                f"Batches of {self.batches.batch_size} do not divide among {n_processes} processes. Make "
                f"data.batch_size a multiple of {n_processes}."
            )
        return n_processes

    def prepare(self, share: Share) -> None:
        super().prepare(share)
        self.batches.load()

    def train_dataloader(self) -> Iterator[Batch]:
        n_cores = joblib.cpu_count()  # those that a cluster or a container has granted
        n_workers = min(MOST_WORKERS, n_cores // (2 * self.share.n_processes)) if self.batches.streams else 0
        loader = DataLoader(
            _Steps(self.batches, self.share),
            batch_size=None,
            sampler=self.steps,
            num_workers=n_workers,
            generator=torch.Generator(),  # a loader draws a seed, which must not come from the global stream
            worker_init_fn=_outlive_signals,
        )
        self._stream = _raising(loader)
        return self._stream

    def teardown(self, stage: str) -> None:
        if self._stream is not None:
            self._stream.close()  # which ends the workers
            self._stream = None

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")


class _Steps(Dataset[Batch | InputError]):
    """Hands over an unreadable image's error as a value: a worker would wrap it in a traceback."""

    def __init__(self, batches: ImageBatches, share: Share) -> None:
        self.batches, self.share = batches, share

    def __getitem__(self, index: int) -> Batch | InputError:
        try:
            return self.batches.batch(index, self.share)
        except InputError as error:
            return error


def _outlive_signals(_worker: int) -> None:
    """Slurm and Ctrl-C signal every process, and a worker's death would break the step that is to be saved."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(SECONDS_TO_SAVE))


def _raising(loader: DataLoader[Batch | InputError]) -> Generator[Batch, None, None]:
    for batch in loader:
        if isinstance(batch, InputError):
            raise batch
        yield batch

"""Several processes on one machine that train one model.

Lightning's launchers start the whole command again in each process, and each would claim the run's folder.
Here the caller stays rank 0 and alone writes anything. The others are handed the work, and end when it does.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import distributed, nn
from torch.distributed import DistError

from whybrain.core import InputError, TrainingError
from whybrain.data.shares import WHOLE, Share
from whybrain.models.winograd import BatchNorm
from whybrain.training.signals import PRE_EMPTION, STOPS

PATIENCE = timedelta(hours=2)  # the others wait while rank 0 validates


class Started(LightningEnvironment):
    """Tells Lightning that the processes exist already. It also keeps Lightning from acting on Slurm's variables."""

    def __init__(self, share: Share) -> None:
        super().__init__()
        self.share = share

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.share.rank

    def node_rank(self) -> int:
        return 0


def can_synchronise(module: nn.Module) -> bool:
    """Lightning swaps each batch norm for torch's synchronised one, which would drop the activation in timm's."""
    plain = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, BatchNorm)
    return all(type(part) in plain for part in module.modules() if isinstance(part, nn.modules.batchnorm._BatchNorm))


@contextmanager
def joined_by_others(work: Callable[[Share], None], n_processes: int, accelerator: str) -> Iterator[Share]:
    """Start ``work`` in the other processes, and give this one's share."""
    if n_processes == 1:
        yield WHOLE
        return
    n_threads = max(1, torch.get_num_threads() // n_processes)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="whybrain-")))
        others = [stack.enter_context(_process(folder, rank)) for rank in range(1, n_processes)]
        message = cloudpickle.dumps((work, n_processes, accelerator, n_threads))  # it takes a notebook's classes too
        try:
            for other in others:
                _hand_over(message, other)
            stack.enter_context(_in_group(folder, Share(0, n_processes), accelerator, n_threads))
            yield Share(0, n_processes)
        except BaseException as error:
            is_lost_connection = type(error) in (RuntimeError, BrokenPipeError) or isinstance(error, DistError)
            theirs = _their_failure(others, folder) if is_lost_connection else None
            for other in others:
                other.kill()
            if distributed.group.WORLD:
                distributed.group.WORLD.abort()  # or NCCL would wait for them
            if theirs:
                raise theirs from error
            raise


def _process(folder: Path, rank: int) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-W", "ignore", "-m", __name__, folder, str(rank)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # out of Ctrl-C's reach
    )


def _hand_over(message: bytes, other: "subprocess.Popen[bytes]") -> None:
    assert other.stdin
    assert other.stdout
    with open(other.stdin.fileno(), "wb", closefd=False) as pipe:
        pipe.write(message)
    if not other.stdout.read(1):
        raise BrokenPipeError


def _their_failure(others: list["subprocess.Popen[bytes]"], folder: Path) -> Exception | None:
    if (folder / "mistake").exists():
        return InputError((folder / "mistake").read_text("utf-8"))
    for rank, other in enumerate(others, start=1):
        with suppress(subprocess.TimeoutExpired):
            return TrainingError(f"Training process {rank} ended early, with status {other.wait(1)}.")
    return None


@contextmanager
def _in_group(folder: Path, share: Share, accelerator: str, n_threads: int) -> Iterator[None]:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback: no port faces the network
    threads_before = torch.get_num_threads()
    distributed.init_process_group(
        "nccl" if accelerator == "cuda" else "gloo",
        store=distributed.FileStore(str(folder / "group"), share.n_processes),
        rank=share.rank,
        world_size=share.n_processes,
        timeout=PATIENCE,
    )
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads_before)
        distributed.destroy_process_group()


def _follow(folder: Path, rank: int) -> None:
    """The life of a process other than rank 0."""
    for number in (*STOPS, *PRE_EMPTION):  # Slurm signals every process, and rank 0 has a step to finish
        signal.signal(number, signal.SIG_IGN)
    to_rank_0 = os.dup(1)
    os.dup2(2, 1)
    work, n_processes, accelerator, n_threads = pickle.load(sys.stdin.buffer)
    watcher = threading.Thread(target=_end_with_rank_0, daemon=True)
    watcher.start()
    os.write(to_rank_0, b".")
    with _in_group(folder, Share(rank, n_processes), accelerator, n_threads):
        try:
            work(Share(rank, n_processes))
        except InputError as error:
            (folder / "mistake").write_text(str(error), "utf-8")
        except RuntimeError:
            watcher.join(1)  # if rank 0 has died, that is the cause, and there is nothing to add
            raise


def _end_with_rank_0() -> None:
    os.read(0, 1)  # returns when the pipe closes, which even SIGKILL does
    os._exit(0)


if __name__ == "__main__":
    _follow(Path(sys.argv[1]), int(sys.argv[2]))

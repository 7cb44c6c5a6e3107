"""A run's folder: who may write in it, and what ``run.json`` says about it."""

import copy
import json
import platform
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

import filelock
from pydantic import BaseModel, ConfigDict, ValidationError

from whybrain.core import InputError, listed
from whybrain.core.errors import Stopped
from whybrain.core.files import replacing
from whybrain.data.bounded import MAX_JSON_BYTES, read_bounded

Status = Literal["queued", "running", "finished", "interrupted", "failed"]

FORMAT = 1
TRAINED_ON = "trained_on.bin"
CONTENTS = (
    "run.json",
    "model.pt",
    "checkpoints",
    "history.csv",
    "scores.csv",
    "arrays.npz",
    "report.html",
    "figures",
    TRAINED_ON,
)
LIBRARIES = ("whybrain", "numpy", "scipy", "pandas", "torch", "torchvision", "lightning", "timm", "gymnasium")


class Record(BaseModel):
    """The contents of ``run.json``: plain values that are never interpolated or imported."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    status: Status = "running"
    command: Literal["train", "evaluate", "python"] = "python"
    seed: int = 0
    choices: dict[str, str | None] = {}  # the option taken in each config group
    config: dict[str, Any] = {}  # every setting, defaults included
    data: dict[str, Any] = {}  # what a trained model's data was, enough to open it again
    data_hashes: dict[str, str] = {}
    models: dict[str, Any] = {}  # how each evaluated model saw its stimuli
    versions: dict[str, str] = {}


class Run:
    """A folder for one run. Inside ``with run:`` it is locked, and on leaving its status is recorded."""

    def __init__(self, folder: Path, record: Record, *, is_new: bool) -> None:
        self.folder, self.record, self.is_new = folder, record, is_new
        self.checkpoint = folder / "checkpoints" / "last.ckpt"
        self._as_opened = copy.deepcopy(record)
        self._has_work, self._found_folder = False, folder.exists()
        self._exit = ExitStack()

    @classmethod
    def create(cls, folder: str | Path | None = None, name: str = "run", **record: Any) -> Self:
        """A new run in ``folder``, or in a new folder under ``runs/`` that starts with ``name``."""
        run = cls(Path(folder).expanduser() if folder else _new_folder(name), Record(**record), is_new=True)
        run._refuse_to_overwrite()
        return run

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """An existing run, to read or to resume."""
        path = Path(folder).expanduser() / "run.json"
        if not path.is_file():
            raise InputError(f"{folder} is not a run's folder: it has no run.json.")
        try:
            record = Record.model_validate_json(read_bounded(path, MAX_JSON_BYTES, "JSON"))
        except ValidationError as error:
            raise InputError(f"{path} is damaged or is not whybrain's: {error.errors()[0]['msg']}.") from error
        if "format" not in record.model_fields_set:
            raise InputError(f"{path} is not whybrain's: it has no format version.")
        if record.format > FORMAT:
            raise InputError(f"{path} has format {record.format}, from a newer whybrain. Upgrade to open it.")
        return cls(path.parent, record, is_new=False)

    @classmethod
    def swept_in(cls, folder: str | Path) -> list[Self]:
        """The jobs in a sweep's folder, in order. Any other folder has none."""
        root = Path(folder).expanduser()
        if (root / "run.json").exists():
            return []
        jobs = [path.parent for path in root.glob("*/run.json") if path.parent.name.isdecimal()]
        return [cls.open(job) for job in sorted(jobs, key=lambda job: int(job.name))]

    def queue(self) -> None:
        """Claim the folder for a job that will start later, perhaps on another machine."""
        with self._locked():
            self._refuse_to_overwrite()
            self._write("queued")

    def withdraw(self) -> None:
        """Give up the folder of a run that has done no work, so that its name can be used again."""
        with suppress(OSError):
            for name in (TRAINED_ON, "run.json", ".lock"):
                (self.folder / name).unlink(missing_ok=True)
            if not self._found_folder:
                self.folder.rmdir()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._locked())
            if self.is_new:
                self._refuse_to_overwrite()  # again, now that no other process can claim the folder
            elif (self.folder / "model.pt").exists() and not self.checkpoint.exists():
                raise InputError(
                    f"{self.checkpoint} is missing, so training would start afresh and overwrite model.pt. "
                    "Restore it, or start a new run."
                )
            else:
                self._remove_partial_files()
            self._write("running")
            self._exit = stack.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._exit:
            if error_type is None:
                self._write("finished")
                return
            with suppress(OSError):  # on a full disk, the first error is the one to report
                self._record_failure(error_type)

    @contextmanager
    def part(self, name: str) -> Iterator["Run"]:
        """A run within this one, in a subfolder. It continues where it was if it already exists."""
        folder = self.folder / name
        exists = not self.is_new and (folder / "run.json").exists()
        part = Run.open(folder) if exists else Run.create(folder, seed=self.record.seed)
        try:
            with part:
                yield part
        finally:
            self._has_work |= part._has_work

    def depends_on(self, hashes: Mapping[str, str]) -> None:
        """Record the data's hashes, and refuse to continue from a checkpoint made with other data."""
        changed = [name for name, new in hashes.items() if self.record.data_hashes.get(name, new) != new]
        if changed and self.checkpoint.exists():
            raise InputError(
                f"The data has changed since {self.folder} was started ({listed(changed)}), so it cannot be "
                "resumed. Restore the data and its settings, or start a new run."
            )
        self.record.data_hashes |= hashes

    def changed_settings(self, *groups: str) -> list[str]:
        """Those that were changed on resuming. Where data is kept does not count."""
        before, now = self._as_opened.config, self.record.config
        return [
            f"{group}.{name}"
            for group in groups
            if isinstance(before.get(group), dict) and isinstance(now.get(group), dict)
            for name, value in now[group].items()
            if name not in ("path", "memory_gb") and before[group].get(name, value) != value
        ]

    def keep(self) -> None:
        """Call before saving work: from here on, a failure leaves the run as it then stands."""
        self._has_work = True
        self._write("running")

    def _record_failure(self, error_type: type[BaseException]) -> None:
        stopped = issubclass(error_type, KeyboardInterrupt | Stopped | SystemExit)
        was_queued = self._as_opened.status == "queued" and not issubclass(error_type, InputError)
        if self._has_work or was_queued or (stopped and self.is_new):
            self._write("interrupted" if stopped else "failed")
        elif self.is_new:  # a mistake at the start must not use up the folder's name
            self.withdraw()
        else:  # nor may a mistaken override stick to the run that it was typed for
            self._store(self._as_opened)

    def _write(self, status: Status) -> None:
        self.record.status = status
        used = [name for name in LIBRARIES if name in sys.modules]
        self.record.versions = {"python": platform.python_version()} | {name: version(name) for name in used}
        self._store(self.record)

    def _store(self, record: Record) -> None:
        with replacing(self.folder / "run.json") as file:
            file.write(json.dumps(record.model_dump(), indent=2).encode())

    def _remove_partial_files(self) -> None:
        """Those that a kill left half-written."""
        for pattern in (".*.partial", "figures/.*.partial", "checkpoints/**/.*.partial"):
            for path in self.folder.glob(pattern):
                path.unlink()

    def _refuse_to_overwrite(self) -> None:
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give out= a folder.")
        if (self.folder / "run.json").exists():
            raise InputError(
                f"{self.folder} already holds a run. Choose another out=, or continue its training "
                f"with resume={self.folder}."
            )
        if self.swept_in(self.folder):
            raise InputError(
                f"{self.folder} already holds a sweep. Choose another out=, or continue it with resume={self.folder}."
            )
        if taken := [name for name in CONTENTS if (self.folder / name).exists()]:
            raise InputError(f"A run would overwrite {listed(taken)} in {self.folder}. Choose another out=.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"Another process is writing in {self.folder}. Wait for it, or stop it.") from error
        with held:
            yield


def _new_folder(name: str) -> Path:
    """A path under ``runs/`` that no other run has."""
    return Path("runs", f"{name.replace('/', '-')}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")

"""What can be chosen: the config groups and their options, read without starting Hydra."""

import importlib
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

GROUPS = {
    "train": ("experiment", "data", "recording", "model", "env", "trainer"),
    "evaluate": ("probe", "recording", "data"),
}


@dataclass(frozen=True)
class Catalogue:
    """The options of one command: whybrain's own, and those in the user's config folders."""

    command: str
    user_folders: Sequence[Path] = ()
    user_modules: Sequence[str] = ()

    def import_users_code(self) -> None:
        """Code that the user has named may be in the current folder."""
        from whybrain.core import InputError

        if (self.user_folders or self.user_modules) and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        for name in self.user_modules:
            try:
                importlib.import_module(name.removesuffix(".py"))
            except ModuleNotFoundError as error:
                raise InputError(f"--import {name} failed: {error}, here or among installed packages.") from error

    def search_path(self) -> str:
        """The override that shows Hydra the user's folders."""
        folders = [f"file://{folder}" for folder in self.user_folders]
        return f"hydra.searchpath={json.dumps(folders, ensure_ascii=False)}"

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(group for group in GROUPS[self.command] if self.options(group))

    def options(self, group: str) -> dict[str, Path]:
        folders = [root / group for root in (Path(str(files("whybrain.conf"))), *self.user_folders)]
        found = {
            path.relative_to(folder).with_suffix("").as_posix(): path
            for folder in folders
            for path in folder.rglob("*.yaml")
        }
        return dict(sorted(found.items(), key=lambda option: ("/" in option[0], option[0])))

    def describe(self) -> str:
        """Every option, with the first comment line of its file."""
        lines = []
        for group in self.groups:
            options = self.options(group)
            width = max(map(len, options))
            lines += [
                f"{group}=",
                *(f"  {name:{width}}  {_about(path)}" for name, path in options.items()),
                "",
            ]
        return "\n".join(lines)


def _about(path: Path) -> str:
    comments = (line[1:].strip() for line in path.read_text("utf-8").splitlines() if line.startswith("#"))
    return next((comment for comment in comments if not comment.startswith("@package")), "")

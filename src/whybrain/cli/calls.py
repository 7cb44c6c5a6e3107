"""A function's parameters are its settings.

So a default lives in Python alone, a config names only what it changes, and everything that a command
does can be done from a notebook.
"""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic_core import to_jsonable_python

from whybrain.cli.values import alternatives, convert
from whybrain.core import InputError, choose

TARGET = "_target_"
LEFT_OPEN = {"probe": ("model", "recording", "seed")}  # what the evaluation passes to a probe later


@dataclasses.dataclass(frozen=True)
class Call:
    """A function or class with checked settings, some of which may be calls themselves."""

    target: Callable[..., Any]
    settings: dict[str, Any]
    is_partial: bool = False

    def plain(self) -> dict[str, Any]:
        """Every setting as JSON. It names no code, so it outlives any renaming of modules."""
        return {
            name: value.plain() if isinstance(value, Call) else to_jsonable_python(value, fallback=str)
            for name, value in self.settings.items()
        }

    def __call__(self, **offered: Any) -> Any:
        """Make the call, adding those of ``offered`` that the target has parameters for."""
        arguments = {name: value() if isinstance(value, Call) else value for name, value in self.settings.items()}
        parameters = inspect.signature(self.target).parameters
        arguments |= {name: value for name, value in offered.items() if name in parameters}
        return partial(self.target, **arguments) if self.is_partial else self.target(**arguments)


def bind(
    target: Callable[..., Any], values: Mapping[str, Any], prefix: str = "", left_open: Collection[str] = ()
) -> Call:
    """Check ``values`` against the target's signature, and fill in its defaults."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(target).parameters.items()
        if name not in left_open and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    is_plain_class = inspect.isclass(target) and not dataclasses.is_dataclass(target)
    annotations = get_type_hints(target.__init__ if is_plain_class else target, include_extras=True)
    defaults = {name: _default(target, parameter) for name, parameter in parameters.items()}
    settings = {
        name: _bind_one(prefix + name, values, annotations.get(name, Any), defaults[name]) for name in parameters
    }
    for name in values.keys() - parameters.keys() - {TARGET}:
        if prefix + name == "data.path":
            raise InputError("This data takes no data.path. For images of your own, add data=folder.")
        choose("setting", _first_key(prefix + name, values[name]), _keys(settings, prefix))
    for name, value in settings.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{prefix}{name} has no default. Give it as {prefix}{name}=...")
    return Call(target, settings, is_partial=prefix.rstrip(".") in LEFT_OPEN)


def _bind_one(key: str, values: Mapping[str, Any], annotation: Any, default: Any) -> Any:
    name = key.rpartition(".")[2]
    value = values.get(name, default)
    group: Any = next((member for member in alternatives(annotation) if dataclasses.is_dataclass(member)), None)
    if isinstance(value, dict) and TARGET in value:
        target = resolved(value[TARGET])
        if not (group and inspect.isclass(target)) or issubclass(target, group):
            base = _field_values(default) if type(default) is target else {}
            return bind(target, merged(base, value), f"{key}.", LEFT_OPEN.get(key, ()))
        if "path" not in inspect.signature(target).parameters:  # data=folder says no more than data.path= does
            raise InputError(f"This experiment does not take that {key}=. Leave it out, and see --settings.")
    if dataclasses.is_dataclass(default):
        group = type(default)
    if isinstance(group, type) and value is not None and (name not in values or isinstance(value, dict)):
        base = _field_values(default) if dataclasses.is_dataclass(default) else {}
        return bind(group, merged(base, values.get(name, {})), f"{key}.")
    if name not in values or (value is None and default is None):
        return value
    converted = convert(key, value, annotation)
    return {**default, **converted} if isinstance(default, Mapping) and isinstance(value, dict) else converted


def resolved(name: str) -> Any:
    """What a config's target names."""
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"A config names {name}, which cannot be imported: {error}. Its module must be in the current folder, "
            "or installed."
        ) from error


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """``base`` with ``changes`` laid over it, group by group."""
    result = dict(base)
    for name, value in changes.items():
        both_groups = isinstance(value, dict) and isinstance(result.get(name), dict)
        result[name] = merged(result[name], value) if both_groups else value
    return result


def _field_values(group: Any) -> dict[str, Any]:
    values = {field.name: getattr(group, field.name) for field in dataclasses.fields(group) if field.init}
    return {name: _field_values(value) if dataclasses.is_dataclass(value) else value for name, value in values.items()}


def _default(target: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    field = getattr(target, "__dataclass_fields__", {}).get(parameter.name)
    return field.default_factory() if field and callable(field.default_factory) else parameter.default


def _first_key(key: str, value: Any) -> str:
    if isinstance(value, dict) and value and TARGET not in value:
        name = next(iter(value))
        return _first_key(f"{key}.{name}", value[name])
    return key


def _keys(settings: Mapping[str, Any], prefix: str) -> list[str]:
    return [
        key
        for name, value in settings.items()
        for key in (_keys(value.settings, f"{prefix}{name}.") if isinstance(value, Call) else [prefix + name])
    ]

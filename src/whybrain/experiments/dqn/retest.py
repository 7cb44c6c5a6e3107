"""The ``env`` settings of an evaluation. Gymnasium is imported only once there is an agent to test."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import PositiveInt, TypeAdapter

from whybrain.core import InputError

if TYPE_CHECKING:
    from whybrain.data.environments import Environment
    from whybrain.models.dqn.agent import QNetwork


@dataclass(frozen=True)
class Retest:
    """Changes to the environment that an agent was trained in."""

    id: str | None = None
    options: dict[str, Any] | None = None
    max_steps: PositiveInt | None = None

    def of(self, agent: "QNetwork") -> "Environment":
        from whybrain.data.environments.registry import Environment, Options

        own = Environment(**agent.init["environment"])
        if ":" in own.id and self.id is None:  # only the user may ask for an import
            raise InputError(f"The environment of {agent.name} imports a module. If you trust it, add env.id={own.id}")
        if self.id not in (None, own.id):
            own = Environment(str(self.id))
        options = TypeAdapter(Options).validate_python(self.options or {})
        return replace(own, options=own.options | options, max_steps=self.max_steps or own.max_steps)

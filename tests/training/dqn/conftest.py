import gymnasium
import pytest


@pytest.fixture(scope="module")
def register():
    """Registers an environment's class for the module's tests, and returns its id."""
    names = set()

    def add(kind):
        if (name := f"tests/{kind.__name__}-v0") not in names:
            gymnasium.register(name, kind)
            names.add(name)
        return name

    yield add
    for name in names:
        del gymnasium.registry[name]

"""All that a model, data set or experiment of your own needs, under names that will stay."""

import lazy_loader

# The names listed in extend.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub("whybrain", __file__)

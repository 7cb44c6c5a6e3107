"""Real files from a hierarchical VAE."""

from whybrain.codec.coding import compress, decompress

__all__ = ["compress", "decompress"]

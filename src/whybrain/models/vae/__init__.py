"""The hierarchical VAE. ``network`` puts its parts together."""

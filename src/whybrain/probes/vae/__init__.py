"""What a hierarchical VAE has learned: its levels, its files and its variability."""

"""The energy model of V1's complex cells (Adelson & Bergen 1985), as a fixed description of images."""

import numpy as np

from whybrain.core import Array
from whybrain.data.images import with_channels

BANDWIDTH = 0.4  # SD of a filter's passband over its centre frequency: about 1.5 octaves


def gabor_energy(
    images: Array, cycles_per_image: tuple[float, ...] = (4, 8, 16), n_orientations: int = 8, grid: int = 8
) -> Array:
    """Amplitudes of quadrature Gabor pairs, averaged in each cell of a ``grid`` x ``grid`` tiling.

    ``images`` is (n_images, 1 or 3, size, size). The result is
    (n_images, n_frequencies * n_orientations, grid, grid), with orientation varying fastest; the
    first orientation answers to vertical stripes.
    """
    from scipy import fft  # whoever opens any model comes through this file

    size = images.shape[-1]
    margin = size // 4  # mirrored, so that the transform's wrap-around adds no edge
    grey = np.stack([with_channels(image, 1)[0] for image in images]).astype(np.float32)
    spectra = fft.fft2(np.pad(grey, ((0, 0), (margin, margin), (margin, margin)), mode="symmetric"))
    spectra[:, 0, 0] = 0
    frequencies = fft.fftfreq(size + 2 * margin, 1 / size)
    cell = np.arange(size) * grid // size == np.arange(grid)[:, None]
    average = (cell / cell.sum(1, keepdims=True)).astype(np.float32)  # (grid, size)

    maps = []
    for centre in cycles_per_image:
        for angle in np.arange(n_orientations) * np.pi / n_orientations:
            offset = np.hypot(frequencies - centre * np.cos(angle), frequencies[:, None] - centre * np.sin(angle))
            passband = np.exp(-0.5 * (offset / (BANDWIDTH * centre)) ** 2).astype(np.float32)
            amplitude = abs(fft.ifft2(spectra * passband)[:, margin : margin + size, margin : margin + size])
            maps.append(average @ amplitude @ average.T)
    return np.stack(maps, axis=1)

"""The shapes of receptive fields: differences of Gaussians (Rodieck 1965) and Gabors (Jones & Palmer 1987).

Fields are (n_fields, height, width). Places are in px from the top left pixel's centre, and an angle is
that of the stripes' normal, from the x axis towards the y axis (which points down), in [0, pi).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from whybrain.core import Array
from whybrain.metrics.filters.least_squares import best_fits

FULL_WIDTH = 2 * math.sqrt(2 * math.log(2))  # of a Gaussian at half height, in SDs
DOG_R_SQUARED, NARROWEST_CENTRE_PX, WEAKEST_SURROUND = 0.8, 1.5, 0.2
GABOR_R_SQUARED, FEWEST_CYCLES = 0.7, 0.5
NARROWEST_SD = 0.3


class CentreSurround(NamedTuple):
    r_squared: Array
    x: Array
    y: Array
    polarity: Array  # +1 for ON, -1 for OFF
    centre_width_px: Array  # the fit's full width at half height
    surround_strength: Array  # the fit's weight of the opposite sign over that of the centre's sign
    predictions: Array

    @property
    def fits(self) -> Array:
        shaped = (self.centre_width_px > NARROWEST_CENTRE_PX) & (self.surround_strength > WEAKEST_SURROUND)
        return shaped & (self.r_squared > DOG_R_SQUARED)


class Gabor(NamedTuple):
    r_squared: Array
    x: Array
    y: Array
    angle: Array
    cycles_per_px: Array
    width_px: Array  # of the envelope at half height, across the stripes
    length_px: Array  # and along them
    predictions: Array

    @property
    def fits(self) -> Array:
        return (self.r_squared > GABOR_R_SQUARED) & (self.cycles_per_px * self.width_px >= FEWEST_CYCLES)


class Tuning(NamedTuple):
    angle: Array  # of the best grating
    cycles_per_px: Array
    orientation_selectivity: Array  # 1 - circular variance of the power over angles: 0 is none, 1 is one angle


def spatial_profiles(filters: Array) -> Array:
    """Fields of unit length from filters (n, n_channels, height, width): each in the colour that it weighs most."""
    flat = filters.reshape(*filters.shape[:2], -1).astype(np.float64)
    colours = np.linalg.eigh(flat @ flat.swapaxes(1, 2))[1][..., -1]
    colours *= np.where(colours.sum(1, keepdims=True) < 0, -1, 1)
    fields = np.einsum("nc,ncp->np", colours, flat)
    fields /= np.maximum(np.linalg.norm(fields, axis=1, keepdims=True), 1e-300)
    return fields.reshape(-1, *filters.shape[2:]).astype(np.float32)


def power_spectra(fields: Array) -> tuple[Array, Array, Array]:
    """Squared responses to gratings (n_fields, n_gratings), with each grating's cycles per px and angle."""
    size = max(32, 2 * max(fields.shape[1:]))
    down, across = np.meshgrid(fft.fftfreq(size), fft.fftfreq(size), indexing="ij")
    power = abs(fft.fft2(fields, (size, size))).reshape(len(fields), -1) ** 2
    return power, np.hypot(down, across).ravel(), np.arctan2(down, across).ravel() % np.pi


def tuning(fields: Array) -> Tuning:
    power, frequencies, angles = power_spectra(fields)
    best = power.argmax(1)
    resultant = abs(power @ (np.exp(2j * angles) * (frequencies > 0) * (frequencies < 0.5)))
    return Tuning(angles[best], frequencies[best], resultant / np.maximum(power @ (frequencies < 0.5), 1e-30))


def fit_centre_surround(fields: Array) -> CentreSurround:
    """Two round, concentric Gaussians. The surround's SD is 1.1 to 8 times the centre's."""
    (n_fields, height, width), targets = fields.shape, fields.reshape(len(fields), -1)
    rows, columns = np.indices((height, width), dtype=np.float32).reshape(2, -1)

    def curve(parameters: Array) -> tuple[Array, Array]:
        x, y, log_sd, log_ratio, centre_height, surround_height = parameters.T[..., None]
        across, down = columns - x, rows - y
        squared, sharp, blunt = across**2 + down**2, np.exp(-2 * log_sd), np.exp(-2 * (log_sd + log_ratio))
        centre, surround = _bell(squared * sharp), _bell(squared * blunt)
        outer = -surround_height * blunt * surround
        both = centre_height * sharp * centre + outer
        slopes = [both * across, both * down, both * squared, outer * squared, centre, -surround]
        return centre_height * centre - surround_height * surround, np.stack(slopes, axis=1)

    peaks = abs(targets).argmax(1)
    starts = [
        np.column_stack([columns[peaks], rows[peaks], np.tile([math.log(sd), 0.8, 0, 0], (n_fields, 1))])
        for sd in (0.8, max(1.6, width / 8))
    ]
    lower = np.array([-1, -1, math.log(NARROWEST_SD), math.log(1.1), -np.inf, -np.inf], np.float32)
    upper = np.array([width, height, math.log(width), math.log(8), np.inf, np.inf], np.float32)
    parameters, predictions, r_squared = best_fits(curve, targets, np.stack(starts), lower, upper)

    x, y, log_sd, log_ratio, centre_height, surround_height = parameters.T
    polarity = np.where(centre_height >= surround_height, 1, -1)
    radii = np.linspace(0, 4, 401)[:, None]  # in SDs of the centre
    profile = polarity * (centre_height * _bell(radii**2) - surround_height * _bell((radii / np.exp(log_ratio)) ** 2))
    half_width = radii[np.cumprod(profile >= profile[0] / 2, axis=0).sum(0) - 1, 0] * np.exp(log_sd)
    signed = predictions * polarity[:, None]
    strength = (-signed).clip(0).sum(1) / np.maximum(signed.clip(0).sum(1), 1e-12)
    return CentreSurround(r_squared, x, y, polarity, 2 * half_width, strength, predictions.reshape(fields.shape))


def fit_gabor(fields: Array) -> Gabor:
    """A grating of any phase under an elliptical Gaussian that is aligned with it."""
    (n_fields, height, width), targets = fields.shape, fields.reshape(len(fields), -1)
    rows, columns = np.indices((height, width), dtype=np.float32).reshape(2, -1)

    def curve(parameters: Array) -> tuple[Array, Array]:
        x, y, angle, wavenumber, log_width, log_length, even, odd = parameters.T[..., None]
        cos, sin = np.cos(angle), np.sin(angle)
        across, along = (columns - x) * cos + (rows - y) * sin, (rows - y) * cos - (columns - x) * sin
        narrow, short = across * np.exp(-2 * log_width), along * np.exp(-2 * log_length)
        envelope = _bell(across * narrow + along * short)
        cosine, sine = envelope * np.cos(wavenumber * across), envelope * np.sin(wavenumber * across)
        value, by_phase = even * cosine + odd * sine, odd * cosine - even * sine
        by_across, by_along = by_phase * wavenumber - value * narrow, -value * short
        slopes = [by_along * sin - by_across * cos, -by_across * sin - by_along * cos]
        slopes += [by_across * along - by_along * across, by_phase * across]
        return value, np.stack([*slopes, value * narrow * across, -by_along * along, cosine, sine], axis=1)

    best = tuning(fields)
    energy = targets**4 / np.maximum((targets**4).sum(1, keepdims=True), 1e-30)
    peaks, wavenumber = energy.argmax(1), 2 * np.pi * np.maximum(best.cycles_per_px, 0.25 / width)
    places = [(energy @ columns, energy @ rows)] * 2 + [(columns[peaks], rows[peaks])]
    starts = [
        np.column_stack([x, y, best.angle, wavenumber, np.tile([*np.log(sds), 0, 0], (n_fields, 1))])
        for (x, y), sds in zip(places, width * np.array([[0.1, 0.2], [0.25, 0.3], [0.08, 0.1]]), strict=True)
    ]
    smallest, largest = math.log(NARROWEST_SD), math.log(2 * width)
    lower = np.array([-1, -1, -np.inf, 0.01, smallest, smallest, -np.inf, -np.inf], np.float32)
    upper = np.array([width, height, np.inf, np.pi * math.sqrt(2), largest, largest, np.inf, np.inf], np.float32)
    parameters, predictions, r_squared = best_fits(curve, targets, np.stack(starts), lower, upper)
    x, y, angle, wavenumber, log_width, log_length, *_ = parameters.T
    sizes = np.minimum(FULL_WIDTH * np.exp(log_width), width), np.minimum(FULL_WIDTH * np.exp(log_length), width)
    wave = wavenumber / (2 * np.pi) * np.exp(1j * angle)
    wave -= wave.round()  # on pixels, a grating of over half a cycle per px is the same as its coarser alias
    return Gabor(r_squared, x, y, np.angle(wave) % np.pi, abs(wave), *sizes, predictions.reshape(fields.shape))


def _bell(squared_distance: Array) -> Array:
    return np.exp(-np.minimum(squared_distance, 40) / 2)  # cut off before floats turn subnormal and slow

"""The compiled loops of ``BinaryLayers``, forward and backward, over lists of the cells and units that are on.

The maps have a margin, so that every cell adds to a whole square of them. Indices are unsigned where it
matters, which spares numba its check for negative ones and lets it use vector instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, float32, int64, njit, uint16, uint64, void
from numba.cpython.unsafe import numbers

from whybrain.core import Array

N_FILTERS, SIDE, THRESHOLD = 16, 3, 0.1  # of the convolution
WINDOW = 11  # cells a side
STRIP = SIDE * N_FILTERS  # the drives that one cell of the grid adds to, in one row of the maps

# An intrinsic is called without its first parameter, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
trailing_zeros: Any = numbers.trailing_zeros


@njit(cache=True, inline="always")
def _set_bits(words: Array, found: Array, count: int, shift: int) -> int:
    """Append the position of each bit that is set, shifted right, to ``found[:count]``. Returns the new count."""
    for index, word in enumerate(words):
        while word:
            found[uint64(count)] = (64 * index + int64(trailing_zeros(word))) >> shift
            word, count = word & (word - uint64(1)), count + 1
    return count


@njit(cache=True)
def cells_on(grids: Array) -> tuple[Array, Array]:
    """Grid g's true cells, by their flat indices, are ``cells[starts[g]:starts[g + 1]]``."""
    flat = grids.reshape(len(grids), -1).view(np.uint8)
    padded = np.zeros(-(-flat.shape[1] // 8) * 8, np.uint8)
    starts, cells, words = np.zeros(len(flat) + 1, np.int64), np.empty(flat.size, np.uint32), padded.view(np.uint64)
    for grid in range(len(flat)):
        for cell in range(flat.shape[1]):
            padded[cell] = flat[grid, cell] != 0
        starts[grid + 1] = _set_bits(words, cells, starts[grid], 3)
    return starts, cells[: starts[-1]]


@njit(cache=True)
def _layout(height: int, breadth: int, n_channels: int) -> tuple[Array, Array, Array, int, Array]:
    """Each cell's first place in the maps and in the filters, each unit's place, a row's length, and each
    cell's (y, x, channel)."""
    row = (breadth + SIDE - 1) * N_FILTERS
    corners, kernels = np.empty((2, height, breadth, n_channels), np.uint32)
    places = np.empty((height - SIDE + 1, (breadth - SIDE + 1) * N_FILTERS), np.uint32)
    whereabouts = np.empty((height, breadth, n_channels, 3), np.int32)
    for y, x, channel in np.ndindex(height, breadth, n_channels):
        whereabouts[y, x, channel, 0], whereabouts[y, x, channel, 1], whereabouts[y, x, channel, 2] = y, x, channel
        corners[y, x, channel], kernels[y, x, channel] = y * row + x * N_FILTERS, channel * SIDE * STRIP
    for y, along in np.ndindex(places.shape):
        places[y, along] = (y + SIDE - 1) * row + (SIDE - 1) * N_FILTERS + along
    return corners.ravel(), kernels.ravel(), places.ravel(), row, whereabouts.reshape(-1, 3)


def _vector_at(context: Any, builder: Any, place: Any, length: int) -> tuple[Any, Any]:
    """LLVM's pointer to ``array[start:][:length]`` as one vector, and that vector."""
    array, start = place
    kind, data = ir.VectorType(ir.FloatType(), length), context.make_array(float32[::1])(context, builder, array).data
    pointer = builder.bitcast(builder.gep(data, [start]), kind.as_pointer())
    return pointer, builder.load(pointer, align=4, typ=kind)


@intrinsic
def _add_strip(_typing: Any, to: Any, to_start: Any, source: Any, source_start: Any) -> Any:
    """``to[to_start:][:STRIP] += source[source_start:][:STRIP]``. A loop takes four times as long."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        (pointer, old), (_, added) = (
            _vector_at(context, builder, place, STRIP) for place in (arguments[:2], arguments[2:])
        )
        builder.store(builder.fadd(old, added), pointer, align=4)

    return void(float32[::1], int64, float32[::1], int64), generate


@intrinsic
def _positive_bits(_typing: Any, maps: Any, start: Any) -> Any:
    """``maps[start:][:N_FILTERS] > 0``, as the bits of one number."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        _, drives = _vector_at(context, builder, arguments, N_FILTERS)
        return builder.bitcast(builder.fcmp_ordered(">", drives, drives.type(None)), ir.IntType(N_FILTERS))

    return uint16(float32[::1], int64), generate


@njit(cache=True, fastmath=True)
def active_units(
    shape: tuple[int, int, int], firsts: Array, cells: Array, filters: Array, body: int
) -> tuple[Array, Array, Array]:
    """The units above threshold: grid g has ``units[starts[g]:starts[g + 1]]``, with those ``rates``."""
    corners, kernels, places, row, whereabouts = _layout(*shape)
    n_grids, n_places, strips = len(firsts) - 1, len(places) // N_FILTERS, filters.reshape(-1)
    maps, bits = np.empty((shape[0] + SIDE - 1) * row, np.float32), np.zeros(-(-n_places // 4) * 4, np.uint16)
    most = n_grids * len(places) + len(cells)
    units, rates = np.empty(most, np.uint32), np.empty(most, np.float32)
    starts, words = np.zeros(n_grids + 1, np.int64), bits.view(np.uint64)
    for grid in range(n_grids):
        maps[:] = -THRESHOLD
        for cell in cells[firsts[grid] : firsts[grid + 1]]:
            corner, kernel = corners[cell], kernels[cell]
            for down in range(SIDE):
                _add_strip(maps, corner + down * row, strips, kernel + down * STRIP)
        for place in range(n_places):
            bits[place] = _positive_bits(maps, places[place * N_FILTERS])
        count = _set_bits(words, units, starts[grid], 0)
        for entry in range(uint64(starts[grid]), uint64(count)):
            rates[entry] = maps[places[units[entry]]]
        on = cells[firsts[grid] : firsts[grid + 1]]
        starts[grid + 1] = count + _in_window(on, whereabouts, shape[2], body, len(places), units[count:])
        rates[count : starts[grid + 1]] = 1
    return starts, units[: starts[-1]], rates[: starts[-1]]


@njit(cache=True)
def _in_window(cells: Array, whereabouts: Array, n_channels: int, body: int, first_unit: int, found: Array) -> int:
    """Put the window's unit for each cell near the body in ``found``, and count them."""
    count = 0
    for centre in cells:
        if whereabouts[centre, 2] == body:
            top, left = whereabouts[centre, 0] - WINDOW // 2, whereabouts[centre, 1] - WINDOW // 2
            for cell in cells:
                y, x = whereabouts[cell, 0] - top, whereabouts[cell, 1] - left
                if 0 <= y < WINDOW and 0 <= x < WINDOW:
                    found[count] = first_unit + (y * WINDOW + x) * n_channels + whereabouts[cell, 2]
                    count += 1
            break
    return count


@njit(cache=True, fastmath=True)
def sum_rows(starts: Array, units: Array, rates: Array, weight: Array, bias: Array) -> Array:
    outputs = np.empty((len(starts) - 1, len(bias)), np.float32)
    for grid in range(len(outputs)):
        output, last = outputs[grid], starts[grid + 1] - 1
        for index in range(len(bias)):
            output[index] = bias[index]
        for at in range(starts[grid], last + 1, 4):  # four at a time, since storing is the slow part
            (i, j, k, m), (a, b, c, d) = _four(units, rates, at, last)
            for index in range(len(bias)):
                output[index] += (
                    a * weight[i, index] + b * weight[j, index] + c * weight[k, index] + d * weight[m, index]
                )
    return outputs


@njit(cache=True, inline="always")
def _four(indices: Array, rates: Array, at: int, last: int) -> tuple[Any, Any]:
    """Entries ``at`` to ``at + 3``. Any past ``last`` have a rate of 0."""
    b, c, d, none = uint64(min(at + 1, last)), uint64(min(at + 2, last)), uint64(min(at + 3, last)), np.float32(0)
    return (indices[uint64(at)], indices[b], indices[c], indices[d]), (
        rates[uint64(at)],
        rates[b] if at + 1 <= last else none,
        rates[c] if at + 2 <= last else none,
        rates[d] if at + 3 <= last else none,
    )


@njit(cache=True, fastmath=True)
def through_rows(starts: Array, units: Array, rates: Array, weight: Array, gradient: Array) -> tuple[Array, Array]:
    """The gradients of the weights and of the active units. It goes unit by unit, to read each row once."""
    firsts = np.zeros(len(weight) + 1, np.int64)
    for unit in units:
        firsts[unit + 1] += 1
    firsts = firsts.cumsum()
    free, order, grids, sorted_rates = firsts.copy(), np.empty_like(units), np.empty_like(units), np.empty_like(rates)
    for grid in range(len(gradient)):
        for entry in range(uint64(starts[grid]), uint64(starts[grid + 1])):
            place = uint64(free[units[entry]])
            order[entry], grids[place], sorted_rates[place] = place, grid, rates[entry]
            free[units[entry]] += 1

    to_weight, to_sorted = np.zeros_like(weight), np.empty(len(rates) + 3, np.float32)
    for unit in range(len(weight)):
        for at in range(firsts[unit], firsts[unit + 1], 4):
            (i, j, k, m), (a, b, c, d) = _four(grids, sorted_rates, at, firsts[unit + 1] - 1)
            to_a = to_b = to_c = to_d = np.float32(0)
            for index in range(weight.shape[1]):
                p, q, r, s = gradient[i, index], gradient[j, index], gradient[k, index], gradient[m, index]
                w = weight[unit, index]
                to_a, to_b, to_c, to_d = to_a + w * p, to_b + w * q, to_c + w * r, to_d + w * s
                to_weight[unit, index] += a * p + b * q + c * r + d * s
            to_sorted[at], to_sorted[at + 1], to_sorted[at + 2], to_sorted[at + 3] = to_a, to_b, to_c, to_d
    return to_weight, to_sorted[order]


@njit(cache=True, fastmath=True)
def through_filters(
    shape: tuple[int, int, int], firsts: Array, cells: Array, starts: Array, units: Array, to_active: Array
) -> Array:
    corners, kernels, places, row, _ = _layout(*shape)
    to_maps, to_strips = (
        np.empty((shape[0] + SIDE - 1) * row, np.float32),
        np.zeros(shape[2] * SIDE * STRIP, np.float32),
    )
    for grid in range(len(firsts) - 1):
        to_maps[:] = 0
        for entry in range(uint64(starts[grid]), uint64(starts[grid + 1])):
            if units[entry] < len(places):  # the rest are the window's
                to_maps[places[units[entry]]] = to_active[entry]
        for cell in cells[firsts[grid] : firsts[grid + 1]]:
            corner, kernel = corners[cell], kernels[cell]
            for down in range(SIDE):
                _add_strip(to_strips, kernel + down * STRIP, to_maps, corner + down * row)
    return to_strips.reshape(shape[2], SIDE, SIDE, N_FILTERS)

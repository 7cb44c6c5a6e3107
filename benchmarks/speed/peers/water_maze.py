"""A rat in the water maze, as a loop."""

import numpy as np


def plain_rat(pool, n_trials, rng):
    """One rat's latencies in steps, by the same actor-critic, a step at a time in NumPy."""
    centres = np.array([pool.place_cells.centres.real, pool.place_cells.centres.imag])
    angles, platform = np.arange(8) * np.pi / 4, np.array(pool.platform_m)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    critic, actor, latencies = np.zeros(pool.n_cells), np.zeros((8, pool.n_cells)), []

    def place_rates(position):
        return np.exp(-((centres - position[:, None]) ** 2).sum(0) / (2 * 0.16**2))

    for _ in range(n_trials):
        side = directions[2 * rng.integers(4)]
        position, heading, steps, found = 0.95 * side, -side, 0, False
        rates = place_rates(position)
        while not found and steps < pool.max_steps:
            drives = 2 * (actor @ rates)
            weights = np.exp(drives - drives.max())
            action = weights.cumsum().searchsorted(rng.random() * weights.sum())
            heading = 0.75 * heading + 0.25 * directions[action]
            heading /= np.linalg.norm(heading)
            ahead = position + 0.03 * heading
            if np.linalg.norm(ahead) > 1:
                outward = ahead / np.linalg.norm(ahead)
                heading -= 2 * (heading @ outward) * outward
            position = position + 0.03 * heading
            found, next_rates = np.linalg.norm(position - platform) <= 0.05, place_rates(position)
            error = (1 if found else 0.98 * (critic @ next_rates)) - critic @ rates
            critic += 0.03 * error * rates
            actor[action] += 0.3 * error * rates
            rates, steps = next_rates, steps + 1
        latencies.append(steps)
    return latencies

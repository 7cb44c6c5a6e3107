"""Fitting the two-step task's hybrid learner with SciPy."""

import math

from scipy import optimize


def fit(trials, starts, bounds):
    """One subject's highest log-likelihood."""
    return -min(optimize.minimize(plain_cost, start, (trials,), "L-BFGS-B", bounds=bounds).fun for start in starts)


def plain_cost(parameters, trials):
    """One subject's negative log-likelihood, in a loop over Python numbers, which is faster than over arrays."""
    beta, rate, decay, weight, stick, key_stick = parameters.tolist()
    first, second = [0.0, 0.0], [[0.0, 0.0], [0.0, 0.0]]
    surplus, last, last_was_left, cost = 0, None, None, 0.0
    for choice, state, then, reward, left in trials:
        same = 0.7 if surplus > 0 else 0.3 if surplus < 0 else 0.5
        best = max(second[0]), max(second[1])
        net = [weight * (same * best[a] + (1 - same) * best[1 - a]) + (1 - weight) * first[a] for a in (0, 1)]
        if last is not None:
            net[last] += stick
            net[left if last_was_left else 1 - left] += key_stick
        values = second[state]
        cost += math.log1p(math.exp(beta * (net[1 - choice] - net[choice])))
        cost += math.log1p(math.exp(beta * (values[1 - then] - values[then])))
        error = reward - values[then]
        first[choice] += rate * (values[then] - first[choice] + decay * error)
        values[then] += rate * error
        surplus += 1 if choice == state else -1
        last, last_was_left = choice, choice == left
    return cost

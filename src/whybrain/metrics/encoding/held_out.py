"""Cross-validated predictions, and ways to combine them that look only at the training folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from whybrain.metrics.encoding import ridge
from whybrain.metrics.encoding.design import Basis, Design

UNITS_PER_CHUNK = 2048
MAX_LEFT_OUT = 1000  # training stimuli on which a fit is judged: plenty for a few numbers a unit
BEND_WIDTH, BEND_PENALTY = 0.5, 10.0


class Cohort(NamedTuple):
    """Units that are fitted together, and the stimuli that they saw."""

    stimuli: Tensor
    units: Tensor


@dataclass(frozen=True, eq=False)
class Targets:
    """Responses to predict. Within a cohort, a gap counts in training as the unit's training mean."""

    responses: Tensor  # (n_stimuli, n_units), float32 of order 1; NaN where missing
    folds: Tensor  # (n_stimuli,), from deal_folds
    cohorts: Sequence[Cohort]

    @classmethod
    def complete(cls, responses: Tensor, folds: Tensor) -> "Targets":
        return cls(responses, folds, [Cohort(*map(torch.arange, responses.shape))])

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def splits(self, stimuli: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each fold with its training and held-out stimuli, among those given."""
        for fold in range(self.n_folds):
            held = self.folds[stimuli] == fold
            if held.any() and not held.all():
                yield fold, stimuli[~held], stimuli[held]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions of every response by a model that was fitted without its fold."""

    predictions: Tensor  # (n_stimuli, n_units)
    # Each (n_folds, n_units), and from the training stimuli alone.
    training_scores: Tensor  # how well the model predicts, by an inner cross-validation
    evidence: Tensor  # ridge's log evidence

    @classmethod
    def blank(cls, targets: Targets) -> "HeldOut":
        by_fold = targets.responses.new_zeros(targets.n_folds, targets.responses.shape[1])
        return cls(torch.zeros_like(targets.responses), by_fold, by_fold.clone())

    def move_toward(self, other: "HeldOut", shares: Tensor, folds: Tensor) -> None:
        """Mix in a share, (n_folds, n_units), of the other's predictions."""
        for fold, share in enumerate(shares):
            rows = folds == fold
            self.predictions[rows] = self.predictions[rows].lerp_(other.predictions[rows], share)


class _Split(NamedTuple):
    fold: int
    test: Tensor
    basis: Basis
    test_coordinates: Tensor
    judged: Tensor  # some of the training stimuli
    judged_coordinates: Tensor


def cross_validated_ridge(
    design: Design, targets: Targets, *, bend: bool = False, least_evidence: Tensor | None = None
) -> HeldOut:
    """Ridge with each unit's penalty set by the evidence of the training folds.

    With ``bend``, predictions then pass through a fitted output nonlinearity. To save time, a unit whose
    evidence is under ``least_evidence`` (n_folds, n_units) is given its evidence and nothing else.

    Responses go to the design's device a chunk at a time, and the result is on the CPU.
    """
    result, device = HeldOut.blank(targets), design.matrix.device
    for stimuli, cohort_units in targets.cohorts:
        splits = [_decompose(design, *split) for split in targets.splits(stimuli)]
        for units in cohort_units.split(UNITS_PER_CHUNK):
            responses = targets.responses[:, units].to(device)
            moments = _training_moments(design, splits, responses, stimuli, targets.folds)
            for split, (means, squares, projections) in zip(splits, moments, strict=True):
                basis, grid = split.basis, ridge.default_penalties(split.basis)
                by_penalty = ridge.log_evidence(basis, projections, squares, grid)
                result.evidence[split.fold, units] = evidence = by_penalty.logsumexp(0).cpu()
                kept = slice(None) if least_evidence is None else evidence >= least_evidence[split.fold, units]
                penalties, projections = ridge.likely_penalties(by_penalty, grid)[kept], projections[:, kept]

                predictions = split.test_coordinates @ ridge.ridge_weights(basis, projections, penalties)
                judged = (responses[split.judged] - means)[:, kept].nan_to_num_()
                errors = ridge.leave_one_out_errors(basis, split.judged_coordinates, judged, projections, penalties)
                if bend:
                    predictions = _bent(predictions, judged - errors, judged)
                explained = 1 - errors.square().sum(0) / judged.square().sum(0)
                result.training_scores[split.fold, units[kept]] = explained.nan_to_num(0, 0, 0).cpu()
                result.predictions[split.test[:, None], units[kept]] = (predictions + means[kept]).cpu()
    return result


def _decompose(design: Design, fold: int, train: Tensor, test: Tensor) -> _Split:
    basis, spaced = design.basis(train), slice(None, None, -(-len(train) // MAX_LEFT_OUT))
    coordinates = basis.coordinates(design.rows(test, train))
    return _Split(fold, test, basis, coordinates, train[spaced], basis.training_coordinates(spaced))


def _training_moments(
    design: Design, splits: Sequence[_Split], responses: Tensor, stimuli: Tensor, folds: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each split, the training responses' means, and then y'y and X'y of the centred responses.

    A training set is the other folds, so with features each fold's sums are formed just once.
    """
    if design.is_kernel:
        for split in splits:
            training = responses[stimuli[folds[stimuli] != split.fold]]
            means = training.nanmean(0).nan_to_num_()
            training = training.sub_(means).nan_to_num_()
            yield means, training.square().sum(0), split.basis.project(training)
        return
    sums = []
    for split in splits:
        values, features = responses[split.test], design.matrix[split.test].T
        gaps = values.isnan()
        present = 1 - (gaps if gaps.any() else gaps[:, :1]).to(values)
        values.nan_to_num_()
        sums.append((present.sum(0), values.sum(0), values.square().sum(0), features @ present, features @ values))
    for index, split in enumerate(splits):
        others = zip(*sums[:index], *sums[index + 1 :], strict=True)
        counts, totals, squares, feature_totals, products = (sum(rest, first) for first, *rest in others)
        means = totals / counts.clamp(min=1)
        yield means, squares - totals * means, split.basis.axes.T @ (products - feature_totals * means)


def _bent(predictions: Tensor, left_out: Tensor, responses: Tensor) -> Tensor:
    """Predictions after a smooth hinge, as firing rates have a floor, fitted to leave-one-out predictions.

    In units of the responses' SD, p becomes p + a + b p + 2 c sqrt(p^2 + width^2), with b and c shrunk
    toward zero. So a unit that is linear stays linear.
    """
    scales = responses.square().mean(0).sqrt().clamp(min=1e-6)

    def terms(values: Tensor) -> Tensor:
        scaled = (values / scales).T
        return torch.stack([scaled, 2 * (scaled.square() + BEND_WIDTH**2).sqrt()], dim=1)

    known, errors = terms(left_out), ((responses - left_out) / scales).T[:, :, None]
    centre = known.mean(2, keepdim=True)
    known -= centre
    coefficients = torch.linalg.solve(known @ known.mT + BEND_PENALTY * torch.eye(2).to(known), known @ errors)
    corrections = coefficients.mT @ (terms(predictions) - centre) + errors.mean(1, keepdim=True)
    return predictions + corrections[:, 0].T * scales


class Best:
    """In each fold and for each group of units, the candidate with the best median training score."""

    def __init__(self, targets: Targets, groups: Sequence[slice]) -> None:
        self.folds, self.groups, self.held_out = targets.folds, groups, HeldOut.blank(targets)
        self.scores = torch.full((targets.n_folds, len(groups)), -torch.inf)
        self.choices = torch.zeros(targets.n_folds, len(groups), dtype=torch.long)

    def add(self, index: int, candidate: HeldOut) -> None:
        scores = torch.stack([candidate.training_scores[:, units].quantile(0.5, 1) for units in self.groups], 1)
        better, shares = scores > self.scores, torch.zeros_like(candidate.training_scores)
        self.scores[better], self.choices[better] = scores[better], index
        for units, share in zip(self.groups, better.T, strict=True):
            shares[:, units] = share[:, None]
        self.held_out.move_toward(candidate, shares, self.folds)


class Average:
    """For each fold and unit, the mean of candidates weighted by exp(log evidence / TEMPERATURE).

    No candidate is the true model, and untempered evidence would stake everything on one. Candidates
    are added one at a time, and one whose share would be negligible is passed over.
    """

    TEMPERATURE, LEAST_LOG_SHARE = 5.0, -5.0

    def __init__(self, targets: Targets) -> None:
        self.folds, self.held_out = targets.folds, HeldOut.blank(targets)
        self._log_weights: list[Tensor] = []
        self._log_total = torch.full_like(self.held_out.evidence, -torch.inf)

    @property
    def least_evidence(self) -> Tensor:
        return (self._log_total + self.LEAST_LOG_SHARE) * self.TEMPERATURE

    @property
    def weights(self) -> Tensor:
        """(n_candidates, n_units), as the mean over folds."""
        return torch.stack(self._log_weights).softmax(0).mean(1)

    def add(self, candidate: HeldOut) -> None:
        counts = candidate.evidence >= self.least_evidence
        self._log_weights.append((candidate.evidence / self.TEMPERATURE).where(counts, -torch.inf))
        self._log_total = self._log_total.logaddexp(self._log_weights[-1])
        self.held_out.move_toward(candidate, (self._log_weights[-1] - self._log_total).exp(), self.folds)

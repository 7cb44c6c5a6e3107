"""What a regression needs to know of the stimuli: their features, or the kernel between them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

STRIPES = 8
VALUES_PER_BLOCK = 2**24
JITTER = 1e-6  # of a kernel's trace: just above the rounding error of float32


@dataclass(frozen=True, eq=False)
class Design:
    """Features (n_stimuli, n_features) or, if ``is_kernel``, their products (n_stimuli, n_stimuli)."""

    matrix: Tensor
    is_kernel: bool

    @classmethod
    def from_features(cls, features: Tensor, max_rank: int, device: torch.device | None = None) -> "Design":
        """The smaller of the two forms. It is exact unless both are larger than ``max_rank``.

        ``device`` multiplies the features, a block at a time. The result is kept where they are.
        """
        n_stimuli, n_features = features.shape
        if n_features < n_stimuli and n_features <= max_rank:
            return cls(centred(features), is_kernel=False)
        landmarks = choose_landmarks(n_stimuli, max_rank)
        blocks = features.split(max(1, VALUES_PER_BLOCK // n_stimuli), dim=1)
        kernel = features.new_zeros(n_stimuli, len(landmarks), device=device)
        for block in blocks:
            kernel += products(centred(block.to(kernel)), landmarks)
        return cls.from_kernel(kernel, landmarks).to(features.device)

    @classmethod
    def from_kernel(cls, kernel: Tensor, landmarks: Tensor) -> "Design":
        """From the kernel between every stimulus and the landmarks, (n_stimuli, n_landmarks).

        With fewer landmarks than stimuli, each stimulus is described by its projection on their span
        (Nystrom's method; Williams & Seeger 2001), so that time grows linearly with the stimuli.
        """
        if len(landmarks) == len(kernel):
            return cls(kernel, is_kernel=True)
        among = kernel[landmarks].double()
        among.diagonal().add_(JITTER * among.trace() + torch.finfo(kernel.dtype).tiny)
        root = torch.linalg.cholesky(among, upper=True).to(kernel.dtype)
        return cls(centred(torch.linalg.solve_triangular(root, kernel, upper=True, left=False)), False)

    def to(self, device: torch.device) -> "Design":
        """Fits to a design run on its device."""
        return replace(self, matrix=self.matrix.to(device))

    @property
    def is_constant(self) -> bool:
        return bool((self.matrix == self.matrix[0]).all())

    def rows(self, stimuli: Tensor, train: Tensor) -> Tensor:
        """These stimuli, as a model fitted to the ``train`` stimuli sees them."""
        return self.matrix[stimuli][:, train] if self.is_kernel else self.matrix[stimuli]

    def basis(self, train: Tensor) -> "Basis":
        return Basis(self.rows(train, train), self.is_kernel)


class Basis:
    """The principal components of the training stimuli's features.

    In these coordinates X'X is diagonal, so one eigendecomposition serves every unit and every penalty.
    """

    def __init__(self, rows: Tensor, is_kernel: bool) -> None:
        self.n_stimuli, self.means = len(rows), rows.mean(0)
        rows = rows - self.means
        square = rows - rows.mean(1, keepdim=True) if is_kernel else gram(rows.T)
        # CUDA decomposes small float32 matrices by Jacobi's method, which can fail on a singular one.
        values, vectors = (part.to(rows) for part in torch.linalg.eigh(square if square.is_cpu else square.double()))
        kept = values > 10 * torch.finfo(rows.dtype).eps * values[-1].abs()
        self.eigenvalues, self.axes = values[kept], vectors[:, kept]
        self._rows, self._is_kernel = rows, is_kernel
        if is_kernel:
            vectors = self.axes - self.axes.mean(0)
            self._rows, self.axes = vectors * self.eigenvalues.sqrt(), vectors / self.eigenvalues.sqrt()

    @property
    def mean_square(self) -> Tensor:
        """The mean squared length of the centred feature vectors: the natural unit of a penalty."""
        return self.eigenvalues.sum() / self.n_stimuli if len(self.eigenvalues) else self.means.new_ones(())

    def coordinates(self, rows: Tensor) -> Tensor:
        """(n_stimuli, n_components), for any stimuli, from ``Design.rows``."""
        return (rows - self.means) @ self.axes

    def training_coordinates(self, which: slice = slice(None)) -> Tensor:
        return self._rows[which] if self._is_kernel else self._rows[which] @ self.axes

    def project(self, responses: Tensor) -> Tensor:
        """X'Y, (n_components, n_units), from the centred responses to the training stimuli."""
        projected = self._rows.T @ responses
        return projected if self._is_kernel else self.axes.T @ projected


def choose_landmarks(n_stimuli: int, most: int) -> Tensor:
    """Every stimulus, or ``most`` of them drawn without looking at any data."""
    return torch.randperm(n_stimuli, generator=torch.Generator().manual_seed(0))[:most].sort().values


def centred(features: Tensor) -> Tensor:
    """Less their mean over stimuli. Taking the first away first is exact for a large or constant level."""
    shifted = features - features[0]
    return shifted.sub_(shifted.mean(0))


def products(features: Tensor, landmarks: Tensor) -> Tensor:
    """(n_stimuli, n_landmarks): the dot product of each stimulus's features with each landmark's."""
    return gram(features) if len(landmarks) == len(features) else features @ features[landmarks].T


def gram(rows: Tensor) -> Tensor:
    """``rows @ rows.T`` for little more than half the work, as it is symmetric."""
    result, step = rows.new_empty(len(rows), len(rows)), max(128, len(rows) // STRIPES)
    for start in range(0, len(rows), step):
        stripe = rows[start : start + step] @ rows[start:].T
        result[start : start + step, start:], result[start:, start : start + step] = stripe, stripe.T
    return result

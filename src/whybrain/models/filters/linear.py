"""Linear filters that send the most information through noise on a power budget (Atick & Redlich 1990).

    y = W (x + input noise) + output noise,    maximise I(x; y) with the mean variance of W (x + input noise) fixed.

Where the input is clean the best filters whiten it. Where it is noisy they smooth it. ``dense`` filters are
free. A ``convolutional`` one is repeated at every pixel. A ``temporal`` one filters what a single receptor
sees as the image drifts past it, up, down, left or right (van Hateren 1992; Dong & Atick 1995).
"""

from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from whybrain.core import InputError
from whybrain.metrics.filters import linear_channel
from whybrain.models.filters.bank import FilterBank

Form: TypeAlias = Literal["dense", "convolutional", "temporal"]
FEWEST_FRAMES = 4


class LinearFilters(FilterBank):
    """``kernel`` is the one filter of a convolutional or temporal bank. ``power`` is for each output."""

    kind = "linear_infomax"
    kernel: Tensor
    views: Tensor

    def __init__(
        self,
        n_cells: int,
        form: Form,
        input_noise: float,
        output_noise: float,
        power: float,
        drift_speed: float,
        **bank: Any,
    ) -> None:
        super().__init__(nn.ReLU(), {"dense": n_cells, "convolutional": 1, "temporal": 4}[form], **bank)
        self.form, self.input_noise, self.output_noise, self.power = form, input_noise, output_noise, power
        self.init |= {"form": form, "input_noise": input_noise, "output_noise": output_noise, "power": power}
        self.init |= {"drift_speed": drift_speed}
        if form != "dense":
            n_channels, size, _ = self.shape
            if n_channels != 1:
                raise InputError(f"model.form={form} filters grey images. Use data.channels=1.")
            # What each view shows the kernel, as weights on the pixels: (n_filters, *kernel.shape, n_inputs).
            views = _drifts(size, drift_speed) if form == "temporal" else _pixels(size)[None]
            self.register_buffer("views", views, persistent=False)
            self.register_buffer("kernel", torch.zeros(self.views.shape[1:-1], dtype=torch.float64))
            start = self.filters[0, : self.kernel.numel()].view(self.kernel.shape).double()
            self.set_kernel(start, torch.zeros(size**2))
            drive: Any = self.get_submodule("module.drive")
            drive.stride = (1, 1)

    @property
    def budget(self) -> float:
        return self.power * (len(self.filters) if self.form == "dense" else self.kernel.numel())

    def set_kernel(self, kernel: Tensor, mean_patch: Tensor) -> None:
        self.kernel.copy_(kernel)
        self.set_filters(kernel.flatten() @ self.views.flatten(1, -2), mean_patch)

    def spectrum(self, covariance: Tensor) -> Tensor:
        """The patches' variance at each of the kernel's frequencies. A Hann window keeps their edges out of it."""
        views, axes = self.views, tuple(range(1, self.views.ndim - 1))
        for axis in axes:
            window = torch.hann_window(views.shape[axis] + 2, periodic=False, dtype=views.dtype)[1:-1].to(views)
            views = (views.movedim(axis, -1) * window / window.square().mean().sqrt()).movedim(-1, axis)
        waves = torch.fft.fftn(views, dim=axes, norm="ortho")
        real, imaginary = ((part @ covariance * part).sum(-1) for part in (waves.real, waves.imag))
        return (real + imaginary).mean(0).clamp_min(0)

    def noise_shares(self, spectrum: Tensor) -> Tensor:
        """Input noise over signal and noise. A frequency that has neither counts as all noise."""
        total = spectrum + self.input_noise**2
        return torch.where(total > linear_channel.NEGLIGIBLE * total.max(), self.input_noise**2 / total, 1)

    def information(self, covariance: Tensor) -> float:
        """Bits per patch, or per run of frames, with the filters scaled to spend the budget exactly."""
        input_variance, output_variance = self.input_noise**2, self.output_noise**2
        covariance = covariance.to(self.filters.device)
        if self.form == "dense":
            parts = linear_channel.response_covariances(self.filters.double(), covariance, input_variance, self.budget)
            return float(linear_channel.linear_information(*parts, output_variance))
        spectrum = self.spectrum(covariance)
        powers = torch.fft.fftn(self.kernel).abs().square() * (spectrum + input_variance)
        powers *= self.budget / powers.sum()
        return float(linear_channel.mode_information(powers, self.noise_shares(spectrum), output_variance).sum())

    def optimum(self, covariance: Tensor) -> tuple[float, Tensor]:
        """The closed form's bits, and its filters if the bank is dense, or else its gain at each frequency."""
        input_variance, output_variance = self.input_noise**2, self.output_noise**2
        if self.form == "dense":
            filters, _, bits = linear_channel.optimal_filters(
                covariance.numpy(), input_variance, output_variance, self.budget, len(self.filters)
            )
            return bits, torch.from_numpy(filters)
        spectrum = self.spectrum(covariance)
        powers, bits = linear_channel.allocate_power(self.noise_shares(spectrum).numpy(), output_variance, self.budget)
        return bits, (torch.from_numpy(powers) / (spectrum + input_variance).clamp_min(1e-300)).sqrt()

    def kernel_with(self, gains: Tensor) -> Tensor:
        """Information does not depend on phase, so this is the most compact kernel with these gains.

        In space that is the symmetric one. In time it is the causal one with the least delay, whose
        phase follows from the cepstrum.
        """
        if self.form == "convolutional":
            return torch.fft.fftshift(torch.fft.ifft2(gains).real)
        cepstrum = torch.fft.ifft(gains.clamp_min(0.1 * gains.max()).log()).real  # a stop band would delay it endlessly
        lags = torch.arange(len(gains), device=gains.device)
        folded = cepstrum * torch.where(lags == 0, 1, 1 + torch.sign(len(gains) - 2 * lags))
        return torch.fft.ifft(torch.polar(gains, torch.fft.fft(folded).imag)).real


def _pixels(size: int) -> Tensor:
    return torch.eye(size**2, dtype=torch.float64).view(size, size, -1)


def _drifts(size: int, speed: float) -> Tensor:
    """For each direction, what a receptor saw 0, 1, 2, ... frames ago, interpolated between pixels."""
    n_frames = int((size - 1) / speed) + 1
    if not FEWEST_FRAMES <= n_frames <= 16 * size:
        raise InputError(
            f"At model.drift_speed={speed:g} px a frame, a patch of {size} px lasts {n_frames} frames, but "
            f"{FEWEST_FRAMES} to {16 * size} are needed. Change the speed or data.size."
        )
    places = speed * torch.arange(n_frames, dtype=torch.float64)
    along = (1 - (places[:, None] - torch.arange(size)).abs()).relu()
    row, column = _pixels(size)[size // 2], _pixels(size)[:, size // 2]
    return torch.stack([path @ line for line in (row, column) for path in (along, along.flip(1))])

"""The scale hyperprior (Balle et al. 2018) in plain torch, at the size of CompressAI's bmshj2018-hyperprior."""

import numpy as np
import torch
from constriction import stream
from torch import nn

WIDTH, N_LATENTS, STRIDE = 128, 192, 64
GAUSSIAN = stream.model.QuantizedGaussian(-127, 127, mean=0.0)
SIDE_PRIOR = stream.model.QuantizedGaussian(-127, 127, mean=0.0, std=2.0)


class GDN(nn.Conv2d):
    def __init__(self, inverse):
        super().__init__(WIDTH, WIDTH, 1)
        self.inverse = inverse
        self.weight.data, self.bias.data = 0.1 * torch.eye(WIDTH)[..., None, None], torch.ones(WIDTH)

    def forward(self, maps):
        energy = super().forward(maps * maps)
        return maps * (energy.sqrt() if self.inverse else energy.rsqrt())


def down(n_inputs=WIDTH, n_outputs=WIDTH):
    return nn.Conv2d(n_inputs, n_outputs, 5, 2, 2)


def up(n_inputs=WIDTH, n_outputs=WIDTH):
    return nn.ConvTranspose2d(n_inputs, n_outputs, 5, 2, 2, 1)


class Hyperprior(nn.Module):
    def __init__(self):
        super().__init__()
        self.analyse = nn.Sequential(
            down(3), GDN(False), down(), GDN(False), down(), GDN(False), down(n_outputs=N_LATENTS)
        )
        self.synthesise = nn.Sequential(up(N_LATENTS), GDN(True), up(), GDN(True), up(), GDN(True), up(n_outputs=3))
        self.summarise = nn.Sequential(nn.Conv2d(N_LATENTS, WIDTH, 3, 1, 1), nn.ReLU(), down(), nn.ReLU(), down())
        self.predict = nn.Sequential(up(), nn.ReLU(), up(), nn.ReLU(), nn.Conv2d(WIDTH, N_LATENTS, 3, 1, 1), nn.ReLU())
        self.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def compress(self, pixels):
        """Both sides of the image must be multiples of ``STRIDE``."""
        latents = self.analyse(torch.tensor(pixels)[None].permute(0, 3, 1, 2) / 255)
        side, coder = self.summarise(latents.abs()).round(), stream.queue.RangeEncoder()
        coder.encode(side.int().numpy().ravel(), SIDE_PRIOR)
        coder.encode(latents.round().int().numpy().ravel(), GAUSSIAN, self._scales(side))
        return np.r_[np.uint32(side.shape[2:]), coder.get_compressed()].tobytes()

    @torch.inference_mode()
    def decompress(self, content):
        words = np.frombuffer(content, np.uint32)
        (rows, columns), coder = words[:2].tolist(), stream.queue.RangeDecoder(words[2:])
        side = torch.from_numpy(coder.decode(SIDE_PRIOR, WIDTH * rows * columns)).view(1, WIDTH, rows, columns)
        latents = torch.from_numpy(coder.decode(GAUSSIAN, self._scales(side.float())))
        image = self.synthesise(latents.view(1, N_LATENTS, 4 * rows, 4 * columns).float())[0]
        return (255 * image.clamp(0, 1)).round().byte().permute(1, 2, 0).numpy()

    def _scales(self, side):
        return self.predict(side).clamp(min=0.11).numpy().ravel()

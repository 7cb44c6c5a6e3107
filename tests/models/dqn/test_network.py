import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from whybrain.models.dqn.binary import BinaryLayers
from whybrain.models.dqn.network import Values
from whybrain.models.seeding import seeded


@given(
    st.tuples(*[st.integers(3, 13)] * 2, st.integers(1, 5)), st.sampled_from([0, 0.03, 0.5]), st.sampled_from([None, 0])
)
def test_the_sparse_layers_and_their_gradients_are_torchs(shape, density, body):
    with seeded(0):
        layers, grids, gradient = BinaryLayers(shape, 21, body), torch.rand(7, *shape) < density, torch.randn(7, 21)
    outputs = layers(grids), layers.dense(grids)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(output, list(layers.parameters()), gradient) for output in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_window_moves_with_the_body():
    layers, grids = BinaryLayers((10, 10, 2), 8, body=0), torch.zeros(3, 10, 10, 2, dtype=torch.bool)
    layers.filters.data.zero_()
    for grid, (body, other) in zip(grids, [((1, 1), (2, 3)), ((7, 5), (8, 7)), ((7, 5), (8, 6))], strict=True):
        grid[(*body, 0)] = grid[(*other, 1)] = True
    first, shifted, different = layers(grids)
    assert torch.equal(first, shifted)
    assert not torch.equal(first, different)
    with pytest.raises(ValueError, match="Expected boolean grids"):
        layers(grids[:, :9])


def test_a_dueling_head_is_value_plus_centred_advantage():
    head, hidden = Values(5, 3, n_quantiles=2, dueling=True, scale=10), torch.randn(4, 5)
    streams = (hidden @ head.weight.T + head.bias).view(4, 2, 4).detach().numpy()
    advantages, value = streams[..., :3], streams[..., 3:]
    np.testing.assert_allclose(
        head(hidden).detach(), 10 * (value + advantages - advantages.mean(2, keepdims=True)), atol=1e-5
    )

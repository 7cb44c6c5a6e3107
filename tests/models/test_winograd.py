import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from whybrain.models.winograd import CHANNELS_PER_PX, BatchNorm, Conv3x3, MaxPool


@given(size=st.integers(2, 18), n_images=st.integers(2, 4), n_outputs=st.integers(1, 5))
def test_outputs_and_gradients_equal_pytorchs_own(size, n_images, n_outputs):
    n_inputs = CHANNELS_PER_PX * size
    torch.manual_seed(size)
    maps = torch.randn(n_images, n_inputs, size, size, requires_grad=True)
    conv, norm, plain_norm = Conv3x3(n_inputs, n_outputs), BatchNorm(n_outputs), nn.BatchNorm2d(n_outputs)
    ours = MaxPool()(norm(conv(maps)))
    expected = functional.max_pool2d(plain_norm(functional.conv2d(maps, conv.weight, padding=1)), 3, 2, 1)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(norm.running_var, plain_norm.running_var)
    direction = torch.randn(expected.shape)
    gradients = [torch.autograd.grad(output, (maps, conv.weight), direction) for output in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_the_fast_path_is_taken_in_training_only(training):
    output = Conv3x3(32, 3).train(training)(torch.randn(2, 32, 8, 8))
    assert output.is_contiguous() != training

import numpy as np
import pytest
from skimage.transform import downscale_local_mean

from whybrain.core import InputError
from whybrain.data.exposure import Normalised, in_linear_light, sharp_block, without_frame
from whybrain.data.images import read_image
from whybrain.data.splits import Split


def test_a_thin_blank_frame_is_cut_off_and_a_background_is_not():
    scene = np.random.default_rng(0).random((3, 520, 600), dtype=np.float32)
    framed = np.pad(scene, ((0, 0), (0, 1), (2, 1)))
    plain, trimmed = Normalised([scene, framed], 1, equal_mean=False, unit_variance=True)
    np.testing.assert_allclose(trimmed, plain, atol=1e-5)
    assert without_frame(np.pad(scene[:, :20, :20], ((0, 0), (4, 4), (4, 4)))).shape == (3, 28, 28)


def test_van_haterens_border_is_cut_off(real_data):
    assert without_frame(read_image(real_data / "formats/imk00152.iml")).shape == (1, 1024, 1532)


def test_only_8_bit_images_have_their_gamma_undone():
    levels = np.arange(256, dtype=np.float32).reshape(1, 16, 16)
    np.testing.assert_allclose(in_linear_light(levels / 255)[0, 8, 0], 0.2195, atol=1e-4)
    np.testing.assert_array_equal(in_linear_light(levels / 65535), levels / 65535)


def test_downsampling_averages_whole_blocks_before_the_contrast_is_set():
    scene = np.random.default_rng(0).random((1, 13, 17), dtype=np.float32)
    expected = downscale_local_mean(scene[:, :12, :15], (1, 3, 3))
    small = Normalised([scene], 1, equal_mean=False, unit_variance=True, downsample=3)[0]
    np.testing.assert_allclose(small, (expected - expected.mean()) / expected.std(), atol=1e-5)
    with pytest.raises(InputError, match="leaves nothing"):
        Normalised([scene], 1, equal_mean=False, unit_variance=False, downsample=14)[0]


@pytest.mark.parametrize(("side", "patch_size", "block"), [(32, 16, 1), (200, 16, 2), (900, 16, 3), (300, 128, 1)])
def test_only_images_with_room_to_spare_are_downsampled_unasked(side, patch_size, block):
    assert sharp_block(Split.whole([np.zeros((1, side, 1000))]), patch_size) == block

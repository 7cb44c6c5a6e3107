import pytest

from whybrain.probes.ranking import short_names


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["/home/me/runs/cnn", "/home/me/runs/cnn (untrained)", "pixels"], ["cnn", "cnn (untrained)", "pixels"]),
        (["runs/a/cnn", "runs/ab/cnn", "timm:resnet18"], ["a/cnn", "ab/cnn", "timm:resnet18"]),
        (["runs/pixels", "pixels"], ["runs/pixels", "pixels"]),
        (["/data/cnn", "runs/cnn"], ["/data/cnn", "runs/cnn"]),
        (["gabor"], ["gabor"]),
    ],
)
def test_figures_drop_shared_folders_but_keep_models_apart(names, expected):
    assert short_names(names) == dict(zip(names, expected, strict=True))

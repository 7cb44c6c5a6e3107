import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

import whybrain as wb
from whybrain.models.backbones import Backbone, preprocessing
from whybrain.models.checkpoints import save_model
from whybrain.models.cnn import CNN

IMAGES = torch.rand(2, 3, 20, 30, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "build",
    [
        lambda: CNN(["a", "b"], 16, [4, 8], seed=3, mirror=False),
        lambda: Backbone("timm:test_vit", ["a", "b"], 32, seed=3),
        lambda: Backbone("torchvision:squeezenet1_1", ["a", "b"], 32, seed=3),
    ],
)
def test_a_model_reloads_from_its_file_alone_and_so_does_its_untrained_start(tmp_path, build):
    model = build().eval()
    start = model(IMAGES)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.01)
    save_model(model, tmp_path / "model.pt")
    assert torch.load(tmp_path / "model.pt", weights_only=True).keys() == {"format", "kind", "init", "state_dict"}
    loaded = wb.load(tmp_path)
    assert loaded.classes == ("a", "b")
    assert torch.equal(loaded(IMAGES), model(IMAGES))
    assert torch.equal(wb.untrained(loaded)(IMAGES), start)
    assert not torch.equal(loaded(IMAGES), start)


def test_preprocessing_comes_from_the_weights_own_config():
    assert preprocessing("timm:vit_base_patch16_384") == (384, [0.5] * 3, [0.5] * 3)
    assert preprocessing("timm:resnet18.a1_in1k") == (224, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    assert preprocessing("torchvision:vit_b_16.IMAGENET1K_SWAG_E2E_V1").size == 384


@pytest.mark.parametrize("name", ["squeezenet1_1", "googlenet"])
@pytest.mark.filterwarnings("ignore:auxiliary heads")
def test_torchvisions_weights_give_torchvisions_answer(monkeypatch, name):
    weights = torchvision.models.get_model_weights(name).DEFAULT
    options = {"init_weights": False} if name == "googlenet" else {}
    stand_in = torchvision.models.get_model(name, **options).state_dict()
    monkeypatch.setattr(torchvision.models._api, "load_state_dict_from_url", lambda *_, **__: stand_in)
    images, transform = torch.rand(1, 3, 224, 224), weights.transforms()
    reference = torchvision.models.get_model(name, weights=weights).eval()
    first = "conv1" if name == "googlenet" else "features.0"
    normalised = torchvision.transforms.functional.normalize(images, transform.mean, transform.std)
    expected = wb.Layers(reference, first).represent(normalised)[first]
    torch.testing.assert_close(wb.load(f"torchvision:{name}", [first]).represent(images)[first], expected)

    tuned = Backbone(f"torchvision:{name}", ["a", "b"], 64)
    tuned.load_pretrained()
    key, value = next(iter(tuned.module.state_dict().items()))
    assert torch.equal(value, stand_in[key])
    assert tuned(images).shape == (1, 2)


def test_weights_with_no_read_out_can_be_fine_tuned(tmp_path, monkeypatch):
    """As are those of DINO and other self-supervised networks."""
    monkeypatch.setenv("WHYBRAIN_DATA", str(tmp_path))
    monkeypatch.setattr(timm.models._registry._model_pretrained_cfgs["test_vit"], "num_classes", 0)
    (tmp_path / "timm").mkdir()
    save_file(weights := timm.create_model("test_vit").state_dict(), tmp_path / "timm/test_vit.r160_in1k.safetensors")
    assert "head.weight" not in weights
    tuned = Backbone("timm:test_vit", ["a", "b"], 32)
    tuned.load_pretrained()
    assert torch.equal(tuned.module.cls_token, weights["cls_token"])
    assert tuned(IMAGES).shape == (2, 2)


def test_mirrored_glances_make_the_answer_but_not_the_layers_blind_to_mirroring():
    model, images = CNN(["a", "b"], 16, [4, 8], seed=0, mirror=True).eval(), IMAGES[..., :16, :16]
    torch.testing.assert_close(model(images), model(images.flip(-1)))
    assert not torch.allclose(model.represent(images)["pool"], model.represent(images.flip(-1))["pool"])

"""Downloads that go wrong. Every address is a server of the test's own, on the loopback interface."""

import gzip
import hashlib
import io
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

import whybrain as wb
from whybrain.data import downloads
from whybrain.data.downloads import Download, fetch
from whybrain.data.standard_sets import open_standard_set

CONTENT = b"spikes" * 1000
FAULTS = {"cut": "cut short", "wrong": "wrong checksum", "absent": "failed", "dropped": "failed", "offline": "failed"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, fault, name = self.path.split("/")
        content = self.server.files.get(name, CONTENT)
        self.server.requests.append(name)
        if fault == "dropped":
            return
        self.send_response(404 if fault == "absent" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "wrong": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """``server.at(fault)`` is the address of a folder whose downloads have that fault."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        ports = {"offline": closed.getsockname()[1]}
        server.at = lambda fault: f"http://127.0.0.1:{ports.get(fault, server.server_port)}/{fault}/"
        server.files, server.requests = {}, []
        monkeypatch.setenv("WHYBRAIN_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("urllib.request._opener", None)  # it remembers the proxies of its first use
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def files_left():
    return [path for path in Path().rglob("*") if path.is_file()]


def serve_recordings(monkeypatch, address):
    checksum = hashlib.sha256(CONTENT).hexdigest()
    catalogue = {name: Download(checksum, address + Path(name).name) for name in downloads.catalogue()}
    monkeypatch.setattr(downloads, "catalogue", lambda: catalogue)


def test_a_file_is_downloaded_once_and_quietly_and_again_if_damaged(server, tmp_path, capfd, monkeypatch):
    serve_recordings(monkeypatch, server.at("sound"))
    path = tmp_path / "data" / (name := "cowley_v4/images_210325.zip")
    assert fetch([name]) == fetch([name]) == [path]
    assert (path.read_bytes(), len(server.requests), len(files_left())) == (CONTENT, 1, 1)
    assert capfd.readouterr() == ("", "")
    Path("usual").touch()
    assert path.stat().st_mode == Path("usual").stat().st_mode
    path.write_bytes(b"spi")
    assert fetch([name])[0].read_bytes() == CONTENT


@pytest.mark.parametrize("fault", FAULTS)
def test_a_recording_leaves_nothing_and_says_what_to_put_where(server, refusal, monkeypatch, tmp_path, fault):
    serve_recordings(monkeypatch, server.at(fault))
    message = refusal("evaluate", "checkpoint=pixels", "recording=cowley_v4")
    assert FAULTS[fault] in message
    for name in ("images_210325.zip", "responses_210325.npy"):
        assert f"save {server.at(fault)}{name}\n    as {tmp_path / 'data/cowley_v4' / name}" in message
    assert files_left() == []


def test_a_data_folder_that_cannot_be_made_is_named(server, refusal, monkeypatch):
    serve_recordings(monkeypatch, server.at("sound"))
    Path("data").touch()
    assert "data cannot be written to" in refusal("evaluate", "checkpoint=pixels", "recording=cowley_v4")


def test_the_cache_folder_is_the_default(monkeypatch):
    monkeypatch.delenv("WHYBRAIN_DATA", raising=False)
    assert "whybrain" in downloads.data_folder().parts[-2:]


def serve_standard_sets(server, monkeypatch, fault):
    for side in ("train", "t10k"):
        images, labels = (
            struct.pack(">4i", 2051, 3, 28, 28) + bytes(3 * 28 * 28),
            struct.pack(">2i3B", 2049, 3, 7, 8, 9),
        )
        server.files[f"{side}-images-idx3-ubyte.gz"] = gzip.compress(images)
        server.files[f"{side}-labels-idx1-ubyte.gz"] = gzip.compress(labels)
    sets, resources = (
        torchvision.datasets,
        [(name, hashlib.md5(each).hexdigest()) for name, each in server.files.items()],
    )
    monkeypatch.setattr(sets.MNIST, "resources", resources)
    monkeypatch.setattr(sets.MNIST, "mirrors", [server.at(fault)])
    monkeypatch.setattr(sets.CIFAR10, "url", server.at(fault) + sets.CIFAR10.filename)
    monkeypatch.setattr(sets.DTD, "_URL", server.at(fault) + "dtd.tar.gz")


@pytest.mark.parametrize("fault", ["cut", "wrong", "offline"])
def test_a_standard_set_leaves_nothing_and_says_what_to_put_where(server, refusal, monkeypatch, tmp_path, fault):
    serve_standard_sets(server, monkeypatch, fault)
    for name, place in {
        "mnist": "MNIST/raw/t10k-labels-idx1-ubyte.gz",
        "cifar10": "cifar-10-python.tar.gz",
        "dtd": "dtd/dtd.tar.gz",
    }.items():
        message = refusal("train", "experiment=cnn", f"data={name}", "recording=null", "out=run")
        assert FAULTS[fault] in message
        assert f"{server.at(fault)}{Path(place).name}\n    as {tmp_path / 'data/torchvision' / place}" in message
    assert files_left() == []


def test_a_standard_set_is_unpacked_from_what_is_there_with_no_network(server, monkeypatch):
    serve_standard_sets(server, monkeypatch, "sound")
    assert open_standard_set("MNIST")[1].targets.tolist() == [7, 8, 9]
    monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [server.at("offline")])
    Path("data/torchvision/MNIST/raw/t10k-labels-idx1-ubyte").write_bytes(b"cut")
    assert open_standard_set("MNIST")[1].targets.tolist() == [7, 8, 9]


@pytest.mark.parametrize("fault", ["cut", "wrong", "offline"])
def test_torchvisions_weights_leave_nothing_and_may_be_put_in_place(
    server, refusal, monkeypatch, trap, tmp_path, fault
):
    torch.save(torchvision.models.squeezenet1_1().state_dict(), weights := io.BytesIO())
    name = f"squeezenet-{hashlib.sha256(weights.getvalue()).hexdigest()[:8]}.pth"
    server.files[name] = weights.getvalue()
    monkeypatch.setattr(torchvision.models.SqueezeNet1_1_Weights.DEFAULT.value, "url", server.at(fault) + name)
    words, path = ["checkpoint=torchvision:squeezenet1_1", "probe=layers"], tmp_path / "torch/hub/checkpoints" / name
    assert f"save {server.at(fault)}{name}\n    as {path}" in refusal("evaluate", *words)
    assert files_left() == []
    torch.save(trap, path)
    assert "wrong checksum" in refusal("evaluate", *words)
    path.write_bytes(weights.getvalue())
    assert wb.load("torchvision:squeezenet1_1").name == "torchvision:squeezenet1_1"


def test_timms_weights_may_be_put_in_place(server, refusal, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    message = refusal("evaluate", "checkpoint=timm:test_vit", "probe=layers")
    path = tmp_path / "data/timm/test_vit.r160_in1k.safetensors"
    assert (
        f"save https://huggingface.co/timm/test_vit.r160_in1k/resolve/main/model.safetensors\n    as {path}" in message
    )
    assert files_left() == []

    path.parent.mkdir(parents=True)
    save_file(weights := timm.create_model("test_vit").state_dict(), path)
    assert torch.equal(wb.load("timm:test_vit").module.pos_embed, weights["pos_embed"])

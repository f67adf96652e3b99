"""Pretrained weights from the real hub, and from a stand-in on this machine."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from safetensors.numpy import save_file

from sampan.vision import models


def downloaded(repository):
    """The folder of a model on the hub. The test skips if that cannot be had."""
    files = ["config.json", "model.safetensors"]
    try:
        paths = [huggingface_hub.hf_hub_download(repository, file) for file in files]
    except OSError as error:
        pytest.skip(f"{repository} cannot be downloaded: {error}")
    return paths[0].removesuffix("config.json")


def factory(name):
    """The function, and its options, for a name in the catalogue."""
    function, _, scale = (name, "", "") if hasattr(models, name) else name.partition("_x")
    options = {"scale": float(scale)} if scale else {}
    if function.endswith("_bn"):
        function, options = function.removesuffix("_bn"), {"batch_norm": True}
    return lambda *arguments, **more: getattr(models, function)(*arguments, **options, **more)


def arrays_of(network):
    return {key: value.numpy() for key, value in network.state_dict().items()}


def in_torch_layout(state):
    """For the networks that keep torchvision's paths."""
    return {
        key.replace("._mean", ".running_mean").replace("._variance", ".running_var"): value.T.copy()
        if value.ndim == 2
        else value.copy()
        for key, value in state.items()
    }


def write_like_timm(folder, state, architecture="resnet18", settings=None, **config):
    usual = {"input_size": [3, 48, 48], "crop_pct": 0.9, "interpolation": "bicubic"}
    usual |= {"mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]}
    config |= {"architecture": architecture, "pretrained_cfg": usual | (settings or {})}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(state, folder / "model.safetensors")
    return folder


class _Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        repository, _, rest = self.path.lstrip("/").partition("/resolve/")
        file = self.server.root / repository / rest
        body = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", hashlib.sha1(rest.split("/")[0].encode()).hexdigest())
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves `hub.root/OWNER/NAME/REVISION/FILE`, and `hub.root/FILE` in place of Paddle's host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.root, server.requests = tmp_path / "hub", []
        server.root.mkdir()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("sampan.vision.models.catalogue.PADDLE_URL", url + "/")
        monkeypatch.setenv("SAMPAN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()

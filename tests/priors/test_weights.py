import hashlib
import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
import transformers
from planargs.priors.weights import ModelError, load_pretrained, locate
from safetensors.torch import load_file, save_file
from tiny_depth_models import save_tiny_mono

NEEDED = ["config.json", "model.safetensors", "preprocessor_config.json", "vocab.txt"]
UNNEEDED = [
    "pytorch_model.bin",
    "tf_model.h5",
    "model.fp16.safetensors",
    "onnx/config.json",
    "a.py",
]
COMMIT = "a" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on this machine with one model, and an empty cache."""
    state = SimpleNamespace(files=NEEDED + UNNEEDED, refused={}, requests=0, hangs_up=False)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests += 1
            if state.hangs_up:
                return b""
            name = self.path.split("?")[0].split("/")[-1]
            listing = {"id": "some/model", "siblings": [{"rfilename": f} for f in state.files]}
            body = (json.dumps(listing) if "/api/" in self.path else name).encode()
            self.send_response(state.refused.get(name, 200))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        api = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        download = partial(api.hf_hub_download, cache_dir=tmp_path / "cache")
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        yield state
        server.shutdown()


@pytest.fixture(scope="module")
def pristine_model(tmp_path_factory):
    return save_tiny_mono(tmp_path_factory.mktemp("mono"))


@pytest.fixture
def model(pristine_model, tmp_path):
    return shutil.copytree(pristine_model, tmp_path / "model")


def load(folder, model_class=transformers.AutoModelForDepthEstimation):
    return load_pretrained(folder, model_class, transformers.AutoProcessor, "cpu")


def test_only_needed_files_are_fetched_and_only_once(hub, capfd):
    heard = []
    folder = locate("some/model", announce=heard.append)
    assert sorted(path.name for path in folder.iterdir()) == NEEDED
    hub.requests = 0
    assert locate("some/model", announce=heard.append) == folder
    assert hub.requests == 0
    assert heard == ["Downloading some/model."]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("failing", NEEDED[1:])
def test_an_interrupted_download_is_finished_next_time(hub, failing):
    hub.refused[failing] = 403
    with pytest.raises(ModelError, match="some/model"):
        locate("some/model")
    hub.refused.clear()
    assert sorted(path.name for path in locate("some/model").iterdir()) == NEEDED


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"refused": {"model": 404}}, "status 404"),
        ({"refused": {"model": 403}}, "status 403"),
        ({"hangs_up": True}, "cannot be reached"),
        ({"files": ["config.json", "pytorch_model.bin"]}, "no .safetensors"),
    ],
)
def test_a_failing_hub_is_asked_once_and_reported_in_one_line(hub, change, cause):
    vars(hub).update(change)
    with pytest.raises(ModelError, match=cause) as caught:
        locate("some/model")
    assert "\n" not in str(caught.value)
    assert hub.requests == 1


def test_offline_mode_and_wrong_names_ask_no_hub(hub, tmp_path, monkeypatch):
    (tmp_path / "weights.pth").touch()
    for name, cause in [
        (str(tmp_path / "gone"), "does not exist"),
        ("./gone", "does not exist"),
        (str(tmp_path / "weights.pth"), "is a file"),
        ("two words", "two words is no folder"),
    ]:
        with pytest.raises(ModelError, match=cause):
            locate(name)
    with pytest.raises(ModelError, match="needs the package absent_package"):
        locate("some/model", ["absent_package"])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        locate("some/model")
    assert hub.requests == 0


@pytest.mark.parametrize("name", NEEDED[:3])
def test_a_folder_that_lacks_a_file_says_which(model, name):
    (model / name).unlink()
    with pytest.raises(ModelError, match="lacks .*" + name.removeprefix("model")):
        locate(str(model))


def test_a_missing_shard_is_noticed(model):
    index = {"weight_map": {"a": "model.safetensors", "b": "second.safetensors"}}
    (model / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ModelError, match=r"lacks second\.safetensors"):
        locate(str(model))


def test_locating_loads_no_torch(model):
    code = "import sys, planargs.priors.weights as w; w.locate(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, model], text=True).split()
    assert not {"torch", "transformers"} & set(loaded)


def test_a_model_loads_quietly_with_its_own_weights(model, capfd):
    loaded, _ = load(model)
    assert torch.equal(loaded.head.conv1.weight, load_file(model / NEEDED[1])["head.conv1.weight"])
    assert not loaded.training
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("replacement", [{}, {"head.conv1.bias": torch.zeros(99)}])
def test_tensors_are_never_filled_at_random(model, replacement):
    tensors = load_file(model / NEEDED[1])
    del tensors["head.conv1.bias"]
    save_file(tensors | replacement, model / NEEDED[1])
    with pytest.raises(ModelError, match=r"head\.conv1\.bias"):
        load(model)


def test_a_cut_file_and_another_architecture_are_refused(model):
    with pytest.raises(ModelError, match="AutoModelForMaskGeneration"):
        load(model, transformers.AutoModelForMaskGeneration)
    (model / NEEDED[1]).write_bytes((model / NEEDED[1]).read_bytes()[:-100])
    with pytest.raises(ModelError, match="cannot be loaded"):
        load(model)

"""A PyTorch module as the encoder, trained by the same patterns and procedures as the native ones."""

import copy
import json
import os
import pickle
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sidelight as sl

ROWS = 96
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 6))
IMAGES = RNG.normal(size=(ROWS, 10, 14, 2))
SIDE = np.tanh(X @ RNG.normal(size=(6, 4)))
CLASSES = (SIDE[:, 0] > 0).astype(int)
Y = np.where(np.arange(ROWS) < 32, CLASSES, np.nan)


@pytest.fixture(autouse=True)
def device(torch):
    """Every module here is made on $SIDELIGHT_DEVICE, or else on a GPU if there is one."""
    chosen = torch.device(
        os.environ.get("SIDELIGHT_DEVICE") or torch.accelerator.current_accelerator(True) or "cpu"
    )
    with chosen:
        yield chosen


def stored_layers(model, path):
    """The weights and bias of each layer of a native encoder, from its safetensors file."""
    model.save(path)
    file = path.read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:start])

    def tensor(name):
        return file[start:][slice(*header[str(name)]["data_offsets"])]

    layers = json.loads(tensor("manifest"))["graph"]["encoders"][0]["network"]["layers"]
    return [
        [np.frombuffer(tensor(name), "f4").copy() for name in (layer["weights"]["values"], layer["bias"])]
        for layer in layers
    ]


def twin(torch, layers, images):
    """The same network in PyTorch."""
    nn = torch.nn
    (first, first_bias), (second, second_bias) = [map(torch.tensor, layer) for layer in layers]
    if images:
        start = nn.Conv2d(2, 3, 3)
        start.weight.data = first.reshape(3, 3, 2, 3).permute(3, 2, 0, 1).contiguous()
        between = [nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
        second = second.reshape(4, 6, 3, 4).permute(2, 0, 1, 3)
    else:
        start, between = nn.Linear(6, 8), [nn.ReLU()]
        start.weight.data = first.reshape(6, 8).T.contiguous()
    end = nn.Linear(second.numel() // 4, 4)
    end.weight.data = second.reshape(-1, 4).T.contiguous()
    start.bias.data, end.bias.data = first_bias, second_bias
    return nn.Sequential(start, *between, end, nn.ReLU())


@pytest.mark.parametrize(
    ("pattern", "procedure", "optimizer", "images"),
    [
        ("none", "auto", "nesterov", False),
        ("multi-task", "simultaneous", "nesterov", False),
        ("multi-task", "finetune", "adam", False),
        ("multi-task", "decoupled", "nesterov", True),
    ],
)
def test_gradients_agree_with_the_native_encoders(torch, tmp_path, pattern, procedure, optimizer, images):
    """From the same weights and on the same batches, both take the same steps."""
    encoder = sl.encoders.Conv([3], 3, 4, dropout=0) if images else sl.encoders.Dense([8, 4])
    rows = IMAGES if images else X

    def trained(encoder, rate):
        options = {"procedure": procedure, "optimizer": optimizer, "batch_size": 16, "epochs": 3}
        return sl.SideClassifier(pattern, encoder=encoder, learning_rate=rate, **options).fit(
            rows, Y, side=SIDE
        )

    untrained = trained(encoder, 1e-20)
    module = twin(torch, stored_layers(untrained, tmp_path / "model"), images)
    start = untrained.encoder_.transform(rows)
    native, external = (trained(one, 0.02).encoder_.transform(rows) - start for one in (encoder, module))
    assert np.abs(native).max() > 0.01
    assert_allclose(external, native, atol=1e-3 * np.abs(native).max())


@pytest.fixture
def module(torch):
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 8))


def quick(module, pattern="multi-task", **options):
    return sl.SideClassifier(pattern, encoder=module, epochs=10, learning_rate=0.02, **options)


@pytest.mark.parametrize("pattern", ["auto", "direct", "multi-view", "distance", "distillation"])
def test_patterns_train_a_module(module, pattern):
    assert quick(module, pattern).fit(X, Y, side=SIDE).score(X[32:], CLASSES[32:]) > 0.8


def test_the_users_module_and_generator_are_left_alone(torch, module):
    before, generator = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    one, two = (quick(module, n_jobs=n).fit(X, Y, side=SIDE).predict_proba(X) for n in (1, 2))
    assert_array_equal(one, two)
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())
    assert torch.equal(generator, torch.get_rng_state())


def test_frozen_parameters_stay(torch):
    module = torch.nn.Linear(6, 3).double().requires_grad_(False)
    standard = (X - X.mean(0)) / X.std(0)
    found = quick(module).fit(standard, Y, side=SIDE).encoder_.transform(standard)
    assert_allclose(found, module(torch.tensor(standard)).cpu(), atol=0.02)


def test_files_pickles_and_clones(torch, module, tmp_path):
    model, path = quick(module).fit(X, Y, side=SIDE), tmp_path / "model.safetensors"
    model.save(path)
    pickled = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    for other in (sl.load(path, encoder=module), pickled, clone(model).fit(X, Y, side=SIDE)):
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"load\(path, encoder=module\)"):
        sl.load(path)
    with pytest.raises(ValueError, match="give a module like the one"):
        sl.load(path, encoder=torch.nn.Linear(6, 8))
    with pytest.raises(ValueError, match="PyTorch"):
        model.export_onnx(tmp_path / "model.onnx")


def test_a_modules_own_error_comes_back_as_it_was(torch):
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        quick(torch.nn.Linear(5, 3)).fit(X, Y, side=SIDE)
    with pytest.raises(TypeError, match="returned a tuple"):
        quick(torch.nn.LSTM(6, 3)).fit(X, Y, side=SIDE)


@pytest.mark.parametrize("held", ["frozen and eval", "frozen", "eval", None])
def test_a_part_that_is_frozen_or_in_eval_mode_keeps_its_statistics(torch, held):
    nn = torch.nn
    backbone = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))
    backbone.requires_grad_("frozen" not in str(held)).train("eval" not in str(held))
    module, seen = nn.Sequential(backbone, nn.Linear(8, 4), nn.BatchNorm1d(4)), {}
    for name, part in (("backbone", backbone[1]), ("head", module[2])):
        part.register_forward_hook(lambda part, *_, name=name: seen.update({name: part.running_mean.clone()}))
    sl.SideEncoder("multi-task", encoder=module, epochs=3).fit(X, side=SIDE).transform(X)
    assert seen["backbone"].any() == (held is None)
    assert seen["head"].any()
    assert backbone.training == ("eval" not in str(held))


def progress(module, **options):
    """How far the side loss falls."""
    options = {"optimizer": "adam", "learning_rate": 1e-4, "epochs": 40, "batch_size": 16} | options
    (losses,) = sl.SideEncoder("direct", encoder=module, **options).fit(X, side=SIDE).losses_.values()
    return losses[:2].mean() - losses[-2:].mean()


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_and_autocast_learn_as_single_precision_does(torch, device, precision):
    torch.manual_seed(0)
    half, module, seen = getattr(torch, precision), torch.nn.Linear(6, 4), set()
    expected = progress(module)
    module.register_forward_hook(lambda _, inputs, outputs: seen.add((outputs.dtype, outputs.requires_grad)))
    with torch.autocast(device.type, half):
        assert progress(module) == pytest.approx(expected, rel=0.1)
    assert seen == {(half, True), (torch.float32, False)}
    assert progress(module.to(half)) == pytest.approx(expected, rel=0.1)


def test_a_lazy_module_follows_the_seed(torch):
    module = torch.nn.LazyLinear(4)
    one, same, other = (
        sl.SideEncoder("direct", encoder=module, epochs=1, learning_rate=1e-9, random_state=seed)
        .fit(X, side=SIDE)
        .transform(X)
        for seed in (1, 1, 2)
    )
    assert_array_equal(one, same)
    assert np.abs(one - other).max() > 0.1


def test_extra_state_is_saved_unless_it_holds_code(torch, tmp_path):
    class Scaled(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows) * self.extra["factor"]

        def get_extra_state(self):
            return self.extra

        def set_extra_state(self, extra):
            self.extra = extra

    def module(**extra):
        made = Scaled(6, 4)
        made.extra = extra
        return made

    for saved, given in [
        (module(factor=2), module(factor=-1)),
        (module(factor=2, call=print), module(factor=2)),
    ]:
        model = quick(saved).fit(X, Y, side=SIDE)
        model.save(tmp_path / "model")
        assert_array_equal(
            sl.load(tmp_path / "model", encoder=given).predict_proba(X), model.predict_proba(X)
        )


@pytest.mark.parametrize("pattern", ["multi-task", "auto"])
def test_a_time_limit_shortens_the_training_of_one_network(torch, pattern):
    """Without the limit, this would take a day."""
    module = torch.nn.Linear(6, 4)
    module.register_forward_hook(lambda *_: time.sleep(0.001))
    model = sl.SideClassifier(pattern, encoder=module, epochs=10**7, time_limit=1)
    with pytest.warns(sl.SidelightWarning, match="shortened"):
        model.fit(X, Y, side=SIDE)
    assert np.isfinite(model.predict_proba(X)).all()

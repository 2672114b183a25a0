"""A PyTorch module behind the core's encoder seam. The core draws the batches and computes every loss."""

from __future__ import annotations

import contextlib
import copy
import io
import itertools
import pickle
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Rows = NDArray[np.float32]
Image = tuple[int, int, int] | None

MOMENTUM = 0.9
HALF = (torch.float16, torch.bfloat16)
# It lifts gradients of 10⁻⁷ into float16's normal range. PyTorch's 2¹⁶ would skip the first steps.
FIRST_LOSS_SCALE = 2.0**10
# The archive's entry for what is no tensor. No weight's name starts with a dot.
EXTRA = ".extra"
# PyTorch has its own threads and one random generator, so the core's threads take turns.
TURN = threading.RLock()


class TorchEncoder:
    """The calls of the core's ``Module`` trait. The user's own module is only ever copied."""

    # The precision of an autocast around the fit. It holds for one thread, so each step enters it again.
    autocast: torch.dtype | None = None

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self.trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self.optimizer: Any = None
        self.outputs: Any = None
        self.weight_decay = 0.0
        self.seeds = np.random.default_rng(0)
        tensors = itertools.chain(module.parameters(), module.buffers())
        first = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        self.device, self.dtype = first.device, first.dtype
        if torch.amp.is_autocast_available(self.device.type) and torch.is_autocast_enabled(self.device.type):
            self.autocast = torch.get_autocast_dtype(self.device.type)

    def seeded(self, seed: int) -> TorchEncoder:
        """Make the weights that a lazy module draws follow ``seed``."""
        self.seeds = np.random.default_rng(seed)
        return self

    def copy(self) -> TorchEncoder:
        """Return an independent module with the same weights."""
        with TURN:
            twin = TorchEncoder(copy.deepcopy(self.module))
            twin.autocast, twin.seeds = self.autocast, copy.deepcopy(self.seeds)
            return twin

    def start(self, optimizer: str, weight_decay: float, seed: int) -> None:
        """Make a new optimiser. Each step sets its rate."""
        self.weight_decay, self.seeds = weight_decay, np.random.default_rng(seed)
        self.module.zero_grad()
        # Half precision loses small steps and small gradients, so the steps are taken on copies in single
        # precision, and the loss is scaled up (Micikevicius et al., 2018).
        self.exact = [one.detach().float() if one.dtype in HALF else one for one in self.trained]
        is_narrow = torch.float16 in (self.autocast, *(one.dtype for one in self.trained))
        self.scaler = torch.amp.GradScaler(self.device.type, FIRST_LOSS_SCALE, enabled=is_narrow)
        if self.trained and optimizer == "adam":
            self.optimizer = torch.optim.Adam(self.exact)
        elif self.trained:
            self.optimizer = torch.optim.SGD(self.exact, lr=1.0, momentum=MOMENTUM, nesterov=True)

    def forward(self, rows: Rows, image: Image) -> Rows:
        """Encode a batch in training mode."""
        cast = torch.autocast(self.device.type, self.autocast) if self.autocast else contextlib.nullcontext()
        with TURN, self._own_randomness(), torch.enable_grad(), cast:
            # Batch normalisation cannot train on one row.
            self.outputs = self._apply(rows, image, training=len(rows) > 1)
            return _to_numpy(self.outputs)

    def backward(self, gradient: Rows) -> None:
        """Add to the weights' gradient, given that of the last batch's outputs."""
        with TURN:
            outputs, self.outputs = self.outputs, None
            if outputs.requires_grad:
                outputs.backward(self.scaler.scale(torch.from_numpy(gradient).to(outputs.device)).to(outputs))

    def step(self, rate: float) -> None:
        """Decay the weights but not the biases, take one step, and clear the gradient."""
        if self.optimizer is None or all(parameter.grad is None for parameter in self.trained):
            return
        copies = [
            (own, exact) for own, exact in zip(self.trained, self.exact, strict=True) if own is not exact
        ]
        with TURN, torch.no_grad():
            for own, exact in copies:
                exact.grad, own.grad = None if own.grad is None else own.grad.float(), None
            for parameter in self.exact:
                if self.weight_decay and parameter.ndim > 1:
                    parameter.mul_(1 - rate * self.weight_decay)
            self.optimizer.param_groups[0]["lr"] = rate
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.optimizer.zero_grad()
            for own, exact in copies:
                own.copy_(exact)

    def transform(self, rows: Rows, image: Image) -> Rows:
        """Encode a batch in evaluation mode."""
        with TURN, torch.no_grad():
            # A lazy module draws its weights in its first call.
            is_lazy = any(map(torch.nn.parameter.is_lazy, self.trained or self.module.parameters()))
            with self._own_randomness() if is_lazy else contextlib.nullcontext():
                return _to_numpy(self._apply(rows, image, training=False))

    def state(self) -> bytes:
        """Return the weights in NumPy's archive format, which holds no code."""
        with TURN:
            state, archive = self.module.state_dict(), io.BytesIO()
            extra = {name: value for name, value in state.items() if not isinstance(value, torch.Tensor)}
            arrays: dict[str, Any] = {
                name: (t.float() if t.dtype == torch.bfloat16 else t).cpu().numpy()
                for name, t in state.items()
                if name not in extra
            }
            stored = {name: value for name, value in extra.items() if _holds_no_code(value)}
            arrays |= {EXTRA: np.frombuffer(_saved(stored), "u1")} if stored else {}
            np.savez(archive, **arrays)
            return archive.getvalue()

    def load_state(self, state: bytes) -> None:
        """Take the weights that `state` gave. Extra state that it left out stays as this module has it."""
        with TURN, np.load(io.BytesIO(state), allow_pickle=False) as archive:
            own = self.module.state_dict()
            found = {name: value for name, value in own.items() if not isinstance(value, torch.Tensor)}
            found |= {name: torch.from_numpy(archive[name]) for name in archive.files if name != EXTRA}
            try:
                found |= _loaded(archive[EXTRA].tobytes(), self.device) if EXTRA in archive else {}
                self.module.load_state_dict(found)
            except (RuntimeError, pickle.UnpicklingError) as error:
                raise ValueError(
                    f"give a module like the one that the model was fitted with. {error}"
                ) from None

    def _apply(self, rows: Rows, image: Image, training: bool) -> Any:
        inputs = torch.from_numpy(rows).to(self.device, self.dtype)
        if image is not None:
            inputs = inputs.reshape(len(rows), *image).permute(0, 3, 1, 2).contiguous()
        with self._mode(training):
            outputs = self.module(inputs)
        if not isinstance(outputs, torch.Tensor):
            raise TypeError(
                f"the encoder returned a {type(outputs).__name__}; wrap it so that it returns one tensor"
            )
        return outputs.flatten(1) if outputs.ndim > 1 else outputs.reshape(-1, 1)

    @contextlib.contextmanager
    def _mode(self, training: bool) -> Iterator[None]:
        """Set the mode for one call. A part that is frozen, or was left in evaluation mode, never trains."""
        given = {part: part.training for part in self.module.modules()}
        try:
            self.module.train(training)
            if training:
                for part in _frozen_parts(self.module) | {part for part, mode in given.items() if not mode}:
                    part.training = False
            yield
        finally:
            for part, mode in given.items():
                part.training = mode

    @contextlib.contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """Make dropout follow ``random_state``, and leave the user's generator as it was."""
        seed = int(self.seeds.integers(2**63))
        if self.device.type == "cpu":
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                yield
        else:
            with torch.random.fork_rng(devices=[self.device], device_type=self.device.type):
                torch.manual_seed(seed)
                yield


def _frozen_parts(module: torch.nn.Module) -> set[torch.nn.Module]:
    """Return the parts that have weights of which none learns, and everything inside them."""
    learning = [parameter.requires_grad for parameter in module.parameters()]
    if all(learning):
        return set()
    if not any(learning):
        return set(module.modules())
    return set().union(*map(_frozen_parts, module.children()))


def _saved(value: Any) -> bytes:
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def _loaded(saved: bytes, device: Any = "cpu") -> Any:
    return torch.load(io.BytesIO(saved), map_location=device, weights_only=True)


def _holds_no_code(value: Any) -> bool:
    try:
        _loaded(_saved(value))
    except (pickle.PickleError, AttributeError, TypeError):
        return False
    return True


def _to_numpy(tensor: Any) -> Rows:
    return np.ascontiguousarray(tensor.detach().to("cpu", torch.float32).numpy())

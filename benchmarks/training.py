"""A training step, beside PyTorch's with fused Nesterov SGD and channels-last convolutions.

Sidelight's time is that of a whole `fit`, with its checks, scaling and shuffling, divided by its steps.
PyTorch's is that of its best block of steps, on batches that are ready beforehand.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, report, seconds

RATE = 1e-3
# Batches in Sidelight's data, and in the cycle that PyTorch is fed.
BATCHES, PEER_BATCHES = 32, 16
ROUNDS, PEER_BLOCKS = 3, 5


@dataclass(frozen=True)
class Workload:
    encoder: sl.encoders.Conv | sl.encoders.Dense
    batch: int
    # Columns, or height, width and channels.
    row: tuple[int, ...]
    classes: int
    epochs: int
    peer_steps: int
    target: float


WORKLOADS = {
    "cnn": Workload(sl.encoders.Conv(), 20, (32, 32, 1), 20, 12, 10, 5),
    "small-dense": Workload(sl.encoders.Dense([64, 64]), 32, (50,), 10, 600, 200, 20),
    "wide-dense": Workload(sl.encoders.Dense([256, 64]), 256, (768,), 10, 20, 20, 1.8),
    "colour-cnn": Workload(sl.encoders.Conv((32, 64), kernel=3, width=64), 32, (64, 64, 3), 10, 2, 2, 2),
}


def peer_network(work: Workload) -> nn.Sequential:
    """The same encoder and head in PyTorch."""
    encoder, inputs = work.encoder, work.row[-1]
    layers: list[nn.Module] = []
    if isinstance(encoder, sl.encoders.Dense):
        for inputs, width in itertools.pairwise([work.row[-1], *encoder.widths]):
            layers += [nn.Linear(inputs, width), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(encoder.widths[-1], work.classes))
    side = work.row[0]
    for filters in encoder.filters:
        layers += [nn.Conv2d(inputs, filters, encoder.kernel), nn.ReLU(), nn.MaxPool2d(2)]
        inputs, side = filters, (side - encoder.kernel + 1) // 2
    layers += [nn.Flatten(), nn.Dropout(encoder.dropout), nn.Linear(inputs * side**2, encoder.width)]
    layers += [nn.ReLU(), nn.Dropout(encoder.dropout), nn.Linear(encoder.width, work.classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def peer_batch(work: Workload) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.rand(work.batch, *work.row) * 2 - 1
    return inputs.movedim(-1, 1), torch.randint(work.classes, (work.batch,))


def peer_step_seconds(work: Workload) -> float:
    network = peer_network(work)
    optimizer = torch.optim.SGD(network.parameters(), lr=RATE, momentum=0.9, nesterov=True, fused=True)
    batches = itertools.cycle([peer_batch(work) for _ in range(PEER_BATCHES)])

    def block() -> None:
        for inputs, labels in itertools.islice(batches, work.peer_steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs), labels).backward()
            optimizer.step()

    return min(seconds(block) for _ in range(1 + PEER_BLOCKS)) / work.peer_steps


def step_seconds(work: Workload, threads: int) -> float:
    rng, rows = np.random.default_rng(0), BATCHES * work.batch
    x, y = rng.uniform(-1, 1, (rows, *work.row)).astype(np.float32), rng.integers(work.classes, size=rows)
    model = sl.SideClassifier(
        pattern="none",
        encoder=work.encoder,
        optimizer="nesterov",
        learning_rate=RATE,
        batch_size=work.batch,
        epochs=work.epochs,
        n_jobs=threads,
    )
    return seconds(lambda: model.fit(x, y)) / (work.epochs * BATCHES)


def dense_operations(work: Workload) -> int:
    """Floating-point operations in a step, if no zero were skipped and every convolution were direct."""
    values, forward = peer_batch(work)[0], []
    for layer in peer_network(work):
        values = layer(values)
        if isinstance(layer, nn.Conv2d | nn.Linear):
            forward.append(2 * values.numel() * math.prod(layer.weight.shape[1:]))
    # Forward, to the weights, and but for the first layer to the inputs.
    return 3 * sum(forward) - forward[0]


def peak_operations_per_second() -> float:
    """The best rate of a large product, in NumPy or PyTorch."""
    size = 1536
    a, b, out = (torch.rand(size, size) for _ in range(3))
    products = [lambda: torch.mm(a, b, out=out), lambda: np.matmul(a.numpy(), b.numpy(), out=out.numpy())]
    return 2 * size**3 / min(seconds(product) for product in products for _ in range(6))


def compare(name: str, threads: int, peak: float) -> None:
    work = WORKLOADS[name]
    ours, peer = best_in_turns([lambda: step_seconds(work, threads), lambda: peer_step_seconds(work)], ROUNDS)
    share = dense_operations(work) / ours / peak
    detail = f"{ours * 1e3:.3g} ms a step against {peer * 1e3:.3g}; {share:.0%} of peak"
    report(f"{name}, times PyTorch's speed", peer / ours, f">= {work.target}", detail)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = parser.parse_args()
    hold_peers_to(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    peak = peak_operations_per_second()
    report("peak, GFLOP/s", peak / 1e9, detail=f"PyTorch {torch.__version__}, NumPy {np.__version__}")
    for name in options.only:
        compare(name, options.threads, peak)


if __name__ == "__main__":
    main()

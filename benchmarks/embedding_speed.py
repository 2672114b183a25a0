"""Texts and photos that are embedded in a second, beside onnxruntime and PyTorch in single precision.

    python benchmarks/embedding_speed.py [--threads 2]

Every side starts from strings or from files, and has its model loaded. The peers get batches of like
lengths, as `peers/pretrained_quality.py` gives them. Each round has new rows, so nothing is remembered.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from transformers import AutoModel, AutoTokenizer

from measure import arguments, best_in_turns, hold_peers_to, report, seconds
from sidelight import _native
from sidelight._job import job

TEXT_MODEL, TEXT_GRAPH = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
PHOTO_MODEL, PHOTO_SIDE = "facebook/dinov2-small", 126
ROUNDS = 5
Embed = Callable[[list[str]], Any]


def with_onnxruntime(threads: int) -> Embed:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(hf_hub_download(TEXT_GRAPH, "onnx/model.onnx"), settings)
    tokenizer = AutoTokenizer.from_pretrained(TEXT_MODEL)

    def embed(texts: list[str]) -> None:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), 32):
            tokens = dict(tokenizer(texts[start : start + 32], padding=True, return_tensors="np"))
            (session.run(None, tokens)[0] * tokens["attention_mask"][..., None]).sum(1)

    return embed


def with_pytorch() -> Embed:
    model = AutoModel.from_pretrained(PHOTO_MODEL)

    @torch.inference_mode()
    def embed(paths: list[str]) -> None:
        for start in range(0, len(paths), 16):
            photos = [Image.open(path).convert("RGB") for path in paths[start : start + 16]]
            pixels = np.stack([ImageOps.fit(photo, (PHOTO_SIDE,) * 2) for photo in photos])
            pixels = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
            model(torch.from_numpy(pixels).float().permute(0, 3, 1, 2))

    return embed


def time_next(embed: Embed, parts: Iterator[list[str]]) -> float:
    return seconds(partial(embed, next(parts)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    options = parser.parse_args()
    hold_peers_to(options.threads)
    sys.path.append(str(options.shared / "peers"))
    tables = importlib.import_module("pretrained_quality").tables(options.shared / "data" / "pretrained")
    onnx = with_onnxruntime(options.threads)
    cases = [
        ("short texts, over onnxruntime", TEXT_MODEL, onnx, tables["banking_intents"].x_text, 512),
        ("reviews, over onnxruntime", TEXT_MODEL, onnx, tables["clothing_sample"].x_text, 256),
        ("photos, over PyTorch", PHOTO_MODEL, with_pytorch(), tables["grocery_produce"].x_image, 64),
    ]
    for name, model, peer, column, count in cases:
        cells = column.drop_duplicates().sample(frac=1, random_state=0).tolist()
        parts = [cells[at * count : (at + 1) * count] for at in range(ROUNDS)]
        ours = partial(_native.embed, model, job=job(None, options.threads, False))
        for embed in (ours, peer):
            embed(cells[-8:])
        own, other = best_in_turns([partial(time_next, embed, iter(parts)) for embed in (ours, peer)], ROUNDS)
        report(name, other / own, ">= 1", f"{count / own:.0f} a second, against {count / other:.0f}")


if __name__ == "__main__":
    main()

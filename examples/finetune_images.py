"""Fine-tune a pretrained ResNet-18 on 50 labelled digits, with the pen's path as side data.

    pip install ".[torch]" timm pandas
    python examples/finetune_images.py ../shared/data/pendigits_writers.csv.gz [--device cuda]

The path is known for every training image and for no test image. The test writers are other people.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch

import sidelight as sl

MODEL = "resnet18.a1_in1k"
TRAINING_WRITERS, LABELS_PER_DIGIT, SIZE = 30, 5, 64


class Backbone(torch.nn.Module):
    """Takes Sidelight's standardised rows × 1 × 16 × 16 images, and gives 512 numbers for each."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet = timm.create_model(MODEL, pretrained=True, in_chans=1, num_classes=0)

    def forward(self, images: Any) -> Any:
        return self.resnet(torch.nn.functional.interpolate(images, size=SIZE, mode="bilinear"))


def images(digits: Any) -> Any:
    return digits.filter(regex="^x_").to_numpy().reshape(-1, 16, 16)


def compare(path: Path, rows: int, epochs: int, device: str) -> None:
    digits = pd.read_csv(path).sample(frac=1, random_state=0)
    train = digits[digits.task <= TRAINING_WRITERS].head(rows)
    test = digits[digits.task > TRAINING_WRITERS].head(rows)
    y = np.where(train.groupby("label").cumcount() < LABELS_PER_DIGIT, train.label, np.nan)

    backbone = Backbone().to(device)  # Sidelight trains a copy, on the same device.
    training: dict[str, Any] = {"encoder": backbone, "learning_rate": 1e-3, "batch_size": 25}
    # An epoch is a pass over the rows that a loss can use, so this gives both models as many steps.
    plain = sl.SideClassifier(pattern="none", epochs=epochs * rows // (10 * LABELS_PER_DIGIT), **training)
    pattern = sl.patterns.MultiTask(clusters=32)
    helped = sl.SideClassifier(pattern=pattern, procedure="decoupled", epochs=epochs, **training)

    plain.fit(images(train), y)
    print(f"labels alone:        {plain.score(images(test), test.label):.3f}")
    helped.fit(images(train), y, side=train.filter(regex="^c_"))
    print(f"with the pen's path: {helped.score(images(test), test.label):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--rows", type=int, default=1000, help="images to train on, and to test on")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    compare(arguments.table, arguments.rows, arguments.epochs, arguments.device)

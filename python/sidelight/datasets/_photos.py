"""Simulated photos from a production line."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import pandas as pd

SIDE = 112
DEFECTS = ("sound", "cracked", "stained")


def make_tile_photos(
    folder: str | os.PathLike[str], rows: int = 200, *, random_state: int = 0
) -> pd.DataFrame:
    """Draw ceramic tiles of any colour, some with a crack or a stain, and save them as PNG files.

    Parameters
    ----------
    folder : str or path
        Where the files go. It is created, and must be empty if it exists.
    rows : int, default=200
        The number of photos.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        The path of each ``image``, and the label ``defect``: "sound", "cracked" or "stained".
    """
    from PIL import Image, ImageDraw

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; name a new folder, or delete this one")

    rng = np.random.default_rng(random_state)
    defects = rng.choice(DEFECTS, rows)
    paths = [str(folder / f"tile_{row:04}.png") for row in range(rows)]
    for path, defect in zip(paths, defects, strict=True):
        glaze = rng.uniform(140, 230, 3)
        grain = rng.normal(0, 6, (SIDE, SIDE, 1))
        tile = Image.fromarray((glaze + grain).clip(0, 255).astype(np.uint8))
        dark = tuple(int(channel) for channel in glaze * rng.uniform(0.4, 0.7))
        middle = rng.uniform(0.3 * SIDE, 0.7 * SIDE, 2)
        if defect == "cracked":
            corners = middle + np.cumsum(rng.normal(0, 4, 2) + rng.normal(0, 4, (10, 2)), axis=0)
            ImageDraw.Draw(tile).line(corners.ravel().tolist(), fill=dark, width=1)
        elif defect == "stained":
            radii = rng.uniform(4, 14, 2)
            ImageDraw.Draw(tile).ellipse([*(middle - radii), *(middle + radii)], fill=dark)
        tile.save(path)
    return pd.DataFrame({"image": paths, "defect": defects})

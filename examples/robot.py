"""A robot learns where it is from small images, its actions and its rewards, with no labels.

    python examples/robot.py

The robot is a red spot in a square room, and a brighter, yellow spot wanders on its own. It is rewarded in
one corner and punished at the walls. Its true position is used only to judge the learned state: a linear map
is fitted to it on half of some fresh episodes, and scored on the other half.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

import sidelight as sl

PIXELS, STEPS, STRIDE, WIDTH = 16, 50, 0.1, 2
MOVES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class Episodes(NamedTuple):
    images: NDArray[Any]
    # The move along each axis that leads to the next row, and the reward that it earns.
    side: NDArray[Any]
    episode: NDArray[Any]
    position: NDArray[Any]


def spots(centres: NDArray[Any], colour: list[float]) -> NDArray[Any]:
    along = np.exp(-0.5 * ((np.linspace(-0.1, 1.1, PIXELS) - centres[..., None]) / 0.1) ** 2)
    return np.asarray(along[:, 1, :, None, None] * along[:, 0, None, :, None] * colour)


def explore(episodes: int, rng: np.random.Generator) -> Episodes:
    robot, distractor = rng.uniform(0, 1, (2, episodes, 2))
    steps = []
    for _ in range(STEPS):
        image = spots(robot, [0.6, 0, 0]) + spots(distractor, [1, 1, 0])
        image += rng.normal(0, 0.02, image.shape)
        move = rng.choice(MOVES, episodes)
        wanted = robot + STRIDE * move
        after = wanted.clip(0, 1)
        reward = np.where((after != wanted).any(1), -1, np.where((after > 0.7).all(1), 10, 0))
        steps.append((image, np.c_[move, reward], np.arange(episodes), robot))
        robot, distractor = after, (distractor + rng.normal(0, STRIDE, distractor.shape)).clip(0, 1)
    return Episodes(*map(np.concatenate, zip(*steps, strict=True)))


def recovered(state: NDArray[Any], test: Episodes) -> float:
    half = test.episode % 2 == 0
    return float(
        LinearRegression().fit(state[half], test.position[half]).score(state[~half], test.position[~half])
    )


def compare(seed: int = 0) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    train, test = explore(100, rng), explore(40, rng)
    priors = sl.patterns.RoboticPriors(action=[0, 1], reward=2)
    encoder = sl.SideEncoder(
        priors, encoder=sl.encoders.Conv([16], kernel=3, width=WIDTH, dropout=0), random_state=seed
    )
    encoder.fit(train.images, side=train.side, sequence=train.episode)
    components = PCA(WIDTH, random_state=seed).fit(train.images.reshape(len(train.images), -1))
    return {
        "robotic priors": recovered(encoder.transform(test.images), test),
        "PCA": recovered(components.transform(test.images.reshape(len(test.images), -1)), test),
    }


if __name__ == "__main__":
    for name, score in compare().items():
        print(f"{name:<16}R² of the position: {score:.3f}")

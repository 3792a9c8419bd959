"""Inputs that a file lacks, estimated from the model's other inputs."""

import numpy as np

from featcut.arrays import Floats, Mask

_RIDGE = 1e-3  # the covariances are saved with four decimals
_DRAWS = 2000


def covariance(lower: list[list[float]], inputs: int) -> Floats:
    """From its saved lower triangle. Inputs that this leaves out are independent."""
    full = np.eye(inputs)
    for place, row in enumerate(lower):
        full[place, : place + 1] = full[: place + 1, place] = row
    return full


def estimating(covariances: Floats, absent: Mask) -> Floats:
    """The matrix that turns the standardised inputs into the same with the `absent` estimated."""
    matrix, known = np.diag(~absent).astype(float), covariances[~absent]
    among = known[:, ~absent] + _RIDGE * np.eye(len(known))
    matrix[np.ix_(absent, ~absent)] = np.linalg.solve(among, known[:, absent]).T
    return matrix


def like_training(covariances: Floats) -> Floats:
    """Normal inputs with these covariances, shaped (inputs, rows)."""
    sizes, directions = np.linalg.eigh(covariances)
    normal = np.random.default_rng(0).standard_normal((len(sizes), _DRAWS))
    return directions * np.sqrt(sizes.clip(0)) @ normal

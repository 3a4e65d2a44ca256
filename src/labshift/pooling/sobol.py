"""The start of Sobol's sequence. SciPy has it too, but takes a quarter of a second to import."""

import numpy as np

from labshift.core.arrays import Floats

_BITS = 11
# Joe and Kuo's (2008) direction numbers, a line for each dimension.
_DIRECTIONS = (
    (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1),
    (1, 3, 5, 15, 17, 51, 85, 255, 257, 771, 1285),
    (1, 3, 3, 9, 29, 23, 71, 197, 209, 627, 1907),
    (1, 3, 1, 5, 31, 29, 81, 147, 433, 149, 719),
    (1, 1, 1, 11, 31, 55, 61, 157, 181, 191, 1291),
    (1, 1, 3, 3, 25, 9, 43, 251, 449, 449, 1347),
    (1, 3, 5, 13, 11, 37, 31, 227, 381, 143, 241),
    (1, 1, 5, 5, 17, 9, 9, 45, 237, 633, 65),
    (1, 1, 5, 5, 5, 53, 53, 113, 113, 353, 1873),
    (1, 1, 7, 11, 19, 37, 69, 91, 103, 871, 913),
    (1, 1, 5, 1, 1, 27, 79, 35, 175, 695, 1021),
    (1, 1, 1, 3, 11, 43, 75, 43, 425, 37, 1813),
    (1, 3, 5, 5, 31, 35, 113, 51, 31, 133, 1197),
    (1, 3, 3, 9, 7, 49, 33, 163, 483, 681, 2023),
    (1, 1, 1, 15, 21, 21, 77, 157, 61, 371, 1001),
    (1, 3, 1, 13, 27, 49, 35, 133, 331, 475, 1389),
    (1, 1, 1, 15, 7, 5, 123, 103, 287, 321, 1109),
    (1, 3, 1, 15, 13, 25, 27, 109, 131, 897, 1687),
    (1, 1, 5, 5, 19, 61, 87, 187, 463, 599, 225),
    (1, 3, 7, 11, 23, 15, 103, 65, 67, 327, 75),
    (1, 3, 7, 13, 13, 15, 69, 81, 339, 887, 733),
    (1, 1, 3, 13, 7, 35, 63, 113, 401, 19, 221),
    (1, 3, 5, 9, 1, 25, 53, 137, 331, 813, 193),
    (1, 3, 1, 13, 9, 35, 107, 57, 427, 201, 1429),
)


def sobol_points() -> Floats:
    """2,048 points in 24 dimensions, by dimension. Each is the last with one direction toggled."""
    directions = np.array(_DIRECTIONS) << np.arange(_BITS)[::-1]
    count = np.arange(1, 2**_BITS)
    toggled = directions[:, np.log2(count & -count).astype(np.int64)]
    return np.pad(np.bitwise_xor.accumulate(toggled, axis=1), [(0, 0), (1, 0)]) / 2**_BITS

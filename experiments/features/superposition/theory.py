"""Where the article's theory has two features share one dimension."""

import numpy as np


def boundary(second: np.ndarray) -> np.ndarray:
    """Below this density, opposite unit weights cost less than dropping the lesser feature."""
    ratio = np.minimum(second, 1 / second)
    return np.asarray(4 * ratio / (5 * ratio + 2))

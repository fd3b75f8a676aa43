"""Array types. Naming one does not import NumPy."""

lazy import numpy as np
lazy from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Words = NDArray[np.uint64]
type Flags = NDArray[np.uint8]

"""The partition function of a discrete graphical model, by AND/OR Abstraction Sampling.

Names load on first use, so that ``aoas --help`` and plugin discovery import neither NumPy nor Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

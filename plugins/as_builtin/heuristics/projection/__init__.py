"""The heuristic ``projection``: elimination in which a variable keeps only its most influential neighbours.

Where a bucket is too wide, mini-buckets treat its variable as several independent copies. Here it stays one
variable, whose log odds are fitted by least squares to a table over the neighbours that move them most
(after Tjelmeland and Austad, 2012). Near neighbours screen off far ones, so in a sparse model with few zeros
little is lost. The messages bound nothing.

``ladder`` makes ever wider ``passes``, each an ``elimination`` into a ``store``. In a wide bucket,
``grouping`` chooses the neighbours and ``fitting`` does the algebra, with weights from a ``reference``. That
is made of draws from the pass before, by ``straying``.
"""

from .ladder import projection

__all__ = ["projection"]

"""The sweep: Algorithm 1 of the paper, which draws one probe by passing over the levels of the pseudo tree.

A probe's tree is never built. Only its *frontier*, the nodes of the current level, is held, in flat arrays,
so that compiled loops handle a whole level at a time. Start at ``driver``, which reads beside Algorithm 1.

Once for a model and a heuristic:

- ``messages`` checks what the heuristic gave, and ``ratios`` turns it into tables of q(child) / q(parent).
- ``walk`` orders the levels, and ``layout`` packs the values that a node must remember into 64-bit *words*.
- ``plan`` lists the *lookups* of each level: which tables it reads, and from which bits it indexes them.

At each level of a probe, in the arrays of ``workspace``:

- ``expand`` lists the live children, with the help of ``children`` and ``merging``.
- ``abstract`` shows them to the plugins and draws the representatives, after ``sort`` has ordered them by μ.
- ``steering`` applies a look-ahead around that draw.
- ``frontier`` makes the survivors the next frontier, and opens the branches of the pseudo tree.
- ``sharing`` lets the ancestors that face the same branch sample it together.

For marginals and samples, ``recording`` notes each node's fate, and ``backward`` reads that record.
``linking`` hands the plugins to the driver, and ``sampler`` is what the rest of the core sees.
``observing`` shows the steps to a user, and ``subproblems`` gives the model that lies below a node.
"""

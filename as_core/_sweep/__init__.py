"""The sweep: Algorithm 1 of the paper, on arrays that hold only the frontier.

``plan`` lays out the levels, ``driver`` walks them and calls the plugins, ``expand`` and ``frontier``
go from one to the next, ``abstract`` draws the representatives, ``backward`` reads a recorded probe, and
``sampler`` is the Python face.
"""

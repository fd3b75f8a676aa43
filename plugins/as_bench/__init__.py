"""The bench and plot commands."""

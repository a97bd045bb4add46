"""The coarse-to-fine model: one assign-and-mix per scale, each on the result of the one before."""

"""Pretrained judges, as functions of weights in their publishers' layouts."""

"""Layers and arithmetic on feature maps that every model is built from."""

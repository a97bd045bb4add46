"""Scores of a model's pictures or anyone's: the paper's measurements and the model card's."""

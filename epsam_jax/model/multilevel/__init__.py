"""The multi-level model: the paper's assign and mix on five levels with one plan. See docs/multilevel.md."""

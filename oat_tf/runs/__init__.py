"""A run folder: a whole training, from data sets to a model, that can be resumed."""

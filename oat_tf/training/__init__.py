"""Training in stages, which survives a kill. It knows the model only as a `protocol.Trainable`."""

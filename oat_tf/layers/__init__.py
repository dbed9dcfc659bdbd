"""Keras layers: MONet, Memory AlignNet and the transition."""

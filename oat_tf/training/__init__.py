"""Training in stages, and runs that survive a kill."""

"""Step 1: from a look at a few episodes and the options, the `Recipe` for them all."""

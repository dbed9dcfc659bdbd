"""Step 4: the metadata with its statistics, and the place where a data set may go."""

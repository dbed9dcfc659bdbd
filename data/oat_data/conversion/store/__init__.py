"""Step 4: the metadata and the shards, and the place where they may go."""

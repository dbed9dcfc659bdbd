"""Step 3: each episode is decoded to model steps, and waits in a scratch file."""

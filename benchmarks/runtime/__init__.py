"""The runtime's speed and memory, and its health over a long stream."""

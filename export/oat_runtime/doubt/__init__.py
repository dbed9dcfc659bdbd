"""How far an unroll can be trusted. docs/doubt.md has the method, and `doubt_fit` measures what it needs."""

"""The steps from a recording to a data set, which `job` runs in this order for `oat_data.builder`:

1. `settle` looks at a few episodes and decides whatever the `options` leave open. The result is a `Recipe`.
2. `clock` joins an episode's streams, and finds where it must be cut.
3. `decode` turns each part into model steps and writes it to a scratch file, on threads or on Beam.
4. `store` deals the splits, takes the statistics and writes the shards.
"""

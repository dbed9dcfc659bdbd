"""The steps from a recording to a data set, which `oat_data.builder` runs in this order with the help of a `Job`:

1. `settle` looks at a few episodes and decides whatever the `options` leave open. The result is a `Recipe`.
2. `clock` joins an episode's streams, and finds where it must be cut.
3. `decode` turns each part into model steps and writes it to a scratch file, on threads or on Beam.
4. `store` takes the statistics and makes the metadata, once the `Job` has dealt the splits.

The builder then copies the scratch files into shards.
"""

"""Speed and memory of conversion and of the input pipeline. The figures are in docs/data.md."""

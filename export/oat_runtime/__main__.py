"""`python -m oat_runtime` is the same as `oat-runtime`."""

import sys

from oat_runtime.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""`python -m oat_cli` is the same as `oat`."""

import sys

from oat_cli.main import main

if __name__ == "__main__":
    sys.exit(main())

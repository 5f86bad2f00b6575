"""`python -m mslab` is the `mslab` command."""

import sys

from mslab._base.cli import main

if __name__ == "__main__":
    sys.exit(main())

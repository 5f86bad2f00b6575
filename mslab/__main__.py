"""`python -m mslab` is the `mslab` command."""

import sys

from mslab.cli import main

if __name__ == "__main__":
    sys.exit(main())

"""Bring a language's catalogues up to the source, and list what is left to translate."""

import argparse
import sys

from mslab_course.translating import catalogues


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mslab_course.translating", description=__doc__)
    parser.add_argument("language", help="its code, such as zh; a new one gets empty catalogues")
    parser.add_argument("names", nargs="*", help="how the catalogues' names begin (default: all)")
    options = parser.parse_args()
    left = 0
    for path, find in catalogues.sources(options.language).items():
        if path.name.startswith(tuple(options.names or [""])):
            catalogues.update(path, options.language, find())
            for fault in catalogues.faults(path, options.language, find()):
                print(f"{path.name}: {fault}")
                left += 1
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main())

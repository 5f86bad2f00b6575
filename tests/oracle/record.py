"""Record what real MindSpore gives for each case: `python tests/oracle/record.py [FAMILY ...]`.

Run it with a Python that has `mindspore==2.10.0` and `numpy<2`.
"""

import json
import os
import sys
from pathlib import Path


def main():
    os.environ["ORACLE_FRAMEWORK"] = "mindspore"
    sys.path[0] = str(Path(__file__).parents[1])
    from oracle import table

    table.ms.runtime.launch_blocking()  # or one case's error may surface during the next
    failures = 0
    for family in sys.argv[1:] or table.FAMILIES:
        lines = []
        for name, case in table.load(family).items():
            try:
                result = json.dumps(table.result_of(case), separators=(",", ":"))
                lines.append(f"{json.dumps(name)}:{result}")
            except Exception as error:
                failures += 1
                print(f"{family}/{name}: {type(error).__name__}: {str(error)[:200]!r}", flush=True)
        path = table.HERE / "recorded" / f"{family}.json"
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        print(f"{family}: recorded {len(lines)} cases on MindSpore {table.ms.__version__}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

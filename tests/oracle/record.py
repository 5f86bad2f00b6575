"""Record what real MindSpore gives for each case: `python tests/oracle/record.py [FAMILY ...]`.

Run it with a Python that has `mindspore==2.10.0` and `numpy<2`. Much of `mint` has no CPU kernel
there. For those cases, then run it with `--pytorch FAMILY ...` and a Python that has PyTorch.
"""

import json
import os
import sys
from pathlib import Path


def main():
    families = [word for word in sys.argv[1:] if word != "--pytorch"]
    fills_in = "--pytorch" in sys.argv
    os.environ["ORACLE_FRAMEWORK"] = "oracle.as_pytorch" if fills_in else "mindspore"
    sys.path[0] = str(Path(__file__).parents[1])
    from oracle import table

    if not fills_in:
        table.ms.runtime.launch_blocking()  # or one case's error may surface during the next
    failures = 0
    for family in families or table.FAMILIES:
        lines, path = [], table.HERE / "recorded" / f"{family}.json"
        known = json.loads(path.read_text(encoding="utf-8")) if fills_in else {}
        for name, case in table.load(family).items():
            if name in known:
                continue
            try:
                result = json.dumps(table.result_of(case), separators=(",", ":"))
                lines.append(f"{json.dumps(name)}:{result}")
            except Exception as error:
                failures += 1
                print(f"{family}/{name}: {type(error).__name__}: {str(error)[:200]!r}", flush=True)
        path = path.with_suffix(".pytorch.json") if fills_in else path
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        print(f"{family}: recorded {len(lines)} cases in {path.name}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

"""Run every script in checks/, in one process, and name those that fail."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from time import process_time

CHECKS = Path(__file__).parents[1] / "checks"


def passes(script: Path, words: list[str]) -> bool:
    sys.argv = [str(script), *words]
    sys.path.insert(0, str(script.parent))  # As when a script is run by itself.
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code)
        return not stop.code
    except Exception:
        traceback.print_exc()
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only see that each one runs")
    words, failed = ["--tiny"] * parser.parse_args().tiny, []
    for script in sorted(CHECKS.glob("*/*.py")):
        print(f"\n== {script.name}", flush=True)
        began = process_time()
        if not passes(script, words):
            failed.append(script.name)
        print(f"{process_time() - began:.0f} processor seconds", flush=True)
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nNo check failed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

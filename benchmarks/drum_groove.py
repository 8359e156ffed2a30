"""Prints the style, the feel and the CPU time for each recording, or its InputError.

python -m benchmarks.drum_groove RECORDING...
"""

import argparse
import time
from pathlib import Path

from pianoscript import InputError, Models
from pianoscript.drums.groove.classifier import style


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="+")
    models = Models(device="cpu")
    for path in parser.parse_args().recordings:
        start_time = time.process_time()
        try:
            groove = style(path, models=models)
            summary = ", ".join(f"{score.name} {score.probability:.0%}" for score in groove.styles)
            summary += f"; {groove.feel or 'no feel'}; {groove.end_s:.0f} s of sound"
        except InputError as error:
            summary = str(error)
        print(f"{path.stem[:32]:<34}{time.process_time() - start_time:5.1f} CPU s  {summary}", flush=True)


if __name__ == "__main__":
    main()

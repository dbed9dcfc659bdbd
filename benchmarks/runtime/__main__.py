"""python -m benchmarks.runtime speed|soak BUNDLE, or against RELEASE"""

import json

import tyro

from benchmarks.runtime.against import against
from benchmarks.runtime.soak import soak
from benchmarks.runtime.speed import speed

if __name__ == "__main__":
    print(
        json.dumps(tyro.extras.subcommand_cli_from_dict({"speed": speed, "soak": soak, "against": against}), indent=2)
    )

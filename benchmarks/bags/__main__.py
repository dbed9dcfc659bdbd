"""python -m benchmarks.bags same RECORDING | speed RECORDING | memory"""

import json

import tyro

from benchmarks.bags.costs import memory, speed
from benchmarks.bags.same import same

if __name__ == "__main__":
    print(json.dumps(tyro.extras.subcommand_cli_from_dict({"same": same, "speed": speed, "memory": memory}), indent=2))

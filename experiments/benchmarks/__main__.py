"""Time this project and its peers in turn, on the same cores or GPU, with synthetic inputs."""

import argparse
import json
import sys
from pathlib import Path

from experiments.benchmarks.cases import CASES
from experiments.benchmarks.harness import as_line, measure
from svrnn_jax.cli.exits import one_line_errors
from svrnn_jax.errors import UserError, needing_extra
from svrnn_jax.storage import write_text


def main(argv: list[str] | None = None) -> None:
    every = [f"{name}/{size}" for name, case in CASES.items() for size in case.sizes]
    parser = argparse.ArgumentParser("python -m experiments.benchmarks", description=__doc__, epilog=" ".join(every))
    parser.add_argument("--out", type=Path, default=Path("benchmarks.json"), help="(default: %(default)s)")
    parser.add_argument("--cases", default="", metavar="A,B", help="such as kmeans,train_step/paper (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender (default: %(default)s)")
    arguments = parser.parse_args(argv)
    with one_line_errors():
        asked = [name.strip().lower() for name in arguments.cases.split(",") if name.strip()]
        for name in (name for name in asked if name not in (*CASES, *every)):
            raise UserError(f'There is no case "{name}". Use any of: {", ".join(every)}.')
        if arguments.rounds < 1 or arguments.out.suffix != ".json":
            raise UserError("Give 1 or more --rounds, and a .json file as --out.")
        results = {}
        for name in (name for name in every if not asked or {name, name.partition("/")[0]} & set(asked)):
            print(f"Timing {name}", file=sys.stderr)
            case, _, size = name.partition("/")
            with needing_extra("benchmark", f"The case {case}"):
                results[name] = measure(CASES[case], size, arguments.rounds)
            print(as_line(name, results[name]), flush=True)
            write_text(arguments.out, json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()

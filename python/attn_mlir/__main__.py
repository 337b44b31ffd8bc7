"""The command line: `python -m attn_mlir doctor`."""

import argparse
import math
import sys

from attn_mlir._doctor.report import report
from attn_mlir._target import TARGETS


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a positive number of seconds, got {text}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m attn_mlir")
    doctor = parser.add_subparsers(required=True, metavar="command").add_parser(
        "doctor", help="describe this machine, and check each op on it"
    )
    doctor.add_argument("filters", nargs="*", help="run the checks whose name holds one of these")
    doctor.add_argument(
        "--target",
        action="append",
        choices=TARGETS,
        help="check this target, in the emulator if no GPU runs it (default: all that run here)",
    )
    doctor.add_argument(
        "--timeout", type=_seconds, default=120, help="seconds for one check (default: %(default)s)"
    )
    args = parser.parse_args()
    sys.exit(0 if report(args.filters, args.target, args.timeout) else 1)


if __name__ == "__main__":
    main()

"""Times attn-mlir on a GPU against PyTorch's kernels, and checks every result that it times."""

import argparse
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from attn_mlir._worker import Worker, WorkerError

from .cases import SUMMARIZED_GROUPS, all_cases, describe_machine, needs_gpu, run_seeded
from .peers import PEERS
from .report import Report


def parse_peers(text: str) -> list[str]:
    peers = text.split(",")
    for peer in peers:
        if peer not in PEERS:
            raise argparse.ArgumentTypeError(f"a peer is one of {', '.join(PEERS)}, not {peer!r}")
    return peers


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the cases whose name holds one of these")
    parser.add_argument(
        "--peers",
        type=parse_peers,
        default="cudnn,flash2",
        help=f"for the dense and backward cases, some of {','.join(PEERS)} (default: %(default)s)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument(
        "--timeout", type=float, default=60, help="seconds for one case (default: %(default)s)"
    )
    parser.add_argument("--list", action="store_true", help="only name the cases")
    return parser


def main() -> None:
    parser = make_parser()
    args = parser.parse_args()
    cases = all_cases(args.peers)
    for text in args.filters:
        if not any(text in name for name in cases):
            parser.error(f"no case has {text!r} in its name; --list names them")
    chosen = [name for name in cases if any(text in name for text in args.filters or [""])]
    if args.list:
        print(*chosen, sep="\n")
        return

    groups = [[name for name in cases if name.startswith(g)] for g in SUMMARIZED_GROUPS]
    with closing(Worker()) as worker:
        machine = worker.run(describe_machine)
        if "gpu" not in machine and any(map(needs_gpu, chosen)):
            sys.exit("every case but those of cpu/ needs a GPU, and PyTorch finds none")
        report = Report(machine, args.json)
        for name in chosen:
            try:
                row = worker.run(partial(run_seeded, cases[name]), args.timeout)
            except WorkerError as error:
                report.fail(name, str(error))
            else:
                report.add(name, row)
            for group in groups:
                if name == group[-1]:
                    report.summarize(group)
    if report.failures:
        sys.exit(f"\nfailed: {', '.join(report.failures)}")


if __name__ == "__main__":
    main()

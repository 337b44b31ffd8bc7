#!/usr/bin/env bash
# Runs every check, and fails if any did. With --fix, only formats, and renews
# the generated reference.
source "$(dirname "$0")/common.sh"

need_packages clang-format-22 clang-tidy-22 libclang-22-dev
mapfile -t units < <(sources '*.cpp' '*.c')
mapfile -t headers < <(sources '*.h')

if [[ ${1-} == --fix ]]; then
  clang-format-22 -i "${units[@]}" "${headers[@]}"
  .venv/bin/ruff check --select I --fix --quiet
  .venv/bin/ruff format
  scripts/reference.sh
  exit
fi

status=0
check() { "$@" || status=1; }
check clang-format-22 --dry-run --Werror "${units[@]}" "${headers[@]}"
check .venv/bin/ruff format --check
check .venv/bin/ruff check
check .venv/bin/mypy --cache-dir "$ATTN_DEV_CACHE/mypy"
check scripts/reference.sh --check
check .venv/bin/python scripts/tidy.py --cache "$ATTN_DEV_CACHE/tidy" "${units[@]}"
exit $status

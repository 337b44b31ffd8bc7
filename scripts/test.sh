#!/usr/bin/env bash
# usage: test.sh [pytest's arguments]
source "$(dirname "$0")/common.sh"

# A kernel's key holds the compiler's build ID, so those of other builds only take room.
keep_newest_kernels() {
  mkdir -p "$ATTN_CACHE_DIR"
  find "$ATTN_CACHE_DIR" -name '*.bin' -printf '%T@ %s %p\n' | sort -rn |
    awk -v room="$1" '(room -= $2) < 0' | cut -d' ' -f3- | xargs -r -d '\n' rm -f
}

if [[ -z ${ATTN_CACHE_DIR-} ]]; then
  export ATTN_CACHE_DIR=$ATTN_DEV_CACHE/kernels
  keep_newest_kernels $((512 << 20))
fi

.venv/bin/lit -sv test
.venv/bin/python -m pytest -q -n auto --maxprocesses 12 "$@"

#!/usr/bin/env bash
# A compiler launcher: ccache, set up so that checkouts in different folders
# share objects although they use a precompiled header.
set -euo pipefail

CCACHE_BASEDIR=$(cd "$(dirname "$0")/.." && pwd)
export CCACHE_BASEDIR
export CCACHE_PCH_EXTSUM=1
# lit and pip each change the locale.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime,locale

command=()
while (($#)); do
  # CMake names the header beside its precompiled form. Clang needs only the
  # latter, and ccache would hash the former's absolute path.
  if [[ ${command[*]} == *-include-pch* && $1 == -Xclang && $2 == -include ]]; then
    shift 4
    continue
  fi
  [[ $1 == -o ]] && output=$2
  [[ $1 == -MF ]] && depfile=$2
  command+=("$1")
  shift
done

ccache "${command[@]}"

# A precompiled header is full of absolute paths, so ccache hashes this digest
# of the headers in it instead. CMake's own wrapper holds nothing but a path.
if [[ ${output-} == *.pch ]]; then
  sed -e '1s/^[^:]*://' -e 's/\\$//' "$depfile" | xargs printf '%s\n' |
    grep -v cmake_pch | xargs -d '\n' cat | sha256sum >"$output.sum"
fi

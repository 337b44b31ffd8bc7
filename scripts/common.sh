# Sourced by the other scripts. It moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What is slow to make again, and the same for every checkout.
export ATTN_DEV_CACHE=${ATTN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/attn-mlir-dev}

fail() {
  echo "error: $*" >&2
  exit 1
}

# Installs those of the given Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "note: without apt-get, these or their like must be installed already: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  # One unreachable source need not matter: installing says whether it does.
  "${sudo[@]}" apt-get update -qq || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" ||
    fail "cannot install ${missing[*]}. If this release has no LLVM 22, add the LLVM" \
      "project's APT repository, or set MLIR_DIR to another build of MLIR 22."
}

# Installs a requirements file into .venv, unless that was done since it changed.
need_requirements() {
  local file=$1 stamp=.venv/installed-${1##*/}
  shift
  cmp -s "$file" "$stamp" && return
  echo "Installing $file"
  # Each installed script names this interpreter. In CI .venv is a link, and the
  # environment outlives the checkout.
  "$(realpath .venv)/bin/python" -m pip install --quiet --requirement "$file" "$@"
  cp "$file" "$stamp"
}

# Prints the files that match the given patterns, and that git does not ignore.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    [[ ! -e $file ]] || echo "$file"
  done
}

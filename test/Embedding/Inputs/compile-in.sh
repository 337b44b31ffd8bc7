#!/usr/bin/env bash
# usage: compile-in.sh <copy of the checkout> <compiler> <argument>...
#
# A compiler launcher. ccache hashes paths relative to the working folder.
copy=$1
shift
[[ ${*: -1} != "$copy"/* ]] || cd "$copy/build"
exec "$copy/scripts/ccache.sh" "$@"

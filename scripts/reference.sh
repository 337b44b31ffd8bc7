#!/usr/bin/env bash
# Copies the op and pass reference that the build generates into docs. With
# --check, fails if what is there differs.
source "$(dirname "$0")/common.sh"

generated=build/include/attn/Dialect/Attn

# GitHub shows the mark for a table of contents as text.
tidied() { sed '/^\[TOC\]$/d' "$1" | cat --squeeze-blank; }
ops() { tidied $generated/IR/Reference.md; }
passes() { tidied $generated/Transforms/Reference.md | sed '1a\\n# Passes'; }

for page in ops passes; do
  if [[ ${1-} == --check ]]; then
    $page | cmp -s - docs/$page.md || fail "docs/$page.md is out of date; run make format"
  else
    $page >docs/$page.md
  fi
done

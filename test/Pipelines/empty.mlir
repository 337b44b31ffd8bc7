// Sizes that are 0 in the type, and not only at run time.

// RUN: attn-run %s --target cpu | FileCheck %s
// RUN: attn-compile %s --target sm_89,sm_90a --emit=object -o %t.o

!some = tensor<1x2x4x8xf16>
!none = tensor<1x2x0x8xf16>

// CHECK-LABEL: no_keys(
// CHECK:       output 0: tensor<1x2x4x8xf16>, from 0 to 0
func.func @no_keys(%q: !some, %k: !none) -> !some {
  %out = attn.dense ins(%q, %k, %k : !some, !none, !none) outs(%q : !some) -> !some
  return %out : !some
}

// CHECK-LABEL: no_queries(
// CHECK:       output 0: tensor<1x2x0x8xf16>
func.func @no_queries(%q: !none, %k: !some) -> !none {
  %out = attn.dense ins(%q, %k, %k : !none, !some, !some) outs(%q : !none) -> !none
  return %out : !none
}

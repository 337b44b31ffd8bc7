// RUN: attn-compile %s --target sm_89 -o %t.so
// RUN: %cc -I%attn_include %S/Inputs/describe.c -o %t \
// RUN:   -L%attn_lib -Wl,-rpath,%attn_lib -lattn_runtime
// RUN: %t %t.so | FileCheck %s

// A scalar is described by its bytes, whatever they are, and a pointer by its buffer.
// CHECK:      {"bytes":"785634124523714a"}
// CHECK-SAME: {"address":{"buffer":"output","index":0,"offset":0}}
!t = tensor<1x1x8x64xbf16>
func.func @dropout(%q: !t, %seed: i64) -> !t {
  %share = arith.constant 0.25 : f32
  %o = tensor.empty() : !t
  %out = attn.dense ins(%q, %q, %q : !t, !t, !t) dropout(%share) seed(%seed : i64)
      outs(%o : !t) -> !t
  return %out : !t
}

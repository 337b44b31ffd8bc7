// A score that is divided by a number of the call takes one multiplication for each pair: the
// scale and the reciprocal are joined first.

// RUN: attn-opt %s --convert-attn-to-tile=target=sm_90a --canonicalize --cse | FileCheck %s

// CHECK:      tile.matmul
// CHECK:      tile.map
// CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %[[PRODUCT:.*]]: f32):
// CHECK-NEXT:   %[[INVERSE:.*]] = arith.divf
// CHECK-NEXT:   %[[FACTOR:.*]] = arith.mulf %{{.*}}, %[[INVERSE]] : f32
// CHECK-NEXT:   %[[SCORE:.*]] = arith.mulf %[[PRODUCT]], %[[FACTOR]] : f32
// CHECK-NEXT:   math.sin %[[SCORE]]

!tokens = memref<1x4x1024x64xbf16>
func.func @divided(%x: !tokens, %out: !tokens, %scale: f32, %divisor: f32) {
  attn.online ins(%x, %x, %x : !tokens, !tokens, !tokens) scale(%scale) outs(%out : !tokens)
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %quotient = arith.divf %s, %divisor : f32
      %score = math.sin %quotient : f32
      attn.yield %score : f32
    }
  return
}

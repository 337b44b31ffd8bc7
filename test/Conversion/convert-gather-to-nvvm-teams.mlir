// A row of 128 bytes takes eight lanes, or four if the region is long. A block
// then has 16 rows, or 32.

// RUN: attn-opt %s --attn-generalize --attn-bufferize --convert-gather-to-nvvm --canonicalize \
// RUN:   | FileCheck %s

!tokens = tensor<1x320x1x64xf16>
!pairs = tensor<1x320x1x4x2xf32>
!samples = tensor<1x320x1x4xf32>
!positions = tensor<1x320x2xf32>
!table = tensor<1x9x4xi32>

// CHECK: gpu.launch_func @kernels::@attn_maps_gather blocks in (%c20,
func.func @maps(%values: !tokens, %shapes: tensor<1x2xi64>, %at: !pairs, %weights: !samples) -> !tokens {
  %empty = tensor.empty() : !tokens
  %out = attn.deformable ins(%values, %shapes, %at, %weights : !tokens, tensor<1x2xi64>, !pairs, !samples)
      outs(%empty : !tokens) -> !tokens
  return %out : !tokens
}

// CHECK: gpu.launch_func @kernels::@attn_points_gather blocks in (%c10,
func.func @points(%at: !positions, %offsets: !pairs, %logits: !samples, %values: !tokens, %tau: f32,
                  %table: !table) -> !tokens {
  %side = arith.constant 3 : index
  %empty = tensor.empty() : !tokens
  %out = attn.deformable_points
      ins(%at, %at, %offsets, %logits, %values : !positions, !positions, !pairs, !samples, !tokens)
      tau(%tau : f32) nearest(%table : !table) grid(%side, %side) outs(%empty : !tokens) -> !tokens
  return %out : !tokens
}

// With rows of 64 bytes, a block has 32 of one head. If the heads pair up, it has 16 of each of two.
!narrow = tensor<1x16x?x32xf16>
!narrowPairs = tensor<1x16x?x4x2xf32>
!narrowSamples = tensor<1x16x?x4xf32>

// CHECK-LABEL: func.func @narrow(
// CHECK:         %[[ODD:.*]] = arith.remui %[[HEADS:.*]], %c2
// CHECK:         %[[EVEN:.*]] = arith.cmpi eq, %[[ODD]], %c0
// CHECK:         %[[BITS:.*]] = arith.select %[[EVEN]], %c1, %c0
// CHECK-DAG:     arith.shrui %[[HEADS]], %[[BITS]]
// CHECK-DAG:     arith.shrui %c32, %[[BITS]]
func.func @narrow(%values: !narrow, %shapes: tensor<1x2xi64>, %at: !narrowPairs,
                  %weights: !narrowSamples, %empty: !narrow) -> !narrow {
  %out = attn.deformable
      ins(%values, %shapes, %at, %weights : !narrow, tensor<1x2xi64>, !narrowPairs, !narrowSamples)
      outs(%empty : !narrow) -> !narrow
  return %out : !narrow
}

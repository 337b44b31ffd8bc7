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

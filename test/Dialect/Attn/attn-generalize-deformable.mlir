// The deformable ops become regions of attn.gather and attn.gather_backward.

// RUN: attn-opt %s --attn-generalize --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=attn.deformable

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x9x2x6x2xf16>
!w = tensor<1x9x2x6xf16>

// The region reads a table of each sample's map, and never `shapes`.
// CHECK-LABEL: @bilinear(
// CHECK:         %[[MAPS:.*]] = linalg.generic {{.*}} outs({{.*}} : tensor<6x3xi32>)
// CHECK:         attn.gather ins(%arg0 : {{[^)]*}}) samples(%arg2, %arg3 :
// CHECK-COUNT-3:   tensor.extract %[[MAPS]]
// CHECK-NOT:       tensor.extract
// CHECK:           attn.yield {{.*}} : i32, f32, i32, f32, i32, f32, i32, f32
// CHECK-NEXT:    } {mine}
func.func @bilinear(%v: !v, %shapes: !shapes, %l: !l, %w: !w) -> !v {
  %out = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w) outs(%v : !v) {mine} -> !v
  return %out : !v
}

!any = tensor<1x9x2x6x?xf16>

// One tap takes the weight as it is. The region needs to know that there are two
// coordinates.
// CHECK-LABEL: @discrete(
// CHECK:      %[[PAIRS:.*]] = tensor.cast %arg2 {{.*}} to tensor<1x9x2x6x2xf16>
// CHECK:      attn.gather_backward {{.*}} samples(%[[PAIRS]], %arg3 : {{.*}} deterministic
// CHECK-NEXT: ^bb0({{.*}}, %[[WEIGHT:[a-z0-9]+]]: f32):
// CHECK:        attn.yield %{{[0-9]+}}, %[[WEIGHT]] : i32, f32
func.func @discrete(%v: !v, %shapes: !shapes, %l: !any, %w: !w) -> !v {
  %d:3 = attn.deformable_backward ins(%v, %shapes, %l, %w : !v, !shapes, !any, !w) grads(%v : !v)
      discrete deterministic outs(%v, %l, %w : !v, !any, !w) -> !v, !any, !w
  return %d#0 : !v
}

!p = tensor<1x9x2xf32>
!table = tensor<1x16x4xi32>
!tau = tensor<f32>

// Tau is read in the region, so that it may live on the device.
// CHECK-LABEL: @points(
// CHECK: attn.gather {{.*}} samples(%arg1, %{{[0-9]+}} : tensor<1x9x2x6x2xf16>, tensor<1x9x2x6xf32>)
// CHECK:   tensor.extract %arg4[]
// CHECK:   attn.yield {{.*}} : i32, f32, i32, f32, i32, f32, i32, f32
func.func @points(%p: !p, %l: !l, %w: !w, %v: !v, %tau: !tau, %table: !table, %n: index) -> !v {
  %out = attn.deformable_points ins(%p, %p, %l, %w, %v : !p, !p, !l, !w, !v) tau(%tau : !tau)
      nearest(%table : !table) grid(%n, %n) outs(%v : !v) -> !v
  return %out : !v
}

// Tau is a third array of samples, and their gradients are all f32.
// CHECK-LABEL: @points_backward(
// CHECK:      %[[D:.*]]:4 = attn.gather_backward
// CHECK-SAME:   tensor<1x9x2x8xf16>, tensor<1x9x2x6x2xf32>, tensor<1x9x2x6xf32>, tensor<1x9x2x6xf32>) {
// CHECK:      tensor.collapse_shape %[[D]]#3
func.func @points_backward(%p: !p, %l: !l, %w: !w, %v: !v, %tau: !tau, %table: !table,
                           %n: index) -> !tau {
  %d:5 = attn.deformable_points_backward ins(%p, %p, %l, %w, %v : !p, !p, !l, !w, !v)
      tau(%tau : !tau) nearest(%table : !table) grid(%n, %n) grads(%v : !v)
      outs(%p, %l, %w, %v, %tau : !p, !l, !w, !v, !tau) -> !p, !l, !w, !v, !tau
  return %d#4 : !tau
}

// RUN: attn-opt %s --canonicalize | FileCheck %s

!tile = !tile.regs<128x64xf32, rows>
!column = !tile.regs<128x1xf32, rows>

// CHECK-LABEL: @zeros(
// CHECK-NEXT: %[[ZEROS:.*]] = tile.zeros
// CHECK-NEXT: %[[RAISED:.*]] = tile.adjust_rows add %[[ZEROS]]
// CHECK-NEXT: return %[[ZEROS]], %[[RAISED]]
func.func @zeros(%amounts: !column) -> (!tile, !tile) {
  %zeros = tile.zeros : !tile
  %scaled = tile.adjust_rows mul %zeros, %amounts : !tile
  %raised = tile.adjust_rows add %zeros, %amounts : !tile
  return %scaled, %raised : !tile, !tile
}

// Of two maps whose results are not used, the one that writes stays.
// CHECK-LABEL: @maps(
// CHECK-NEXT: tile.map %arg0 : ({{.*}}) -> () {
// CHECK-NOT:  tile.map
func.func @maps(%x: !column, %log: memref<f32>) {
  %unused = tile.map %x : (!column) -> !column {
  ^bb0(%i: i32, %j: i32, %element: f32):
    tile.yield %element : f32
  }
  tile.map %x : (!column) -> () {
  ^bb0(%i: i32, %j: i32, %element: f32):
    memref.store %element, %log[] : memref<f32>
  }
  return
}

// Every op, with every option, in the custom form, the generic one and bytecode.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

!t = tensor<?x?x?x64xbf16>
!m = memref<?x?x?x64xf16, strided<[?, ?, ?, 1], offset: ?>>
!lse = tensor<?x?x?xf32>
!list = tensor<?x?x?x?xi16>
!table = tensor<?x?x?x?xi32>
!votes = tensor<?x?x?x?xi8>

// Grouped heads, and values that are narrower than the keys.
// CHECK-LABEL: @dense(
// CHECK: attn.dense ins(%arg0, %arg1, %arg2 : tensor<2x8x5x192xf32>, tensor<2x2x7x192xf32>, tensor<2x2x7x128xf32>) outs(%arg3 : tensor<2x8x5x128xf32>) -> tensor<2x8x5x128xf32>
func.func @dense(%q: tensor<2x8x5x192xf32>, %k: tensor<2x2x7x192xf32>,
                 %v: tensor<2x2x7x128xf32>, %o: tensor<2x8x5x128xf32>) {
  %out = attn.dense
      ins(%q, %k, %v : tensor<2x8x5x192xf32>, tensor<2x2x7x192xf32>, tensor<2x2x7x128xf32>)
      outs(%o : tensor<2x8x5x128xf32>) -> tensor<2x8x5x128xf32>
  return
}

// Options are read in any order, and printed in one.
// CHECK-LABEL: @dense_options(
// CHECK:      scale(%arg1) causal align(bottom_right) left(%arg2) right(%arg3) softcap(%arg4)
// CHECK-SAME: bias(%arg5 : tensor<1x?x1x?xbf16>) mask(%arg6 : tensor<?x1x?x?xi1>)
// CHECK-SAME: slopes(%arg7 : tensor<?xf32>) sink(%arg8 : tensor<?x?xf32>)
// CHECK-SAME: outs(%arg0, %arg9 : {{.*}}) {mine} -> tensor<?x?x?x64xbf16>, tensor<?x?x?xf32>
func.func @dense_options(%x: !t, %scale: f32, %left: index, %right: index, %cap: f32,
                         %bias: tensor<1x?x1x?xbf16>, %mask: tensor<?x1x?x?xi1>,
                         %slopes: tensor<?xf32>, %sink: tensor<?x?xf32>, %l: !lse) {
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t)
      sink(%sink : tensor<?x?xf32>) slopes(%slopes : tensor<?xf32>)
      mask(%mask : tensor<?x1x?x?xi1>) bias(%bias : tensor<1x?x1x?xbf16>)
      softcap(%cap) right(%right) left(%left) align(bottom_right) causal scale(%scale)
      outs(%x, %l : !t, !lse) {mine} -> !t, !lse
  return
}

// CHECK-LABEL: @skip_list(
// CHECK:      attn.skip_list ins({{[^)]*}}) outs(%arg0, %arg1 :
// CHECK:      scale(%arg3) causal tile([256, 128]) read(%arg1 : tensor<?x?x?x?xi16>)
// CHECK-SAME: threshold(%arg3 : f32) descending(%arg4 : i1) must_keep(%arg5, %arg6)
// CHECK-SAME: outs(%arg0, %arg1, %arg2 :
// CHECK:      threshold(%arg7 : tensor<f32>) descending(%arg8 : tensor<i1>)
func.func @skip_list(%x: !t, %list: !list, %l: !lse, %f: f32, %down: i1,
                     %start: index, %end: index, %fs: tensor<f32>, %downs: tensor<i1>) {
  %plain:2 = attn.skip_list ins(%x, %x, %x : !t, !t, !t)
      outs(%x, %list : !t, !list) -> !t, !list
  %all:3 = attn.skip_list ins(%x, %x, %x : !t, !t, !t)
      scale(%f) causal tile([256, 128]) read(%list : !list)
      threshold(%f : f32) descending(%down : i1) must_keep(%start, %end)
      outs(%x, %list, %l : !t, !list, !lse) -> !t, !list, !lse
  %onDevice:2 = attn.skip_list ins(%x, %x, %x : !t, !t, !t)
      threshold(%fs : tensor<f32>) descending(%downs : tensor<i1>)
      outs(%x, %list : !t, !list) -> !t, !list
  return
}

// CHECK-LABEL: @merge(
// CHECK: attn.merge parts(%arg0, %arg0 : {{.*}}) lses(%arg1, %arg1 : {{.*}}) outs(%arg0, %arg1 :
// CHECK: attn.merge parts(%arg2 : tensor<8xf32>) lses(%arg3 : tensor<f32>) outs(%arg2 :
func.func @merge(%x: !t, %l: !lse, %row: tensor<8xf32>, %one: tensor<f32>) {
  %two:2 = attn.merge parts(%x, %x : !t, !t) lses(%l, %l : !lse, !lse)
      outs(%x, %l : !t, !lse) -> !t, !lse
  %least = attn.merge parts(%row : tensor<8xf32>) lses(%one : tensor<f32>)
      outs(%row : tensor<8xf32>) -> tensor<8xf32>
  return
}

// CHECK-LABEL: @online(
// CHECK:      attn.online ins({{[^)]*}}) outs(%arg0 : tensor<?x?x?x64xbf16>) -> tensor<?x?x?x64xbf16>
// CHECK:      scale(%arg4) table(%arg1 : tensor<?x?x?x?xi32>) tile([128, 512])
// CHECK-SAME: origin(%arg5, %arg5, %arg5, %arg5) outs(%arg0, %arg2, %arg3 : {{.*}}) visit {
// CHECK:      } score {
// CHECK:      } mask {
// CHECK:      } initial {
// CHECK-NEXT: ^bb0
// CHECK-NEXT:   attn.yield %arg4, %arg4 : f32, f32
// CHECK-NEXT: } vote {
// CHECK:      } -> tensor<?x?x?x64xbf16>, tensor<?x?x?x?xi8>, tensor<?x?x?xf32>
func.func @online(%x: !t, %table: !table, %votes: !votes, %l: !lse, %f: f32, %n: index) {
  %plain = attn.online ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  %all:3 = attn.online ins(%x, %x, %x : !t, !t, !t)
      scale(%f) table(%table : !table) tile([128, 512]) origin(%n, %n, %n, %n)
      outs(%x, %votes, %l : !t, !votes, !lse)
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      attn.yield %first, %last, %first, %first : i32, i32, i32, i32
    } score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %s : f32
    } mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %own = arith.cmpi eq, %i, %j : i32
      attn.yield %own : i1
    } initial {
    ^bb0(%b: i32, %h: i32, %i: i32):
      attn.yield %f, %f : f32, f32
    } vote {
    ^bb0(%tileMax: f32, %before: f32):
      %grew = arith.cmpf ogt, %tileMax, %before : f32
      attn.yield %grew : i1
    } -> !t, !votes, !lse
  return
}

// On buffers, an op has no results.
// CHECK-LABEL: @buffers(
// CHECK-NEXT: {{^ *}}attn.dense {{.*}} outs(%arg1 : {{.*}}){{$}}
// CHECK-NEXT: {{^ *}}attn.skip_list {{.*}} outs(%arg1, %arg2 : {{.*}}){{$}}
// CHECK-NEXT: {{^ *}}attn.merge {{.*}} outs(%arg1 : {{.*}}){{$}}
// CHECK-NEXT: {{^ *}}attn.online {{.*}} outs(%arg1 : {{.*}}){{$}}
func.func @buffers(%x: !m, %o: !m, %list: memref<?x?x?x?xi16>, %l: memref<?x?x?xf32>) {
  attn.dense ins(%x, %x, %x : !m, !m, !m) outs(%o : !m)
  attn.skip_list ins(%x, %x, %x : !m, !m, !m) outs(%o, %list : !m, memref<?x?x?x?xi16>)
  attn.merge parts(%x : !m) lses(%l : memref<?x?x?xf32>) outs(%o : !m)
  attn.online ins(%x, %x, %x : !m, !m, !m) outs(%o : !m)
  return
}

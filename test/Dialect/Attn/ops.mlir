// Every op, with every option, in the custom form, the generic one and bytecode.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

!t = tensor<?x?x?x64xbf16>
!m = memref<?x?x?x64xf16, strided<[?, ?, ?, 1], offset: ?>>
!lse = tensor<?x?x?xf32>
!index = tensor<?x?x?xi32>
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

// CHECK-LABEL: @dropout(
// CHECK: attn.dense {{.*}} dropout(%arg1) seed(%arg2 : i64) outs(
// CHECK: attn.dense {{.*}} dropout(%arg1) seed(%arg3 : tensor<i64>) outs(
func.func @dropout(%x: !t, %p: f32, %seed: i64, %seeds: tensor<i64>) {
  %onHost = attn.dense ins(%x, %x, %x : !t, !t, !t) seed(%seed : i64) dropout(%p)
      outs(%x : !t) -> !t
  %onDevice = attn.dense ins(%x, %x, %x : !t, !t, !t) dropout(%p) seed(%seeds : tensor<i64>)
      outs(%x : !t) -> !t
  return
}

// CHECK-LABEL: @dense_backward(
// CHECK:      saved(%arg0, %arg1 : {{[^)]*}}) grads(%arg0 : {{[^)]*}}) outs(%arg0, %arg0, %arg0 :
// CHECK:      grads(%arg0, %arg1 : {{[^)]*}}) scale(%arg2) causal align(top_left) left(%arg3)
// CHECK-SAME: right(%arg3) softcap(%arg2) bias(%arg0 : {{[^)]*}}) mask(%arg4 : {{[^)]*}})
// CHECK-SAME: slopes(%arg5 : {{[^)]*}}) sink(%arg5 : {{[^)]*}}) dropout(%arg2) seed(%arg6 : i64)
// CHECK-SAME: bias_grad slopes_grad sink_grad deterministic outs(
func.func @dense_backward(%x: !t, %l: !lse, %f: f32, %n: index, %mask: tensor<1x1x?x?xi1>,
                          %h: tensor<?xf32>, %seed: i64) {
  %plain:3 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x : !t) outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  %all:6 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x, %l : !t, !lse)
      deterministic sink_grad slopes_grad bias_grad
      scale(%f) causal align(top_left) left(%n) right(%n) softcap(%f) bias(%x : !t)
      mask(%mask : tensor<1x1x?x?xi1>) slopes(%h : tensor<?xf32>) sink(%h : tensor<?xf32>)
      dropout(%f) seed(%seed : i64)
      outs(%x, %x, %x, %x, %h, %h : !t, !t, !t, !t, tensor<?xf32>, tensor<?xf32>)
      -> !t, !t, !t, !t, tensor<?xf32>, tensor<?xf32>
  return
}

// CHECK-LABEL: @gumbel(
// CHECK:      attn.gumbel ins({{[^)]*}}) outs(%arg0 :
// CHECK:      scale(%arg2) causal align(bottom_right) slopes(%arg3 : tensor<?xf32>) noise(%arg2)
// CHECK-SAME: seed(%arg4 : i64) outs(%arg0, %arg1 :
// CHECK:      attn.gumbel_backward {{.*}} saved(%arg1 : {{[^)]*}}) grads(%arg0 : {{[^)]*}}) causal
// CHECK-SAME: slopes(%arg3 : tensor<?xf32>) seed(%arg4 : i64) tau(%arg2) slopes_grad deterministic
// CHECK:      attn.gumbel_noise seed(%arg4 : i64) outs(%arg5 : tensor<1x2x3x4xf32>)
func.func @gumbel(%x: !t, %a: !index, %f: f32, %h: tensor<?xf32>, %seed: i64,
                  %g: tensor<1x2x3x4xf32>) {
  %plain = attn.gumbel ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  %all:2 = attn.gumbel ins(%x, %x, %x : !t, !t, !t)
      scale(%f) causal align(bottom_right) slopes(%h : tensor<?xf32>) noise(%f) seed(%seed : i64)
      outs(%x, %a : !t, !index) -> !t, !index
  %gradients:4 = attn.gumbel_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%a : !index) grads(%x : !t)
      deterministic slopes_grad tau(%f) seed(%seed : i64) slopes(%h : tensor<?xf32>) causal
      outs(%x, %x, %x, %h : !t, !t, !t, tensor<?xf32>) -> !t, !t, !t, tensor<?xf32>
  %noise = attn.gumbel_noise seed(%seed : i64)
      outs(%g : tensor<1x2x3x4xf32>) -> tensor<1x2x3x4xf32>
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

// CHECK-LABEL: @skip_list_backward(
// CHECK:      saved(%arg0, %arg2 : {{[^)]*}}) grads(%arg0, %arg2 : {{[^)]*}}) scale(%arg3) causal
// CHECK-SAME: tile([256, 128]) read(%arg1 : tensor<?x?x?x?xi16>) deterministic outs(
func.func @skip_list_backward(%x: !t, %list: !list, %l: !lse, %f: f32) {
  %all:3 = attn.skip_list_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x, %l : !t, !lse)
      scale(%f) causal tile([256, 128]) read(%list : !list) deterministic
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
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

// CHECK-LABEL: @merge_backward(
// CHECK: lses(%arg1, %arg1 : {{.*}}) grads(%arg0, %arg1 : {{.*}}) outs(%arg0, %arg0, %arg1, %arg1 :
func.func @merge_backward(%x: !t, %l: !lse) {
  %two:4 = attn.merge_backward parts(%x, %x : !t, !t) lses(%l, %l : !lse, !lse)
      grads(%x, %l : !t, !lse) outs(%x, %x, %l, %l : !t, !t, !lse, !lse) -> !t, !t, !lse, !lse
  return
}

// CHECK-LABEL: @online(
// CHECK:      attn.online ins({{[^)]*}}) outs(%arg0 : tensor<?x?x?x64xbf16>) -> tensor<?x?x?x64xbf16>
// CHECK:      scale(%arg4) table(%arg1 : tensor<?x?x?x?xi32>) tile([128, 512])
// CHECK-SAME: origin(%arg5, %arg5, %arg5, %arg5) outs(%arg0, %arg2, %arg3 : {{.*}}) visit {
// CHECK:      } score {
// CHECK:      } mask {
// CHECK:      } weight {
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
    } weight {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %f : f32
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

// CHECK-LABEL: @argmax(
// CHECK: attn.online ins({{[^)]*}}) argmax outs(%arg0, %arg1 : {{.*}}) bound {
// CHECK: } ceiling {
// CHECK: attn.online_backward {{.*}} saved(%arg1 : {{[^)]*}}) grads({{[^)]*}}) argmax tau(%arg2) outs(
func.func @argmax(%x: !t, %a: !index, %tau: f32) {
  %hard:2 = attn.online ins(%x, %x, %x : !t, !t, !t) argmax outs(%x, %a : !t, !index) bound {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %s : f32
  } ceiling {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %first: i32, %last: i32):
    attn.yield %s : f32
  } -> !t, !index
  %gradients:3 = attn.online_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%a : !index) grads(%x : !t) tau(%tau) argmax
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return
}

// CHECK-LABEL: @online_backward(
// CHECK:      grads(%arg0, %arg2 : {{[^)]*}}) scale(%arg3) table(%arg1 : {{[^)]*}}) tile([128, 512])
// CHECK-SAME: wrt(%arg2 : tensor<?x?x?xf32>) deterministic outs({{.*}}) visit {
// CHECK:      } score {
// CHECK:      } mask {
// CHECK:      } weight {
// CHECK:      } initial {
func.func @online_backward(%x: !t, %table: !table, %l: !lse, %f: f32, %yes: i1) {
  %all:4 = attn.online_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x, %l : !t, !lse)
      scale(%f) table(%table : !table) tile([128, 512]) wrt(%l : !lse) deterministic
      outs(%x, %x, %x, %l : !t, !t, !t, !lse)
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      attn.yield %first, %last, %first, %first : i32, i32, i32, i32
    } score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %s : f32
    } mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %yes : i1
    } weight {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %f : f32
    } initial {
    ^bb0(%b: i32, %h: i32, %i: i32):
      attn.yield %f, %f : f32, f32
    } -> !t, !t, !t, !lse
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

// CHECK-LABEL: @plan_tiles(
// CHECK-NEXT: attn.plan_tiles ins(%arg0, %arg0 : {{.*}}) outs(%arg1 : tensor<?x?x?x?xi32>) mask {
func.func @plan_tiles(%x: !t, %empty: tensor<?x?x?x?xi32>) -> tensor<?x?x?x?xi32> {
  %table = attn.plan_tiles ins(%x, %x : !t, !t) outs(%empty : tensor<?x?x?x?xi32>)
    mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %visible = arith.cmpi sle, %j, %i : i32
      attn.yield %visible : i1
    } -> tensor<?x?x?x?xi32>
  return %table : tensor<?x?x?x?xi32>
}

// A backward op gets the regions of its forward op, and names what is learned.

// RUN: attn-opt %s --attn-generalize --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=attn.dense --implicit-check-not=attn.skip_list \
// RUN:       --implicit-check-not=attn.merge --implicit-check-not=attn.gumbel

!t = tensor<1x2x300x64xbf16>
!lse = tensor<1x2x300xf32>
!heads = tensor<2xf32>
!bias = tensor<1x1x1x300xf32>

// CHECK-LABEL: @plain(
// CHECK-NEXT: attn.online_backward {{.*}} saved(%arg0, %arg1 : {{[^)]*}}) grads(%arg0, %arg1 :
// CHECK-SAME:   scale(%arg2) deterministic outs({{[^)]*}}) {mine} ->
func.func @plain(%x: !t, %lse: !lse, %scale: f32) -> !t {
  %d:3 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %lse : !t, !lse)
      grads(%x, %lse : !t, !lse) scale(%scale) deterministic
      outs(%x, %x, %x : !t, !t, !t) {mine} -> !t, !t, !t
  return %d#0 : !t
}

// The slopes are read, but their gradient is not asked for.
// CHECK-LABEL: @learned(
// CHECK:      wrt(%arg2, %arg4 : {{[^)]*}}) outs({{[^)]*}}) visit {
// CHECK:      } score {
// CHECK:        tensor.extract %arg2
// CHECK:        tensor.extract %arg3
// CHECK:      } mask {
// CHECK:      } weight {
// CHECK:      } initial {
// CHECK:        tensor.extract %arg4
func.func @learned(%x: !t, %lse: !lse, %bias: !bias, %slopes: !heads, %sink: !heads, %p: f32,
                   %seed: i64) -> !t {
  %d:5 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %lse : !t, !lse) grads(%x : !t)
      causal bias(%bias : !bias) slopes(%slopes : !heads) sink(%sink : !heads)
      dropout(%p) seed(%seed : i64) bias_grad sink_grad
      outs(%x, %x, %x, %bias, %sink : !t, !t, !t, !bias, !heads) -> !t, !t, !t, !bias, !heads
  return %d#0 : !t
}

// The gradient of the slopes must not take in that of the sink.
// CHECK-LABEL: @one_tensor_in_two_roles(
// CHECK: %[[COPY:.*]] = linalg.generic
// CHECK: wrt(%arg2 : {{[^)]*}})
// CHECK:   tensor.extract %arg2
// CHECK: } initial {
// CHECK:   tensor.extract %[[COPY]]
func.func @one_tensor_in_two_roles(%x: !t, %lse: !lse, %both: !heads) -> !heads {
  %d:4 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %lse : !t, !lse) grads(%x : !t)
      slopes(%both : !heads) sink(%both : !heads) slopes_grad
      outs(%x, %x, %x, %both : !t, !t, !t, !heads) -> !t, !t, !t, !heads
  return %d#3 : !heads
}

!list = tensor<1x2x3x5xi16>

// The list becomes a table as in forward, but nothing votes.
// CHECK-LABEL: @skip_list(
// CHECK:     %[[TABLE:.*]] = scf.forall {{.*}} -> (tensor<1x2x3x4xi32>)
// CHECK:     attn.online_backward {{.*}} table(%[[TABLE]] :
// CHECK-NOT: scf.forall
// CHECK:     return
func.func @skip_list(%x: !t, %lse: !lse, %list: !list) -> !t {
  %d:3 = attn.skip_list_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %lse : !t, !lse)
      grads(%x : !t) read(%list : !list) outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return %d#0 : !t
}

!index = tensor<1x2x300xi32>

// Keys are left out only 40 temperatures below the best.
// CHECK-LABEL: @gumbel(
// CHECK:      %[[FORTY:.*]] = arith.constant 4.000000e+01
// CHECK:      arith.mulf %arg3, %[[FORTY]]
// CHECK:      attn.online_backward {{.*}} saved(%arg1 : {{.*}} argmax tau(%arg3) wrt(%arg2 :
// CHECK-SAME:   visit {
func.func @gumbel(%x: !t, %index: !index, %slopes: !heads, %tau: f32, %seed: i64) -> !t {
  %d:4 = attn.gumbel_backward ins(%x, %x, %x : !t, !t, !t) saved(%index : !index) grads(%x : !t)
      slopes(%slopes : !heads) seed(%seed : i64) tau(%tau) slopes_grad
      outs(%x, %x, %x, %slopes : !t, !t, !t, !heads) -> !t, !t, !t, !heads
  return %d#0 : !t
}

// One op gives every part's gradient without reading a part, and one every lse's.
// CHECK-LABEL: @merge(
// CHECK: %[[PARTS:.*]]:2 = linalg.generic {{.*}} ins(%arg2, %arg3, %arg4 :
// CHECK: %[[LSES:.*]]:2 = linalg.generic {{.*}} ins(%arg2, %arg3, %{{[0-9]+}}, %{{[0-9]+}}, %arg5 :
// CHECK: return %[[PARTS]]#0, %[[PARTS]]#1, %[[LSES]]#0, %[[LSES]]#1
func.func @merge(%a: !t, %b: !t, %lseA: !lse, %lseB: !lse, %dout: !t, %dlse: !lse)
    -> (!t, !t, !lse, !lse) {
  %d:4 = attn.merge_backward parts(%a, %b : !t, !t) lses(%lseA, %lseB : !lse, !lse)
      grads(%dout, %dlse : !t, !lse) outs(%a, %b, %lseA, %lseB : !t, !t, !lse, !lse)
      -> !t, !t, !lse, !lse
  return %d#0, %d#1, %d#2, %d#3 : !t, !t, !lse, !lse
}

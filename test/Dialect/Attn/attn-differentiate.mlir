// RUN: attn-opt %s --attn-differentiate --cse \
// RUN:   | FileCheck %s --implicit-check-not=attn.differentiable --implicit-check-not=attn.constant

!t = tensor<1x2x8x8xf16>
!lse = tensor<1x2x8xf32>
!index = tensor<1x2x8xi32>
!heads = tensor<2xf32>
!one = tensor<f32>

// Gradients come in the order of the inputs. What only the mask reads has none,
// and nor has a constant. The set-up is kept, but for the forward destinations.
// CHECK-LABEL: @regions(
// CHECK:       attn.online ins
// CHECK-LABEL: @regions_backward(
// CHECK-SAME:    -> (tensor<?xf32>, tensor<1x2x8x8xf16>, tensor<1x2x8x8xf16>, tensor<1x2x8x8xf16>, tensor<f32>, tensor<f32>)
// CHECK-NOT:   tensor.empty() : tensor<1x2x8xf32>
// CHECK:       %[[SCALE:.*]] = math.exp %arg8
// CHECK:       %[[ROWS:.*]] = tensor.dim %arg0
// CHECK:       tensor.empty(%[[ROWS]])
// CHECK:       %[[D:.*]]:6 = attn.online_backward ins(%arg2, %arg3, %arg1 :
// CHECK-SAME:    saved(%arg10, %arg9 : {{[^)]*}}) grads(%arg12, %arg11 : {{[^)]*}}) scale(%[[SCALE]])
// CHECK-SAME:    wrt(%arg0, %arg6, %arg7 : {{[^)]*}}) outs({{.*}}) visit {
// CHECK:       } score {
// CHECK:       } mask {
// CHECK:       } weight {
// CHECK:       } initial {
// CHECK:       return %[[D]]#3, %[[D]]#2, %[[D]]#0, %[[D]]#1, %[[D]]#4, %[[D]]#5 :
func.func @regions(%bias: tensor<?xf32>, %v: !t, %q: !t, %k: !t, %limit: !one,
                   %fixed: !one {attn.constant}, %gate: !one, %sink: !one, %log: f32)
    -> (!lse, !t) attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %scale = math.exp %log : f32
  %out, %lse = attn.online ins(%q, %k, %v : !t, !t, !t) scale(%scale) outs(%q, %l : !t, !lse)
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      attn.yield %b, %last, %b, %b : i32, i32, i32, i32
    } score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %key = arith.index_cast %j : i32 to index
      %shift = tensor.extract %bias[%key] : tensor<?xf32>
      %gain = tensor.extract %fixed[] : !one
      %score = math.fma %s, %gain, %shift : f32
      attn.yield %score : f32
    } mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %most = tensor.extract %limit[] : !one
      %visible = arith.cmpf olt, %log, %most : f32
      attn.yield %visible : i1
    } weight {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %factor = tensor.extract %gate[] : !one
      attn.yield %factor : f32
    } initial {
    ^bb0(%b: i32, %h: i32, %i: i32):
      %max = tensor.extract %sink[] : !one
      attn.yield %max, %scale : f32, f32
    } -> !t, !lse
  return %lse, %out : !lse, !t
}

// An input that is used twice gets the sum. The index takes no gradient.
// CHECK-LABEL: @argmax_backward(
// CHECK-SAME:    %arg3: tensor<1x2x8xi32>, %arg4: tensor<1x2x8x8xf16>) ->
// CHECK:       %[[TAU:.*]] = arith.constant 2.5{{0*}}e-01 : f32
// CHECK:       %[[D:.*]]:3 = attn.online_backward {{.*}} saved(%arg3 : {{[^)]*}}) grads(%arg4 :
// CHECK-SAME:    argmax tau(%[[TAU]]) deterministic outs({{[^)]*}}) ->
// CHECK:       %[[SUM:.*]] = linalg.generic {{.*}} ins(%[[D]]#1, %[[D]]#2 :
// CHECK:         arith.addf {{.*}} : f32
// CHECK:       return %[[D]]#0, %[[SUM]] :
func.func @argmax(%q: !t, %kv: !t) -> (!t, !index)
    attributes {attn.differentiable = {deterministic, tau = 0.25 : f32}} {
  %a = tensor.empty() : !index
  %out, %index = attn.online ins(%q, %kv, %kv : !t, !t, !t) argmax outs(%q, %a : !t, !index)
    bound {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      attn.yield %s : f32
    } -> !t, !index
  return %out, %index : !t, !index
}

// CHECK-LABEL: @dense_backward(
// CHECK:       %[[D:.*]]:5 = attn.dense_backward {{.*}} causal align(bottom_right) left(%arg6)
// CHECK-SAME:    softcap(%arg7) bias(%arg4 : {{[^)]*}}) slopes(%arg5 : {{[^)]*}}) sink(%arg3 : {{[^)]*}})
// CHECK-SAME:    dropout(%arg8) seed(%arg9 : i64) bias_grad sink_grad outs(
// CHECK:       return %[[D]]#0, %[[D]]#2, %[[D]]#4, %[[D]]#3 :
func.func @dense(%q: !t, %k: !t {attn.constant}, %v: !t, %sink: !heads, %bias: !t,
                 %slopes: !heads {attn.constant}, %left: index, %cap: f32, %p: f32, %seed: i64)
    -> (!t, !lse) attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !t, !t, !t) causal align(bottom_right) left(%left)
      softcap(%cap) bias(%bias : !t) slopes(%slopes : !heads) sink(%sink : !heads)
      dropout(%p) seed(%seed : i64) outs(%q, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// CHECK-LABEL: @gumbel_backward(
// CHECK:       attn.gumbel_backward {{.*}} saved(%arg7 : {{[^)]*}}) grads(%arg8 : {{[^)]*}}) causal
// CHECK-SAME:    slopes(%arg3 : {{[^)]*}}) noise(%arg4) seed(%arg5 : i64) slopes_grad outs(
func.func @gumbel(%q: !t, %k: !t, %v: !t, %slopes: !heads, %noise: f32, %seed: i64)
    -> (!t, !index) attributes {attn.differentiable} {
  %a = tensor.empty() : !index
  %out, %index = attn.gumbel ins(%q, %k, %v : !t, !t, !t) causal slopes(%slopes : !heads)
      noise(%noise) seed(%seed : i64) outs(%q, %a : !t, !index) -> !t, !index
  return %out, %index : !t, !index
}

!list = tensor<1x2x1x3xi16>

// The threshold only chooses tiles, so it has no gradient.
// CHECK-LABEL: @skip_list_backward(
// CHECK:       %[[D:.*]]:3 = attn.skip_list_backward {{.*}} saved(%arg5, %arg7 : {{[^)]*}})
// CHECK-SAME:    grads(%arg8, %arg9 : {{[^)]*}}) tile([256, 128]) read(%arg3 :
// CHECK-NEXT:  return %[[D]]#0, %[[D]]#1, %[[D]]#2 :
func.func @skip_list(%q: !t, %k: !t, %v: !t, %list: !list, %threshold: !one)
    -> (!t, !list, !lse) attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %next, %lse = attn.skip_list ins(%q, %k, %v : !t, !t, !t) tile([256, 128])
      read(%list : !list) threshold(%threshold : !one)
      outs(%q, %list, %l : !t, !list, !lse) -> !t, !list, !lse
  return %out, %next, %lse : !t, !list, !lse
}

// A merge saves nothing, so it need not return lse.
// CHECK-LABEL: @merge_backward(
// CHECK:       %[[D:.*]]:4 = attn.merge_backward {{.*}} grads(%arg5 : {{[^,]*}}) outs(
// CHECK-NEXT:  return %[[D]]#0, %[[D]]#2, %[[D]]#1, %[[D]]#3 :
func.func @merge(%first: !t, %firstLse: !lse, %second: !t, %secondLse: !lse) -> !t
    attributes {attn.differentiable} {
  %out = attn.merge parts(%first, %second : !t, !t) lses(%firstLse, %secondLse : !lse, !lse)
      outs(%first : !t) -> !t
  return %out : !t
}

// A result of unknown rank takes a gradient, but has no sizes to check.
// CHECK-LABEL: func.func @unranked_backward(
// CHECK-SAME:    %[[DOUT:[a-z0-9]+]]: tensor<8xf32>, %{{[a-z0-9]+}}: tensor<*xf32>) -> tensor<8xf32>
// CHECK-NOT:   cf.assert
// CHECK:       linalg.generic {{.*}} ins(%arg0, %[[DOUT]] :
func.func @unranked(%x: tensor<8xf32>, %other: tensor<*xf32>) -> (tensor<8xf32>, tensor<*xf32>)
    attributes {attn.differentiable} {
  %empty = tensor.empty() : tensor<8xf32>
  %y = linalg.exp ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  return %y, %other : tensor<8xf32>, tensor<*xf32>
}

// CHECK-LABEL: @unmarked(
// CHECK-NOT:   @unmarked_backward
func.func @unmarked(%x: !t) -> !t {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %out : !t
}

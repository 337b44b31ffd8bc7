// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-generalize --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=attn.dense --implicit-check-not=attn.skip_list \
// RUN:       --implicit-check-not=attn.merge --implicit-check-not=attn.gumbel

!q = tensor<1x2x100x64xbf16>
!k = tensor<1x2x300x64xbf16>

// Plain attention needs no region. The scale and foreign attributes are kept.
// CHECK-LABEL: @plain(
// CHECK-NEXT: attn.online ins(%arg0, %arg1, %arg1 : {{[^)]*}}) scale(%arg2) outs({{[^)]*}}) {mine} ->
func.func @plain(%q: !q, %k: !k, %scale: f32) -> !q {
  %out = attn.dense ins(%q, %k, %k : !q, !k, !k) scale(%scale) outs(%q : !q) {mine} -> !q
  return %out : !q
}

// Query i stands at key i + 200. The tile's last query decides what is loaded,
// and its first what needs no mask.
// CHECK-LABEL: @causal(
// CHECK:      visit {
// CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %[[FIRST:.*]]: i32, %[[LAST:.*]]: i32):
// CHECK-DAG:    %[[END:.*]] = arith.addi %[[LAST]], %c201_i32
// CHECK-DAG:    %[[CLEAR:.*]] = arith.addi %[[FIRST]], %c201_i32
// CHECK:        attn.yield %c0_i32, %[[END]], %c0_i32, %[[CLEAR]]
// CHECK-NEXT: } mask {
// CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %[[I:.*]]: i32, %[[J:.*]]: i32):
// CHECK-NEXT:   %[[PLACE:.*]] = arith.addi %[[I]], %c200_i32
// CHECK-NEXT:   arith.cmpi sle, %[[J]], %[[PLACE]]
func.func @causal(%q: !q, %k: !k) -> !q {
  %out = attn.dense ins(%q, %k, %k : !q, !k, !k) causal align(bottom_right) outs(%q : !q) -> !q
  return %out : !q
}

// `causal` is tighter than `right`, so the band is i - 30 ... i.
// CHECK-LABEL: @causal_window(
// CHECK:      visit {
// CHECK-NEXT: ^bb0(%{{.*}}: i32, %{{.*}}: i32, %[[FIRST:.*]]: i32, %[[LAST:.*]]: i32):
// CHECK-DAG:    %[[BEGIN:.*]] = arith.addi %[[FIRST]], %c-30_i32
// CHECK-DAG:    %[[END:.*]] = arith.addi %[[LAST]], %c1_i32
// CHECK-DAG:    %[[CLEAR_BEGIN:.*]] = arith.addi %[[LAST]], %c-30_i32
// CHECK-DAG:    %[[CLEAR_END:.*]] = arith.addi %[[FIRST]], %c1_i32
// CHECK:        attn.yield %[[BEGIN]], %[[END]], %[[CLEAR_BEGIN]], %[[CLEAR_END]]
func.func @causal_window(%q: !q) -> !q {
  %c30 = arith.constant 30 : index
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) causal left(%c30) right(%c30)
      outs(%q : !q) -> !q
  return %out : !q
}

// A width of 2^40 would wrap in 32 bits.
// CHECK-LABEL: @wide_window(
// CHECK: } mask {
// CHECK: arith.addi %{{.*}}, %c-536870912_i32
func.func @wide_window(%q: !q) -> !q {
  %far = arith.constant 1099511627776 : index
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) left(%far) outs(%q : !q) -> !q
  return %out : !q
}

// A mask from a tensor may hide any pair, so no range is clear.
// CHECK-LABEL: @causal_and_masked(
// CHECK:      attn.yield %c0_i32, %{{.*}}, %c0_i32, %c0_i32
// CHECK-NEXT: } mask {
// CHECK:        %[[PAST:.*]] = arith.cmpi sle
// CHECK:        %[[ALLOWED:.*]] = tensor.extract %arg1
// CHECK:        arith.andi %[[PAST]], %[[ALLOWED]]
func.func @causal_and_masked(%q: !q, %mask: tensor<1x1x100x100xi1>) -> !q {
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) causal mask(%mask : tensor<1x1x100x100xi1>)
      outs(%q : !q) -> !q
  return %out : !q
}

// The cap comes first, then the bias, then the slopes. Nothing is masked.
// CHECK-LABEL: @scores(
// CHECK-NOT:  visit
// CHECK:      score {
// CHECK:        %[[TANH:.*]] = math.tanh
// CHECK:        %[[CAPPED:.*]] = arith.mulf %arg1, %[[TANH]]
// CHECK:        tensor.extract %arg2
// CHECK:        %[[BIASED:.*]] = arith.addf %[[CAPPED]]
// CHECK:        tensor.extract %arg3
// CHECK:        %[[SLOPED:.*]] = math.fma %{{.*}}, %{{.*}}, %[[BIASED]]
// CHECK-NEXT:   attn.yield %[[SLOPED]]
// CHECK-NEXT: } ->
func.func @scores(%q: !q, %cap: f32, %bias: tensor<1x1x1x100xbf16>, %slopes: tensor<2xf32>) -> !q {
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) slopes(%slopes : tensor<2xf32>)
      bias(%bias : tensor<1x1x1x100xbf16>) softcap(%cap) outs(%q : !q) -> !q
  return %out : !q
}

// CHECK-LABEL: @sink(
// CHECK: %[[ONE:.*]] = arith.constant 1.000000e+00
// CHECK: initial {
// CHECK:   %[[SINK:.*]] = tensor.extract %arg1
// CHECK:   attn.yield %[[SINK]], %[[ONE]]
func.func @sink(%q: !q, %sink: tensor<1x2xf32>) -> !q {
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) sink(%sink : tensor<1x2xf32>)
      outs(%q : !q) -> !q
  return %out : !q
}

// The seed is mixed once for each head. Dropout is a weight, so lse does not see it.
// CHECK-LABEL: @dropout(
// CHECK:      %[[KEYS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x2x3xi32>)
// CHECK:        tensor.extract %arg2[]
// CHECK:      attn.online {{.*}}) weight {
// CHECK-COUNT-3: tensor.extract %[[KEYS]]
// CHECK:        arith.cmpi ult
// CHECK:      } ->
func.func @dropout(%q: !q, %p: f32, %seed: tensor<i64>) -> !q {
  %out = attn.dense ins(%q, %q, %q : !q, !q, !q) dropout(%p) seed(%seed : tensor<i64>)
      outs(%q : !q) -> !q
  return %out : !q
}

// Without a seed there is no noise, and so no region.
// CHECK-LABEL: @hard(
// CHECK-NEXT: attn.online ins({{[^)]*}}) argmax outs({{[^)]*}}) ->
func.func @hard(%q: !q) -> !q {
  %out = attn.gumbel ins(%q, %q, %q : !q, !q, !q) outs(%q : !q) -> !q
  return %out : !q
}

// The bound takes one logarithm where the score takes two.
// CHECK-LABEL: @noisy(
// CHECK:         argmax outs({{[^)]*}}) score {
// CHECK-COUNT-2:   math.log2
// CHECK:         } bound {
// CHECK:           math.log2
// CHECK-NOT:       math.log2
// CHECK:         } ->
func.func @noisy(%q: !q, %seed: i64) -> !q {
  %out = attn.gumbel ins(%q, %q, %q : !q, !q, !q) seed(%seed : i64) outs(%q : !q) -> !q
  return %out : !q
}

// Slopes bring a reach for each head, from the largest norms of q and of k. Keys
// beyond it are neither loaded nor visible.
// CHECK-LABEL: @reach(
// CHECK:      linalg.generic {{.*}} "reduction"]} ins(%arg0 :
// CHECK:      linalg.generic {{.*}} "reduction"]} ins(%arg1 :
// CHECK:      %[[REACH:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x2xi32>)
// CHECK:      visit {
// CHECK:        tensor.extract %[[REACH]]
// CHECK:      } ceiling {
// CHECK:        tensor.extract %arg2
// CHECK:      } mask {
// CHECK:        tensor.extract %[[REACH]]
func.func @reach(%q: !q, %k: !k, %slopes: tensor<2xf32>) -> !q {
  %out = attn.gumbel ins(%q, %k, %k : !q, !k, !k) align(top_left) slopes(%slopes : tensor<2xf32>)
      outs(%q : !q) -> !q
  return %out : !q
}

// CHECK-LABEL: @noise(
// CHECK: %[[KEYS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1x2x3xi32>)
// CHECK: %[[NOISE:.*]] = linalg.generic {{.*}} outs(%arg1 :
// CHECK:   tensor.extract %[[KEYS]]
// CHECK: return %[[NOISE]]
func.func @noise(%seed: i64, %g: tensor<1x2x5x7xf32>) -> tensor<1x2x5x7xf32> {
  %noise = attn.gumbel_noise seed(%seed : i64) outs(%g : tensor<1x2x5x7xf32>) -> tensor<1x2x5x7xf32>
  return %noise : tensor<1x2x5x7xf32>
}

!list = tensor<1x2x1x4xi16>

// The read list becomes a table, and the votes become the written list.
// CHECK-LABEL: @skip_list(
// CHECK:      %[[THRESHOLD:.*]] = arith.constant -1.000000e+01
// CHECK:      %[[ROWS:.*]]:2 = scf.forall {{.*}} -> (tensor<1x2x1x3xi32>, tensor<1x2x1x2xi8>)
// CHECK:        tensor.extract %arg2
// CHECK:      %[[ONLINE:.*]]:2 = attn.online {{.*}} table(%[[ROWS]]#0 : {{.*}}) tile([128, 256])
// CHECK-SAME:     outs(%arg0, %[[ROWS]]#1 : {{.*}}) vote {
// CHECK:        arith.cmpf {{ole|ugt}}, %{{.*}}, %[[THRESHOLD]]
// CHECK:      %[[WRITTEN:.*]] = scf.forall {{.*}} shared_outs(%{{.*}} = %arg3)
// CHECK:        tensor.extract %[[ONLINE]]#1
// CHECK:      return %[[ONLINE]]#0, %[[WRITTEN]]
func.func @skip_list(%q: !q, %k: !k, %read: !list, %write: !list) -> (!q, !list) {
  %out, %next = attn.skip_list ins(%q, %k, %k : !q, !k, !k) tile([128, 256])
      read(%read : !list) outs(%q, %write : !q, !list) -> !q, !list
  return %out, %next : !q, !list
}

!lse = tensor<1x2x100xf32>

// CHECK-LABEL: @merge(
// CHECK: %[[OUT:.*]] = linalg.generic {{.*}} ins(%arg2, %arg3, %arg0, %arg1 :
// CHECK: %[[LSE:.*]] = linalg.generic {{.*}} ins(%arg2, %arg3 :
// CHECK:   math.log
// CHECK: return %[[OUT]], %[[LSE]]
func.func @merge(%a: !q, %b: !q, %lseA: !lse, %lseB: !lse, %o: !q, %l: !lse) -> (!q, !lse) {
  %out, %lse = attn.merge parts(%a, %b : !q, !q) lses(%lseA, %lseB : !lse, !lse)
      outs(%o, %l : !q, !lse) -> !q, !lse
  return %out, %lse : !q, !lse
}

// -----

!m = memref<1x2x100x64xbf16>
func.func @buffers(%x: !m, %out: !m) {
  // expected-error @below {{must be generalised on tensors, before bufferization}}
  attn.dense ins(%x, %x, %x : !m, !m, !m) outs(%out : !m)
  return
}

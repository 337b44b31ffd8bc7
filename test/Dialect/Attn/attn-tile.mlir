// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-tile --canonicalize --cse \
// RUN:   | FileCheck %s

!q = tensor<2x6x300x64xf16>
!k = tensor<2x2x500x64xf16>
!lse = tensor<2x6x300xf32>

// Three query heads share a key head. Keys stay whole, and so does what a
// region reads.
// CHECK: #[[REST:.*]] = affine_map<(d0) -> (-d0 + 300, 128)>
// CHECK-LABEL: @grouped_heads(
// CHECK:      scf.forall (%[[B:.*]], %[[H:.*]], %[[I:.*]]) = (0, 0, 0) to (2, 6, 300) step (1, 1, 128)
// CHECK-DAG:    %[[ROWS:.*]] = affine.min #[[REST]](%[[I]])
// CHECK-DAG:    %[[KEY_HEAD:.*]] = arith.divui %[[H]], %c3
// CHECK-DAG:    %[[Q:.*]] = tensor.extract_slice %arg0[%[[B]], %[[H]], %[[I]], 0] [1, 1, %[[ROWS]], 64]
// CHECK-DAG:    %[[K:.*]] = tensor.extract_slice %arg1[%[[B]], %[[KEY_HEAD]], 0, 0] [1, 1, 500, 64]
// CHECK:        %[[TILE:.*]]:2 = attn.online ins(%[[Q]], %[[K]], %[[K]] :
// CHECK-SAME:       origin(%[[B]], %[[H]], %[[I]], %c3)
// CHECK:          tensor.extract %arg2[
// CHECK:        tensor.parallel_insert_slice %[[TILE]]#0 into %{{.*}}[%[[B]], %[[H]], %[[I]], 0]
// CHECK:        tensor.parallel_insert_slice %[[TILE]]#1 into %{{.*}}[%[[B]], %[[H]], %[[I]]]
func.func @grouped_heads(%q: !q, %k: !k, %lse: !lse, %o: !q, %l: !lse) -> (!q, !lse) {
  %out:2 = attn.online ins(%q, %k, %k : !q, !k, !k) outs(%o, %l : !q, !lse) initial {
  ^bb0(%b: i32, %h: i32, %i: i32):
    %c0 = arith.constant 0 : index
    %row = arith.index_cast %i : i32 to index
    %start = tensor.extract %lse[%c0, %c0, %row] : !lse
    attn.yield %start, %start : f32, f32
  } -> !q, !lse
  return %out#0, %out#1 : !q, !lse
}

// -----

!x = tensor<1x2x256x64xf16>
!index = tensor<1x2x256xi32>

// CHECK-LABEL: @argmax(
// CHECK:      scf.forall (%[[H:.*]], %[[I:.*]]) = (0, 0) to (2, 256) step (1, 128)
// CHECK:        %[[TILE:.*]]:2 = attn.online {{.*}} argmax origin(
// CHECK-SAME:       -> tensor<1x1x128x64xf16>, tensor<1x1x128xi32>
// CHECK:        tensor.parallel_insert_slice %[[TILE]]#1 into %{{.*}}[0, %[[H]], %[[I]]]
func.func @argmax(%x: !x, %o: !x, %a: !index) -> (!x, !index) {
  %out:2 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%o, %a : !x, !index) -> !x, !index
  return %out#0, %out#1 : !x, !index
}

// -----

!x = memref<2x2x1000x64xf16>
!table = memref<2x2x4x9xi32>
!votes = memref<2x2x4x8xi8>

// A tile takes the rows of the table and of the votes that it meets. On buffers,
// two tiles may share one.
// CHECK-LABEL: @table_on_buffers(
// CHECK:      scf.forall (%[[B:.*]], %[[H:.*]], %[[I:.*]]) = (0, 0, 0) to (2, 2, 1000) step (1, 1, 128) {
// CHECK:        %[[ROW:.*]] = arith.divui %[[I]], %c256
// CHECK:        %[[TABLE:.*]] = memref.subview %arg1[%[[B]], %[[H]], %[[ROW]], 0] [1, 1, %[[COUNT:.*]], 9]
// CHECK:        %[[VOTES:.*]] = memref.subview %arg3[%[[B]], %[[H]], %[[ROW]], 0] [1, 1, %[[COUNT]], 8]
// CHECK:        attn.online {{.*}} table(%[[TABLE]] : {{.*}} outs(%{{.*}}, %[[VOTES]] :
func.func @table_on_buffers(%x: !x, %table: !table, %out: !x, %votes: !votes, %yes: i1) {
  attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) tile([256, 128])
      outs(%out, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    attn.yield %yes : i1
  }
  return
}

// -----

!x = tensor<2x2x256x64xf16>

// The op is a tile already: origins add up, and the group is the whole's.
// CHECK-LABEL: @tile_of_a_tile(
// CHECK:      scf.forall (%[[B:.*]], %[[H:.*]], %[[I:.*]]) = (0, 0, 0)
// CHECK-DAG:    %[[BATCH:.*]] = arith.addi %arg1, %[[B]]
// CHECK-DAG:    %[[HEAD:.*]] = arith.addi %arg2, %[[H]]
// CHECK-DAG:    %[[QUERY:.*]] = arith.addi %arg3, %[[I]]
// CHECK:        origin(%[[BATCH]], %[[HEAD]], %[[QUERY]], %c4)
func.func @tile_of_a_tile(%x: !x, %b: index, %h: index, %i: index) -> !x {
  %c4 = arith.constant 4 : index
  %out = attn.online ins(%x, %x, %x : !x, !x, !x) origin(%b, %h, %i, %c4) outs(%x : !x) -> !x
  return %out : !x
}

// -----

!x = tensor<1x1x512x64xf16>
!table = tensor<1x1x2x5xi32>
!votes = tensor<1x1x2x4xi8>
func.func @shared_votes_on_tensors(%x: !x, %table: !table, %votes: !votes, %yes: i1) -> !x {
  // expected-error @below {{votes for every 256 queries, so on tensors it cannot be tiled by 128}}
  %out:2 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) tile([256, 128])
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    attn.yield %yes : i1
  } -> !x, !votes
  return %out#0 : !x
}

// RUN: not attn-opt %examples/band.mlir --attn-tile=queries=0 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: error: 'attn.online' op needs tiles of at least one query, not 0

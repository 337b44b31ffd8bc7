// The example in each op's description parses and verifies, in the frame below.

// RUN: %python %S/../Inputs/examples.py %attn_include/attn/Dialect/Attn/IR/*Ops.td %s \
// RUN:   | attn-opt --split-input-file | FileCheck %s

// CHECK-DAG: attn.decode ins
// CHECK-DAG: attn.deformable ins
// CHECK-DAG: attn.deformable_backward ins
// CHECK-DAG: attn.deformable_points ins
// CHECK-DAG: attn.deformable_points_backward ins
// CHECK-DAG: attn.dense ins
// CHECK-DAG: attn.dense_backward ins
// CHECK-DAG: attn.gather ins
// CHECK-DAG: attn.gather_backward ins
// CHECK-DAG: attn.gumbel ins
// CHECK-DAG: attn.gumbel_backward ins
// CHECK-DAG: attn.gumbel_noise seed
// CHECK-DAG: attn.indexed_neighborhood ins
// CHECK-DAG: attn.indexed_neighborhood_backward ins
// CHECK-DAG: attn.merge parts
// CHECK-DAG: attn.merge_backward parts
// CHECK-DAG: attn.nearest4 ins
// CHECK-DAG: attn.neighborhood ins
// CHECK-DAG: attn.neighborhood_backward ins
// CHECK-DAG: attn.online ins
// CHECK-DAG: attn.online_backward ins
// CHECK-DAG: attn.plan_members ins
// CHECK-DAG: attn.reverse_members ins
// CHECK-DAG: attn.skip_list ins
// CHECK-DAG: attn.skip_list_backward ins
// CHECK-DAG: attn.varlen ins
// CHECK-DAG: attn.varlen_backward ins

!tokens = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
!list = tensor<?x?x?x?xi16>
!samples = tensor<?x?x?x?xf32>
!pairs = tensor<?x?x?x?x2xf32>
!positions = tensor<?x?x2xf32>
!table = tensor<?x?x4xi32>
!members = tensor<?x?x?xi32>
!counts = tensor<?x?xi32>
!runs = tensor<?x?x?x12xi32>
!bounds = tensor<?x?x10xi32>
!entries = tensor<?x?xi64>
func.func @frame(%q: !tokens, %k: !tokens, %v: !tokens, %first: !tokens, %second: !tokens,
                 %firstLse: !rows, %secondLse: !rows, %list: !list, %sink: tensor<?xf32>,
                 %out: !tokens, %lse: !rows, %index: tensor<?x?x?xi32>, %dout: !tokens,
                 %gain: tensor<f32>, %threshold: f32, %seed: i64, %c1024: index,
                 %empty: !tokens, %emptyLse: !rows, %emptyList: !list,
                 %emptyPairs: tensor<?x?x?x?xf32>, %values: !tokens, %shapes: tensor<2x2xi64>,
                 %locations: !pairs, %weights: !samples, %c3: index, %c6: index,
                 %queryPos: !positions, %keyPos: !positions, %offsets: !pairs,
                 %logits: !samples, %tau: tensor<f32>, %table: !table, %emptyTable: !table,
                 %lengths: tensor<?xi32>, %starts: tensor<?xi32>, %emptyTiles: tensor<?x?x?x?xi32>,
                 %height: index, %width: index, %members: !members, %counts: !counts,
                 %runs: !runs, %bounds: !bounds, %entries: !entries) {
  // <example>
  return
}

// RUN: attn-opt %s --convert-attn-to-tile=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=attn.online
// RUN: attn-opt %s --convert-attn-to-tile=target=sm_89 --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=attn.online \
// RUN:       --implicit-check-not=tile.items --implicit-check-not=tile.multiprocessors

// Each op fixes its tile, so that these checks outlive the tuning of the table.

!any = memref<1x4x1000x72xbf16, strided<[?, ?, ?, ?], offset: ?>>
!x = memref<1x4x1000x64xf16>
!table = memref<1x4x8x9xi32>
!votes = memref<1x4x8x8xi8>

// Strides decide at run time whether a tensor is copied. There are 4 x 8 items:
// Hopper's blocks share them, and sm_89 has a block for each.
// CHECK-LABEL: func.func @plain(
// CHECK:       memref.extract_strided_metadata %arg0
// CHECK:       scf.if
// CHECK:         memref.copy %arg0,
// HOPPER:      %[[MULTIPROCESSORS:.*]] = tile.multiprocessors
// HOPPER:      %[[BLOCKS:.*]] = arith.minsi %[[MULTIPROCESSORS]], %c32
// HOPPER:      gpu.launch_func @kernels::@attn_plain_online blocks in (%[[BLOCKS]],
// AMPERE:      gpu.launch_func @kernels::@attn_plain_online blocks in (%c32,
// CHECK-SAME:    {attn.tile = array<i64: 128, 64>}
// CHECK:       scf.if
// CHECK-NEXT:    memref.copy %{{.*}}, %arg1
func.func @plain(%x: !any, %out: !any) {
  attn.online ins(%x, %x, %x : !any, !any, !any) outs(%out : !any)
      {tile.schedule = {queries = 128, keys = 64}}
  return
}

// Rows of a table differ in cost, so Hopper's blocks claim items from a counter.
// It is cleared only if some block will need a second item.
// CHECK-LABEL: func.func @voting(
// HOPPER:      %[[OUTNUMBERED:.*]] = arith.cmpi slt
// HOPPER-NEXT: scf.if %[[OUTNUMBERED]]
// HOPPER:      linalg.fill ins(%c0_i32 : i32) outs(%{{.*}} : memref<i32>)
// AMPERE-NOT:  linalg.fill
// CHECK:       gpu.launch_func
func.func @voting(%x: !x, %table: !table, %out: !x, %votes: !votes) {
  attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table)
      outs(%out, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    %grew = arith.cmpf ogt, %tileMax, %before : f32
    attn.yield %grew : i1
  } {tile.schedule = {queries = 128, keys = 128}}
  return
}

// CHECK-LABEL: func.func @hard(
// CHECK:       gpu.launch_func
func.func @hard(%x: !x, %out: !x, %index: memref<1x4x1000xi32>) {
  attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%out, %index : !x, memref<1x4x1000xi32>)
    bound {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %above = math.absf %s : f32
      attn.yield %above : f32
    } ceiling {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %first: i32, %last: i32):
      %most = arith.uitofp %last : i32 to f32
      attn.yield %most : f32
    }
  return
}

// CHECK-LABEL: func.func @weighted(
// CHECK:       gpu.launch_func
func.func @weighted(%x: !x, %out: !x) {
  attn.online ins(%x, %x, %x : !x, !x, !x) outs(%out : !x) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %key = arith.sitofp %j : i32 to f32
    %factor = math.cos %key : f32
    attn.yield %factor : f32
  }
  return
}

// The tensor cores do not take f32.
// CHECK-LABEL: func.func @f32(
// CHECK-NEXT:    attn.online
func.func @f32(%x: memref<1x1x8x8xf32>, %out: memref<1x1x8x8xf32>) {
  attn.online ins(%x, %x, %x : memref<1x1x8x8xf32>, memref<1x1x8x8xf32>, memref<1x1x8x8xf32>)
      outs(%out : memref<1x1x8x8xf32>)
  return
}

// The table gives the steps and their keys, and a vote is a store of 1.
// CHECK-LABEL: gpu.func @attn_voting_online(
// HOPPER:      tile.items %{{.*}} claim
// CHECK:       memref.load {{.*}} : memref<1x4x8x9xi32>
// CHECK:       scf.for
// CHECK:         memref.load {{.*}} : memref<1x4x8x9xi32>
// CHECK:         tile.load
// CHECK:         memref.store %c1_i8, {{.*}} : memref<1x4x8x8xi8>

// The best score so far is the floor of each search. v is never a tile: the winner's
// row is read once, as integers.
// CHECK-LABEL: gpu.func @attn_hard_online(
// CHECK:       scf.for {{.*}} iter_args(%[[BEST:[a-z0-9]*]] =
// CHECK:         tile.matmul
// CHECK:         tile.argmax %{{.*}} from %[[BEST]]
// CHECK:         } bound {
// CHECK:           math.absf
// CHECK:         } ceiling {
// CHECK-NEXT:    ^bb0(%{{.*}}: i32, %[[FIRST:.*]]: i32, %{{.*}}: f32):
// HOPPER:          %[[LAST:.*]] = arith.addi %[[FIRST]], %c95_i32
// AMPERE:          %[[LAST:.*]] = arith.addi %[[FIRST]], %c127_i32
// CHECK:           arith.uitofp %[[LAST]]
// CHECK-NOT:   tile.load
// CHECK:       arith.bitcast %{{.*}} : f16 to i16
// CHECK:       tile.convert {{.*}}xi32, rows> ->
// CHECK:       tile.store
// CHECK:       memref.store {{.*}} : memref<1x4x1000xi32>

// The denominator takes the weights before their factor, and the product after.
// CHECK-LABEL: gpu.func @attn_weighted_online(
// CHECK:       tile.reduce add %[[WEIGHTS:[0-9]+]]
// CHECK:       %[[SCALED:[0-9]+]] = tile.map %[[WEIGHTS]] row
// CHECK:         math.cos
// CHECK:       tile.convert %[[SCALED]]

// Both targets get one tile program. 72 channels are padded to 80, and a mask
// runs under a branch.
// CHECK-LABEL: gpu.func @attn_plain_online(
// HOPPER:      tile.items %{{[a-z0-9_]*}} {
// AMPERE:      gpu.block_id x
// CHECK:       %[[Q:.*]] = tile.load {{.*}} -> !tile.shared<128x80xbf16>
// CHECK:       scf.for
// CHECK:         %[[K:.*]] = tile.load {{.*}} -> !tile.shared<64x80xbf16>
// CHECK:         tile.matmul %[[Q]], %[[K]] transposed {{.*}} -> !tile.regs<128x64xf32, rows>
// CHECK:         scf.if
// CHECK:           tile.map
// CHECK:         tile.reduce max
// CHECK:         math.exp2 %{{.*}} fastmath<afn>
// CHECK:         %[[P:.*]] = tile.convert {{.*}} -> !tile.regs<128x64xbf16, rows>
// CHECK:         %[[V:.*]] = tile.load
// CHECK:         tile.matmul %[[P]], %[[V]], {{.*}} -> !tile.regs<128x80xf32, rows>
// CHECK:       tile.store

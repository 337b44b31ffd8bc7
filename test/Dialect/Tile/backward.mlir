// The dialect can hold a fused backward pass, which no pass writes yet.
//
//   P  = exp(scale * Q K^T - lse)      dV = P^T dO
//   dP = dO V^T                        dK = dS^T Q
//   dS = scale * P * (dP - delta)      dQ = dS K
//
// A block owns 128 keys, and walks the queries 64 at a time. It computes the
// transposes of S and dP, so that each of its two warpgroups owns 64 keys: dV and
// dK then take their first operand from registers, and stay there to the end.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

// CHECK:      %[[K:.*]] = tile.load %arg1
// CHECK:      scf.for
// CHECK:        %[[Q:.*]] = tile.load %arg0
// CHECK:        tile.matmul %[[K]], %[[Q]] transposed
// CHECK:        %[[DS:.*]] = tile.share
// CHECK-NEXT:   %[[DQ:.*]] = tile.matmul %[[DS]] transposed, %[[K]] : {{.*}} -> !tile.regs<64x128xf32, columns>
// CHECK-NEXT:   tile.store add staged %[[DQ]]

// Memory: [head, token, channel], and [head, token] for lse and delta.
!tokens = memref<?x?x128xbf16>
!sums = memref<?x?x128xf32>
!scalars = memref<?x?xf32>

!keys = !tile.shared<128x128xbf16>
!queries = !tile.shared<64x128xbf16>
// Keys by queries.
!pairs = !tile.regs<128x64xf32, rows>
!halfPairs = !tile.regs<128x64xbf16, rows>
!sharedPairs = !tile.shared<128x64xbf16>
!perQuery = !tile.regs<1x64xf32, rows>
// Keys by channels: 64 registers a thread, for each of dK and dV.
!keyGradient = !tile.regs<128x128xf32, rows>
!halfKeyGradient = !tile.regs<128x128xbf16, rows>
// Queries by channels. 64 rows are one warpgroup's, so the two split the columns.
!queryGradient = !tile.regs<64x128xf32, columns>

gpu.module @kernels {
  // delta is the dot product of each row of dO with that of the output. dq holds zeros.
  gpu.func @backward(%q: !tokens, %k: !tokens, %v: !tokens, %dout: !tokens,
                     %lse: !scalars, %delta: !scalars,
                     %dq: !sums, %dk: !tokens, %dv: !tokens,
                     %scale: f32, %length: i32, %keyTiles: i32, %items: i32) kernel
      attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant 0.0 : f32
    %last = arith.subi %length, %c1 : i32

    tile.items %items {
    ^bb0(%item: i32):
      %head = arith.divui %item, %keyTiles : i32
      %h = arith.index_cast %head : i32 to index
      %keyTile = arith.remui %item, %keyTiles : i32
      %key = arith.muli %keyTile, %c128 : i32

      // K and V stay in shared memory for the whole walk.
      %K = tile.load %k[%head, %key, %c0] : !tokens -> !keys
      %V = tile.load %v[%head, %key, %c0] : !tokens -> !keys
      %none = tile.zeros : !keyGradient

      %dK, %dV = scf.for %query = %c0 to %length step %c64
          iter_args(%dKSoFar = %none, %dVSoFar = %none) -> (!keyGradient, !keyGradient) : i32 {
        %Q = tile.load %q[%head, %query, %c0] stages 2 : !tokens -> !queries
        %dO = tile.load %dout[%head, %query, %c0] stages 2 : !tokens -> !queries

        // Queries run along the columns, so lse and delta are rows.
        %lseRow, %deltaRow = tile.map column %query : () -> (!perQuery, !perQuery) {
        ^bb0(%row: i32, %i: i32):
          %real = arith.minsi %i, %last : i32
          %at = arith.index_cast %real : i32 to index
          %l = memref.load %lse[%h, %at] : !scalars
          %d = memref.load %delta[%h, %at] : !scalars
          tile.yield %l, %d : f32, f32
        }

        %St = tile.matmul %K, %Q transposed : !keys, !queries -> !pairs
        %dPt = tile.matmul %V, %dO transposed : !keys, !queries -> !pairs

        // A pair past either end has no weight.
        %Pt = tile.map %St, %lseRow row %key column %query : (!pairs, !perQuery) -> !pairs {
        ^bb0(%j: i32, %i: i32, %s: f32, %l: f32):
          %score = arith.mulf %s, %scale : f32
          %exponent = arith.subf %score, %l : f32
          %weight = math.exp %exponent : f32
          %further = arith.maxsi %i, %j : i32
          %real = arith.cmpi sle, %further, %last : i32
          %p = arith.select %real, %weight, %zero : f32
          tile.yield %p : f32
        }
        %dSt = tile.map %Pt, %dPt, %deltaRow : (!pairs, !pairs, !perQuery) -> !pairs {
        ^bb0(%j: i32, %i: i32, %p: f32, %dp: f32, %d: f32):
          %centered = arith.subf %dp, %d : f32
          %dscore = arith.mulf %p, %centered : f32
          %ds = arith.mulf %dscore, %scale : f32
          tile.yield %ds : f32
        }
        %halfPt = tile.convert %Pt : !pairs -> !halfPairs
        %halfDSt = tile.convert %dSt : !pairs -> !halfPairs

        %dVNext = tile.matmul %halfPt, %dO, %dVSoFar
            : !halfPairs, !queries, !keyGradient -> !keyGradient
        %dKNext = tile.matmul %halfDSt, %Q, %dKSoFar
            : !halfPairs, !queries, !keyGradient -> !keyGradient

        // dQ sums over the keys of both warpgroups, so dS goes through shared
        // memory. Every block of the head adds to the same rows.
        %sharedDSt = tile.share %halfDSt : !halfPairs -> !sharedPairs
        %dQ = tile.matmul %sharedDSt transposed, %K : !sharedPairs, !keys -> !queryGradient
        tile.store add staged %dQ, %dq[%head, %query, %c0] : !queryGradient, !sums

        scf.yield %dKNext, %dVNext : !keyGradient, !keyGradient
      }

      %halfDK = tile.convert %dK : !keyGradient -> !halfKeyGradient
      %halfDV = tile.convert %dV : !keyGradient -> !halfKeyGradient
      tile.store %halfDK, %dk[%head, %key, %c0] : !halfKeyGradient, !tokens
      tile.store %halfDV, %dv[%head, %key, %c0] : !halfKeyGradient, !tokens
    }
    gpu.return
  }
}

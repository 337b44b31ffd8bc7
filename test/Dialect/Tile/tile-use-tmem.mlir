// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-use-tmem \
// RUN:   | FileCheck %s --implicit-check-not=tile.matmul --implicit-check-not=iter_args

// The same program once it has roles.
// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-use-tmem --tile-specialize-warps \
// RUN:   | FileCheck %s --check-prefix=ROLES --implicit-check-not=ub.poison \
// RUN:       --implicit-check-not=tile.acquire --implicit-check-not=tile.release

!memory = memref<?x80xf16>
!queries = !tile.shared<256x80xf16>
!keys = !tile.shared<64x80xf16>
!scores = !tile.regs<256x64xf32, rows>
!weights = !tile.regs<256x64xf16, rows>
!column = !tile.regs<256x1xf32, rows>
!output = !tile.regs<256x80xf32, rows>
!halves = !tile.regs<256x80xf16, rows>

gpu.module @kernels {
  // CHECK-LABEL: @attend(
  // CHECK-DAG:  %[[OUTPUT:.*]] = tile.ring : !tile.ring<2 x !tile.tmem<128x80xf32>>
  // CHECK-DAG:  %[[WEIGHTS:.*]] = tile.ring : !tile.ring<2 x !tile.tmem<128x64xf16>>
  // CHECK-DAG:  %[[SCORES:.*]] = tile.ring overlaid : !tile.ring<2 x !tile.tmem<128x64xf32>>
  // CHECK-DAG:  %[[PANEL:.*]] = tile.ring : !tile.ring<1 x !tile.shared<256x64xf16>>
  // CHECK:      scf.for %[[STEP:[^ ]*]] =
  // CHECK:        tile.issue{{.*}} transposed into %[[SCORES]] :
  // CHECK-NEXT:   tile.fetch %[[SCORES]]
  // CHECK:        tile.put %[[WEIGHTS]]
  // CHECK-NEXT:   %[[LATER:.*]] = arith.cmpi sgt, %[[STEP]], %c0_i32
  // CHECK-NEXT:   scf.if %[[LATER]]
  // CHECK-NEXT:     tile.rescale %[[OUTPUT]]
  // CHECK:        tile.issue{{ ?}}[%[[WEIGHTS]]], %{{.*}} into %[[OUTPUT]] keep %[[LATER]]
  //
  // The epilogue runs once for each panel, and its map and store know which.
  // CHECK:      tile.fetch %[[OUTPUT]] : {{.*}} -> !tile.regs<256x64xf32, rows>
  // CHECK:      tile.store {{.*}}[%c0_i32, %c0_i32] through %[[PANEL]]
  // CHECK-NEXT: tile.fetch %[[OUTPUT]] column 64 : {{.*}} -> !tile.regs<256x16xf32, rows>
  // CHECK-NEXT: tile.map %{{.*}} column %c64_i32
  // CHECK:      tile.store {{.*}}[%c0_i32, %c64_i32] through %[[PANEL]]

  // Each issuer takes the tiles that it reads, and the consumers take none.
  // ROLES-LABEL: @attend(
  // ROLES:      tile.roles producer {
  // ROLES-COUNT-3: tile.fill
  // ROLES:      } issuers {
  // ROLES-NEXT:   %[[Q:.*]] = tile.acquire
  // ROLES-NEXT:   scf.for
  // ROLES-NEXT:     %[[K:.*]] = tile.acquire
  // ROLES-NEXT:     tile.issue{{ ?}}[%[[Q]]], %[[K]] transposed
  // ROLES-NEXT:     tile.release %[[K]]
  // ROLES-NEXT:   }
  // ROLES-NEXT:   tile.release %[[Q]]
  // ROLES-NEXT: }, {
  // ROLES-NEXT:   scf.for
  // ROLES-NEXT:     %[[V:.*]] = tile.acquire
  // ROLES-NEXT:     arith.cmpi
  // ROLES-NEXT:     tile.issue{{.*}}, %[[V]] into
  // ROLES-NEXT:     tile.release %[[V]]
  // ROLES-NEXT:   }
  // ROLES-NEXT: } consumers {
  // ROLES-NOT:    tile.issue
  // ROLES:        gpu.return
  gpu.func @attend(%memory: !memory) kernel attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %q = tile.load %memory[%c0, %c0] : !memory -> !queries
    %zeros = tile.zeros : !output
    %total = scf.for %step = %c0 to %c4 step %c1 iter_args(%sum = %zeros) -> !output : i32 {
      %k = tile.load %memory[%step, %c0] stages 2 : !memory -> !keys
      %s = tile.matmul %q, %k transposed : !queries, !keys -> !scores
      %decay = tile.reduce max %s : !scores -> !column
      %p = tile.convert %s : !scores -> !weights
      %decayed = tile.adjust_rows mul %sum, %decay : !output
      %v = tile.load %memory[%step, %c0] stages 2 : !memory -> !keys
      %next = tile.matmul %p, %v, %decayed : !weights, !keys, !output -> !output
      scf.yield %next : !output
    }
    %scaled = tile.map %total : (!output) -> !output {
    ^bb0(%i: i32, %j: i32, %x: f32):
      %factor = arith.sitofp %j : i32 to f32
      %y = arith.mulf %x, %factor : f32
      tile.yield %y : f32
    }
    %out = tile.convert %scaled : !output -> !halves
    tile.store staged %out, %memory[%c0, %c0] : !halves, !memory
    gpu.return
  }

  // Products of one right operand that add up are one issue.
  // CHECK-LABEL: @two_terms(
  // CHECK:      tile.put %[[HIGH:[^,]*]],
  // CHECK-NEXT: tile.put %[[LOW:[^,]*]],
  // CHECK-NEXT: tile.issue{{ ?}}[%[[HIGH]], %[[LOW]]], %{{[0-9]+}} into %{{[0-9]+}} :
  // ROLES-LABEL: @two_terms(
  // ROLES:      tile.acquire
  // ROLES:      tile.release
  gpu.func @two_terms(%memory: !memory, %n: i32) kernel attributes {tile.warpgroups = 2} {
    %p = tile.zeros : !weights
    %zeros = tile.zeros : !output
    %v = tile.load %memory[%n, %n] : !memory -> !keys
    %first = tile.matmul %p, %v, %zeros : !weights, !keys, !output -> !output
    %second = tile.matmul %p, %v, %first : !weights, !keys, !output -> !output
    %out = tile.convert %second : !output -> !halves
    tile.store %out, %memory[%n, %n] : !halves, !memory
    gpu.return
  }
}

// -----

!shared = !tile.shared<128x128xf16>
gpu.module @kernels {
  gpu.func @half_the_rows(%a: !shared) kernel attributes {tile.warpgroups = 2} {
    // expected-error @below {{must have 128 rows for each warpgroup}}
    %c = tile.matmul %a, %a : !shared, !shared -> !tile.regs<128x128xf32, rows>
    gpu.return
  }
}

// -----

!shared = !tile.shared<128x128xf16>
!floats = !tile.regs<128x128xf32, rows>
gpu.module @kernels {
  gpu.func @from_registers(%a: !shared, %c: !floats) kernel attributes {tile.warpgroups = 1} {
    // expected-error @below {{can add only to zeros, or to what a loop that provably runs carries}}
    %d = tile.matmul %a, %a, %c : !shared, !shared, !floats -> !floats
    gpu.return
  }
}

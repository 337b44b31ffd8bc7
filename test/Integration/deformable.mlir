// Both deformable ops, their backward forms and attn.nearest4.

// RUN: %check_sparingly

// GPU-DAG: levels{{[^ ]* +sm_[^ ]+ +-}}
// GPU-DAG: nearest{{[^ ]* +sm_[^ ]+ +-}}
// GPU-DAG: points{{[^ ]* +sm_[^ ]+ +-}}

!shapes = tensor<2x2xi64>
!values = tensor<2x36x2x24xf16>
!out = tensor<2x19x2x24xf16>
!pairs = tensor<2x19x2x6x2xf32>
!samples = tensor<2x19x2x6xf16>

// Maps of 2 x 3 and 5 x 6.
func.func private @shapes() -> !shapes {
  %empty = tensor.empty() : !shapes
  %shapes = linalg.map outs(%empty : !shapes) (%old: i64) {
    %level = linalg.index 0 : index
    %axis = linalg.index 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %growth = arith.muli %level, %c3 : index
    %height = arith.addi %growth, %c2 : index
    %size = arith.addi %height, %axis : index
    %wide = arith.index_cast %size : index to i64
    linalg.yield %wide : i64
  }
  return %shapes : !shapes
}

// Half of the locations are on the map.
// CPU: levels(
func.func @levels(%values: !values, %normal: !pairs, %weights: !samples, %dout: !out)
    -> (!out, !values, !pairs, !samples, !values, !samples) {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %shapes = call @shapes() : () -> !shapes
  %o = tensor.empty() : !out
  %v = tensor.empty() : !values
  %l = tensor.empty() : !pairs
  %w = tensor.empty() : !samples
  %at = linalg.abs ins(%normal : !pairs) outs(%l : !pairs) -> !pairs
  %out = attn.deformable ins(%values, %shapes, %at, %weights : !values, !shapes, !pairs, !samples)
      outs(%o : !out) -> !out
  %d:3 = attn.deformable_backward
      ins(%values, %shapes, %at, %weights : !values, !shapes, !pairs, !samples)
      grads(%dout : !out) outs(%v, %l, %w : !values, !pairs, !samples) -> !values, !pairs, !samples
  %e:3 = attn.deformable_backward
      ins(%values, %shapes, %at, %weights : !values, !shapes, !pairs, !samples)
      grads(%dout : !out) points(%c1, %c5) discrete deterministic
      outs(%v, %l, %w : !values, !pairs, !samples) -> !values, !pairs, !samples
  return %out, %d#0, %d#1, %d#2, %e#0, %e#2 : !out, !values, !pairs, !samples, !values, !samples
}

!keys = tensor<2x36x2xf32>
!cells = tensor<2x36x2xi32>
!table = tensor<2x63x4xi32>
!orders = tensor<2x63x36xi64>

// For each cell and point n, their squared distance and then n, as one number.
func.func private @orders(%points: !cells) -> !orders {
  %empty = tensor.empty() : !orders
  %orders = linalg.map outs(%empty : !orders) (%old: i64) {
    %b = linalg.index 0 : index
    %cell = linalg.index 1 : index
    %n = linalg.index 2 : index
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %x32 = tensor.extract %points[%b, %n, %c0] : !cells
    %y32 = tensor.extract %points[%b, %n, %c1] : !cells
    %x = arith.index_cast %x32 : i32 to index
    %y = arith.index_cast %y32 : i32 to index
    %dx = affine.apply affine_map<(x, cell) -> (x - cell mod 9)>(%x, %cell)
    %dy = affine.apply affine_map<(y, cell) -> (y - cell floordiv 9)>(%y, %cell)
    %dx2 = arith.muli %dx, %dx : index
    %dy2 = arith.muli %dy, %dy : index
    %order = affine.apply affine_map<(a, b, n) -> ((a + b) * 36 + n)>(%dx2, %dy2, %n)
    %wide = arith.index_cast %order : index to i64
    linalg.yield %wide : i64
  }
  return %orders : !orders
}

// On a grid of 7 x 9, each entry of the table is beaten by as many points as come
// before it. The result is the difference. Points repeat, and some are off the grid.
// CPU:      nearest(
// CPU-NEXT:   from 0 to 0
func.func @nearest(%normal: !keys) -> !table {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %c9 = arith.constant 9 : index
  %c36 = arith.constant 36 : index
  %p = tensor.empty() : !cells
  %t = tensor.empty() : !table
  %points = linalg.map ins(%normal : !keys) outs(%p : !cells) (%x: f32, %old: i32) {
    %spread = arith.constant 4.0 : f32
    %wide = arith.mulf %x, %spread : f32
    %cell = arith.fptosi %wide : f32 to i32
    linalg.yield %cell : i32
  }
  %table = attn.nearest4 ins(%points : !cells) grid(%c7, %c9) outs(%t : !table) -> !table
  %orders = call @orders(%points) : (!cells) -> !orders
  %wrong = linalg.map ins(%table : !table) outs(%t : !table) (%entry: i32, %old: i32) {
    %b = linalg.index 0 : index
    %cell = linalg.index 1 : index
    %place = linalg.index 2 : index
    %chosen = arith.index_cast %entry : i32 to index
    %bar = tensor.extract %orders[%b, %cell, %chosen] : !orders
    %left = scf.for %n = %c0 to %c36 step %c1 iter_args(%count = %place) -> index {
      %own = tensor.extract %orders[%b, %cell, %n] : !orders
      %beats = arith.cmpi slt, %own, %bar : i64
      %fewer = arith.subi %count, %c1 : index
      %next = arith.select %beats, %fewer, %count : index
      scf.yield %next : index
    }
    %narrow = arith.index_cast %left : index to i32
    linalg.yield %narrow : i32
  }
  return %wrong : !table
}

!queries = tensor<2x19x2xf32>
!small = tensor<2x6x4xi32>
!tau = tensor<f32>

// CPU: points(
func.func @points(%queries: !queries, %keys: !keys, %offsets: !pairs, %logits: !samples,
                  %values: !values, %tau: f32, %dout: !out)
    -> (!out, !queries, !pairs, !samples, !values, !tau) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = tensor.empty() : !small
  %o = tensor.empty() : !out
  %q = tensor.empty() : !queries
  %f = tensor.empty() : !pairs
  %l = tensor.empty() : !samples
  %v = tensor.empty() : !values
  %t = tensor.empty() : !tau
  %table = attn.nearest4 ins(%keys : !keys) grid(%c2, %c3) outs(%n : !small) -> !small
  %out = attn.deformable_points
      ins(%queries, %keys, %offsets, %logits, %values : !queries, !keys, !pairs, !samples, !values)
      tau(%tau : f32) nearest(%table : !small) grid(%c2, %c3) outs(%o : !out) -> !out
  %d:5 = attn.deformable_points_backward
      ins(%queries, %keys, %offsets, %logits, %values : !queries, !keys, !pairs, !samples, !values)
      tau(%tau : f32) nearest(%table : !small) grid(%c2, %c3) grads(%dout : !out)
      outs(%q, %f, %l, %v, %t : !queries, !pairs, !samples, !values, !tau)
      -> !queries, !pairs, !samples, !values, !tau
  return %out, %d#0, %d#1, %d#2, %d#3, %d#4 : !out, !queries, !pairs, !samples, !values, !tau
}

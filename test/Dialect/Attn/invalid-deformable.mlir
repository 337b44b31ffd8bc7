// The rules on the deformable ops and attn.nearest4.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xbf16>
!o = tensor<1x5x2x8xf16>
func.func @mixed_types(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{weights must hold f32 or the values' type, 'f16', but is 'tensor<1x5x2x6xbf16>'}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x3xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
func.func @triples(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{the last axis of locations must be 2, but axis 4 of locations is 3}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x4xf32>
!o = tensor<1x5x2x8xf16>
func.func @samples(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{locations and weights must have the same number of samples}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<0x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
func.func @no_levels(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{the number of levels of shapes must be from 1 to 536870912}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<4x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
func.func @uneven(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{the number of levels must divide the number of samples, but axis 0 of shapes is 4 and axis 3 of locations is 6}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
func.func @counts(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o, %n: index) {
  // expected-error @below {{shapes must have a level for each of the 3 counts of points, but axis 0 of shapes is 2}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      points(%n, %n, %n) outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
!starts = tensor<3xi64>
func.func @starts(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o, %starts: !starts) {
  // expected-error @below {{shapes and level_start must have the same number of levels}}
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      level_start(%starts : !starts) outs(%o : !o) -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!shapes = tensor<2x2xi64>
!l = tensor<1x5x2x6x2xf32>
!w = tensor<1x5x2x6xf32>
!o = tensor<1x5x2x8xf16>
func.func @gradients(%v: !v, %shapes: !shapes, %l: !l, %w: !w, %o: !o) {
  // expected-error @below {{outs must be the gradients of values, locations, weights, but there are 1}}
  %0 = attn.deformable_backward ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w)
      grads(%o : !o) outs(%v : !v) -> !v
  return
}

// -----

!p = tensor<1x3x2xi32>
!t = tensor<1x16x4xi32>
func.func @three_points(%p: !p, %t: !t, %n: index) {
  // expected-error @below {{the length of points must be from 4 to 536870912, but axis 1 of points is 3}}
  %0 = attn.nearest4 ins(%p : !p) grid(%n, %n) outs(%t : !t) -> !t
  return
}

// -----

!p = tensor<1x9x2xi32>
!t = tensor<1x16x4xi64>
func.func @table_type(%p: !p, %t: !t, %n: index) {
  // expected-error @below {{the table must have rank 3 and element type 'i32'}}
  %0 = attn.nearest4 ins(%p : !p) grid(%n, %n) outs(%t : !t) -> !t
  return
}

// -----

!p = tensor<1x9x2xi32>
!t = tensor<1x16x3xi32>
func.func @table_width(%p: !p, %t: !t, %n: index) {
  // expected-error @below {{the last axis of the table must be 4}}
  %0 = attn.nearest4 ins(%p : !p) grid(%n, %n) outs(%t : !t) -> !t
  return
}

// -----

!q = tensor<1x5x2xi32>
!k = tensor<1x8x2xf32>
!f = tensor<1x5x2x6x2xf32>
!l = tensor<1x5x2x6xf32>
!v = tensor<1x9x2x8xf16>
!t = tensor<1x16x4xi32>
!o = tensor<1x5x2x8xf16>
!tau = tensor<f32>
func.func @keys(%q: !q, %k: !k, %f: !f, %l: !l, %v: !v, %t: !t, %o: !o, %tau: !tau, %n: index) {
  // expected-error @below {{values and key_pos must have the same length}}
  %0 = attn.deformable_points ins(%q, %k, %f, %l, %v : !q, !k, !f, !l, !v)
      tau(%tau : !tau) nearest(%t : !t) grid(%n, %n) outs(%o : !o) -> !o
  return
}

// -----

!q = tensor<1x5x2xi32>
!k = tensor<1x0x2xf32>
!f = tensor<1x5x2x6x2xf32>
!l = tensor<1x5x2x6xf32>
!v = tensor<1x0x2x8xf16>
!t = tensor<1x16x4xi32>
!o = tensor<1x5x2x8xf16>
!tau = tensor<f32>
func.func @no_keys(%q: !q, %k: !k, %f: !f, %l: !l, %v: !v, %t: !t, %o: !o, %tau: !tau, %n: index) {
  // expected-error @below {{the length of key_pos must be from 1 to 536870912}}
  %0 = attn.deformable_points ins(%q, %k, %f, %l, %v : !q, !k, !f, !l, !v)
      tau(%tau : !tau) nearest(%t : !t) grid(%n, %n) outs(%o : !o) -> !o
  return
}

// -----

!q = tensor<1x4x2xi32>
!k = tensor<1x9x2xf32>
!f = tensor<1x5x2x6x2xf32>
!l = tensor<1x5x2x6xf32>
!v = tensor<1x9x2x8xf16>
!t = tensor<1x16x4xi32>
!o = tensor<1x5x2x8xf16>
!tau = tensor<f32>
func.func @queries(%q: !q, %k: !k, %f: !f, %l: !l, %v: !v, %t: !t, %o: !o, %tau: !tau, %n: index) {
  // expected-error @below {{offsets and query_pos must have the same length}}
  %0 = attn.deformable_points ins(%q, %k, %f, %l, %v : !q, !k, !f, !l, !v)
      tau(%tau : !tau) nearest(%t : !t) grid(%n, %n) outs(%o : !o) -> !o
  return
}

// -----

!q = tensor<1x5x2xi32>
!k = tensor<1x9x2xf32>
!f = tensor<1x5x2x6x2xf32>
!l = tensor<1x5x2x6xf32>
!v = tensor<1x9x2x8xf16>
!t = tensor<2x16x4xi32>
!o = tensor<1x5x2x8xf16>
!tau = tensor<f32>
func.func @table_batch(%q: !q, %k: !k, %f: !f, %l: !l, %v: !v, %t: !t, %o: !o, %tau: !tau,
                       %n: index) {
  // expected-error @below {{key_pos and nearest must have the same batch size}}
  %0 = attn.deformable_points ins(%q, %k, %f, %l, %v : !q, !k, !f, !l, !v)
      tau(%tau : !tau) nearest(%t : !t) grid(%n, %n) outs(%o : !o) -> !o
  return
}

// -----

!q = tensor<1x5x2xi32>
!k = tensor<1x9x2xf32>
!f = tensor<1x5x2x6x2xf32>
!l = tensor<1x5x2x6xf32>
!v = tensor<1x9x2x8xf16>
!t = tensor<1x16x4xi32>
!o = tensor<1x5x2x8xf16>
!tau = tensor<f32>
!dq = tensor<1x5x2xi32>
func.func @integer_gradient(%q: !q, %k: !k, %f: !f, %l: !l, %v: !v, %t: !t, %o: !o, %tau: !tau,
                            %dq: !dq, %n: index) {
  // expected-error @below {{the gradient of query_pos must have rank 3 and element type 'f32'}}
  %0:5 = attn.deformable_points_backward ins(%q, %k, %f, %l, %v : !q, !k, !f, !l, !v)
      tau(%tau : !tau) nearest(%t : !t) grid(%n, %n) grads(%o : !o)
      outs(%dq, %f, %l, %v, %tau : !dq, !f, !l, !v, !tau) -> !dq, !f, !l, !v, !tau
  return
}

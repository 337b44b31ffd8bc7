// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-differentiate

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{a differentiable function must be public, with a body of one block}}
func.func private @hidden(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{its gradients need the name @taken_backward, which is taken}}
func.func @taken(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}
func.func private @taken_backward()

// -----

!t = tensor<1x2x8x8xf32>
// expected-error @below {{a differentiable function must return the results of a forward attention op}}
func.func @no_attention(%x: !t) -> !t
    attributes {attn.differentiable} {
  return %x : !t
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{must return different results of one op, but result 2 is not one}}
func.func @work_afterwards(%x: !t) -> (!t, !lse, !t)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  %more = math.exp %out : !t
  return %out, %lse, %more : !t, !lse, !t
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{must return different results of one op, but result 2 is not one}}
func.func @out_twice(%x: !t) -> (!t, !lse, !t)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse, %out : !t, !lse, !t
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{a differentiable function must return out}}
func.func @no_out(%x: !t) -> !lse
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %lse : !lse
}

// -----

!t = tensor<1x2x8x8xf32>
// expected-error @below {{a differentiable function must return lse, which backward needs}}
func.func @no_lse(%x: !t) -> !t
    attributes {attn.differentiable} {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<1x2x8x8xf32>
!index = tensor<1x2x8xi32>
// expected-error @below {{a differentiable function must return the index, which backward needs}}
func.func @index_dropped(%x: !t) -> !t
    attributes {attn.differentiable} {
  %a = tensor.empty() : !index
  %out, %index = attn.gumbel ins(%x, %x, %x : !t, !t, !t) outs(%x, %a : !t, !index) -> !t, !index
  return %out : !t
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
func.func @computed_query(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  // expected-error @below {{input 0 is used by math.exp, but a gradient passes only through the function's last attention op and the reads in its regions; mark the input attn.constant if it needs none}}
  %q = math.exp %x : !t
  %out, %lse = attn.dense ins(%q, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
func.func @two_ops(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  // expected-error @below {{input 0 is used by attn.dense}}
  %first:2 = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  %out, %lse = attn.dense ins(%first#0, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
func.func @read_outside(%x: !t, %gain: tensor<f32>) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  // expected-error @below {{input 1 is used by tensor.extract}}
  %scale = tensor.extract %gain[] : tensor<f32>
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) scale(%scale)
      outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{no input takes a gradient}}
func.func @all_constant(%x: !t {attn.constant}) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
func.func @tile(%x: !t, %n: index) -> (!t, !lse)
    attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  // expected-error @below {{has an origin, and a tile has no gradients of its own; differentiate before tiling}}
  %out, %lse = attn.online ins(%x, %x, %x : !t, !t, !t) origin(%n, %n, %n, %n)
      outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{attn.differentiable takes a dictionary of deterministic, with no value, and a float tau, but is true}}
func.func @not_a_dictionary(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable = true} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{but is {temperature = 1.000000e+00 : f32}}
func.func @unknown_option(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable = {temperature = 1.0 : f32}} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
// expected-error @below {{tau needs attn.gumbel or argmax}}
func.func @soft_tau(%x: !t) -> (!t, !lse)
    attributes {attn.differentiable = {tau = 1.0 : f32}} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}

// -----

!t = tensor<1x2x8x8xf32>
!index = tensor<1x2x8xi32>
// expected-error @below {{tau must be positive, but is 0.000000e+00 : f32}}
func.func @zero_tau(%x: !t) -> (!t, !index)
    attributes {attn.differentiable = {tau = 0.0 : f32}} {
  %a = tensor.empty() : !index
  %out, %index = attn.gumbel ins(%x, %x, %x : !t, !t, !t) outs(%x, %a : !t, !index) -> !t, !index
  return %out, %index : !t, !index
}

// -----

!t = tensor<1x2x8x8xf32>
func.func @gather(%x: !t) -> !t attributes {attn.differentiable} {
  // expected-error @below {{is not differentiated by this pass; write its gradients with attn.gather_backward}}
  %out = attn.gather ins(%x : !t) samples(%x : !t) outs(%x : !t) {
    ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %weight: f32):
      attn.yield %s, %weight : i32, f32
    } -> !t
  return %out : !t
}

// -----

!t = tensor<1x2x8x8xf32>
func.func @decode(%x: !t) -> !t attributes {attn.differentiable} {
  // expected-error @below {{is for inference in this form, and has no backward}}
  %out = attn.decode ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<1x2x8x8xf32>
func.func @splits(%x: !t, %n: index) -> !t attributes {attn.differentiable} {
  // expected-error @below {{is for inference in this form, and has no backward}}
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) splits(%n) outs(%x : !t) -> !t
  return %out : !t
}

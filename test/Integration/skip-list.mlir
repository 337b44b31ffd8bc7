// Skip lists in both directions. A seeded list names about half of the tiles,
// in up to four ranges a row, which run either way.
//
// No tile of unit-normal data is negligible. It takes a threshold near 1.75 to
// drop about half of those that have 128 rows.

// RUN: %check_sparingly

// Tiles really are dropped: some row of this write list has three ranges.
// RUN: attn-run %s --target cpu --entry upward --output _ %t.npy
// RUN: %python -c "import numpy, sys; assert numpy.load(sys.argv[1])[..., 0].max() >= 6" %t.npy

// CPU: upward(
// CPU: downward_over_ranges(
// CPU: causal_wide_heads(
// CPU: one_real_row(
// CPU: two_steps(
// GPU-DAG: upward{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: downward_over_ranges{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: causal_wide_heads{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: one_real_row{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}
// GPU-DAG: two_steps{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

func.func @upward(
    %q: tensor<1x4x1024x128xbf16>, %k: tensor<1x4x1024x128xbf16>, %v: tensor<1x4x1024x128xbf16>)
    -> (tensor<1x4x1024x128xbf16>, tensor<1x4x8x10xi16>, tensor<1x4x1024xf32>) {
  %threshold = arith.constant 1.75 : f32
  %o = tensor.empty() : tensor<1x4x1024x128xbf16>
  %w = tensor.empty() : tensor<1x4x8x10xi16>
  %l = tensor.empty() : tensor<1x4x1024xf32>
  %out, %write, %lse = attn.skip_list
      ins(%q, %k, %v : tensor<1x4x1024x128xbf16>, tensor<1x4x1024x128xbf16>, tensor<1x4x1024x128xbf16>)
      threshold(%threshold : f32)
      outs(%o, %w, %l : tensor<1x4x1024x128xbf16>, tensor<1x4x8x10xi16>, tensor<1x4x1024xf32>)
      -> tensor<1x4x1024x128xbf16>, tensor<1x4x8x10xi16>, tensor<1x4x1024xf32>
  return %out, %write, %lse : tensor<1x4x1024x128xbf16>, tensor<1x4x8x10xi16>, tensor<1x4x1024xf32>
}

// The direction is read on the device; attn-run makes it true.
func.func @downward_over_ranges(
    %q: tensor<2x4x1024x64xf16>, %k: tensor<2x2x1024x64xf16>, %v: tensor<2x2x1024x64xf16>,
    %list: tensor<2x4x8x10xi16>, %down: tensor<i1>)
    -> (tensor<2x4x1024x64xf16>, tensor<2x4x8x10xi16>, tensor<2x4x1024xf32>) {
  %threshold = arith.constant 1.75 : f32
  %start = arith.constant 250 : index
  %end = arith.constant 260 : index
  %o = tensor.empty() : tensor<2x4x1024x64xf16>
  %w = tensor.empty() : tensor<2x4x8x10xi16>
  %l = tensor.empty() : tensor<2x4x1024xf32>
  %out, %write, %lse = attn.skip_list
      ins(%q, %k, %v : tensor<2x4x1024x64xf16>, tensor<2x2x1024x64xf16>, tensor<2x2x1024x64xf16>)
      read(%list : tensor<2x4x8x10xi16>) threshold(%threshold : f32) descending(%down : tensor<i1>)
      must_keep(%start, %end)
      outs(%o, %w, %l : tensor<2x4x1024x64xf16>, tensor<2x4x8x10xi16>, tensor<2x4x1024xf32>)
      -> tensor<2x4x1024x64xf16>, tensor<2x4x8x10xi16>, tensor<2x4x1024xf32>
  return %out, %write, %lse : tensor<2x4x1024x64xf16>, tensor<2x4x8x10xi16>, tensor<2x4x1024xf32>
}

func.func @causal_wide_heads(
    %q: tensor<4x4x500x256xbf16>, %k: tensor<4x4x500x256xbf16>, %v: tensor<4x4x500x256xbf16>,
    %list: tensor<4x4x4x6xi16>)
    -> (tensor<4x4x500x256xbf16>, tensor<4x4x4x6xi16>, tensor<4x4x500xf32>) {
  %threshold = arith.constant 1.75 : f32
  %o = tensor.empty() : tensor<4x4x500x256xbf16>
  %w = tensor.empty() : tensor<4x4x4x6xi16>
  %l = tensor.empty() : tensor<4x4x500xf32>
  %out, %write, %lse = attn.skip_list
      ins(%q, %k, %v : tensor<4x4x500x256xbf16>, tensor<4x4x500x256xbf16>, tensor<4x4x500x256xbf16>)
      causal read(%list : tensor<4x4x4x6xi16>) threshold(%threshold : f32)
      outs(%o, %w, %l : tensor<4x4x500x256xbf16>, tensor<4x4x4x6xi16>, tensor<4x4x500xf32>)
      -> tensor<4x4x500x256xbf16>, tensor<4x4x4x6xi16>, tensor<4x4x500xf32>
  return %out, %write, %lse : tensor<4x4x500x256xbf16>, tensor<4x4x4x6xi16>, tensor<4x4x500xf32>
}

// The second query tile has one real row, which alone decides what it drops.
func.func @one_real_row(
    %q: tensor<1x4x257x48xbf16>, %k: tensor<1x1x1024x48xbf16>, %v: tensor<1x1x1024x48xbf16>)
    -> (tensor<1x4x257x48xbf16>, tensor<1x4x2x10xi16>) {
  %threshold = arith.constant -0.25 : f32
  %o = tensor.empty() : tensor<1x4x257x48xbf16>
  %w = tensor.empty() : tensor<1x4x2x10xi16>
  %out, %write = attn.skip_list
      ins(%q, %k, %v : tensor<1x4x257x48xbf16>, tensor<1x1x1024x48xbf16>, tensor<1x1x1024x48xbf16>)
      tile([256, 128]) threshold(%threshold : f32)
      outs(%o, %w : tensor<1x4x257x48xbf16>, tensor<1x4x2x10xi16>)
      -> tensor<1x4x257x48xbf16>, tensor<1x4x2x10xi16>
  return %out, %write : tensor<1x4x257x48xbf16>, tensor<1x4x2x10xi16>
}

// The second step walks down the list that the first wrote on its way up.
!qkv = tensor<1x32x512x72xbf16>
!list = tensor<1x32x4x6xi16>
func.func @two_steps(%q: !qkv, %k: !qkv, %v: !qkv) -> (!qkv, !list) {
  %threshold = arith.constant 1.75 : f32
  %down = arith.constant true
  %o0 = tensor.empty() : !qkv
  %w0 = tensor.empty() : !list
  %first, %read = attn.skip_list ins(%q, %k, %v : !qkv, !qkv, !qkv)
      threshold(%threshold : f32)
      outs(%o0, %w0 : !qkv, !list) -> !qkv, !list
  %o1 = tensor.empty() : !qkv
  %w1 = tensor.empty() : !list
  %out, %write = attn.skip_list ins(%q, %k, %v : !qkv, !qkv, !qkv)
      read(%read : !list) threshold(%threshold : f32) descending(%down : i1)
      outs(%o1, %w1 : !qkv, !list) -> !qkv, !list
  return %out, %write : !qkv, !list
}

// The rules on attn.decode.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!q = memref<2x8x0x64xf16>
!k = memref<2x2x96x64xf16>
func.func @no_token(%q: !q, %k: !k) {
  // expected-error @below {{the length of q must be from 1 to 16, but axis 2 of q is 0}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x17x64xf16>
!k = memref<2x2x96x64xf16>
func.func @many_tokens(%q: !q, %k: !k) {
  // expected-error @below {{the length of q must be from 1 to 16, but axis 2 of q is 17}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x577xf16>
!k = memref<2x2x96x577xf16>
func.func @head_size(%q: !q, %k: !k) {
  // expected-error @below {{the head size of q must be from 1 to 576, but axis 3 of q is 577}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<7x2x96x64xf16>
func.func @batch_without_pages(%q: !q, %k: !k) {
  // expected-error @below {{q and k must have the same batch size, but axis 0 of k is 7 and axis 0 of q is 2}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!out = memref<2x8x3x64xf32>
func.func @out_type(%q: !q, %k: !k, %out: !out) {
  // expected-error @below {{out must have rank 4 and element type 'f16', but is 'memref<2x8x3x64xf32>'}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) outs(%out : !out)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!lengths = memref<3xi32>
func.func @lengths_batch(%q: !q, %k: !k, %lengths: !lengths) {
  // expected-error @below {{q and lengths must have the same batch size, but axis 0 of lengths is 3}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) lengths(%lengths : !lengths) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!pages = memref<3x5xi32>
func.func @pages_batch(%q: !q, %k: !k, %pages: !pages) {
  // expected-error @below {{q and pages must have the same batch size, but axis 0 of pages is 3}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) pages(%pages : !pages) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<7x2x24x64xf16>
!pages = memref<2x5xi32>
func.func @page_size(%q: !q, %k: !k, %pages: !pages) {
  // expected-error @below {{the page size must be a positive multiple of 16, but is 24}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) pages(%pages : !pages) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<7x2x0x64xf16>
!pages = memref<2x5xi32>
func.func @empty_pages(%q: !q, %k: !k, %pages: !pages) {
  // expected-error @below {{the page size must be a positive multiple of 16, but is 0}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) pages(%pages : !pages) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<7x2x96x64xf16>
!v = memref<2x2x96x64xf16>
!pages = memref<2x5xi32>
func.func @pages_of_v(%q: !q, %k: !k, %v: !v, %pages: !pages) {
  // expected-error @below {{k and v must have the same batch size, but axis 0 of v is 2 and axis 0 of k is 7}}
  attn.decode ins(%q, %k, %v : !q, !k, !v) pages(%pages : !pages) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!sink = memref<2xf32>
func.func @sink_heads(%q: !q, %k: !k, %sink: !sink) {
  // expected-error @below {{q and sink must have the same number of heads, but axis 0 of sink is 2}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) sink(%sink : !sink) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!codes = memref<2x8x3x32xi8>
func.func @nvfp4_count(%q: !q, %k: !k, %codes: !codes, %f: f32) {
  // expected-error @below {{outs must be codes, scales and, optionally, lse, but there are 1}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes : !codes)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!codes = memref<2x8x3x32xi8>
!scales = memref<2x8x3x4xf16>
func.func @nvfp4_type(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{scales must have rank 4 and element type 'i8', but is 'memref<2x8x3x4xf16>'}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x72xf16>
!k = memref<2x2x96x72xf16>
!codes = memref<2x8x3x32xi8>
!scales = memref<2x8x3x4xi8>
func.func @nvfp4_head_size(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{the head size of v must be a static multiple of 16, but its type is 'memref<2x2x96x72xf16>'}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x?xf16>
!codes = memref<2x8x3x32xi8>
!scales = memref<2x8x3x4xi8>
func.func @nvfp4_dynamic(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{the head size of v must be a static multiple of 16, but its type is 'memref<2x2x96x?xf16>'}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!codes = memref<2x8x3x64xi8>
!scales = memref<2x8x3x4xi8>
func.func @nvfp4_codes(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{codes must have a value for every 2 channels, but axis 3 of codes is 64 and axis 3 of v is 64}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!codes = memref<2x8x3x32xi8>
!scales = memref<2x8x3x2xi8>
func.func @nvfp4_scales(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{scales must have a value for every 16 channels, but axis 3 of scales is 2}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!codes = memref<2x8x4x32xi8>
!scales = memref<2x8x3x4xi8>
func.func @nvfp4_rows(%q: !q, %k: !k, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{q and codes must have the same length, but axis 2 of codes is 4}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32) outs(%codes, %scales : !codes, !scales)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!lse = memref<2x8x3xf16>
!codes = memref<2x8x3x32xi8>
!scales = memref<2x8x3x4xi8>
func.func @nvfp4_lse(%q: !q, %k: !k, %lse: !lse, %codes: !codes, %scales: !scales, %f: f32) {
  // expected-error @below {{lse must have rank 3 and element type 'f32', but is 'memref<2x8x3xf16>'}}
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%f : f32)
      outs(%codes, %scales, %lse : !codes, !scales, !lse)
  return
}

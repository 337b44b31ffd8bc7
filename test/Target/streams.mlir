// Narrow heads load their cache so that it leaves L2 first. Wide ones do not.

// RUN: attn-compile %s --target sm_90a --emit=ptx -o %t.ptx
// RUN: FileCheck %s --input-file %t.ptx

// CHECK-LABEL: .entry attn_narrow_online(
// CHECK:       createpolicy.fractional.L2::evict_first
// CHECK:       cp.async.bulk.tensor{{.*}}L2::cache_hint
!q = tensor<4x8x1x128xbf16>
!cache = tensor<4x2x?x128xbf16>
func.func @narrow(%q: !q, %k: !cache, %v: !cache) -> !q {
  %out = attn.decode ins(%q, %k, %v : !q, !cache, !cache) outs(%q : !q) -> !q
  return %out : !q
}

// CHECK-LABEL: .entry attn_wide_online(
// CHECK-NOT:   cache_hint
!wideQ = tensor<4x8x1x256xbf16>
!wideCache = tensor<4x2x?x256xbf16>
func.func @wide(%q: !wideQ, %k: !wideCache, %v: !wideCache) -> !wideQ {
  %out = attn.decode ins(%q, %k, %v : !wideQ, !wideCache, !wideCache) outs(%q : !wideQ) -> !wideQ
  return %out : !wideQ
}

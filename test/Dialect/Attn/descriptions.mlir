// The example in each op's description parses and verifies, in the frame below.

// RUN: %python %S/../Inputs/examples.py %attn_include/attn/Dialect/Attn/IR/AttnOps.td %s \
// RUN:   | attn-opt --split-input-file | FileCheck %s

// CHECK: attn.dense
// CHECK: attn.skip_list
// CHECK: attn.merge
// CHECK: attn.online

!tokens = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
!list = tensor<?x?x?x?xi16>
func.func @frame(%q: !tokens, %k: !tokens, %v: !tokens, %first: !tokens, %second: !tokens,
                 %firstLse: !rows, %secondLse: !rows, %list: !list, %sink: tensor<?xf32>,
                 %threshold: f32, %c1024: index,
                 %empty: !tokens, %emptyLse: !rows, %emptyList: !list) {
  // <example>
  return
}

// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-allocs-to-workspace --canonicalize \
// RUN:   | FileCheck %s

func.func private @use(memref<100xf32>, memref<?x3xbf16>, memref<i1>)

// Each part is rounded up to 256 bytes. The query keeps the assertion, and
// nothing else that has an effect.
// CHECK-LABEL: func.func @entry.workspace(%arg0: index, %arg1: i1, %arg2: memref<?xi8>) -> index {
// CHECK-NOT:     call
// CHECK:         cf.assert %arg1, "a rule"
// CHECK:         arith.muli %arg0, %c6
// CHECK-NOT:     call
// CHECK:         %[[BYTES:.*]] = arith.addi %{{.*}}, %c768
// CHECK-NEXT:    return %[[BYTES]]
// CHECK-LABEL: func.func @entry(%arg0: index, %arg1: i1, %arg2: memref<?xi8>)
// CHECK:         %[[A:.*]] = memref.view %arg2[%c0][]
// CHECK:         %[[B:.*]] = memref.view %arg2[%c512][%arg0]
// CHECK:         %[[END:.*]] = arith.addi %{{.*}}, %c512
// CHECK:         %[[C:.*]] = memref.view %arg2[%[[END]]][]
// CHECK:         call @use(%[[A]], %[[B]], %[[C]])
func.func @entry(%rows: index, %holds: i1) attributes {attn.entry = (index, i1) -> ()} {
  cf.assert %holds, "a rule"
  %a = memref.alloc() : memref<100xf32>
  %b = memref.alloc(%rows) : memref<?x3xbf16>
  %c = memref.alloc() : memref<i1>
  call @use(%a, %b, %c) : (memref<100xf32>, memref<?x3xbf16>, memref<i1>) -> ()
  return
}

// CHECK-LABEL: func.func @no_temporaries.workspace(
// CHECK:         return %c0
// CHECK-LABEL: func.func @no_temporaries(%arg0: memref<?xi8>)
func.func @no_temporaries() attributes {attn.entry = () -> ()} {
  return
}

// CHECK-NEXT:    return
// CHECK-NEXT:  }
// CHECK-NEXT:  func.func @not_an_entry() -> memref<4xf32>
// CHECK-NEXT:    memref.alloc
func.func @not_an_entry() -> memref<4xf32> {
  %a = memref.alloc() : memref<4xf32>
  return %a : memref<4xf32>
}

// -----

func.func @in_a_branch(%c: i1) attributes {attn.entry = (i1) -> ()} {
  scf.if %c {
    // expected-error @below {{be made outside any loop or branch, so that the workspace can be sized before a call}}
    %a = memref.alloc() : memref<4xf32>
  }
  return
}

// -----

func.func @vectors() attributes {attn.entry = () -> ()} {
  // expected-error @below {{a temporary tensor must hold scalars}}
  %a = memref.alloc() : memref<4xvector<4xf32>>
  return
}

// -----

func.func @size_from_contents(%size: memref<index>)
    attributes {attn.entry = (tensor<index>) -> ()} {
  // expected-error @below {{the size of a temporary tensor must follow from the inputs' sizes and scalars alone}}
  %n = memref.load %size[] : memref<index>
  %a = memref.alloc(%n) : memref<?xf32>
  return
}

// -----

// expected-error @below {{an entry must have a body of one block}}
func.func @two_blocks(%n: index) attributes {attn.entry = (index) -> ()} {
  cf.br ^next
^next:
  %a = memref.alloc(%n) : memref<?xf32>
  return
}

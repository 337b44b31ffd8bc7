//===- AttnInterfaces.td - Interfaces of the attn dialect --*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD
#define ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD

include "mlir/IR/OpBase.td"

def Attn_ShapeRulesOpInterface : OpInterface<"ShapeRulesOpInterface"> {
  let cppNamespace = "::mlir::attn";
  let description = [{
    States the relations between an op's sizes once. The verifier checks the
    static ones, and `--attn-check-shapes` asserts the rest at run time.
  }];
  let methods = [
    InterfaceMethod<"Lists the rules. The ranks must be right already.",
      "::mlir::attn::ShapeRules", "getShapeRules">
  ];
}

#endif // ATTN_DIALECT_ATTN_IR_ATTNINTERFACES_TD

attn_dialect(Attn attn
  AttnEnums.h.inc -gen-enum-decls
  AttnEnums.cpp.inc -gen-enum-defs)

attn_tablegen(AttnInterfacesIncGen AttnInterfaces.td
  AttnInterfaces.h.inc -gen-op-interface-decls
  AttnInterfaces.cpp.inc -gen-op-interface-defs)

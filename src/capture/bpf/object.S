// Embeds the compiled BPF programs, so that the installed command needs no compiler and no file.

  .section .rodata
  .globl weft_bpf_object, weft_bpf_object_size
  .hidden weft_bpf_object, weft_bpf_object_size
  .balign 8
weft_bpf_object:
  .incbin WEFT_OBJECT
end:
  .balign 8
weft_bpf_object_size:
  .quad end - weft_bpf_object

  .section .note.GNU-stack, "", @progbits

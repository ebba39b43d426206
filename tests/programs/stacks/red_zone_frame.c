// Spins in a function that keeps the address of its frame below the stack pointer, as OpenSSL's SHA-2 does.

void spin(long count);

// The escape is DW_CFA_def_cfa_expression: *(rsp - 8) + 8.
__asm__(
    ".text\n"
    ".type spin, @function\n"
    "spin:\n"
    "  .cfi_startproc\n"
    "  mov %rsp, -8(%rsp)\n"
    "  .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 0x08\n"
    "1:dec %rdi\n"
    "  jnz 1b\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".size spin, . - spin\n");

int main(void) {
  spin(500000000);
  return 0;
}

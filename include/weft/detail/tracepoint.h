/* What a tracepoint expands to.
 *
 * Its description, the site, is written in assembly, since compilers refuse or ignore section attributes on
 * the statics of templates and inline functions. The site's symbol spells out its kind, name, fields and
 * types, and heads a COMDAT group, so all uses of one tracepoint in a module share one site:
 *
 *   .probes      enable word (8), runtime's ids (8), offset of a probe stub or 0 (4), version, kind,
 *                field count, whether the first field is a token, a type for each field, then
 *                "provider:name" and each field's name
 *   weft_sites   the site's offset from this entry (4)
 *
 * A scope's two events have a token in common, which pairs them when coroutines or fibres take turns. USDT
 * and user_events leave it out.
 *
 * perf and bcc look for USDT semaphores, the first two bytes of the enable word, in .probes alone.
 */
#ifndef WEFT_DETAIL_TRACEPOINT_H
#define WEFT_DETAIL_TRACEPOINT_H

#include <weft/detail/abi.h>
#include <weft/detail/each.h>
#include <weft/detail/machine.h>
#ifdef __cplusplus
#include <weft/detail/fields.hpp>
#else
#include <weft/detail/fields.h>
#endif

/* clang-format off */
#define WEFT_DETAIL_SYMBOL_PART(index, offset, name, ...) "." #name ".%c[type" #index "]"
#define WEFT_DETAIL_TYPE_BYTE(index, offset, name, ...) ".byte %c[type" #index "]\n"
#define WEFT_DETAIL_NAME_TEXT(index, offset, name, ...) ".asciz \"" #name "\"\n"
#define WEFT_DETAIL_TYPE_OPERAND(index, offset, name, ...) , [type##index] "n"(weft_type_##index)

#define WEFT_DETAIL_SYMBOL(kind, provider, name) "weft_site." WEFT_DETAIL_TEXT(kind) "." provider "." name
#define WEFT_DETAIL_SCOPE_SYMBOL(kind, provider, name) WEFT_DETAIL_SYMBOL(kind, provider, name) ".token"
#define WEFT_DETAIL_ASM_FOR_TOKEN(kind, line) ".if " WEFT_DETAIL_TEXT(WEFT_DETAIL_HAS_TOKEN(kind)) "\n" line "\n.endif\n"

/* `stub` is assembly that may define the label 993, which the runtime then calls as the USDT probe. */
#define WEFT_DETAIL_ASM_SITE(symbol, kind, provider, name, stub, stub_offset, shape, ...) \
  ".ifndef " symbol "\n" \
  stub \
  ".pushsection .probes,\"awG\",%%progbits," symbol ",comdat\n" \
  ".weak " symbol "\n.hidden " symbol "\n.balign 8\n" \
  symbol ": .8byte 0, 0\n" \
  ".4byte " stub_offset "\n" \
  ".byte " WEFT_DETAIL_TEXT(WEFT_DETAIL_SITE_VERSION, kind, WEFT_DETAIL_COUNT(__VA_ARGS__) + WEFT_DETAIL_HAS_TOKEN(kind), \
                            WEFT_DETAIL_HAS_TOKEN(kind)) "\n" \
  WEFT_DETAIL_ASM_FOR_TOKEN(kind, ".byte " WEFT_DETAIL_TEXT(WEFT_DETAIL_OPAQUE + 3)) \
  WEFT_DETAIL_EACH(WEFT_DETAIL_TYPE_BYTE, shape, __VA_ARGS__) \
  ".asciz \"" provider ":" name "\"\n" \
  WEFT_DETAIL_ASM_FOR_TOKEN(kind, ".asciz \"span_token\"") \
  WEFT_DETAIL_EACH(WEFT_DETAIL_NAME_TEXT, shape, __VA_ARGS__) \
  ".popsection\n" \
  ".pushsection weft_sites,\"aGR\",%%progbits," symbol ",comdat\n" \
  ".balign 4\n.4byte " symbol " - .\n" \
  ".popsection\n" \
  ".endif\n"

/* A USDT probe's arguments are the fields, then the size in bytes of each one that is not a scalar or a C
 * string. libbpf refuses a probe with more than 12. */
#define WEFT_DETAIL_USDT_ARGUMENT(sign, offset) \
  ".if .Lweft_count < 12\n" \
  ".if .Lweft_count\n.ascii \" \"\n.endif\n" \
  sign \
  ".ascii \"8@" WEFT_DETAIL_ASM_ARGUMENT(offset) "\"\n" \
  ".set .Lweft_count, .Lweft_count + 1\n" \
  ".endif\n"
#define WEFT_DETAIL_USDT_VALUE(index, offset, name, ...) \
  WEFT_DETAIL_USDT_ARGUMENT(".if (%c[type" #index "] >> 2) == 1\n.ascii \"-\"\n.endif\n", #offset)
#define WEFT_DETAIL_USDT_SIZE(index, offset, name, ...) \
  ".if %c[type" #index "] >> 5\n" \
  WEFT_DETAIL_USDT_ARGUMENT("", WEFT_DETAIL_TEXT(WEFT_DETAIL_SIZE_AT_##index)) \
  ".endif\n"
#define WEFT_DETAIL_SIZE_AT_0 8
#define WEFT_DETAIL_SIZE_AT_1 24
#define WEFT_DETAIL_SIZE_AT_2 40
#define WEFT_DETAIL_SIZE_AT_3 56
#define WEFT_DETAIL_SIZE_AT_4 72
#define WEFT_DETAIL_SIZE_AT_5 88
#define WEFT_DETAIL_SIZE_AT_6 104
#define WEFT_DETAIL_SIZE_AT_7 120
#define WEFT_DETAIL_SIZE_AT_8 136
#define WEFT_DETAIL_SIZE_AT_9 152
#define WEFT_DETAIL_SIZE_AT_10 168

/* One plain nop and its SystemTap note, which joins the section group of the code so that both are kept or
 * dropped together. lld's --gc-sections would drop unused code and leave its note pointing nowhere, so a
 * retained word refers to the nop. Debuggers ignore every note of a file that has lost .stapsdt.base. */
#define WEFT_DETAIL_ASM_PROBE(symbol, provider, name, arguments) \
  "990: nop\n" \
  ".pushsection .note.stapsdt,\"?\",%%note\n" \
  ".balign 4\n.4byte 8, 992f - 991f, 3\n.asciz \"stapsdt\"\n" \
  "991: " WEFT_DETAIL_ASM_POINTER "990b, _.stapsdt.base, " symbol "\n" \
  ".asciz \"" provider "\", \"" name "\"\n" \
  ".set .Lweft_count, 0\n" arguments ".byte 0\n" \
  "992: .balign 4\n" \
  ".popsection\n" \
  ".pushsection .rodata.weft_probed,\"aR?\",%%progbits\n.balign 4\n.4byte 990b - .\n.popsection\n" \
  ".ifndef _.stapsdt.base\n" \
  ".pushsection .stapsdt.base,\"aGR\",%%progbits,.stapsdt.base,comdat\n" \
  ".weak _.stapsdt.base\n.hidden _.stapsdt.base\n_.stapsdt.base: .byte 0\n" \
  ".popsection\n" \
  ".endif\n"

#define WEFT_DETAIL_DECLARE_NAME(index, offset, name, ...) weft_field_##name,
#define WEFT_DETAIL_OR_TYPE(index, offset, name, ...) +weft_type_##index | /* NOLINT(bugprone-macro-parentheses) */
#define WEFT_DETAIL_ENTRY_FOR(entry, count, types) \
  ((types) >= WEFT_DETAIL_SHAPE_TERMINATED_TEXT || (count) > 3 ? (entry) \
   : (count) == 3 ? entry##_3 : (count) == 2 ? entry##_2 : (count) == 1 ? entry##_1 : entry##_0)
#define WEFT_DETAIL_SET_EACH(index, offset, name, ...) WEFT_DETAIL_SET(index, __VA_ARGS__),

/* `__inline__` keeps the length of the assembly from counting against inlining. The arguments are stored and
 * emitted in one full expression, so that C++ temporaries live long enough. `prelude` is a statement that sets
 * the argument ahead of the fields, if the kind has one. */
#define WEFT_DETAIL_EMIT(entry, prelude, symbol, kind, provider, name, shape, ...) \
  do { \
    WEFT_DETAIL_ASSERT(WEFT_DETAIL_COUNT(__VA_ARGS__) <= 16, "a weft tracepoint has at most 16 fields"); \
    enum { WEFT_DETAIL_EACH(WEFT_DETAIL_DECLARE_NAME, shape, __VA_ARGS__) weft_names_differ }; \
    WEFT_DETAIL_EACH(WEFT_DETAIL_DEDUCE, shape, __VA_ARGS__) \
    uintptr_t weft_enabled; \
    __asm__ __volatile__ __inline__( \
        WEFT_DETAIL_ASM_SITE(symbol, kind, provider, name, "", "0", shape, __VA_ARGS__) \
        WEFT_DETAIL_ASM_TEST(symbol) \
        : [enabled] WEFT_DETAIL_ASM_TEST_OUTPUT(weft_enabled) \
        : "n"(0) WEFT_DETAIL_EACH(WEFT_DETAIL_TYPE_OPERAND, shape, __VA_ARGS__)); \
    if (__builtin_expect(weft_enabled != 0, 0)) { \
      struct weft_detail_argument weft_all[WEFT_DETAIL_COUNT(__VA_ARGS__) + \
                                           (WEFT_DETAIL_HAS_TOKEN(kind) | !WEFT_DETAIL_COUNT(__VA_ARGS__))]; \
      struct weft_detail_argument* const weft_arguments = weft_all + WEFT_DETAIL_HAS_TOKEN(kind); \
      prelude; \
      __extension__(WEFT_DETAIL_EACH(WEFT_DETAIL_SET_EACH, shape, __VA_ARGS__) ({ \
        struct weft_detail_site* weft_site; \
        __asm__ __volatile__ __inline__( \
            WEFT_DETAIL_ASM_PROBE(symbol, provider, name, \
                                  WEFT_DETAIL_EACH(WEFT_DETAIL_USDT_VALUE, shape, __VA_ARGS__) \
                                  WEFT_DETAIL_EACH(WEFT_DETAIL_USDT_SIZE, shape, __VA_ARGS__)) \
            WEFT_DETAIL_ASM_ADDRESS(symbol) \
            : [site] "=r"(weft_site) \
            : [arguments] "r"(weft_arguments) WEFT_DETAIL_EACH(WEFT_DETAIL_TYPE_OPERAND, shape, __VA_ARGS__) \
            : "memory"); \
        WEFT_DETAIL_ENTRY_FOR(entry, WEFT_DETAIL_COUNT(__VA_ARGS__), \
                              WEFT_DETAIL_EACH(WEFT_DETAIL_OR_TYPE, shape, __VA_ARGS__) 0)(weft_site, weft_all); \
      })); \
    } \
  } while (0)

#define WEFT_DETAIL_TRACEPOINT(kind, provider, name, shape, ...) \
  WEFT_DETAIL_EMIT(weft_detail_emit, (void)0, WEFT_DETAIL_SYMBOL(kind, provider, name) \
                   WEFT_DETAIL_EACH(WEFT_DETAIL_SYMBOL_PART, shape, __VA_ARGS__), \
                   kind, provider, name, shape, __VA_ARGS__)

#define WEFT_DETAIL_FIELDS(kind, provider, name, ...) \
  WEFT_DETAIL_TRACEPOINT(kind, provider, name, WEFT_DETAIL_NAMED, __VA_ARGS__)
#define WEFT_DETAIL_KEYED(kind, provider, name, ...) \
  WEFT_DETAIL_TRACEPOINT(kind, provider, name, WEFT_DETAIL_KEY_FIRST, ~, __VA_ARGS__)
#define WEFT_DETAIL_MARK(provider, name, ...) \
  do { \
    (void)sizeof(weft_detail_check_format(__VA_ARGS__)); \
    WEFT_DETAIL_TRACEPOINT(WEFT_DETAIL_KIND_MARK, provider, name, WEFT_DETAIL_UNNAMED, ~, __VA_ARGS__); \
  } while (0)

/* C cannot put code of one tracepoint's own at the end of a scope, so that probe lives in a stub. */
#define WEFT_DETAIL_ASM_STUB(symbol, provider, name) \
  ".pushsection .text.weft_probe,\"axG\",%%progbits," symbol ",comdat\n" \
  ".balign 4\n.type " symbol ".probe, %%function\n" \
  symbol ".probe:\n993: " WEFT_DETAIL_ASM_LANDING_PAD \
  WEFT_DETAIL_ASM_PROBE(symbol, provider, name, "") \
  "ret\n.size " symbol ".probe, . - 993b\n" \
  ".popsection\n"
#define WEFT_DETAIL_END_SITE(symbol, provider, name, variable) \
  WEFT_DETAIL_SCOPE_GUARD(variable); \
  __asm__ __inline__( \
      WEFT_DETAIL_ASM_SITE(symbol, WEFT_DETAIL_KIND_SPAN_END, provider, name, \
                           WEFT_DETAIL_ASM_STUB(symbol, provider, name), "993b - .", WEFT_DETAIL_NAMED, ~) \
      WEFT_DETAIL_ASM_ADDRESS(symbol) \
      : [site] "=r"((variable).site))

/* Without braces the beginning would be conditional and the end not; the enumerator makes that an error. The
 * token is apart from the guard, which can then stay out of memory. */
#define WEFT_DETAIL_SPAN(number, provider, name, ...) \
  enum { WEFT_DETAIL_JOIN(weft_span_needs_braces_around_it_, number) }; \
  uint64_t WEFT_DETAIL_JOIN(weft_token_, number) = 0; \
  WEFT_DETAIL_EMIT(weft_detail_emit_begin, weft_all[0].value = WEFT_DETAIL_KEY(&WEFT_DETAIL_JOIN(weft_token_, number)), \
                   WEFT_DETAIL_SCOPE_SYMBOL(WEFT_DETAIL_KIND_SPAN_BEGIN, provider, name "_begin") \
                   WEFT_DETAIL_EACH(WEFT_DETAIL_SYMBOL_PART, WEFT_DETAIL_NAMED, __VA_ARGS__), \
                   WEFT_DETAIL_KIND_SPAN_BEGIN, provider, name "_begin", WEFT_DETAIL_NAMED, __VA_ARGS__); \
  WEFT_DETAIL_END_SITE(WEFT_DETAIL_SCOPE_SYMBOL(WEFT_DETAIL_KIND_SPAN_END, provider, name "_end"), provider, name "_end", \
                       WEFT_DETAIL_JOIN(weft_span_, number)); \
  WEFT_DETAIL_JOIN(weft_span_, number).token = &WEFT_DETAIL_JOIN(weft_token_, number); \
  (void)WEFT_DETAIL_JOIN(weft_span_needs_braces_around_it_, number)
/* clang-format on */

#endif

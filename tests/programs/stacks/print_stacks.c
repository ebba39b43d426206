/* Prints the stacks of a trace as lines of JSON, through the C interface. */
#include <inttypes.h>
#include <stdio.h>

#include <weft/reader.h>

#define TEXT(text) (int)(text).size, (text).data

static void print(const weft_stack* stack) {
  printf("{\"cut\": %d, \"guessed\": %d, \"frames\": [", weft_stack_is_cut(stack),
         weft_stack_is_guessed(stack));
  const weft_frame* frame = NULL;
  for (size_t index = 0; (frame = weft_stack_at(stack, index)) != NULL; ++index) {
    printf("%s[\"0x%" PRIx64 "\", \"%.*s\", \"%.*s\", \"%.*s\", %" PRIu32 ", %d]", index > 0 ? ", " : "",
           weft_frame_address(frame), TEXT(weft_frame_symbol(frame)), TEXT(weft_frame_module(frame)),
           TEXT(weft_frame_file(frame)), weft_frame_line(frame), weft_frame_is_inlined(frame));
  }
  puts("]}");
}

int main(int count, char** arguments) {
  weft_reader* reader = weft_open((const char* const*)arguments + 1, count - 1);
  weft_symbolizer* symbolizer = weft_open_symbolizer(reader, NULL, 0, true);
  if (symbolizer == NULL) return 1;
  for (const weft_event* event; (event = weft_next(reader)) != NULL;) {
    print(weft_kernel_stack(symbolizer, event));
    print(weft_user_stack(symbolizer, event));
  }
  weft_close_symbolizer(symbolizer);
  weft_close(reader);
  return 0;
}

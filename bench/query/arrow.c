/* bench_query_arrow TABLE TRACE: reads a table's Arrow batches, and prints how many rows they have. */

#include <stdio.h>

#include <weft/arrow.h>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  struct ArrowArrayStream stream;
  weft_reader* reader = weft_open((const char* const*)arguments + 2, 1);
  if (!reader || weft_export_arrow(reader, arguments[1], NULL, 0, NULL, NULL, &stream) != 0) {
    fprintf(stderr, "%s\n", weft_last_error());
    return 1;
  }
  weft_close(reader);
  long long rows = 0;
  struct ArrowArray batch;
  int status = 0;
  while ((status = stream.get_next(&stream, &batch)) == 0 && batch.release) {
    rows += batch.length;
    batch.release(&batch);
  }
  stream.release(&stream);
  printf("%lld\n", rows);
  return status != 0;
}

/* The events that workload.c times. Each tracer has a file that defines them. */
#ifndef WEFT_BENCH_WORKLOAD_H
#define WEFT_BENCH_WORKLOAD_H

void emit_integers(int count);
void emit_strings(int count, const char* text);

#endif

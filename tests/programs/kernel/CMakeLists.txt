weft_program(kernel_workload SOURCES kernel_workload.c LINKS Threads::Threads UNSANITIZED)

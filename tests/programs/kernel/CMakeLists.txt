weft_program(kernel_workload SOURCES kernel_workload.c LINKS Threads::Threads UNSANITIZED)
target_compile_definitions(kernel_workload PRIVATE _GNU_SOURCE)
weft_program(syscall_subject SOURCES syscall_subject.c UNSANITIZED)

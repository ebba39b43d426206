#ifndef WEFT_EXPORT_H
#define WEFT_EXPORT_H

/* Marks what the reader's shared library exports; everything else in it is hidden. */
#define WEFT_API __attribute__((visibility("default")))

#endif

/* Preprocessor loops for <weft/trace.h>. Nothing in this folder is for programs to use. */
#ifndef WEFT_DETAIL_EACH_H
#define WEFT_DETAIL_EACH_H

#define WEFT_DETAIL_JOIN(left, right) WEFT_DETAIL_PASTE(left, right)
#define WEFT_DETAIL_PASTE(left, right) left##right
#define WEFT_DETAIL_TEXT(...) WEFT_DETAIL_QUOTE(__VA_ARGS__)
#define WEFT_DETAIL_QUOTE(...) #__VA_ARGS__
#define WEFT_DETAIL_UNWRAP(...) __VA_ARGS__
#define WEFT_DETAIL_CALL(macro, ...) macro(__VA_ARGS__)

/* C11 and C++17 want at least one argument for `...`, so every list here starts with a head that is not an
 * item, and a `~` is added where a tail may be empty. */
#define WEFT_DETAIL_FIRST(first, ...) first
#define WEFT_DETAIL_HEAD_TEXT(...) WEFT_DETAIL_TEXT(WEFT_DETAIL_FIRST(__VA_ARGS__, ~))

/* How many items follow the head; 17 stands for any number from 17 to 24. */
#define WEFT_DETAIL_COUNT(...)                                                                             \
  WEFT_DETAIL_PICK(__VA_ARGS__, 17, 17, 17, 17, 17, 17, 17, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, \
                   4, 3, 2, 1, 0, ~)
#define WEFT_DETAIL_PICK(head, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, \
                         count, ...)                                                                   \
  count

/* WEFT_DETAIL_EACH(apply, shape, head, items...) gives apply(index, 16 * index, name, expression) for each
 * item. `shape` takes an item apart. */
#define WEFT_DETAIL_EACH(apply, shape, ...) \
  WEFT_DETAIL_JOIN(WEFT_DETAIL_EACH_, WEFT_DETAIL_COUNT(__VA_ARGS__))(apply, shape, __VA_ARGS__)
#define WEFT_DETAIL_NAMED(apply, index, offset, item) \
  WEFT_DETAIL_CALL(apply, index, offset, WEFT_DETAIL_UNWRAP item)
#define WEFT_DETAIL_UNNAMED(apply, index, offset, item) apply(index, offset, argument##index, item)
#define WEFT_DETAIL_KEY_FIRST(apply, index, offset, item) \
  WEFT_DETAIL_JOIN(WEFT_DETAIL_KEY_, WEFT_DETAIL_COUNT(WEFT_DETAIL_IS_##index))(apply, index, offset, item)
#define WEFT_DETAIL_IS_0 ~, ~
#define WEFT_DETAIL_KEY_0 WEFT_DETAIL_NAMED
#define WEFT_DETAIL_KEY_1(apply, index, offset, item) apply(index, offset, key, WEFT_DETAIL_KEY(item))

/* clang-format off */
#define WEFT_DETAIL_EACH_0(x, y, z)
#define WEFT_DETAIL_EACH_1(x, y, z, a) WEFT_DETAIL_EACH_0(x, y, z) y(x, 0, 0, a)
#define WEFT_DETAIL_EACH_2(x, y, z, a,b) WEFT_DETAIL_EACH_1(x, y, z, a) y(x, 1, 16, b)
#define WEFT_DETAIL_EACH_3(x, y, z, a,b,c) WEFT_DETAIL_EACH_2(x, y, z, a,b) y(x, 2, 32, c)
#define WEFT_DETAIL_EACH_4(x, y, z, a,b,c,d) WEFT_DETAIL_EACH_3(x, y, z, a,b,c) y(x, 3, 48, d)
#define WEFT_DETAIL_EACH_5(x, y, z, a,b,c,d,e) WEFT_DETAIL_EACH_4(x, y, z, a,b,c,d) y(x, 4, 64, e)
#define WEFT_DETAIL_EACH_6(x, y, z, a,b,c,d,e,f) WEFT_DETAIL_EACH_5(x, y, z, a,b,c,d,e) y(x, 5, 80, f)
#define WEFT_DETAIL_EACH_7(x, y, z, a,b,c,d,e,f,g) WEFT_DETAIL_EACH_6(x, y, z, a,b,c,d,e,f) y(x, 6, 96, g)
#define WEFT_DETAIL_EACH_8(x, y, z, a,b,c,d,e,f,g,h) \
  WEFT_DETAIL_EACH_7(x, y, z, a,b,c,d,e,f,g) y(x, 7, 112, h)
#define WEFT_DETAIL_EACH_9(x, y, z, a,b,c,d,e,f,g,h,i) \
  WEFT_DETAIL_EACH_8(x, y, z, a,b,c,d,e,f,g,h) y(x, 8, 128, i)
#define WEFT_DETAIL_EACH_10(x, y, z, a,b,c,d,e,f,g,h,i,j) \
  WEFT_DETAIL_EACH_9(x, y, z, a,b,c,d,e,f,g,h,i) y(x, 9, 144, j)
#define WEFT_DETAIL_EACH_11(x, y, z, a,b,c,d,e,f,g,h,i,j,k) \
  WEFT_DETAIL_EACH_10(x, y, z, a,b,c,d,e,f,g,h,i,j) y(x, 10, 160, k)
#define WEFT_DETAIL_EACH_12(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l) \
  WEFT_DETAIL_EACH_11(x, y, z, a,b,c,d,e,f,g,h,i,j,k) y(x, 11, 176, l)
#define WEFT_DETAIL_EACH_13(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m) \
  WEFT_DETAIL_EACH_12(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l) y(x, 12, 192, m)
#define WEFT_DETAIL_EACH_14(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m,n) \
  WEFT_DETAIL_EACH_13(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m) y(x, 13, 208, n)
#define WEFT_DETAIL_EACH_15(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o) \
  WEFT_DETAIL_EACH_14(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m,n) y(x, 14, 224, o)
#define WEFT_DETAIL_EACH_16(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p) \
  WEFT_DETAIL_EACH_15(x, y, z, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o) y(x, 15, 240, p)
#define WEFT_DETAIL_EACH_17(x, y, z, ...)
/* clang-format on */

#endif

/* A float's bits, for loops that the compiler is to vectorise. */
#pragma once

#include <glib.h>
#include <string.h>

static inline __attribute__((always_inline)) guint32 gmm_bits_of(float value) {
  guint32 bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* Random values in every format that buffers have. None of the product's conversions is used. */
#pragma once

#include <complex.h>
#include <glib.h>

typedef double complex GmmNumber;

typedef enum { GMM_TEST_TENSOR, GMM_TEST_VIDEO, GMM_TEST_AUDIO } GmmTestMedium;

typedef struct {
  const char *name; /* as caps have it */
  GmmTestMedium medium;
  char kind;    /* 'u', 'i', 'f' or 'c', as in NumPy */
  guint size;   /* of a whole value */
  double range; /* of the random values, as they count */
} GmmTestFormat;

/* The first GMM_TEST_TENSOR_TYPES are those of tensors. */
#define GMM_TEST_TENSOR_TYPES 13
#define GMM_TEST_FORMATS 20
extern const GmmTestFormat gmm_test_formats[GMM_TEST_FORMATS];

/* NULL stands for float32. */
const GmmTestFormat *gmm_test_format(const char *name);

/* Several times faster than GRand, which matters for large matrices. */
typedef struct {
  guint64 state;
} GmmDice;

guint64 gmm_dice_bits(GmmDice *dice);
double gmm_dice_real(GmmDice *dice); /* from -1 to 1 */
guint gmm_dice_between(GmmDice *dice, guint least, guint most);
gboolean gmm_dice_one_in(GmmDice *dice, guint n);

/* A value anywhere in the format's range. */
GmmNumber gmm_dice_number(GmmDice *dice, const GmmTestFormat *format);

/* Stores the value at `index`, and gives what it counts as after rounding. */
GmmNumber gmm_number_put(const GmmTestFormat *format, void *values, gsize index, GmmNumber value);
GmmNumber gmm_number_get(const GmmTestFormat *format, const void *values, gsize index);

static inline double gmm_number_square(GmmNumber value) {
  return creal(value) * creal(value) + cimag(value) * cimag(value);
}

static inline GmmNumber gmm_number(double real, double imaginary) {
  return (union {
           double parts[2];
           GmmNumber whole;
         }){{real, imaginary}}
      .whole;
}

/* From text such as "1 -2.5 3+4i nan". */
GArray *gmm_numbers_parse(const char *text);

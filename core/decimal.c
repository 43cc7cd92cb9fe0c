/* A float is m · 2^e. Counted in the power of ten that makes 2^e a step of 1 to 10 units, every
 * decimal within half a step reads back as that float. At most one multiple of ten is so near, and
 * it is the shortest; failing that the nearest whole number serves. */
#include "core/decimal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MIN_EXPONENT (DBL_MIN_EXP - DBL_MANT_DIG)
#define MAX_EXPONENT (DBL_MAX_EXP - DBL_MANT_DIG)
#define MAX_DIGITS 20

G_STATIC_ASSERT(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP > 2 * DBL_MAX_EXP);

typedef unsigned __int128 Fixed; /* with 64 bits after the point */

typedef struct {
  guint64 digits;
  int exponent;
} Decimal;

static struct {
  Fixed step;
  int unit; /* the power of ten */
} scales[MAX_EXPONENT - MIN_EXPONENT + 1];
static char quads[10000][4];

static gpointer fill_tables(gpointer unused) {
  for (int e = MIN_EXPONENT; e <= MAX_EXPONENT; e++) {
    int unit = (int)floor(e * log10(2));
    char power[16];
    g_snprintf(power, sizeof power, "1e%d", -unit);
    scales[e - MIN_EXPONENT].step = (Fixed)ldexpl(strtold(power, NULL), e + 64);
    scales[e - MIN_EXPONENT].unit = unit;
  }
  for (int i = 0; i < 10000; i++) {
    for (int place = 3, rest = i; place >= 0; place--, rest /= 10)
      quads[i][place] = (char)('0' + rest % 10);
  }
  return NULL;
}

/* `lopsided` is for a power of two, whose lower neighbour is only half a step away. */
static inline Decimal shortest(guint64 mantissa, int exponent, gboolean lopsided) {
  Fixed step = scales[exponent - MIN_EXPONENT].step;
  int unit = scales[exponent - MIN_EXPONENT].unit;
  Fixed value = step * mantissa;
  guint64 whole = (guint64)(value >> 64);
  /* Keeps clear of the table's rounding, and of readers that round to double and then to single. */
  Fixed margin = (step >> 24) + whole + 1;
  Fixed lowest = value - (step >> (lopsided ? 2 : 1)) + margin;
  Fixed highest = value + (step >> 1) - margin;
  guint64 low = (guint64)(lowest >> 64) + 1;
  guint64 high = (guint64)(highest >> 64);
  if (G_UNLIKELY(low > high))
    return (Decimal){(guint64)((value * 10 + ((Fixed)1 << 63)) >> 64), unit - 1};
  guint64 nearest = CLAMP(whole + ((guint64)value >> 63), low, high);
  guint64 use_tens = high / 10 * 10 >= low;
  return (Decimal){nearest ^ ((nearest ^ high / 10) & -use_tens), unit + (int)use_tens};
}

static inline void put_eight(char *text, guint32 number) {
  memcpy(text, quads[number / 10000], 4);
  memcpy(text + 4, quads[number % 10000], 4);
}

/* Puts the digits at the end of the MAX_DIGITS bytes before `end`, and gives their count. */
static inline int put_digits(char *end, guint64 number) {
  static const guint64 powers[MAX_DIGITS] = {0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                             1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                             1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
  guint64 upper = number / 100000000;
  put_eight(end - 8, (guint32)(number % 100000000));
  if (upper < 10000) {
    memcpy(end - 12, quads[upper], 4);
  } else {
    put_eight(end - 16, (guint32)(upper % 100000000));
    memcpy(end - 20, quads[upper / 100000000], 4);
  }
  int guess = (64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */
  return guess + (number >= powers[guess]);
}

static char *write_integer(char *text, guint64 magnitude, gboolean negative) {
  char digits[2 * MAX_DIGITS] = "";
  int count = put_digits(digits + MAX_DIGITS, magnitude);
  *text = '-';
  text += negative;
  memcpy(text, digits + MAX_DIGITS - count, MAX_DIGITS);
  return text + count;
}

static char *write_signed(char *text, gint64 number) {
  return write_integer(text, number < 0 ? -(guint64)number : (guint64)number, number < 0);
}

/* Copies have a fixed length, which is faster than the right one. */
static inline char *lay_out(char *text, Decimal decimal) {
  char store[3 * MAX_DIGITS];
  memset(store + MAX_DIGITS, '0', (gsize)2 * MAX_DIGITS);
  int count = put_digits(store + MAX_DIGITS, decimal.digits);
  const char *digits = store + MAX_DIGITS - count;
  int point = count + decimal.exponent;
  while (count > 1 && digits[count - 1] == '0')
    count--;
  if (point <= 0 && point > -4) {
    memset(text, '0', 8);
    text[1] = '.';
    memcpy(text + 2 - point, digits, MAX_DIGITS);
    return text + 2 - point + count;
  }
  gboolean scientific = point <= 0 || point > 16;
  int before = scientific ? 1 : point;
  memcpy(text, digits, 16);
  text[before] = '.';
  memcpy(text + before + 1, digits + before, MAX_DIGITS);
  if (!scientific)
    return text + MAX(count, point + 1) + 1;
  text += count > 1 ? count + 1 : 1;
  int power = abs(point - 1);
  *text++ = 'e';
  *text++ = point > 0 ? '+' : '-';
  if (power >= 100)
    *text++ = quads[power][1];
  memcpy(text, quads[power] + 2, 2);
  return text + 2;
}

static inline __attribute__((always_inline)) char *
write_float(char *text, guint64 bits, int fraction_bits, int exponent_bits, gboolean with_sign) {
  guint64 one = (guint64)1 << fraction_bits;
  guint64 fraction = bits & (one - 1);
  int top = (1 << exponent_bits) - 1;
  int biased = (int)(bits >> fraction_bits) & top;
  gboolean is_nan = biased == top && fraction != 0;
  gboolean negative = !is_nan && bits >> (fraction_bits + exponent_bits) != 0;
  *text = (char)('+' + 2 * negative);
  text += negative | with_sign;
  if (biased == top)
    return g_stpcpy(text, is_nan ? "nan" : "inf");
  if (biased == 0 && fraction == 0)
    return g_stpcpy(text, "0.0");
  return lay_out(text,
                 shortest(biased > 0 ? one + fraction : fraction,
                          MAX(biased, 1) - top / 2 - fraction_bits, fraction == 0 && biased > 1));
}

#define LOAD(Type) (*(const Type *)memcpy(&(Type){0}, value, sizeof(Type)))

static char *write_real(char *text, GmmType type, const void *value, gboolean with_sign) {
  switch (type) {
  case GMM_FLOAT32:
    return write_float(text, LOAD(guint32), 23, 8, with_sign);
  case GMM_FLOAT64:
    return write_float(text, LOAD(guint64), 52, 11, with_sign);
  case GMM_UINT8:
    return write_signed(text, LOAD(guint8));
  case GMM_INT8:
    return write_signed(text, LOAD(gint8));
  case GMM_UINT16:
    return write_signed(text, LOAD(guint16));
  case GMM_INT16:
    return write_signed(text, LOAD(gint16));
  case GMM_UINT32:
    return write_signed(text, LOAD(guint32));
  case GMM_INT32:
    return write_signed(text, LOAD(gint32));
  case GMM_UINT64:
    return write_integer(text, LOAD(guint64), FALSE);
  default:
    return write_signed(text, LOAD(gint64));
  }
}

char *gmm_decimal_write(char *text, GmmType type, const void *value) {
  static GOnce tables = G_ONCE_INIT;
  (void)g_once(&tables, fill_tables, NULL);
  GmmType part = gmm_type_component(type);
  text = write_real(text, part, value, FALSE);
  if (gmm_type_is_complex(type)) {
    text = write_real(text, part, (const char *)value + gmm_type_size(part), TRUE);
    *text++ = 'j';
  }
  return text;
}

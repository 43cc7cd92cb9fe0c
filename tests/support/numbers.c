#include "tests/support/numbers.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

const GmmTestFormat gmm_test_formats[GMM_TEST_FORMATS] = {
    {"float32", GMM_TEST_TENSOR, 'f', 4, 1},        {"float64", GMM_TEST_TENSOR, 'f', 8, 1},
    {"complex64", GMM_TEST_TENSOR, 'c', 8, 1},      {"complex128", GMM_TEST_TENSOR, 'c', 16, 1},
    {"float16", GMM_TEST_TENSOR, 'f', 2, 1},        {"uint8", GMM_TEST_TENSOR, 'u', 1, 255},
    {"int8", GMM_TEST_TENSOR, 'i', 1, 127},         {"uint16", GMM_TEST_TENSOR, 'u', 2, 65535},
    {"int16", GMM_TEST_TENSOR, 'i', 2, 32767},      {"uint32", GMM_TEST_TENSOR, 'u', 4, 4294967295},
    {"int32", GMM_TEST_TENSOR, 'i', 4, 2147483647}, {"uint64", GMM_TEST_TENSOR, 'u', 8, 0x1p40},
    {"int64", GMM_TEST_TENSOR, 'i', 8, 0x1p40},     {"GRAY8", GMM_TEST_VIDEO, 'u', 1, 255},
    {"GRAY16_LE", GMM_TEST_VIDEO, 'u', 2, 65535},   {"GRAY16_BE", GMM_TEST_VIDEO, 'u', 2, 65535},
    {"S16LE", GMM_TEST_AUDIO, 'i', 2, 0.999},       {"S32LE", GMM_TEST_AUDIO, 'i', 4, 0.999},
    {"F32LE", GMM_TEST_AUDIO, 'f', 4, 1},           {"F64LE", GMM_TEST_AUDIO, 'f', 8, 1},
};

const GmmTestFormat *gmm_test_format(const char *name) {
  for (gsize i = 0; i < GMM_TEST_FORMATS; i++) {
    if (!name || g_str_equal(name, gmm_test_formats[i].name))
      return &gmm_test_formats[i];
  }
  g_error("there is no format %s", name);
}

/* SplitMix64. */
guint64 gmm_dice_bits(GmmDice *dice) {
  guint64 bits = dice->state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

double gmm_dice_real(GmmDice *dice) {
  return (double)(gint64)gmm_dice_bits(dice) * 0x1p-63;
}

guint gmm_dice_between(GmmDice *dice, guint least, guint most) {
  return least + (guint)(gmm_dice_bits(dice) % (most - least + 1));
}

gboolean gmm_dice_one_in(GmmDice *dice, guint n) {
  return gmm_dice_bits(dice) % n == 0;
}

GmmNumber gmm_dice_number(GmmDice *dice, const GmmTestFormat *format) {
  double real = format->range * gmm_dice_real(dice);
  if (format->kind == 'c')
    return gmm_number(real, gmm_dice_real(dice));
  return format->kind == 'u' ? fabs(real) : real;
}

static double from_half(guint16 bits) {
  int exponent = bits >> 10 & 31;
  int fraction = bits & 1023;
  double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31)
    size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}

/* Rounds towards zero. */
static guint16 to_half(double value) {
  if (!isfinite(value))
    return isnan(value) ? 0x7e00 : 0x7c00;
  int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
  int steps = (int)ldexp(fabs(value), 10 - exponent);
  return (guint16)((value < 0) << 15 | (((exponent + 14) << 10) + steps));
}

static double integer_step(const GmmTestFormat *format) {
  return format->medium == GMM_TEST_AUDIO ? ldexp(1, 1 - 8 * (int)format->size) : 1;
}

static gboolean is_swapped(const GmmTestFormat *format) {
  return format->medium == GMM_TEST_VIDEO && g_str_has_suffix(format->name, "_BE");
}

static void put_real(const GmmTestFormat *format, guint size, void *place, double value) {
  if (format->kind == 'u' || format->kind == 'i') {
    gint64 whole = llround(value / integer_step(format));
    if (is_swapped(format))
      whole = GUINT16_SWAP_LE_BE((guint16)whole);
    memcpy(place, &whole, size);
  } else if (size == 2) {
    memcpy(place, &(guint16){to_half(value)}, 2);
  } else if (size == 4) {
    memcpy(place, &(float){(float)value}, 4);
  } else {
    memcpy(place, &value, 8);
  }
}

static double get_real(const GmmTestFormat *format, guint size, const void *place) {
  union {
    guint64 bits;
    float single;
    double wide;
  } stored = {0};
  gboolean is_float = format->kind == 'f' || format->kind == 'c';
  if (is_float && size == 4) {
    memcpy(&stored.single, place, 4);
    return stored.single;
  }
  memcpy(&stored, place, size);
  if (is_float)
    return size == 2 ? from_half((guint16)stored.bits) : stored.wide;
  if (format->kind == 'u')
    return is_swapped(format) ? GUINT16_SWAP_LE_BE((guint16)stored.bits) : (double)stored.bits;
  guint unused = 64 - 8 * size;
  return (double)((gint64)(stored.bits << unused) >> unused) * integer_step(format);
}

GmmNumber gmm_number_put(const GmmTestFormat *format, void *values, gsize index, GmmNumber value) {
  char *place = (char *)values + index * format->size;
  guint size = format->kind == 'c' ? format->size / 2 : format->size;
  put_real(format, size, place, creal(value));
  if (format->kind == 'c')
    put_real(format, size, place + size, cimag(value));
  return gmm_number_get(format, values, index);
}

GmmNumber gmm_number_get(const GmmTestFormat *format, const void *values, gsize index) {
  const char *place = (const char *)values + index * format->size;
  if (format->kind != 'c')
    return get_real(format, format->size, place);
  guint size = format->size / 2;
  return gmm_number(get_real(format, size, place), get_real(format, size, place + size));
}

GArray *gmm_numbers_parse(const char *text) {
  GArray *numbers = g_array_new(FALSE, FALSE, sizeof(GmmNumber));
  for (char *end; *text; text = end + strspn(end, " ")) {
    double real = g_ascii_strtod(text, &end);
    double imaginary = 0;
    if (end == text)
      g_error("no number at \"%s\"", text);
    if (*end == '+' || *end == '-') {
      imaginary = g_ascii_strtod(end, &end);
      end += *end == 'i';
    }
    GmmNumber number = gmm_number(real, imaginary);
    g_array_append_val(numbers, number);
  }
  return numbers;
}

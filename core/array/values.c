#include "core/array/values.h"

#include "core/array/convert.h"
#include "core/base/spin.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

GmmType gmm_encoding_exact_type(const GmmEncoding *encoding) {
  if (encoding->scale == 1)
    return encoding->type;
  return gmm_working_type(gmm_type_precision(encoding->type), FALSE);
}

void gmm_values_read(const GmmValues *values, gsize first, gsize count, GmmType to, void *target) {
  const GmmEncoding *encoding = &values->encoding;
  gsize row_values = encoding->row_values > 0 ? encoding->row_values : first + count;
  for (gsize done = 0; done < count;) {
    gsize row = (first + done) / row_values;
    gsize column = (first + done) % row_values;
    gsize run = MIN(count - done, row_values - column);
    const char *source = (const char *)values->data + row * encoding->row_stride +
                         column * gmm_type_size(encoding->type);
    gmm_convert(to, (char *)target + done * gmm_type_size(to), encoding->type, source, run,
                encoding->swapped);
    done += run;
  }
  if (encoding->scale != 1)
    gmm_scale(to, target, count, encoding->scale);
}

void gmm_values_stream(const GmmValues *values, gsize first, gsize count, GmmType to,
                       void *target) {
  gsize size = gmm_type_size(to);
  gsize done = 0;
#ifdef __SSE2__
  enum { AHEAD_BYTES = 4096 };
  if (gmm_values_are_plain(values, to) && (guintptr)target % size == 0) {
    done = MIN(count, -(guintptr)target % GMM_CACHE_LINE / size);
    gmm_values_read(values, first, done, to, target);
    const char *source = (const char *)values->data + first * size;
    gsize end = (values->count - first) * size;
    gsize byte = done * size;
    for (; byte + GMM_CACHE_LINE <= count * size; byte += GMM_CACHE_LINE) {
      if (byte + AHEAD_BYTES < end)
        gmm_fetch_from_afar(source + byte, AHEAD_BYTES, GMM_CACHE_LINE);
      for (gsize i = byte; i < byte + GMM_CACHE_LINE; i += sizeof(__m128i))
        _mm_stream_si128((__m128i *)((char *)target + i),
                         _mm_loadu_si128((const __m128i *)(source + i)));
    }
    _mm_sfence();
    done = byte / size;
  }
#endif
  gmm_values_read(values, first + done, count - done, to, (char *)target + done * size);
}

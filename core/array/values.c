#include "core/array/values.h"

#include "core/array/convert.h"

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

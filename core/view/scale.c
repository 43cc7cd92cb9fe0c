#include "core/view/scale.h"

#include <math.h>
#include <string.h>

/* A range narrower than this part of its values is rounding noise. */
#define RESOLUTION 1e-13

static gboolean has_width(GmmRange range) {
  return range.high - range.low >
         MAX(RESOLUTION * MAX(fabs(range.low), fabs(range.high)), 1 / GMM_SCALE_LIMIT);
}

static double bounded(double value) {
  return CLAMP(value, -GMM_SCALE_LIMIT, GMM_SCALE_LIMIT);
}

GmmRange gmm_range_choose(GmmRange wanted, GmmRange data, gboolean centered) {
  gboolean has_low = isfinite(wanted.low);
  gboolean has_high = isfinite(wanted.high);
  if (data.low > data.high)
    data = (GmmRange){0, 0};
  if (centered) {
    double reach = MAX(fabs(data.low), fabs(data.high));
    if (has_low && wanted.low < 0)
      reach = -wanted.low;
    else if (has_high && wanted.high > 0)
      reach = wanted.high;
    data = (GmmRange){-reach, reach};
  }
  GmmRange range = {bounded(has_low ? wanted.low : data.low),
                    bounded(has_high ? wanted.high : data.high)};
  if (has_width(range))
    return range;
  double anchor = has_high && !has_low ? range.high : range.low;
  double margin = fabs(anchor) > 100 / GMM_SCALE_LIMIT ? fabs(anchor) / 10 : 1;
  return (GmmRange){has_low ? anchor : anchor - margin,
                    has_high && !has_low ? anchor : anchor + margin};
}

double gmm_round_step(double least) {
  double power = pow(10, floor(log10(least)));
  double factor = least / power * (1 - 1e-9);
  return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

GmmLabel gmm_label_number(double value, int digits) {
  GmmLabel label;
  char format[16];
  g_snprintf(format, sizeof format, "%%.%dg", digits);
  g_ascii_formatd(label.text, sizeof label.text, format, value == 0 ? 0 : value);
  char *exponent = strchr(label.text, 'e');
  if (exponent)
    g_snprintf(exponent, sizeof "e-308", "e%d", (int)g_ascii_strtoll(exponent + 1, NULL, 10));
  return label;
}

/* Labels the ticks as multiples of the step from `first` on. Gives whether all of them fit. */
static gboolean label_ticks(GmmTicks *ticks, double first, double step) {
  gboolean fit = fabs(first) < 1e5;
  for (int i = 0; i < ticks->count; i++) {
    ticks->labels[i] = gmm_label_number((first + i) * step, 6);
    fit &= strlen(ticks->labels[i].text) <= GMM_TICK_LETTERS;
  }
  return fit;
}

GmmTicks gmm_ticks_choose(GmmRange range, int most) {
  double step = gmm_round_step((range.high - range.low) / most);
  double first = ceil(range.low / step - 1e-6);
  GmmTicks ticks = {.count = (int)(floor(range.high / step + 1e-6) - first) + 1};
  ticks.count = MIN(ticks.count, GMM_MAX_TICKS);
  for (int i = 0; i < ticks.count; i++)
    ticks.values[i] = (first + i) * step;
  if (!label_ticks(&ticks, first, step)) {
    label_ticks(&ticks, 0, step);
    g_snprintf(ticks.offset.text, sizeof ticks.offset.text, "%s%s", first > 0 ? "+" : "",
               gmm_label_number(first * step, 15).text);
  }
  return ticks;
}

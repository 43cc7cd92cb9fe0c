#include "core/view/colormap.h"

#include <math.h>

static guint8 encode_srgb(double light) {
  light = CLAMP(light, 0, 1);
  return (guint8)lround(255 *
                        (light < 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055));
}

static GmmColor from_oklab(double lightness, double chroma, double hue_degrees) {
  double a = chroma * cos(hue_degrees * G_PI / 180);
  double b = chroma * sin(hue_degrees * G_PI / 180);
  double l = pow(lightness + 0.39633778 * a + 0.21580376 * b, 3);
  double m = pow(lightness - 0.10556135 * a - 0.06385417 * b, 3);
  double s = pow(lightness - 0.08948418 * a - 1.29148555 * b, 3);
  return (GmmColor){encode_srgb(4.07674166 * l - 3.30771159 * m + 0.23096993 * s),
                    encode_srgb(-1.26843800 * l + 2.60975740 * m - 0.34131940 * s),
                    encode_srgb(-0.00419609 * l - 0.70341861 * m + 1.70761470 * s)};
}

/* Lightness rises evenly from violet through teal to yellow. Screens have little teal, so the
 * chroma dips there. */
static GmmColor perceptual(double part) {
  double past_teal = part - 0.36;
  return from_oklab(0.27 + 0.66 * part, 0.088 + 0.25 * past_teal * past_teal, 300 - 197 * part);
}

/* Blue and red, equally dark at equal distances from a nearly white middle. */
static GmmColor diverging(double part) {
  double out = fabs(2 * part - 1);
  return from_oklab(0.97 - 0.54 * out, 0.16 * sin(1.9 * out),
                    part < 0.5 ? 240 + 22 * out : 45 - 22 * out);
}

const GmmColor *gmm_colormap_colors(GmmColormap map) {
  static GmmColor colors[GMM_COLORMAP_GRAY + 1][GMM_COLORMAP_SIZE];
  static gsize made;
  if (g_once_init_enter(&made)) {
    for (int i = 0; i < GMM_COLORMAP_SIZE; i++) {
      double part = i / (GMM_COLORMAP_SIZE - 1.0);
      guint8 level = (guint8)lround(255 * part); /* sRGB's own steps are about even */
      colors[GMM_COLORMAP_PERCEPTUAL][i] = perceptual(part);
      colors[GMM_COLORMAP_DIVERGING][i] = diverging(part);
      colors[GMM_COLORMAP_GRAY][i] = (GmmColor){level, level, level};
    }
    g_once_init_leave(&made, 1);
  }
  return colors[map];
}

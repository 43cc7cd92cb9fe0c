/* Colour maps, computed in Björn Ottosson's Oklab space so that equal steps look equal. */
#pragma once

#include "core/view/canvas.h"

#define GMM_COLORMAP_SIZE 255 /* odd, so that a diverging map has a middle */

typedef enum { GMM_COLORMAP_PERCEPTUAL, GMM_COLORMAP_DIVERGING, GMM_COLORMAP_GRAY } GmmColormap;

/* GMM_COLORMAP_SIZE colours, from the lowest value to the highest. */
const GmmColor *gmm_colormap_colors(GmmColormap map);

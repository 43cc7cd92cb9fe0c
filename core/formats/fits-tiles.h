/* CFITSIO's decoders believe the sizes that a tile states, and write or read that far. */
#pragma once

#include <fitsio.h>
#include <glib.h>

/* Fails if a tile of the current HDU, a compressed image, contradicts the header. */
gboolean gmm_fits_check_tiles(fitsfile *file, GError **error);

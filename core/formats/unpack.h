/* Wrappings that any format may come in. */
#pragma once

#include "core/formats/input.h"

/* Replaces a gzip file by what it holds. Leaves any other file as it is. */
gboolean gmm_unpack(GmmInput **input, GError **error);

/* Finds back ends, and loads their modules on first use. */
#pragma once

#include "core/backends/backend.h"

typedef enum { GMM_BACKEND_AUTO, GMM_BACKEND_CUDA, GMM_BACKEND_CPU } GmmBackendChoice;

/* A back end with at least one device. A named one never falls back. If `auto` does, and
 * `passed_over` is given, it says why. */
const GmmBackend *gmm_backend_get(GmmBackendChoice choice, char **passed_over, GError **error);

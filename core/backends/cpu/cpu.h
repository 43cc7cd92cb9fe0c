/* The CPU as one device. */
#pragma once

#include "core/backends/backend.h"

extern const GmmBackend gmm_cpu_backend;

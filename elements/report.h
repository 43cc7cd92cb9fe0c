/* Bus messages from the core's errors and remarks. */
#pragma once

#include <gst/gst.h>

/* Posts the error and frees it. Gives FALSE, for `return gmm_post_error(…)`. */
gboolean gmm_post_error(gpointer element, GError *error);

void gmm_post_warning(gpointer element, const char *format, ...) G_GNUC_PRINTF(2, 3);
void gmm_post_info(gpointer element, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The debug category "gpumatmul". */
GstDebugCategory *gmm_log(void);

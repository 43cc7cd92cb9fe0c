/* The frame path: inputs are added to a batch, it is started, and their results are taken in order.
 * Nothing here allocates. After a fatal error the batch can only be ended. */
#pragma once

#include "core/engine.h"
#include "core/finish.h"

/* Adds an input of one slice, or of one or more whole frames, whose memory must last until its
 * results are taken. Where frames are complex and the values real, neighbours pair up. Work may
 * begin at once. */
gboolean gmm_batch_add(GmmBatch *batch, const GmmValues *values, GmmGains gains, guint slice,
                       GError **error);

/* Starts every part on what has been added. */
gboolean gmm_batch_start(GmmBatch *batch, GError **error);

/* Waits for the oldest input's results and writes them. `output` is not touched, and
 * may be NULL, for a slice before the last. */
gboolean gmm_batch_take(GmmBatch *batch, void *output, GError **error);

/* Empties the batch, once the devices have let go of its inputs. Results not taken are dropped. */
void gmm_batch_end(GmmBatch *batch);

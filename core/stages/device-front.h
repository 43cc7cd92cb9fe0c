/* Has a chain's front done by its device, from raw pixels: collects the stages' description, brings
 * their tables over, and cuts each frame into parts. Any frame that it declines is left to the
 * stages' own code. */
#pragma once

#include "core/engine/fused.h"
#include "core/stages/chain-link.h"

typedef struct GmmDeviceFront GmmDeviceFront;

/* For the first `count` links. */
GmmFrontSize gmm_device_front_size(const GmmChainLink *links, guint count);

GmmDeviceFront *gmm_device_front_new(const GmmChainLink *links, guint count, guint slices,
                                     GmmFused *fused);

/* Between two frames. A new table takes several frames if it is large, so that none is late. */
gboolean gmm_device_front_load(GmmDeviceFront *self, GError **error);

/* Starts a frame that is encoded so, or with NULL like the last. FALSE if it is for the host. */
gboolean gmm_device_front_begin(GmmDeviceFront *self, const GmmEncoding *encoding);

/* Moves on to the frame's next part, which ends with a slice and has at least one point. */
const GmmFrontPart *gmm_device_front_next(GmmDeviceFront *self);

/* In which the pixels of the latest frame were sent. */
GmmType gmm_device_front_type(const GmmDeviceFront *self);

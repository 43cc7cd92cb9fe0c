/* Stages in a row that work on a frame together.
 *
 *   front: calibration, slopes    first product    middle: filter, integrator    second product
 *
 * The front takes the frame as it arrives, and passes on to the product each value that is
 * complete; a GPU does that itself, from raw pixels. The middle tells the device beforehand what it
 * will do, so the second product starts without waiting for it. Every stage keeps its own state.
 * Once a call has failed, the chain can only be freed. */
#pragma once

#include "core/engine/fused.h"
#include "core/stages/chain-link.h"
#include "core/stages/product.h"

typedef struct GmmChain GmmChain;

/* `first` is the place of the first product. If that is not the last link, the last is the second.
 * The links must outlast the chain. */
GmmChain *gmm_chain_new(GmmChainLink *links, guint count, guint first, guint slices,
                        GError **error);
void gmm_chain_free(GmmChain *self);

/* Starts a frame, with the tables of the front and the first product in place. `encoding` is NULL
 * for a GAP. */
gboolean gmm_chain_begin(GmmChain *self, const GmmEncoding *encoding, GError **error);

/* For each slice as it comes, before either of the next two: a device may want it as it is. */
gboolean gmm_chain_send_slice(GmmChain *self, const GmmValues *slice, GError **error);

/* Works on the first `available` values of a frame that is not yet whole. If the chain starts with
 * the product, `values` holds only the newest slice. `next_is_last` lets the device get ready. */
gboolean gmm_chain_advance(GmmChain *self, const GmmValues *values, gsize available,
                           gboolean next_is_last, GError **error);

/* The frame is whole. The product starts now if the front can give it all before its `process`. */
void gmm_chain_run_ahead(GmmChain *self, const GmmValues *values);

/* Whether the device has taken the frame's pixels all the way to slopes. */
gboolean gmm_chain_has_slopes_on_device(const GmmChain *self);

/* If so, this takes the place of `process` for the front's stage at `index`. FALSE, usually without
 * an error, if `process` is needed after all. Otherwise the second gives the stage's output, should
 * it be wanted before the frame ends.
 */
gboolean gmm_chain_conclude(GmmChain *self, guint index, GError **error);
void gmm_chain_give_concluded(const GmmChain *self, guint index, float *output);

/* The stage at `index`, in the front or the first product, has been handed something else than the
 * front worked on. From there on, stages compute from what they are given. */
void gmm_chain_diverge(GmmChain *self, guint index);

/* Whether the first product has started, on what the front worked on. */
gboolean gmm_chain_is_under_way(const GmmChain *self);

/* Sees to it that the first product is under way for `input`, and later gives its output. */
gboolean gmm_chain_start_first(GmmChain *self, const GmmValues *input, GError **error);
gboolean gmm_chain_take_first(GmmChain *self, float *output, GError **error);

gboolean gmm_chain_take_second(GmmChain *self, const GmmValues *input, float *output,
                               GError **error);

/* Once the frame has gone out, or is given up: gets ready for the next. */
gboolean gmm_chain_end(GmmChain *self, GError **error);

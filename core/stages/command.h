/* What the integrator and the mirror share: a command that is held while the loop is open or a
 * frame is bad. Whatever comes in, every value that they give is finite and within its limits. */
#pragma once

#include "core/base/bits.h"
#include "core/stages/stage.h"

#include <stdatomic.h>

typedef struct {
  GmmStage stage;
  _Atomic double closed;
  _Atomic gboolean reset_wanted;
  _Atomic guint64 held, clamped;
  gsize count;
  GmmArray *x;     /* for frames that are not floats already */
  GmmArray *draft; /* what a step keeps: the integrator's frame, or the mirror's next command */
} GmmCommand;

gboolean gmm_command_open(GmmCommand *command, const GmmShape *frame, GError **error);
void gmm_command_close(GmmCommand *command);

static inline gboolean gmm_command_take_reset(GmmCommand *command) {
  return G_UNLIKELY(command->reset_wanted) && atomic_exchange(&command->reset_wanted, FALSE);
}

/* The frame as floats, which may be infinite or NaN; or NULL if it is already known that one is. */
const float *gmm_command_read(GmmCommand *command, const GmmValues *frame);

/* The largest finite float that is not above `value`; −infinity if there is none. */
float gmm_float_at_most(double value);

/* A float for each value of a frame. Those of a `limit` are rounded down. */
GmmArray *gmm_float_table_new(const GmmOperand *operand, double absent, gboolean limit,
                              const GmmShape *frame, GError **error);

/* Shared by fusion-plan.c, which makes and ends chains, and fusion.c, which is their frame path. */
#pragma once

#include "core/stages/chain.h"
#include "elements/memory/pendingmemory.h"
#include "elements/stage/fusion.h"

/* What a member has made of the frame in hand. */
typedef struct {
  GmmStageElement *element;
  GmmPendingMemory *memory; /* with a reference, from its output until its push has returned */
  gboolean gap;
  float ratio;       /* that corrects its guess at the flux, or 0 */
  gboolean unwanted; /* the next member has had its buffer, and nobody else has kept it */
} GmmMember;

/* Counted, since buffers can outlast it. The lock is never held over a push. A member that stops
 * ends the chain under it, so while there is one, all members can be used. */
struct GmmFusion {
  GRecMutex lock;
  GmmChain *_Atomic chain;
  guint count, first;
  GmmChainLink *links;
  GmmMember *members;
  GPtrArray *followers; /* references to the ao elements after the last member */
  gboolean ahead; /* the first member has taken the frame's swaps for the front and the product */
  gboolean in_frame; /* more slices are due */
  gboolean failed;
  GError *error; /* not yet reported */
};

/* With the lock. The first computes a member's pending output. The second lets go of the frame's
 * memory from member `from` on, and before that computes what may yet be read. */
void gmm_fusion_compute(GmmFusion *group, guint index);
void gmm_fusion_release(GmmFusion *group, guint from);

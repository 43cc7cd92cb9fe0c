#include "elements/stage/fusion-private.h"

#include "elements/stage/stageinput.h"

#include <string.h>

static gsize bytes_of(const GmmFusion *group, guint index) {
  return group->links[index].outputs * sizeof(float);
}

static gboolean is_pending(const GmmMember *member) {
  return member->memory && member->memory->pending;
}

/* The values of a member before the last. */
static GmmValues output_of(const GmmFusion *group, guint index) {
  return gmm_values_of(GMM_FLOAT32, group->members[index].memory->values,
                       group->links[index].outputs);
}

/* Whether a member takes the output of the one before for a GAP. */
static gboolean follows_gap(const GmmMember *member) {
  return member[-1].gap && member->element->gaps.mode != GMM_GAPS_DATA;
}

static gboolean succeeds(GmmFusion *group, gboolean done) {
  group->failed |= !done;
  return done;
}

static void compute_in_front(GmmFusion *group, guint index) {
  const GmmMember *member = &group->members[index];
  const GmmChainLink *link = &group->links[index];
  if (!is_pending(member))
    return;
  if (member->ratio != 0)
    gmm_stage_correct_guess(link->stage, member->ratio, member->memory->values, link->outputs);
  else
    gmm_chain_give_concluded(group->chain, index, member->memory->values);
  member->memory->pending = FALSE;
}

/* From the first product on, each needs the one before. */
static void compute_after_front(GmmFusion *group) {
  for (guint i = group->first; i + 1 < group->count; i++) {
    GmmMember *member = &group->members[i];
    if (!is_pending(member))
      continue;
    GmmStage *stage = group->links[i].stage;
    if (!group->failed && i == group->first) {
      succeeds(group, gmm_chain_take_first(group->chain, member->memory->values, &group->error));
    } else if (!group->failed) {
      GmmValues input = output_of(group, i - 1);
      member->gap =
          !stage->type->process(stage, follows_gap(member) ? NULL : &input, member->memory->values);
    }
    member->memory->failed = group->failed;
    member->memory->pending = FALSE;
  }
}

void gmm_fusion_compute(GmmFusion *group, guint index) {
  if (index < group->first)
    compute_in_front(group, index);
  else
    compute_after_front(group);
}

void gmm_fusion_release(GmmFusion *group, guint from) {
  /* The middle has state, so it is never left out. */
  compute_after_front(group);
  for (guint i = from; i < group->first; i++) {
    if (is_pending(&group->members[i]) && group->members[i].unwanted)
      group->members[i].memory->pending = FALSE;
    compute_in_front(group, i);
  }
  for (GmmMember *member = group->members + from; member < group->members + group->count;
       member++) {
    if (member->memory)
      gst_memory_unref(&g_steal_pointer(&member->memory)->memory);
  }
}

/* Lets the lock go, and then reports any failure as the first product's. */
static GstFlowReturn unlock(GmmFusion *group, GstFlowReturn outcome) {
  if (G_LIKELY(!group->failed)) {
    g_rec_mutex_unlock(&group->lock);
    return outcome;
  }
  g_autoptr(GError) error = g_steal_pointer(&group->error);
  g_autoptr(GmmStageElement) product =
      error && group->chain ? gst_object_ref(group->members[group->first].element) : NULL;
  g_rec_mutex_unlock(&group->lock);
  if (product)
    gmm_stage_element_fail(product, g_steal_pointer(&error));
  return GST_FLOW_ERROR;
}

/* The start of a frame */

static void take_swap(GmmStageElement *element, GstBuffer *next) {
  GMM_STAGE_ELEMENT_GET_CLASS(element)->take_swap(element, next);
  gmm_stage_element_follow_controllers(element, next);
}

/* An element's first frame waits for the changes made before it, which only it can do. */
static gboolean get_ahead(GmmFusion *group, GstBuffer *input) {
  for (guint i = 0; i <= group->first; i++) {
    GmmStageElement *element = group->members[i].element;
    if (!element->has_had_frame)
      return FALSE;
    if (i == group->first)
      break;
    group->links[i].output = gmm_output_pool_peek(&element->fusion.pool, bytes_of(group, i));
    if (!group->links[i].output)
      return FALSE;
  }
  for (guint i = 1; i <= group->first && group->chain; i++)
    take_swap(group->members[i].element, input);
  return TRUE;
}

/* A sensor's large frame has pushed out of the cache what the elements after the device will use.
 */
static void warm_up(GmmFusion *group) {
  for (guint i = group->first; i < group->count; i++)
    gmm_output_pool_warm_up(&group->members[i].element->fusion.pool);
  for (guint i = 0; i < group->followers->len; i++) {
    GmmStageElement *element = g_ptr_array_index(group->followers, i);
    GstPad *pad = element->parent.sinkpad;
    if (!GST_PAD_STREAM_TRYLOCK(pad))
      continue;
    GST_OBJECT_LOCK(pad);
    gboolean streams = !GST_PAD_IS_FLUSHING(pad);
    GST_OBJECT_UNLOCK(pad);
    if (streams)
      GMM_STAGE_ELEMENT_GET_CLASS(element)->warm_up(element);
    GST_PAD_STREAM_UNLOCK(pad);
  }
}

/* For each slice that reaches the first member. The device gets it before it is gathered. */
static void lead(GmmFusion *group, GstBuffer *input, GmmStageInput *read, GmmSlice slice) {
  GmmStageElement *element = group->members[0].element;
  guint slices = element->slicer.slices;
  if (slice.index == 0) {
    gmm_fusion_release(group, 0);
    group->ahead = get_ahead(group, input);
    if (!group->chain || group->failed ||
        !succeeds(group,
                  gmm_chain_begin(group->chain, read->values ? &read->values->encoding : NULL,
                                  &group->error)))
      return;
  }
  group->in_frame = !slice.last;
  if (!read->values || !group->ahead)
    gmm_chain_diverge(group->chain, 0);
  else if (!succeeds(group, gmm_chain_send_slice(group->chain, read->values, &group->error)))
    return;
  gmm_stage_element_add_slice(element, slice, read);
  if (slice.last)
    gmm_chain_run_ahead(group->chain, read->values);
  else
    succeeds(group, gmm_chain_advance(group->chain, read->values,
                                      group->links[0].inputs / slices * (slice.index + 1),
                                      slice.index + 2 == slices, &group->error));
  if (slice.index + 2 == slices && gmm_chain_has_slopes_on_device(group->chain))
    warm_up(group);
}

/* Each member's part */

/* Whether the buffer is what the member before gave, as it gave it. A probe may have changed it. */
static gboolean is_as_given(const GmmFusion *group, guint index, GstBuffer *input) {
  const GmmPendingMemory *memory = index > 0 ? group->members[index - 1].memory : NULL;
  return memory && gst_buffer_n_memory(input) == 1 &&
         gst_buffer_peek_memory(input, 0) == &memory->memory && !memory->written &&
         memory->memory.size == bytes_of(group, index - 1);
}

/* Whether the element holds the only reference to the buffer, which has the only one to its memory
 * besides the chain's. */
static gboolean is_sole_owner(GstBuffer *input) {
  return GST_MINI_OBJECT_REFCOUNT_VALUE(input) == 1 &&
         GST_MINI_OBJECT_REFCOUNT_VALUE(gst_buffer_peek_memory(input, 0)) == 2;
}

/* Whether the device has done the work of a member in the front, and found the frame good. */
static gboolean concludes(GmmFusion *group, guint index) {
  if (index >= group->first || group->failed || !gmm_chain_has_slopes_on_device(group->chain))
    return FALSE;
  gboolean good = gmm_chain_conclude(group->chain, index, &group->error);
  return succeeds(group, !group->error) && good;
}

/* FALSE for a GAP. */
static gboolean compute_now(GmmFusion *group, guint index, const GmmValues *values, float *output) {
  GmmStage *stage = group->links[index].stage;
  if (index != group->first && index + 1 < group->count) {
    gboolean good = stage->type->process(stage, values, output);
    group->members[index].ratio = good ? stage->progress.ratio : 0;
    stage->progress = (GmmProgress){0};
    return good;
  }
  if (!values)
    memset(output, 0, bytes_of(group, index));
  else if (index == group->first)
    succeeds(group, gmm_chain_take_first(group->chain, output, &group->error));
  else
    succeeds(group, gmm_chain_take_second(group->chain, values, output, &group->error));
  return values != NULL;
}

/* Fills the output that `results` maps, or leaves that for later. */
static void give(GmmFusion *group, guint index, const GmmValues *values, gboolean waits,
                 GstBuffer *output, GstMapInfo *results) {
  GmmMember *member = &group->members[index];
  gboolean is_last = index + 1 == group->count;
  if (index == group->first) {
    group->ahead = FALSE;
    waits = values && succeeds(group, gmm_chain_start_first(group->chain, values, &group->error)) &&
            !is_last;
  }
  member->ratio = 0;
  member->unwanted = FALSE;
  member->gap =
      !waits && !group->failed && !compute_now(group, index, values, (float *)results->data);
  if (!is_last) {
    member->memory = (GmmPendingMemory *)gst_memory_ref(results->memory);
    member->memory->written = member->memory->failed = FALSE;
    member->memory->pending = waits || (index < group->first && member->ratio != 0);
  }
  gst_buffer_unmap(output, results);
  if (member->gap)
    GST_BUFFER_FLAG_SET(output, GST_BUFFER_FLAG_GAP);
}

/* For input that is as it was given: whether the member's output can be computed later. */
static gboolean can_wait(GmmFusion *group, guint index, GmmSlice slice) {
  if (slice.flags & GST_BUFFER_FLAG_GAP)
    return FALSE;
  if (index < group->first)
    return group->ahead && concludes(group, index);
  return index > group->first && index + 1 < group->count && is_pending(&group->members[index - 1]);
}

/* Whether the first product needs nothing of its input. Mapping that would compute it. */
static gboolean is_on_device(const GmmFusion *group, guint index, GmmSlice slice) {
  return index == group->first && group->ahead && !(slice.flags & GST_BUFFER_FLAG_GAP) &&
         is_pending(&group->members[index - 1]) && gmm_chain_is_under_way(group->chain);
}

static GstFlowReturn work(GmmStageElement *self, GstBuffer *input, const GmmStreamFormat *format,
                          GmmSlice slice, GstBuffer **output, GError **error) {
  GmmFusion *group = self->fusion.group;
  guint index = self->fusion.index;
  *output = NULL;

  /* The output comes first, since reading the input may wait for the device. */
  GstMapInfo results;
  GstFlowReturn outcome = GST_FLOW_OK;
  if (index > 0)
    outcome = gmm_stage_element_new_output(self, &self->fusion.pool, bytes_of(group, index), input,
                                           slice, output, &results, error);
  gboolean as_given = is_as_given(group, index, input);
  if (as_given)
    group->members[index - 1].unwanted = is_sole_owner(input);
  gboolean waits = as_given && can_wait(group, index, slice);
  if (!waits && index > group->first)
    compute_after_front(group);
  /* A stage that was computed late could not flag its buffer. */
  if (!waits && as_given && index > group->first && follows_gap(&group->members[index]))
    slice.flags |= GST_BUFFER_FLAG_GAP;

  g_auto(GmmStageInput) read = {0};
  if (as_given && is_on_device(group, index, slice)) {
    read.gathered = output_of(group, index - 1);
    read.values = &read.gathered;
  } else if (outcome == GST_FLOW_OK && !waits && !group->failed &&
             !gmm_stage_element_read(self, input, format, slice, &read, error)) {
    outcome = GST_FLOW_ERROR;
  }
  if (outcome == GST_FLOW_OK && index == 0) {
    lead(group, input, &read, slice);
    if (slice.last && group->chain)
      outcome = gmm_stage_element_new_output(self, &self->fusion.pool, bytes_of(group, 0), input,
                                             slice, output, &results, error);
    waits = *output && concludes(group, 0);
  } else if (index <= group->first && !waits &&
             !(group->ahead && as_given && read.values && !group->members[index - 1].gap)) {
    gmm_chain_diverge(group->chain, index);
  }
  if (*output && outcome == GST_FLOW_OK && !group->failed)
    give(group, index, read.values, waits, *output, &results);
  else if (*output)
    gst_buffer_unmap(*output, &results);
  if (outcome != GST_FLOW_OK || group->failed)
    gst_clear_buffer(output);
  return outcome;
}

GstFlowReturn gmm_fusion_take(GmmStageElement *self, GstBuffer *input,
                              const GmmStreamFormat *format, GmmSlice slice, GstBuffer **output) {
  GmmFusion *group = self->fusion.group;
  guint index = self->fusion.index;
  gmm_stage_element_await_changes(self);
  self->has_had_frame = TRUE;
  g_rec_mutex_lock(&group->lock);
  /* A frame may come from within the last one's push, which still needs its tables. */
  if (G_UNLIKELY(group->members[index].memory))
    gmm_fusion_release(group, index);
  if (group->chain && slice.index == 0 && !(group->ahead && index > 0 && index <= group->first))
    GMM_STAGE_ELEMENT_GET_CLASS(self)->take_swap(self, input);
  gmm_stage_element_follow_controllers(self, input);

  GError *error = NULL;
  GstFlowReturn outcome = GST_FLOW_OK;
  if (group->chain && !group->failed)
    outcome = work(self, input, format, slice, output, &error);
  /* A chain that has ended under a frame takes that frame with it. */
  if (G_UNLIKELY(!group->chain || outcome != GST_FLOW_OK))
    gmm_slicer_spoil(&self->slicer);
  outcome = unlock(group, outcome);
  if (error)
    gmm_stage_element_fail(self, error);
  if (*output)
    gmm_stage_element_count_frame(self);
  return outcome;
}

void gmm_fusion_settle(GmmStageElement *self) {
  GmmFusion *group = self->fusion.group;
  if (!group)
    return;
  g_rec_mutex_lock(&group->lock);
  if (group->chain)
    gmm_fusion_release(group, self->fusion.index);
  g_rec_mutex_unlock(&group->lock);
}

GstFlowReturn gmm_fusion_finish(GmmStageElement *self, GstFlowReturn outcome) {
  GmmFusion *group = self->fusion.group;
  if (!group)
    return outcome;
  g_rec_mutex_lock(&group->lock);
  if (self->fusion.index == 0 && group->chain && !group->failed && !group->in_frame) {
    group->ahead = FALSE;
    succeeds(group, gmm_chain_end(group->chain, &group->error));
  }
  outcome = unlock(group, outcome);
  gmm_output_pool_refill(&self->fusion.pool);
  return outcome;
}

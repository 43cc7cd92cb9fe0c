#include "elements/stage/fusion-private.h"

#define NOT_OURS "only ao elements and gpumatmuls with fuse=true join one"

static void clear_group(gpointer data) {
  GmmFusion *group = data;
  g_rec_mutex_clear(&group->lock);
  g_clear_error(&group->error);
  g_free(group->links);
  g_free(group->members);
  g_ptr_array_unref(group->followers);
}

static void release_group(gpointer group) {
  g_atomic_rc_box_release_full(group, clear_group);
}

static void compute_on_demand(gpointer data, const GmmPendingMemory *memory) {
  GmmFusion *group = data;
  g_rec_mutex_lock(&group->lock);
  for (guint i = 0; i < group->count && group->chain; i++) {
    if (group->members[i].memory == memory)
      gmm_fusion_compute(group, i);
  }
  g_rec_mutex_unlock(&group->lock);
}

/* Neighbours */

/* The element at the other end of a pad, through the pads of bins; NULL if there is none. */
static GstElement *neighbour_at(GstPad *pad) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
  while (peer && GST_IS_PROXY_PAD(peer)) {
    g_autoptr(GstPad) inner = (GstPad *)gst_proxy_pad_get_internal(GST_PROXY_PAD(peer));
    gst_object_unref(peer);
    peer = inner ? gst_pad_get_peer(inner) : NULL;
  }
  return peer ? gst_pad_get_parent_element(peer) : NULL;
}

static gboolean is_product(const GmmStageElement *element) {
  return element->stage->type == &gmm_product_stage;
}

/* The same, if it is an element that takes part in chains. */
static GmmStageElement *stage_at(GstPad *pad) {
  g_autoptr(GstElement) neighbour = neighbour_at(pad);
  if (!G_TYPE_CHECK_INSTANCE_TYPE(neighbour, GMM_TYPE_STAGE_ELEMENT))
    return NULL;
  const GmmStageElement *element = GMM_STAGE_ELEMENT(neighbour);
  return is_product(element) && !element->fusion.wanted
             ? NULL
             : GMM_STAGE_ELEMENT(g_steal_pointer(&neighbour));
}

/* The elements after `self` in that direction, nearest first. */
static GPtrArray *find_row(GmmStageElement *self, GstPadDirection direction) {
  GPtrArray *row = g_ptr_array_new_with_free_func(gst_object_unref);
  for (GmmStageElement *last = self;;) {
    last = stage_at(direction == GST_PAD_SRC ? last->parent.srcpad : last->parent.sinkpad);
    if (!last)
      return row;
    if (last == self) {
      gst_object_unref(last);
      return row;
    }
    g_ptr_array_add(row, last);
  }
}

static GmmStageElement *at(const GPtrArray *row, guint index) {
  return g_ptr_array_index(row, index);
}

/* Ending a chain */

static void leave(GmmStageElement *self) {
  GmmFusion *group = self->fusion.group;
  self->fusion.planned = FALSE;
  if (!group)
    return;
  g_rec_mutex_lock(&group->lock);
  if (group->chain) {
    gmm_fusion_release(group, 0);
    gmm_chain_free(group->chain);
    group->chain = NULL;
    g_ptr_array_set_size(group->followers, 0);
    for (guint i = 0; i < group->count; i++)
      group->members[i].element->fusion.planned = FALSE;
  }
  g_rec_mutex_unlock(&group->lock);
}

void gmm_fusion_clear(GmmStageElement *self) {
  leave(self);
  gmm_output_pool_clear(&self->fusion.pool);
  gst_clear_object(&self->fusion.pool.allocator);
  g_clear_pointer(&self->fusion.group, release_group);
}

void gmm_fusion_offer(GmmStageElement *self, gsize inputs, gsize outputs, const char *objection) {
  leave(self);
  self->fusion.inputs = inputs;
  self->fusion.outputs = outputs;
  self->fusion.objection = objection;
}

void gmm_fusion_reconsider(GmmStageElement *self) {
  leave(self);
  g_autoptr(GPtrArray) before = find_row(self, GST_PAD_SINK);
  for (guint i = 0; i < before->len; i++)
    at(before, i)->fusion.planned = FALSE;
}

/* Making a chain. `row` holds the first element and those after it, each under its stream lock. */

typedef struct {
  guint first, members, elements; /* the first product's place, and two counts */
  const char *why_it_ends;
} Plan;

/* Why `element` cannot follow another in a chain. */
static const char *objection_to(const GmmStageElement *element, const GmmStageElement *product) {
  if (GST_PAD_IS_FLUSHING(element->parent.sinkpad) || element->fusion.outputs == 0)
    return "it has no caps yet";
  if (element->fusion.objection)
    return element->fusion.objection;
  if (element->slicer.slices > 1)
    return "it has slices of its own";
  return product && is_product(element)
             ? gmm_fused_objection(((GmmProduct *)element->stage)->engine,
                                   ((GmmProduct *)product->stage)->engine)
             : NULL;
}

/* FALSE unless the row starts with a product, or with stages that can feed one as pixels come. */
static gboolean find_plan(const GPtrArray *row, Plan *plan) {
  *plan = (Plan){.why_it_ends = NOT_OURS};
  if (at(row, 0)->fusion.outputs == 0 || at(row, 0)->fusion.objection)
    return FALSE;
  for (; !is_product(at(row, plan->first)); plan->first++) {
    if (!at(row, plan->first)->stage->type->advance || plan->first + 1 == row->len ||
        objection_to(at(row, plan->first + 1), NULL))
      return FALSE;
  }
  const GmmStageElement *product = at(row, plan->first);
  gboolean linear = TRUE;
  plan->members = plan->first + 1;
  for (plan->elements = plan->members; plan->elements < row->len; plan->elements++) {
    const GmmStageElement *next = at(row, plan->elements);
    const char *objection = objection_to(next, product);
    if (!objection && is_product(next) && plan->members > plan->first + 1)
      objection = "a chain has at most two products";
    else if (!objection && is_product(next) && !linear)
      objection = "only aofilter and aointegrator can stand between a chain's two products";
    if (objection) {
      plan->why_it_ends = objection;
      break;
    }
    if (is_product(next))
      plan->members = plan->elements + 1;
    linear &= next->stage->type->describe != NULL;
  }
  return TRUE;
}

static gboolean open_group(const GPtrArray *row, const Plan *plan, GError **error) {
  GmmFusion *group = g_atomic_rc_box_new0(GmmFusion);
  g_rec_mutex_init(&group->lock);
  group->count = plan->members;
  group->first = plan->first;
  group->links = g_new0(GmmChainLink, group->count);
  group->members = g_new0(GmmMember, group->count);
  for (guint i = 0; i < group->count; i++) {
    GmmStageElement *element = group->members[i].element = at(row, i);
    group->links[i] =
        (GmmChainLink){element->stage, element->fusion.inputs, element->fusion.outputs, NULL};
  }
  group->followers = g_ptr_array_new_with_free_func(gst_object_unref);
  for (guint i = plan->members; i < plan->elements; i++)
    g_ptr_array_add(group->followers, gst_object_ref(at(row, i)));
  group->chain =
      gmm_chain_new(group->links, group->count, group->first, at(row, 0)->slicer.slices, error);
  gboolean opened = group->chain != NULL;
  for (guint i = 0; i < group->count && opened; i++) {
    GmmMembership *membership = &at(row, i)->fusion;
    membership->group = g_atomic_rc_box_acquire(group);
    membership->index = i;
    if (i + 1 < group->count)
      membership->pool.allocator = gmm_pending_allocator_new(
          compute_on_demand, g_atomic_rc_box_acquire(group), release_group);
  }
  release_group(group);
  return opened;
}

static char *name_beyond(GstPad *pad, const char *otherwise) {
  g_autoptr(GstElement) neighbour = neighbour_at(pad);
  return neighbour ? gst_element_get_name(neighbour) : g_strdup(otherwise);
}

/* Names the chain's elements, with the ao elements before it that belong to no other. */
static char *describe(const GPtrArray *row, const Plan *plan, guint *count) {
  g_autoptr(GPtrArray) before = find_row(at(row, 0), GST_PAD_SINK);
  g_autoptr(GString) names = g_string_new(NULL);
  guint leading = 0;
  while (leading < before->len && !is_product(at(before, leading)) &&
         !at(before, leading)->fusion.follows_product)
    leading++;
  *count = leading + plan->elements;
  for (guint i = 0; i < *count; i++) {
    g_autofree char *name =
        gst_element_get_name(i < leading ? at(before, leading - 1 - i) : at(row, i - leading));
    g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", name);
  }
  const GmmStageElement *first = leading > 0 ? at(before, leading - 1) : at(row, 0);
  g_autofree char *start = name_beyond(first->parent.sinkpad, "the input");
  g_autofree char *end = name_beyond(at(row, plan->elements - 1)->parent.srcpad, "the output");
  return g_strdup_printf("the fused chain is %s; it starts after %s and ends before %s, since %s",
                         names->str, start, end, plan->why_it_ends);
}

/* Gives the place of the first element that is still to be planned. `product` and `news` are set if
 * there is something to say. */
static guint plan_row(const GPtrArray *row, GmmStageElement **product, char **news) {
  GmmStageElement *head = at(row, 0);
  Plan plan;
  guint count = 0;
  gboolean fuses = find_plan(row, &plan);
  if (!fuses)
    plan = (Plan){.members = 1, .elements = 1};
  for (guint i = 0; i < plan.elements; i++)
    gmm_fusion_clear(at(row, i));
  g_autoptr(GError) error = NULL;
  /* A product that nothing feeds or follows on the device is best off as it is. */
  if (fuses && (plan.members == 1 || open_group(row, &plan, &error)))
    *news = describe(row, &plan, &count);
  else if (error || (is_product(head) && head->fusion.objection))
    *news = g_strdup_printf("it is not fused, since %s, and runs as with resident=true",
                            error ? error->message : head->fusion.objection);
  *product = at(row, plan.first);
  for (guint i = 0; i < plan.elements; i++) {
    GmmStageElement *element = at(row, i);
    element->fusion.planned = TRUE;
    element->fusion.follows_product = i > plan.first;
    if (is_product(element))
      gmm_stats_set_facts(&element->stats, "fused", G_TYPE_UINT, count, NULL);
  }
  /* One that has just been named as the end need not say so again. */
  GmmStageElement *end = plan.elements < row->len ? at(row, plan.elements) : NULL;
  if (fuses && end && end->fusion.objection == plan.why_it_ends)
    end->fusion.planned = TRUE;
  return plan.elements;
}

static void announce(GmmStageElement *product, const char *news) {
  guint hash = g_str_hash(news);
  GMM_LOG(product, "%s", news);
  GST_OBJECT_LOCK(product);
  gboolean is_new = product->fusion.said != hash;
  product->fusion.said = hash;
  GST_OBJECT_UNLOCK(product);
  if (is_new)
    gmm_post_info(product, "%s", news);
}

static void plan_from(GmmStageElement *self) {
  g_autoptr(GPtrArray) row = find_row(self, GST_PAD_SRC);
  g_ptr_array_insert(row, 0, gst_object_ref(self));
  gboolean wanted = FALSE;
  for (guint i = 0; i < row->len; i++)
    wanted |= at(row, i)->fusion.wanted;
  if (!wanted || (is_product(self) && !self->fusion.wanted)) {
    gmm_fusion_clear(self);
    self->fusion.planned = TRUE;
    return;
  }
  while (row->len > 0) {
    GmmStageElement *product = NULL;
    g_autofree char *news = NULL;
    for (guint i = 0; i < row->len; i++)
      GST_PAD_STREAM_LOCK(at(row, i)->parent.sinkpad);
    const GmmStageElement *head = at(row, 0);
    /* One that has some slices of a frame plans for itself, when the next begins. */
    gboolean passed_over =
        head->fusion.planned || head->slicer.count > 0 || GST_PAD_IS_FLUSHING(head->parent.sinkpad);
    guint done = passed_over ? 1 : plan_row(row, &product, &news);
    for (guint i = row->len; i > 0; i--)
      GST_PAD_STREAM_UNLOCK(at(row, i - 1)->parent.sinkpad);
    if (news)
      announce(product, news);
    g_ptr_array_remove_range(row, 0, done);
  }
}

void gmm_fusion_plan_if_first(GmmStageElement *self) {
  g_autoptr(GmmStageElement) before = stage_at(self->parent.sinkpad);
  if (!before && self->slicer.count == 0)
    plan_from(self);
}

gboolean gmm_fusion_check(GmmStageElement *self) {
  GmmMembership *own = &self->fusion;
  gboolean lives = own->group && own->group->chain;
  if (G_LIKELY(own->planned) || (lives && own->index > 0))
    return lives;
  if (self->slicer.count == 0) {
    plan_from(self);
  } else if (own->group && !lives) {
    /* A product's sums over the slices so far have gone with the chain. */
    if (is_product(self))
      gmm_slicer_spoil(&self->slicer);
    gmm_fusion_clear(self);
  }
  return own->group && own->group->chain;
}

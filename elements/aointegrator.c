/* aointegrator: the leaky integrator c = clamp((1 − leak) · c − gain · x, ±limit).
 *
 *   gst-launch-1.0 videotestsrc num-buffers=3 ! video/x-raw,format=GRAY8,width=4,height=1 \
 *     ! aointegrator gain=0.4 leak=0.01 limit=200 ! matrixprint ! fakesink
 */
#include "elements/aointegrator.h"

#include "elements/aocontrol.h"

#include <float.h>
#include <math.h>

G_DECLARE_FINAL_TYPE(GstAoIntegrator, gst_ao_integrator, GST, AO_INTEGRATOR, GstAoControl)

struct _GstAoIntegrator {
  GstAoControl parent;
};

G_DEFINE_TYPE(GstAoIntegrator, gst_ao_integrator, gst_ao_control_get_type())
GST_ELEMENT_REGISTER_DEFINE(aointegrator, "aointegrator", GST_RANK_NONE,
                            gst_ao_integrator_get_type());

enum { GAINS, LEAKS, LIMITS };
enum { GAIN = GMM_AO_FIRST_OWN_NUMBER, LEAK, LIMIT };

static const GmmAoArraySpec arrays[] = {
    [GAINS] = {"gains", "gains-sample", "Gains", "A factor on gain for each value", -FLT_MAX,
               FLT_MAX},
    [LEAKS] = {"leaks", "leaks-sample", "Leaks", "A leak for each value, in place of leak", 0, 1},
    [LIMITS] = {"limits", "limits-sample", "Limits", "A limit for each value, in place of limit", 0,
                DBL_MAX},
};

static gpointer new_tables(const GmmAoInputs *inputs, const GmmShape *frame, GmmShape *output,
                           GPtrArray *doubts, GError **error) {
  return gmm_integrator_new(&inputs->arrays[GAINS], &inputs->arrays[LEAKS], &inputs->arrays[LIMITS],
                            frame, error);
}

static GmmControlOutcome step(GstAoControl *self, gpointer tables, const GmmValues *frame,
                              float *command) {
  const _Atomic double *numbers = self->parent.numbers;
  return gmm_integrator_step(tables, self->control,
                             (GmmIntegratorNumbers){numbers[GAIN], numbers[LEAK], numbers[LIMIT]},
                             frame, command);
}

static void gst_ao_integrator_class_init(GstAoIntegratorClass *klass) {
  GmmAoElementClass *ao = &klass->parent_class.parent;
  klass->parent_class.step = step;
  ao->new_tables = new_tables;
  ao->free_tables = (GDestroyNotify)gmm_integrator_free;
  ao->stats_name = "aointegrator-stats";
  ao->arrays = arrays;
  ao->n_arrays = G_N_ELEMENTS(arrays);
  ao->numbers[GMM_AO_CLOSED] = gmm_ao_closed_spec();
  ao->numbers[GAIN] =
      g_param_spec_double("gain", "Gain", "The part of each frame that is taken off the command",
                          -FLT_MAX, FLT_MAX, 0, GMM_AO_NUMBER_FLAGS);
  ao->numbers[LEAK] =
      g_param_spec_double("leak", "Leak", "The part of the command that each frame forgets", 0, 1,
                          0, GMM_AO_NUMBER_FLAGS);
  ao->numbers[LIMIT] =
      g_param_spec_double("limit", "Limit", "The largest magnitude that a command may have", 0,
                          INFINITY, INFINITY, GMM_AO_NUMBER_FLAGS);
  gmm_ao_element_install_properties(ao);
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "Leaky integrator", "Filter/Control",
      "Integrates each frame into a command, with a gain, a leak and a limit for each value",
      "The gst-gpumatmul authors");
}

static void gst_ao_integrator_init(GstAoIntegrator *self) {}

#include "core/backends/registry.h"

#include "core/backends/cpu/cpu.h"
#include "core/error.h"

#include <dlfcn.h>
#include <gmodule.h>

/* Modules lie beside this library, in the build tree and once installed. */
static char *module_path(const char *name) {
  static const char anchor;
  Dl_info library;
  g_autofree char *folder = g_path_get_dirname(dladdr(&anchor, &library) ? library.dli_fname : ".");
  return g_strdup_printf("%s/libgpumatmul-%s.so", folder, name);
}

static const GmmBackend *load_module(const char *name, GError **error) {
  g_autofree char *path = module_path(name);
  if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
    gmm_set_error(error, GMM_ERROR_DEVICE, "the %s module was not built or is not installed (%s)",
                  name, path);
    return NULL;
  }
  GModule *module = g_module_open(path, G_MODULE_BIND_LOCAL);
  const GmmBackend *(*get_backend)(void) = NULL;
  if (!module || !g_module_symbol(module, "gmm_module_backend", (gpointer *)&get_backend)) {
    gmm_set_error(error, GMM_ERROR_DEVICE, "the %s module does not load: %s", name,
                  g_module_error());
    return NULL;
  }
  /* Pinned buffers may outlive every element, and libraries of this kind do not unload cleanly. */
  g_module_make_resident(module);
  const GmmBackend *backend = get_backend();
  if (g_str_equal(backend->version, GMM_VERSION))
    return backend;
  gmm_set_error(error, GMM_ERROR_DEVICE, "%s is of version %s, but the plugin of " GMM_VERSION,
                path, backend->version);
  return NULL;
}

static const GmmBackend *get_cuda(GError **error) {
  /* The driver is small, whereas cuBLAS takes up to 0.8 s and 150 MB to load. */
  if (!dlopen("libcuda.so.1", RTLD_LAZY)) {
    gmm_set_error(error, GMM_ERROR_DEVICE, "no NVIDIA driver (libcuda.so.1) is installed");
    return NULL;
  }
  const GmmBackend *backend = load_module("cuda", error);
  return backend && backend->count_devices(error) > 0 ? backend : NULL;
}

const GmmBackend *gmm_backend_get(GmmBackendChoice choice, char **passed_over, GError **error) {
  if (choice == GMM_BACKEND_CPU)
    return &gmm_cpu_backend;
  g_autoptr(GError) reason = NULL;
  const GmmBackend *cuda = get_cuda(&reason);
  if (cuda)
    return cuda;
  if (choice == GMM_BACKEND_CUDA) {
    gmm_set_error(error, GMM_ERROR_DEVICE, "CUDA cannot use a GPU: %s", reason->message);
    return NULL;
  }
  if (passed_over)
    *passed_over = g_strdup(reason->message);
  return &gmm_cpu_backend;
}

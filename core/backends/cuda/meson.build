# nvcc compiles the kernels and nothing else, so it is called directly: Meson's own CUDA support
# would hand it the C compiler's flags and link the runtime statically.
cuda_option = get_option('cuda')
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: cuda_option)
cuda_found = false

# An nvcc may also be too old for the host's compiler or C library.
cuda_obstacle = ''
if nvcc.found()
  oldest_cuda = '11.8'
  cuda_release = run_command(nvcc, '--version', check: false).stdout().split('release ')[-1].split(',')[0]
  if not cuda_release.version_compare('>= ' + oldest_cuda)
    cuda_obstacle = '@0@ is of CUDA @1@, and @2@ or later is needed'.format(nvcc.full_path(), cuda_release, oldest_cuda)
  else
    trial = run_command(
      nvcc, '-std=c++17', '-arch=sm_75', '-x', 'cu', '-ptx', '/dev/null', '-o', meson.current_build_dir() / 'trial.ptx',
      check: false,
    )
    if trial.returncode() != 0
      cuda_obstacle = nvcc.full_path() + ' compiles nothing here: ' + ' '.join(trial.stderr().split()).substring(0, 300)
    endif
  endif
endif

if cuda_obstacle != ''
  cuda_option.require(false, error_message: cuda_obstacle)
  warning('The CUDA back end is left out, since', cuda_obstacle)
elif nvcc.found()
  fs = import('fs')
  cuda_root = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  cuda_libdirs = []
  cuda_includes = []
  # A toolkit among the system's own folders, as Debian packages it, needs no search paths.
  if not cuda_root.startswith('/usr/lib') and cuda_root != '/usr'
    cuda_includes = ['-isystem', cuda_root / 'include']
    cuda_libdirs = [cuda_root / 'lib64', cuda_root / 'lib']
  endif
  cuda_libs = []
  cuda_found = true
  foreach name : ['cudart', 'cublas']
    cuda_libs += cc.find_library(name, dirs: cuda_libdirs, static: false, required: cuda_option)
    cuda_found = cuda_found and cuda_libs[-1].found()
  endforeach
endif

if cuda_found
  cuda_dep = declare_dependency(compile_args: cuda_includes, dependencies: cuda_libs)
  cuda_rpath = ':'.join(cuda_libdirs)

  # Device code for each generation from Turing to Blackwell that this toolkit knows, and PTX for
  # whatever comes after.
  known_codes = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  nvcc_args = ['-O3', '-std=c++17', '-Xcompiler', '-fPIC,-fno-exceptions,-fno-threadsafe-statics']
  foreach generation : ['75', '80', '86', '89', '90', '100', '120']
    if 'sm_' + generation in known_codes
      nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(generation)
    endif
  endforeach
  nvcc_args += '-gencode=arch=compute_75,code=compute_75'
  nvcc_args += ['--pre-include', 'core/backends/cuda/kernels/older-toolkits.cuh']
  if get_option('werror')
    nvcc_args += ['-Werror', 'all-warnings']
  endif
  foreach variable : ['includedir', 'libdir']
    folder = glib_deps[0].get_variable(pkgconfig: variable) / 'glib-2.0'
    nvcc_args += ['-isystem', variable == 'libdir' ? folder / 'include' : folder]
  endforeach

  # cuda_compiler.process('x.cu') gives an object file for any target's sources.
  cuda_compiler = generator(
    nvcc,
    output: '@BASENAME@.cu.o',
    depfile: '@BASENAME@.cu.d',
    arguments: nvcc_args + ['-I', meson.project_source_root(), '-MD', '-MF', '@DEPFILE@',
                            '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )

  # The toolkit's stub stands in for the driver at link time, and must stay out of the run path.
  stub_folders = []
  foreach folder : cuda_libdirs
    stub_folders += '-L' + folder / 'stubs'
  endforeach
  cuda_driver_dep = declare_dependency(link_args: stub_folders + '-lcuda')

  cuda_sources = files(
    'cuda.c',
    'device/device.c',
    'device/health.c',
    'device/pause.c',
    'device/scope.c',
    'device/status.c',
    'kernels/mailbox.c',
    'resident/block-allocation.c',
    'resident/fused/front.c',
    'resident/fused/memory.c',
    'resident/fused/runner.c',
    'resident/runner.c',
    'resident/supervisor.c',
    'runners/graph.c',
    'runners/queue.c',
    'stores/blas.c',
    'stores/conditioning.c',
    'stores/dense.c',
    'stores/rows.c',
    'stores/streamed.c',
    'stores/transfer.c',
    'stores/triangle.c',
  ) + cuda_compiler.process(
    'kernels/copy.cu',
    'kernels/half.cu',
    'kernels/unpack.cu',
    'resident/kernel.cu',
  )
endif

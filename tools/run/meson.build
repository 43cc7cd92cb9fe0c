run_sources = files(
  'check.c',
  'commands.c',
  'console.c',
  'description.c',
  'graph.c',
  'input.c',
  'launchline.c',
  'main.c',
  'messages.c',
  'properties.c',
  'quoting.c',
  'scanner.c',
  'session.c',
  'signals.c',
  'status.c',
)

# Relative where it can be, so that an installed tree may be moved.
run_plugin_dir = get_option('prefix') / get_option('libdir') / 'gstreamer-1.0'
if not get_option('bindir').startswith('/')
  run_prefix = '.'
  foreach folder : get_option('bindir').split('/')
    run_prefix = run_prefix / '..'
  endforeach
  run_plugin_dir = run_prefix / get_option('libdir') / 'gstreamer-1.0'
endif

pipelines_dir = get_option('datadir') / 'gpumatmul' / 'pipelines'
run_args = [
  '-DGMM_PLUGIN_DIR_FROM_BINDIR="@0@"'.format(run_plugin_dir),
  '-DGMM_PIPELINES_DIR="@0@"'.format(get_option('prefix') / pipelines_dir),
]

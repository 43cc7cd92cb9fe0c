examples_dir = get_option('datadir') / 'doc' / meson.project_name() / 'examples' / 'embedding'
install_data('embed.c', 'embed.py', 'harness.c', install_dir: examples_dir)
install_data('run', install_dir: examples_dir, install_mode: 'rwxr-xr-x')

# `run` builds them as a user would. These targets give clang-tidy and editors their flags.
foreach name, library : {'embed': 'gstreamer-app-1.0', 'harness': 'gstreamer-check-1.0'}
  executable(
    name, name + '.c',
    dependencies: dependency(library, required: false, disabler: true),
    build_by_default: false,
  )
endforeach

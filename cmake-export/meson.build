# Every path is relative to the file that holds it, so the prefix can be moved.
libdir_to_prefix = []
foreach folder : get_option('libdir').split('/')
  libdir_to_prefix += '..'
endforeach
libdir_to_includedir = '/'.join(libdir_to_prefix) / get_option('includedir')
if get_option('libdir').startswith('/')
  libdir_to_includedir = get_option('prefix') / get_option('includedir')
endif

package = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'LIBDIR_TO_INCLUDEDIR': libdir_to_includedir,
  'PC_INCLUDEDIR': '${libdir}' / libdir_to_includedir,
}
foreach name, folder : {'gdrt-config.cmake': 'cmake/gdrt', 'gdrt-config-version.cmake': 'cmake/gdrt',
                        'gdrt.pc': 'pkgconfig'}
  configure_file(input: name + '.in', output: name, configuration: package,
                 install_dir: get_option('libdir') / folder)
endforeach

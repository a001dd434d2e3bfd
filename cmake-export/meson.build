package_dir = get_option('libdir') / 'cmake/gdrt'
steps_up = []
foreach folder : package_dir.split('/')
  steps_up += '..'
endforeach

configure_file(input: 'gdrt-config.cmake.in', output: 'gdrt-config.cmake', install_dir: package_dir,
               configuration: {'UP_TO_PREFIX': '/'.join(steps_up),
                               'LIBDIR': get_option('libdir'),
                               'INCLUDEDIR': get_option('includedir')})

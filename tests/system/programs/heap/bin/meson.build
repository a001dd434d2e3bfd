executable('heap', heap_sources, include_directories: heap_include, dependencies: gdrt_internal_dep,
           objects: heap_objects, link_args: heap_wraps, export_dynamic: true)

#ifndef GDRT_TESTS_HEAP_WRAPPERS_H
#define GDRT_TESTS_HEAP_WRAPPERS_H

/* Declares the real function, and begins the one that the library calls in its place. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* A stopped runtime keeps its handles and their lock, so that a late call gets an error. */
void wrappers_excuse_handles(void);

#endif

/* Every way in which the library takes memory. meson.build lists them for the linker. */
#include "wrappers.h"

#include "client/client.h"
#include "holdings.h"
#include "sched/sched.h"
#include "shuffle/shuffler.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define RETURN_BLOCK(space, name, ...)                                                             \
    const attempt_t attempt = ATTEMPT(#name);                                                      \
    return attempt.is_refused ? NULL : holdings_add(&attempt, space, __real_##name(__VA_ARGS__))

#define RETURN_OR(failure, name, ...)                                                              \
    return ATTEMPT(#name).is_refused ? (failure) : __real_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    RETURN_BLOCK(SPACE_SYSTEM, malloc, size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    RETURN_BLOCK(SPACE_SYSTEM, calloc, count, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    RETURN_BLOCK(SPACE_SYSTEM, aligned_alloc, alignment, size);
}

WRAP(char *, strdup, const char *text)
{
    RETURN_BLOCK(SPACE_SYSTEM, strdup, text);
}

WRAP(void, free, void *block)
{
    holdings_remove(SPACE_SYSTEM, block);
    __real_free(block);
}

void *__real_reallocarray(void *block, size_t count, size_t size);

static void *resize(attempt_t attempt, void *block, size_t count, size_t size)
{
    if (attempt.is_refused)
        return NULL;
    holdings_remove(SPACE_SYSTEM, block);
    return holdings_add(&attempt, SPACE_SYSTEM, __real_reallocarray(block, count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    return resize(ATTEMPT("realloc"), block, 1, size);
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
    return resize(ATTEMPT("reallocarray"), block, count, size);
}

static ptrdiff_t in_whole_pages(size_t size)
{
    return (ptrdiff_t)round_up(size, (size_t)getpagesize());
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    void *pages = ATTEMPT("mmap").is_refused
                      ? MAP_FAILED
                      : __real_mmap64(address, size, protection, flags, file, offset);
    if (pages != MAP_FAILED && !(flags & MAP_FIXED))
        holdings_count_mapped(in_whole_pages(size));
    return pages;
}

WRAP(int, munmap, void *pages, size_t size)
{
    holdings_count_mapped(-in_whole_pages(size));
    return __real_munmap(pages, size);
}

WRAP(int, shmget, key_t key, size_t size, int flags)
{
    RETURN_OR(-1, shmget, key, size, flags);
}

/* It fails as mmap does. */
WRAP(void *, shmat, int id, const void *address, int flags)
{
    const attempt_t attempt = ATTEMPT("shmat");
    void *data = attempt.is_refused ? MAP_FAILED : __real_shmat(id, address, flags);
    return data == MAP_FAILED ? data : holdings_add(&attempt, SPACE_SYSTEM, data);
}

WRAP(int, shmdt, const void *data)
{
    holdings_remove(SPACE_SYSTEM, data);
    return __real_shmdt(data);
}

// NOLINTBEGIN(performance-no-int-to-ptr): in glibc a thread's id is an address

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *arg)
{
    const attempt_t attempt = ATTEMPT("pthread_create");
    const int error =
        attempt.is_refused ? EAGAIN : __real_pthread_create(thread, attributes, body, arg);
    if (!error)
        holdings_add(&attempt, SPACE_SYSTEM, (void *)*thread);
    return error;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    holdings_remove(SPACE_SYSTEM, (void *)thread);
    return __real_pthread_join(thread, result);
}

// NOLINTEND(performance-no-int-to-ptr)

/* These allocate inside libc. */

WRAP(FILE *, fopen64, const char *path, const char *mode)
{
    RETURN_OR(NULL, fopen64, path, mode);
}

WRAP(FILE *, open_memstream, char **text, size_t *size)
{
    RETURN_OR(NULL, open_memstream, text, size);
}

WRAP(DIR *, opendir, const char *path)
{
    RETURN_OR(NULL, opendir, path);
}

WRAP(int, scandir64, const char *path, void *entries, void *filter, void *compare)
{
    RETURN_OR(-1, scandir64, path, entries, filter, compare);
}

WRAP(int, glob64, const char *pattern, int flags, void *on_error, glob_t *found)
{
    RETURN_OR(GLOB_NOSPACE, glob64, pattern, flags, on_error, found);
}

WRAP(int, getifaddrs, struct ifaddrs **entries)
{
    RETURN_OR(-1, getifaddrs, entries);
}

WRAP(void *, tsearch, const void *key, void **root, int (*compare)(const void *, const void *))
{
    RETURN_OR(NULL, tsearch, key, root, compare);
}

/* The library's own containers seldom grow, but any of these calls could be the one. */

WRAP(void *, records_take, records_t *records, size_t size)
{
    RETURN_BLOCK(SPACE_RECORDS, records_take, records, size);
}

WRAP(void, records_give, records_t *records, void *record, size_t size)
{
    holdings_remove(SPACE_RECORDS, record);
    __real_records_give(records, record, size);
}

WRAP(bool, map_add, map_t *map, uint64_t key, void *value)
{
    RETURN_OR(false, map_add, map, key, value);
}

WRAP(bool, idmap_add, idmap_t *map, uint64_t id, void *value)
{
    RETURN_OR(false, idmap_add, map, id, value);
}

/* The rest only watch. */

static void *as_block(int file)
{
    return (void *)((intptr_t)file + 1); // NOLINT(performance-no-int-to-ptr)
}

static int note_file(const char *call, const void *caller, int file)
{
    holdings_add(&(attempt_t){.call = call, .stack = stack_from(caller)}, SPACE_FILES,
                 as_block(file));
    return file;
}

WRAP(int, open64, const char *path, int flags, mode_t mode)
{
    return note_file("open", __builtin_return_address(0), __real_open64(path, flags, mode));
}

WRAP(int, eventfd, unsigned count, int flags)
{
    return note_file("eventfd", __builtin_return_address(0), __real_eventfd(count, flags));
}

WRAP(int, close, int file)
{
    holdings_remove(SPACE_FILES, as_block(file));
    return __real_close(file);
}

#define RETURN_VITAL(type, name, ...)                                                              \
    n_vital_calls++;                                                                               \
    type result = __real_##name(__VA_ARGS__);                                                      \
    n_vital_calls--;                                                                               \
    return result

WRAP(bool, sched_step, sched_t *sched, const sched_event_t *event, mailbag_t *mail, fault_t *fault)
{
    RETURN_VITAL(bool, sched_step, sched, event, mail, fault);
}

WRAP(bool, shuffler_on_open, shuffler_t *shuffler, reader_t *body, fault_t *fault)
{
    RETURN_VITAL(bool, shuffler_on_open, shuffler, body, fault);
}

WRAP(writer_t *, mailbag_address, mailbag_t *bag, uint32_t peer)
{
    RETURN_VITAL(writer_t *, mailbag_address, bag, peer);
}

WRAP(bool, writer_grow, writer_t *writer, size_t more)
{
    RETURN_VITAL(bool, writer_grow, writer, more);
}

WRAP(void, net_send_batch, net_t *net, uint32_t peer, writer_t *batch)
{
    n_vital_calls++;
    __real_net_send_batch(net, peer, batch);
    n_vital_calls--;
}

static client_t *newest_client;

WRAP(client_t *, client_new, const client_config_t *config)
{
    return newest_client = __real_client_new(config);
}

void wrappers_excuse_handles(void)
{
    if (!newest_client)
        return;
    holdings_remove(SPACE_SYSTEM, newest_client);
    holdings_remove(SPACE_SYSTEM, newest_client->config.loop);
    holdings_remove(SPACE_SYSTEM, newest_client->workers);
    for (const gdrt_t *handle = newest_client->own.next; handle; handle = handle->next)
        holdings_remove(SPACE_SYSTEM, handle);
    newest_client = NULL;
}

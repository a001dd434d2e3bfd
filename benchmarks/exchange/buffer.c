#include "exchange/buffer.h"

#include "exchange/gpu.h"

#include "base/memory.h"
#include "base/text.h"

/* Not zero, with which the compiler may turn an allocation and a memset into a lazy calloc. */
enum { FIRST_CONTENTS = 0x5a, ALIGNMENT = 4096 };

static bool allocate(buffer_t *buffer, team_t *team)
{
    const size_t room = round_up(max_u64(buffer->size, 1), ALIGNMENT);
    if (buffer->memory == GDRT_MEMORY_DEVICE)
        return gpu_allocate(team, room, &buffer->data, &buffer->host);
    buffer->data = buffer->host = aligned_alloc(ALIGNMENT, room);
    if (!buffer->host)
        team_complain(team, "rank %u has no memory for a buffer of %s", team->rank,
                      size_text(buffer->size).text);
    return buffer->host != NULL;
}

static bool pin(buffer_t *buffer, team_t *team)
{
    buffer->is_pinned =
        gdrt_exchange_pin(team->exchange, buffer->data, buffer->size, buffer->memory) == GDRT_OK;
    return buffer->is_pinned ||
           team_complain(team, "--pin: rank %u: %s", team->rank, gdrt_last_error());
}

bool buffer_make(buffer_t *buffer, team_t *team, buffer_kind_t kind, size_t size)
{
    *buffer = (buffer_t){.size = size, .memory = kind.memory};
    if (!allocate(buffer, team))
        return false;
    memset(buffer->host, FIRST_CONTENTS, size);
    return buffer_upload(buffer, team) && (!kind.pin || !size || pin(buffer, team));
}

void buffer_free(buffer_t *buffer, team_t *team)
{
    if (buffer->is_pinned)
        team_require(team, gdrt_exchange_unpin(team->exchange, buffer->data), "unpinning a buffer");
    if (buffer->memory == GDRT_MEMORY_DEVICE)
        gpu_free(buffer->data, buffer->host);
    else
        free(buffer->host);
    *buffer = (buffer_t){0};
}

bool buffer_upload(const buffer_t *buffer, team_t *team)
{
    return buffer->data == buffer->host || gpu_copy(team, buffer->data, buffer->host, buffer->size);
}

bool buffer_download(const buffer_t *buffer, team_t *team)
{
    return buffer->data == buffer->host || gpu_copy(team, buffer->host, buffer->data, buffer->size);
}

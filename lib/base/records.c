#include "base/records.h"

#include "base/memory.h"

#include <stdalign.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 32 << 10, BLOCK_BYTES = 2 << 20 };

/* AddressSanitizer can only watch what comes from malloc. */
#ifdef __SANITIZE_ADDRESS__
enum { LARGEST = 0 };
#else
enum { LARGEST = RECORD_STEP * RECORD_CLASSES };
#endif

/* Aligned to its size, and holds records of one size. */
typedef struct record_page {
    list_t link; /* in no list while it is full */
    struct record_page *next_empty;
    void *given_back; /* each points to the next */
    size_t untouched; /* an offset */
    size_t n_used;
    alignas(64) char records[];
} page_t;

static list_t *pages_for(records_t *records, size_t size)
{
    list_t *pages = &records->open_pages[(size - 1) / RECORD_STEP];
    if (!pages->next)
        list_init(pages);
    return pages;
}

static page_t *take_page(records_t *records)
{
    page_t *page = records->empty_pages;
    if (page) {
        records->empty_pages = page->next_empty;
        return page;
    }
    if (!records->pages_left) {
        if (!ARRAY_RESERVE(records->blocks, records->blocks_capacity, records->n_blocks + 1))
            return NULL;
        void *block = map_aligned(BLOCK_BYTES, BLOCK_BYTES);
        if (!block)
            return NULL;
        /* A small job stays small. */
        madvise(block, BLOCK_BYTES, records->n_blocks ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        records->blocks[records->n_blocks++] = block;
        records->pages_left = BLOCK_BYTES / PAGE_BYTES;
    }
    char *end = (char *)records->blocks[records->n_blocks - 1] + BLOCK_BYTES;
    return (page_t *)(end - records->pages_left-- * PAGE_BYTES);
}

void *records_take(records_t *records, size_t size)
{
    if (size > LARGEST)
        return malloc(size);
    list_t *pages = pages_for(records, size);
    if (list_is_empty(pages)) {
        page_t *fresh = take_page(records);
        if (!fresh)
            return NULL;
        *fresh = (page_t){.untouched = sizeof *fresh};
        list_push_front(pages, &fresh->link);
    }
    page_t *page = CONTAINER_OF(pages->next, page_t, link);
    const size_t step = round_up(size, RECORD_STEP);
    void *record = page->given_back;
    if (record) {
        page->given_back = *(void **)record;
    } else {
        record = (char *)page + page->untouched;
        page->untouched += step;
    }
    page->n_used++;
    if (!page->given_back && page->untouched + step > PAGE_BYTES)
        list_remove(&page->link);
    return record;
}

void records_give(records_t *records, void *record, size_t size)
{
    if (size > LARGEST) {
        free(record);
        return;
    }
    page_t *page = (page_t *)((char *)record - (uintptr_t)record % PAGE_BYTES);
    if (--page->n_used == 0) {
        list_remove(&page->link);
        page->next_empty = records->empty_pages;
        records->empty_pages = page;
        return;
    }
    *(void **)record = page->given_back;
    page->given_back = record;
    if (list_is_empty(&page->link)) /* at the back, where it has time to fall empty */
        list_push_back(pages_for(records, size), &page->link);
}

void records_free(records_t *records)
{
    for (size_t i = 0; i < records->n_blocks; i++)
        munmap(records->blocks[i], BLOCK_BYTES);
    free(records->blocks);
    *records = (records_t){0};
}

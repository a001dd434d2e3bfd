#include "base/records.h"

#include "base/memory.h"

#include <stdalign.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 32 << 10, BLOCK_BYTES = 2 << 20, BLOCK_PAGES = BLOCK_BYTES / PAGE_BYTES };

/* AddressSanitizer can only watch what comes from malloc. */
#ifdef __SANITIZE_ADDRESS__
enum { LARGEST = 0 };
#else
enum { LARGEST = RECORD_STEP * RECORD_CLASSES };
#endif

/* What is taken from the system, and aligned to its size. It is described in its first page. */
typedef struct block {
    list_t link;
    size_t n_empty_pages;
} block_t;

/* Aligned to its size, and holds records of one size. */
typedef struct page {
    block_t block;
    list_t link;      /* in no list while it is full */
    void *given_back; /* each points to the next */
    size_t untouched; /* an offset */
    size_t n_used;
    alignas(64) char records[];
} page_t;

static list_t *ready_list(list_t *list)
{
    if (!list->next)
        list_init(list);
    return list;
}

static list_t *pages_for(records_t *records, size_t size)
{
    return ready_list(&records->open_pages[(size - 1) / RECORD_STEP]);
}

static void *align_down(void *pointer, size_t alignment)
{
    return (char *)pointer - (uintptr_t)pointer % alignment;
}

static page_t *page_at(block_t *block, size_t index)
{
    return (page_t *)((char *)block + index * PAGE_BYTES);
}

static page_t *take_page(records_t *records)
{
    if (records->n_empty_pages) {
        page_t *page = CONTAINER_OF(list_pop_front(&records->empty_pages), page_t, link);
        ((block_t *)align_down(page, BLOCK_BYTES))->n_empty_pages--;
        records->n_empty_pages--;
        records->fewest_empty_pages = min_u64(records->fewest_empty_pages, records->n_empty_pages);
        return page;
    }
    if (!records->pages_left) {
        block_t *block = map_aligned(BLOCK_BYTES, BLOCK_BYTES);
        if (!block)
            return NULL;
        /* A small job stays small. */
        madvise(block, BLOCK_BYTES, records->n_blocks++ ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
        list_push_back(ready_list(&records->blocks), &block->link);
        records->pages_left = BLOCK_PAGES;
    }
    return page_at(CONTAINER_OF(records->blocks.prev, block_t, link),
                   BLOCK_PAGES - records->pages_left--);
}

static void give_page(records_t *records, page_t *page)
{
    block_t *block = align_down(page, BLOCK_BYTES);
    list_remove(&page->link);
    list_push_front(ready_list(&records->empty_pages), &page->link);
    records->n_empty_pages++;
    block->n_empty_pages++;
}

void records_trim(records_t *records)
{
    size_t unneeded = records->fewest_empty_pages;
    LIST_EACH (link, ready_list(&records->blocks)) {
        block_t *block = CONTAINER_OF(link, block_t, link);
        if (unneeded < BLOCK_PAGES || block->n_empty_pages < BLOCK_PAGES)
            continue;
        for (size_t i = 0; i < BLOCK_PAGES; i++)
            list_remove(&page_at(block, i)->link);
        list_remove(link);
        munmap(block, BLOCK_BYTES);
        unneeded -= BLOCK_PAGES;
        records->n_empty_pages -= BLOCK_PAGES;
        records->n_blocks--;
    }
    records->fewest_empty_pages = records->n_empty_pages;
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
        fresh->given_back = NULL;
        fresh->untouched = sizeof *fresh;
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
    page_t *page = align_down(record, PAGE_BYTES);
    if (--page->n_used == 0) {
        give_page(records, page);
        return;
    }
    *(void **)record = page->given_back;
    page->given_back = record;
    if (list_is_empty(&page->link)) /* at the back, where it has time to fall empty */
        list_push_back(pages_for(records, size), &page->link);
}

void records_free(records_t *records)
{
    for (list_t *link; (link = list_pop_front(ready_list(&records->blocks)));)
        munmap(CONTAINER_OF(link, block_t, link), BLOCK_BYTES);
    *records = (records_t){0};
}

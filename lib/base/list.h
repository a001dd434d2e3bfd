/* An intrusive, circular, doubly linked list. A head and a link are the same type. */
#ifndef GDRT_BASE_LIST_H
#define GDRT_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list {
    struct list *next, *prev;
} list_t;

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `link`, and no other. */
#define LIST_EACH(link, head)                                                                      \
    for (list_t * (link) = (head)->next, *link##_after = (link)->next; (link) != (head);           \
         (link) = link##_after, link##_after = (link)->next)

static inline void list_init(list_t *list)
{
    list->next = list->prev = list;
}

/* For a link: true when it is in no list. */
static inline bool list_is_empty(const list_t *list)
{
    return list->next == list;
}

static inline void list_push_front(list_t *head, list_t *link)
{
    link->next = head->next;
    link->prev = head;
    head->next->prev = link;
    head->next = link;
}

static inline void list_push_back(list_t *head, list_t *link)
{
    list_push_front(head->prev, link);
}

/* Harmless on a link that is in no list. */
static inline void list_remove(list_t *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

/* NULL when the list is empty. */
static inline list_t *list_pop_front(list_t *head)
{
    list_t *link = head->next;
    if (link == head)
        return NULL;
    head->next = link->next;
    link->next->prev = head;
    list_init(link);
    return link;
}

static inline list_t *list_pop_back(list_t *head)
{
    list_t *link = head->prev;
    if (link == head)
        return NULL;
    head->prev = link->prev;
    link->prev->next = head;
    list_init(link);
    return link;
}

#endif
